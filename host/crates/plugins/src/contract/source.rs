//! A source is asked about a real repository, which needs an open subject.

use std::collections::BTreeSet;

use copilotd_core::ports::{
    CheckState, Checks, CommentEdits, Page, PullRequests, Roles, Source, SourceError, SourceResult, Sweep, Timeline,
    Webhooks,
};
use copilotd_core::{Activity, Actor, Anchor, Emoji, EventKind, PullRequestState, Reaction, Role, Subject, marker};

use super::{Check, ensure};
use crate::WasmSource;

const MOST_PAGES: usize = 50;
const NOBODY: &str = "no-such-name-0f3a";

type Outcome = Result<String, String>;

pub struct Sample<'a> {
    pub repo: &'a str,
    /// The subject that may be commented on and reacted to.
    pub write_on: Option<&'a str>,
}

struct Probe<'a> {
    source: &'a WasmSource,
    repo: &'a str,
}

pub async fn source(source: &WasmSource, Sample { repo, write_on }: Sample<'_>) -> Vec<Check> {
    let probe = Probe { source, repo };
    let found = text(source.repository(repo).await).map(|found| found.clone_url.unwrap_or("no clone URL".into()));
    let is_reached = found.is_ok();
    let mut checks = vec![
        Check::of("account", text(source.account().await).map(|account| account.login)),
        Check::of("repository", found),
    ];
    if !is_reached {
        checks.push(Check::skipped("the rest", "it needs the repository"));
        return checks;
    }
    let open = all_pages(async |page| Source::list_open(source, repo, page).await).await;
    checks.extend([
        Check::of("unknown repository", probe.unknown_repository().await),
        Check::of("open subjects", open.as_ref().map(|open| open.len().to_string()).map_err(String::clone)),
        Check::of("changes", probe.changes().await),
    ]);
    let issue = open.unwrap_or_default().into_iter().find(|subject| subject.pull.is_none());
    match &issue {
        None => checks.push(Check::skipped("one subject", "the repository needs an open issue")),
        Some(issue) => {
            checks.push(Check::of("one subject", probe.subject(issue).await));
            checks.push(Check::of("unknown subject", probe.unknown_subject(issue).await));
            checks.push(Check::of("activity", steady(async || Source::activity(source, repo, &issue.id).await).await));
            checks.push(Check::of("roles", probe.roles().await));
            if let Some(history) = source.edit_history() {
                let edits = text(history.last_edits(repo, &issue.id).await);
                let agrees = edits.and_then(|edits| {
                    ensure(edits.title == issue.title && edits.body == issue.body, "its text is not the subject's")
                });
                checks.push(Check::of("edit history", agrees.map(|()| "agrees with the subject".into())));
            }
            if source.has("timeline") {
                checks.push(Check::of("timeline", probe.timeline(issue).await));
            }
            if let Some(blockers) = source.blockers() {
                let open = text(blockers.open_blockers(repo, &issue.id).await);
                checks.push(Check::of("blockers", open.map(|open| format!("open: {}", open.len()))));
            }
        }
    }
    if let Some(pulls) = source.pull_requests() {
        checks.extend(probe.pull_requests(pulls).await);
    }
    if let Some(sweep) = source.sweep() {
        checks.push(Check::of("sweep", probe.sweep(sweep).await));
    }
    if source.takes_webhooks() {
        checks.push(Check::of("webhooks", probe.webhooks().await));
    }
    match write_on {
        None => checks.push(Check::skipped("writing", "--write-on names a subject that may be commented on")),
        Some(id) => {
            checks.push(Check::of("posting", probe.post(id).await));
            if let Some(edits) = source.comment_edits() {
                checks.push(Check::of("editing", probe.edit(edits, id).await));
            }
            if source.reactions().is_some() {
                checks.push(Check::of("reactions", text(probe.react(id).await).and_then(|outcome| outcome)));
            }
        }
    }
    checks
}

