//! A pull request's title and description: the agent's part, which a person may take over, and the daemon's footer.

use anyhow::{Result, anyhow};
use copilotd_core::ports::PullRequestEdit;
use copilotd_core::{Fault, Review, Session, Subject, TaskText, footer};

use crate::DaemonSetup;

pub(super) struct PullText<'a> {
    pub setup: &'a DaemonSetup,
    pub session: &'a Session,
    /// What the commit that is being handed in has passed.
    pub report: Option<String>,
}

impl PullText<'_> {
    pub fn with_report(&self, body: &str) -> String {
        self.report.as_ref().map_or(body.into(), |report| footer::with(body, report))
    }

    /// Returns whether the description now has the report. That of someone else's pull request is left alone.
    pub async fn show_report(&self, review: &Review) -> Result<bool, Fault> {
        let (source, repo) = self.session.code();
        let edits = self.setup.source(source)?.pull_request_edits().filter(|_| self.report.is_some());
        let (Some(edits), Review::PullRequest { id, .. }) = (edits, review) else { return Ok(false) };
        if self.session.subject.pull.is_some() && *id == self.session.key.id {
            return Ok(false);
        }
        let now = self.subject(id).await?.body;
        let body = Some(self.with_report(&now)).filter(|body| *body != now);
        if body.is_some() {
            edits.edit(repo, id, PullRequestEdit { title: None, body, closes: None }).await?;
        }
        Ok(true)
    }

    /// Gives an open pull request the agent's text, unless that would replace a person's. Returns the text that counts
    /// as the agent's from now on.
    pub async fn update(&self, id: &str, mut edit: PullRequestEdit) -> Result<Option<TaskText>> {
        if edit.title.is_none() && edit.body.is_none() {
            return Ok(None);
        }
        let mut own = self.session.review_text.clone().unwrap_or_default();
        let titles = [edit.title.clone().unwrap_or_default(), own.title.clone()];
        let now = self.read(id, &titles).await?;
        // An earlier attempt may have got through. The source may have added a closing line to it.
        let has_body = |body: &mut String| {
            now.body.strip_prefix(body.as_str()).is_some_and(|rest| {
                rest.is_empty()
                    || (rest.starts_with('\n')
                        && rest.trim().lines().count() == 1
                        && rest.ends_with(&self.session.key.id))
            })
        };
        if edit.title.take_if(|title| *title == now.title).is_some() {
            own.title.clone_from(&now.title);
        }
        if edit.body.take_if(has_body).is_some() {
            own.body.clone_from(&now.body);
        }
        let (changes_title, changes_body) = (edit.title.is_some(), edit.body.is_some());
        if !changes_title && !changes_body {
            return Ok(Some(own));
        }
        let kept = |why| {
            anyhow!(
                "your commit is in pull request {id}, but its text was kept, since {why}. Say in a reply what should \
                 change, and end with `copilotd session pr {id}`"
            )
        };
        if (changes_title && now.title != own.title) || (changes_body && now.body != own.body) {
            return Err(kept("a person may have written or edited it"));
        }
        let (source, repo) = self.session.code();
        let body = self.subject(id).await?.body;
        edit.body = edit.body.map(|new| footer::kept(&new, &body));
        let edits = self.setup.source(source).map_err(Fault::from)?.pull_request_edits();
        edits.ok_or_else(|| kept("this source cannot edit it"))?.edit(repo, id, edit).await.map_err(Fault::from)?;
        let TaskText { title, body } = self.read(id, &titles).await?;
        Ok(Some(TaskText {
            title: if changes_title { title } else { own.title },
            body: if changes_body { body } else { own.body },
        }))
    }

    /// The text without the footer. A forge may put a mark before a draft's title, so one of `titles` stands for that.
    pub async fn read(&self, id: &str, titles: &[String]) -> Result<TaskText, Fault> {
        let Subject { title, body, pull, .. } = self.subject(id).await?;
        let is_draft = pull.is_some_and(|pull| pull.is_draft);
        let marked = titles.iter().filter(|known| is_draft && !known.is_empty() && title.ends_with(*known));
        Ok(TaskText {
            title: marked.max_by_key(|known| known.len()).cloned().unwrap_or(title.clone()),
            body: footer::without(&body),
        })
    }

    async fn subject(&self, id: &str) -> Result<Subject, Fault> {
        let (source, repo) = self.session.code();
        Ok(self.setup.source(source)?.subject(repo, id).await?)
    }
}
