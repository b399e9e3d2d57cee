//! An issue or pull request as a session's agent may see it: with nothing that an untrusted person wrote.

use copilotd_core::ports::{SourceError, SourceResult};
use copilotd_core::{Activity, ActivityKind, CommentLocation, Session, TaskText, TrustCheck, TrustEvidence, marker};

use super::trust::decide;
use crate::DaemonSetup;

pub struct TrustedView {
    pub key: String,
    pub url: Option<String>,
    pub is_open: bool,
    pub is_pull_request: bool,
    /// `None` if the subject's author or an editor is not trusted.
    pub text: Option<TaskText>,
    pub comments: Vec<TrustedComment>,
    /// How many comments were left out.
    pub withheld: usize,
}

pub struct TrustedComment {
    pub author: String,
    pub body: String,
    /// The file that an inline comment is on.
    pub path: Option<String>,
    pub thread: Option<String>,
}

/// `id` is a subject in the session's own repository.
pub async fn trusted_view(setup: &DaemonSetup, session: &Session, id: &str) -> SourceResult<TrustedView> {
    let (key, source) = (&session.key, setup.source(&session.key.source)?);
    let deleted = || SourceError::BadSettings(format!("the rule `{}` was deleted", session.rule));
    let rule = setup.policy.rule(&session.rule).ok_or_else(deleted)?;
    let check = &mut TrustCheck { session, rule, subject: &session.subject, evidence: TrustEvidence::default() };
    let subject = source.subject(&key.repo, id).await?;
    let history = match source.timeline().filter(|_| subject.outsiders_may_edit && subject.id != key.id) {
        Some(timeline) => timeline.history(&key.repo, id).await?,
        None => Default::default(),
    };
    let text = decide(setup, check, |check| check.readable_text(&subject, &history)).await?;
    let own = match subject.pull {
        Some(_) => setup.pull_requests(&key.source)?.activity(&key.repo, id).await?,
        None => source.activity(&key.repo, id).await?,
    };
    let mut all: Vec<(CommentLocation, Activity)> =
        own.into_iter().map(|item| (CommentLocation::Issue, item)).collect();
    if let Some(pull) = session.pull_request_id().filter(|_| subject.id == key.id && subject.pull.is_none()) {
        let location = CommentLocation::PullRequest(pull.into());
        all.extend(super::comments(setup, session, &location).await?.into_iter().map(|item| (location.clone(), item)));
    }
    let (mut comments, mut withheld) = (Vec::new(), 0);
    for (location, item) in all.into_iter().filter(|(_, item)| !item.body.trim().is_empty()) {
        let at = if subject.id == key.id && location == CommentLocation::Issue {
            session.comment_location()
        } else {
            location
        };
        let Some(body) = decide(setup, check, |check| check.readable_comment(&at, &item, subject.id == key.id)).await?
        else {
            // A source may show the daemon's comments as a bot's, and their absence should not look like a stranger's text.
            withheld += usize::from(!(item.author.is_some_and(|author| author.is_bot) && marker::is_own(&item.body)));
            continue;
        };
        comments.push(TrustedComment {
            thread: item.thread().map(String::from),
            body: body.trim().into(),
            author: item.author.map(|author| author.login).unwrap_or_default(),
            path: if let ActivityKind::InlineComment(inline) = item.kind { Some(inline.path) } else { None },
        });
    }
    Ok(TrustedView {
        key: format!("{}#{}", key.repo, subject.id),
        is_open: subject.open,
        is_pull_request: subject.pull.is_some(),
        url: subject.url,
        text,
        comments,
        withheld,
    })
}
