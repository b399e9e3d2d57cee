//! An issue or pull request as a session's agent may see it: with nothing that an untrusted person wrote.

use copilotd_core::ports::{SourceError, SourceResult};
use copilotd_core::text::as_rendered;
use copilotd_core::{Activity, ActivityKind, Brief, Place, Session, Subject, Verdict, marker};

use super::judge::Judge;
use crate::Setup;

pub struct Reading {
    pub key: String,
    pub url: Option<String>,
    pub is_open: bool,
    pub is_pull_request: bool,
    /// `None` if its author is not trusted.
    pub text: Option<Brief>,
    pub comments: Vec<Remark>,
    /// How many comments were left out.
    pub withheld: usize,
}

pub struct Remark {
    pub author: String,
    pub body: String,
    /// The file that an inline comment is on.
    pub path: Option<String>,
    pub thread: Option<String>,
}

/// `id` is in the session's own repository. Trust is judged as on the session's own subject, so that a level that trusts
/// "the author" does not let in the author of every other issue.
pub async fn read(setup: &Setup, session: &Session, id: &str) -> SourceResult<Reading> {
    let (key, connection) = (&session.key, setup.connection(&session.key.source)?);
    let deleted = || SourceError::BadSettings(format!("the rule `{}` was deleted", session.rule));
    let rule = setup.policy.rule(&session.rule).ok_or_else(deleted)?;
    let mut judge = Judge::new(setup, connection, session, &session.subject, rule);
    let subject: Subject = connection.source.subject(&key.repo, id).await?;
    let text = match judge.verdict(subject.author.as_ref(), &Place::Issue).await? {
        _ if subject.id == key.id => Some(session.brief.clone()).filter(|_| session.objection.is_none()),
        Verdict::Allow(_) => Some(Brief::of(&subject)),
        Verdict::Deny(_) | Verdict::Unknown(_) => None,
    };
    let own = match subject.pull {
        Some(_) => setup.pull_requests(&key.source)?.activity(&key.repo, id).await?,
        None => connection.source.activity(&key.repo, id).await?,
    };
    let mut all: Vec<(Place, Activity)> = own.into_iter().map(|item| (Place::Issue, item)).collect();
    if let Some(pull) = session.pull_request_id().filter(|_| subject.id == key.id && subject.pull.is_none()) {
        let place = Place::PullRequest(pull.into());
        all.extend(super::activity(setup, session, &place).await?.into_iter().map(|item| (place.clone(), item)));
    }
    let (mut comments, mut withheld) = (Vec::new(), 0);
    for (place, item) in all.into_iter().filter(|(_, item)| !item.body.trim().is_empty()) {
        let is_daemons = marker::is_own(&item.body) && super::is_by(&item, &connection.login().await?);
        if !is_daemons && !matches!(judge.verdict(item.author.as_ref(), &place).await?, Verdict::Allow(_)) {
            withheld += 1;
            continue;
        }
        comments.push(Remark {
            thread: item.thread().map(String::from),
            body: as_rendered(&item.body).trim().into(),
            author: item.author.map(|author| author.login).unwrap_or_default(),
            path: if let ActivityKind::InlineComment(inline) = item.kind { Some(inline.path) } else { None },
        });
    }
    Ok(Reading {
        key: format!("{}#{}", key.repo, subject.id),
        is_open: subject.open,
        is_pull_request: subject.pull.is_some(),
        url: subject.url,
        text: text.map(|text| Brief { body: as_rendered(&text.body), ..text }),
        comments,
        withheld,
    })
}