impl Probe<'_> {
    /// It may be misspelled or hidden, and must end no session.
    async fn unknown_repository(&self) -> Outcome {
        let repo = format!("{}{NOBODY}", self.repo);
        ensure(self.source.repository(&repo).await.is_err(), "it was found")?;
        ensure(Source::list_open(self.source, &repo, None).await.is_err(), "its list must be an error, not empty")?;
        match self.source.subject(&repo, "1").await {
            Ok(_) | Err(SourceError::Gone | SourceError::Moved(_)) => {
                Err("a subject in it must be neither found nor gone".into())
            }
            Err(SourceError::Transient(why)) if self.source.is_remote() => {
                Err(format!("it must be not visible, but: {why}"))
            }
            Err(error) => Ok(error.to_string()),
        }
    }

    async fn changes(&self) -> Outcome {
        let first = text(Source::changes(self.source, self.repo, None).await)?;
        let second = text(Source::changes(self.source, self.repo, Some(&first.cursor)).await)?;
        // As one from an earlier version of the plugin would be.
        text(Source::changes(self.source, self.repo, Some("not a cursor")).await)
            .map_err(|why| format!("with a strange cursor: {why}"))?;
        Ok(format!("{} since the first cursor", second.ids.len()))
    }

    async fn sweep(&self, sweep: &dyn Sweep) -> Outcome {
        let repos = [self.repo.to_owned(), format!("{}{NOBODY}", self.repo)];
        let (first, again) =
            (text(sweep.stamp_repositories(&repos).await)?, text(sweep.stamp_repositories(&repos).await)?);
        ensure(first[0].is_some(), "the repository has no stamp")?;
        ensure(first[1].is_none(), "a repository that does not exist has a stamp")?;
        ensure(first == again, "the stamp differs between two sweeps").map(|()| "a steady stamp".into())
    }

    async fn webhooks(&self) -> Outcome {
        let hints = self.source.decode(&[], b"not a delivery").await;
        ensure(
            matches!(hints.as_deref(), Ok([]) | Err(SourceError::Rejected(_))),
            "nonsense must be rejected, or give no hints",
        )?;
        text(self.source.signature().await).map(|signature| format!("signed in `{}`", signature.header))
    }

    async fn subject(&self, listed: &Subject) -> Outcome {
        let read = text(self.source.subject(self.repo, &listed.id).await)?;
        ensure(read == *listed, format!("it is listed as {listed:?}, but read as {read:?}")).map(|()| read.id)
    }

    async fn unknown_subject(&self, known: &Subject) -> Outcome {
        match self
            .source
            .subject(self.repo, &format!("{}99999999", known.id.trim_end_matches(|c: char| c.is_ascii_digit())))
            .await
        {
            Err(SourceError::Gone) => Ok("gone".into()),
            Err(SourceError::NotVisible(_)) => Ok("not visible, so a deleted subject's session never ends".into()),
            Err(SourceError::Transient(why)) => Ok(format!("not known yet: {why}")),
            other => Err(format!("it must be gone or not visible, but is {other:?}")),
        }
    }

    async fn roles(&self) -> Outcome {
        let own = text(self.source.role(self.repo, &text(self.source.account().await)?).await)?;
        // Where there are no accounts, whoever can write the folder is trusted.
        if self.source.is_remote() {
            let strangers = text(self.source.role(self.repo, &Actor { login: NOBODY.into(), is_bot: false }).await)?;
            ensure(strangers < Role::Write, "a login that does not exist has write access")?;
        }
        Ok(format!("its own is {own:?}"))
    }

    async fn timeline(&self, issue: &Subject) -> Outcome {
        let events = text(self.source.history(self.repo, &issue.id).await)?.events;
        ensure(events.is_sorted_by_key(|event| event.at), "the events are not oldest first")?;
        let labelling = |label: &String| {
            let is_it = |kind: &_| matches!(kind, EventKind::Labelled(name) if name == label);
            let event =
                events.iter().rfind(|event| is_it(&event.kind)).ok_or(format!("no event adds the label `{label}`"))?;
            Ok(format!("`{label}` by {}", event.actor.as_ref().map_or("a deleted account", |actor| &actor.login)))
        };
        let labels = issue.labels.iter().map(labelling).collect::<Result<Vec<_>, String>>()?;
        Ok([format!("events: {}", events.len())].into_iter().chain(labels).collect::<Vec<_>>().join(", "))
    }

    async fn pull_requests(&self, pulls: &dyn PullRequests) -> Vec<Check> {
        let repo = self.repo;
        let first = match all_pages(async |page| pulls.list_open(repo, page).await).await {
            Ok(open) => open.into_iter().find_map(|subject| Some((subject.pull.clone()?, subject))),
            Err(why) => return vec![Check::of("pull requests", Err(why))],
        };
        let Some((pull, subject)) = first else {
            return vec![Check::skipped(
                "pull requests",
                "the repository needs an open one, with `base`, `head`, `head-commit` and `head-ref`",
            )];
        };
        let reading = async {
            self.subject(&subject).await?;
            let found = text(pulls.get(repo, &subject.id).await)?;
            ensure(found.state == PullRequestState::Open, "an open one is not open")?;
            let by_branch = text(pulls.find_open(repo, &pull.head).await)?;
            ensure(
                pull.is_from_fork || by_branch.is_some_and(|found| found.branch == Some(pull.head.clone())),
                "it is not found by its branch",
            )?;
            ensure(text(pulls.find_open(repo, NOBODY).await)?.is_none(), "a branch that does not exist has one")?;
            text(pulls.changes(repo, Some(&text(pulls.changes(repo, None).await)?.cursor)).await)?;
            let decision = text(pulls.review_decision(repo, &subject.id).await)?;
            Ok(format!(
                "{}: {decision:?}, {}",
                subject.id,
                steady(async || pulls.activity(repo, &subject.id).await).await?
            ))
        };
        let mut checks = vec![Check::of("pull requests", reading.await)];
        if let Some(source) = self.source.checks() {
            checks.push(Check::of("checks", self.checks(source, pulls, &subject.id).await));
        }
        checks
    }

    async fn checks(&self, source: &dyn Checks, pulls: &dyn PullRequests, id: &str) -> Outcome {
        let head = text(pulls.get(self.repo, id).await)?
            .ends
            .ok_or("a pull request needs `base` and `head-commit`")?
            .head_commit;
        let found = text(source.list(self.repo, &head).await)?;
        ensure(are_distinct(found.iter().map(|check| &check.id)), "a check is listed twice")?;
        if let Some(failed) = found.iter().find(|check| check.state == CheckState::Failed) {
            text(source.log(self.repo, &head, &failed.id).await)?;
        }
        let shown = found.iter().map(|check| format!("{} {:?}", check.name, check.state));
        Ok([format!("checks: {}", found.len())].into_iter().chain(shown).collect::<Vec<_>>().join(", "))
    }

    async fn edit(&self, edits: &dyn CommentEdits, id: &str) -> Outcome {
        let last = async || {
            text(Source::activity(self.source, self.repo, id).await)?.pop().ok_or(String::from("it has no comments"))
        };
        let before = last().await?;
        ensure(
            marker::was_posted("contract-", std::slice::from_ref(&before)),
            "the last comment is not the one that was posted",
        )?;
        let body = marker::mark("Edited by `copilotd plugin test`.", "contract", "edit");
        text(edits.edit(self.repo, id, &before.id, &body).await)?;
        let after = last().await?;
        ensure(
            after.id == before.id && after.body.trim() == body,
            "the comment does not read back with its id and its new text",
        )?;
        text(edits.delete(self.repo, id, &before.id).await)?;
        let left = text(Source::activity(self.source, self.repo, id).await)?;
        ensure(left.iter().all(|item| item.id != before.id), "the comment is still there after it was deleted")?;
        Ok("it is changed in place, and deleted".into())
    }

    async fn post(&self, id: &str) -> Outcome {
        let cursor = text(Source::changes(self.source, self.repo, None).await)?.cursor;
        let count = text(Source::activity(self.source, self.repo, id).await)?.len();
        let key = format!("contract-{count}");
        let body = marker::mark("A check by `copilotd plugin test`: <b>\"é\"</b> & 日本\n\n> More.", "contract", &key);
        text(Source::post(self.source, self.repo, id, &body).await)?;
        let after = text(Source::activity(self.source, self.repo, id).await)?;
        let is_there = marker::was_posted(&key, &after) && after.last().is_some_and(|last| marker::is_own(&last.body));
        ensure(is_there, "the comment is not the last activity, with its text and its last line as they were posted")?;
        let changes = text(Source::changes(self.source, self.repo, Some(&cursor)).await)?;
        ensure(
            changes.incomplete || changes.ids.iter().any(|changed| changed.eq_ignore_ascii_case(id)),
            "the changes do not show the comment",
        )?;
        Ok("it reads back, and shows in the changes".into())
    }

    async fn react(&self, id: &str) -> SourceResult<Outcome> {
        use copilotd_core::ports::Reactions;
        let reaction = Reaction { emoji: Emoji::Eyes, anchor: Anchor { id: id.into(), activity: None } };
        let (first, again) =
            (self.source.add(self.repo, &reaction).await?, self.source.add(self.repo, &reaction).await?);
        self.source.remove(self.repo, &reaction.anchor, &first).await?;
        Ok(ensure(first == again, "adding one twice gives two handles").map(|()| "added twice, and removed".into()))
    }
}

fn text<T>(result: SourceResult<T>) -> Result<T, String> {
    result.map_err(|error| error.to_string())
}

fn are_distinct<'a>(mut names: impl Iterator<Item = &'a String>) -> bool {
    let mut seen = BTreeSet::new();
    names.all(|name| seen.insert(name.to_lowercase()))
}

async fn all_pages(list: impl AsyncFn(Option<&str>) -> SourceResult<Page>) -> Result<Vec<Subject>, String> {
    let (mut subjects, mut next) = (Vec::new(), None);
    for _ in 0..MOST_PAGES {
        let page = text(list(next.as_deref()).await)?;
        subjects.extend(page.subjects);
        ensure(subjects.iter().all(|subject| subject.open), "one of them is closed")?;
        ensure(are_distinct(subjects.iter().map(|subject| &subject.id)), "one is listed twice")?;
        next = page.next;
        if next.is_none() {
            return Ok(subjects);
        }
    }
    Err(format!("there are more than {MOST_PAGES} pages; choose a smaller repository"))
}

/// The host delivers each id once, so an id that changes would repeat its comment.
async fn steady(list: impl AsyncFn() -> SourceResult<Vec<Activity>>) -> Outcome {
    let (first, second) = (text(list().await)?, text(list().await)?);
    ensure(are_distinct(first.iter().map(|item| &item.id)), "two comments have the same id")?;
    ensure(
        first.iter().map(|item| &item.id).eq(second.iter().map(|item| &item.id)),
        "the ids differ between two reads",
    )?;
    Ok(format!("comments and reviews: {}", first.len()))
}
