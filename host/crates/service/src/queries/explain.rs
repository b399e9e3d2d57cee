//! Why a subject did or did not start, and what it waits for.

use copilotd_config::Home;
use copilotd_core::ports::SourceError;
use copilotd_core::text::same_name;
use copilotd_core::{Fit, KeyError, Obstacle, Policy, Session, SessionKey, find_session, line_up, outlook};
use copilotd_daemon::{Standing, describe};
use serde::Serialize;

use super::Queries;
use super::session_view::SessionView;
use crate::daemon::instance::is_running;
use crate::daemon::wiring::Wiring;
use crate::{Failure, Result};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Explanation {
    pub key: String,
    pub title: String,
    /// Why the subject could not be read.
    pub problem: Option<String>,
    pub rules: Vec<RuleVerdict>,
    pub matching_rule: Option<String>,
    pub session: Option<SessionView>,
    pub outlook: String,
}

#[derive(Serialize)]
pub struct RuleVerdict {
    pub name: String,
    /// Here and in a condition, `None` means that a lookup failed.
    pub matches: Option<bool>,
    pub conditions: Vec<ConditionVerdict>,
}

#[derive(Serialize)]
pub struct ConditionVerdict {
    pub holds: Option<bool>,
    pub text: String,
}

/// `typed` is a session's key, or a subject's key or URL. The subject is read from its source, and nothing is changed.
pub async fn explain(home: &Home, typed: &str) -> Result<Explanation> {
    let config = copilotd_config::load(home)?.config;
    let queries = Queries::peek(home).await?;
    let setup = Wiring::for_command(home, &config).await?.setup(&config).await?;
    let key = match find_session(typed, &queries.sessions) {
        Err(KeyError::Unknown(_)) => watched_key(typed.trim(), &setup.policy)?,
        _ => queries.find(typed)?.key.clone(),
    };
    let session = queries.sessions.iter().find(|session| session.key.canonical() == key.canonical());
    let current_rule = session.filter(|session| session.ending().is_none()).map(|session| session.rule.as_str());
    let standing = copilotd_daemon::explain(&setup, &key, current_rule).await.map_err(|error| match error {
        SourceError::Gone => "it does not exist".into(),
        other => describe(&other),
    });
    let viewer = queries.viewer().await?;
    let queue = line_up(&queries.sessions, &setup.policy, &viewer.brakes, |_| false);
    let obstacle = |session: &Session| queue.iter().find(|(queued, _)| queued.id == session.id)?.1.as_ref();
    let mut outlook = match (session, &standing) {
        (Some(session), _) => session_outlook(session, standing.as_ref().ok(), obstacle(session), &setup.policy),
        (None, Ok(standing)) => new_outlook(&standing.fit),
        (None, Err(problem)) => return Err(Failure::new(format!("{key} cannot be read: {problem}"))),
    };
    if !is_running(home) && !queries.is_shared() {
        outlook += " The daemon is not running; start it with `copilotd start`.";
    }
    let view = session.map(|session| viewer.view(session, &queries.sessions));
    let (problem, standing) = (standing.as_ref().err().cloned(), standing.ok());
    let title = standing.as_ref().map(|standing| &standing.subject.title).or(view.as_ref().map(|view| &view.title));
    Ok(Explanation {
        key: key.to_string(),
        title: title.cloned().unwrap_or_default(),
        problem,
        matching_rule: standing.as_ref().and_then(|standing| match &standing.fit {
            Fit::Matches { rule } => Some(rule.clone()),
            _ => None,
        }),
        rules: standing.map(verdicts).unwrap_or_default(),
        session: view,
        outlook,
    })
}

/// A subject that has no session is found by its repository. Only a source that the config names is asked.
fn watched_key(typed: &str, policy: &Policy) -> Result<SessionKey> {
    let unclear =
        || Failure::usage(format!("`{typed}` names no subject")).hint("write it as owner/repo#12, or give its URL");
    let (place, id) = match typed.split_once("://") {
        Some((_, address)) => match address.split(['/', '#', '?']).collect::<Vec<_>>()[..] {
            [_, owner, name, "issues" | "pull" | "pulls", id, ..] => (format!("{owner}/{name}"), id),
            _ => return Err(unclear()),
        },
        None => typed
            .split_once('#')
            .map(|(place, id)| (place.to_owned(), id))
            .filter(|(_, id)| !id.is_empty())
            .ok_or_else(unclear)?,
    };
    let is_meant =
        |(source, repo): &(&str, &str)| same_name(repo, &place) || same_name(&format!("{source}:{repo}"), &place);
    let key = |(source, repo): (&str, &str)| SessionKey { source: source.into(), repo: repo.into(), id: id.into() };
    let mut keys: Vec<SessionKey> = policy.watched().into_iter().filter(is_meant).map(key).collect();
    if keys.len() > 1 {
        let choices: Vec<String> = keys.iter().map(SessionKey::qualified).collect();
        return Err(
            Failure::new(format!("several sources have {place}")).hint(format!("use one of {}", choices.join(", ")))
        );
    }
    keys.pop().ok_or_else(|| {
        Failure::new(format!("no rule watches {place}, so nothing in it starts"))
            .hint("`copilotd rules list` shows what is watched, and `copilotd rules update NAME --add-repo` adds to it")
    })
}

fn session_outlook(
    session: &Session,
    standing: Option<&Standing>,
    obstacle: Option<&Obstacle>,
    policy: &Policy,
) -> String {
    match standing {
        Some(Standing { fit: Fit::Unmatched { why }, .. }) if session.ending().is_none() => {
            format!("It ends at the next poll, since {why}.")
        }
        Some(Standing { fit: fit @ Fit::Matches { .. }, .. })
            if session.ending().is_some_and(|ending| ending.released) =>
        {
            new_outlook(fit)
        }
        _ => outlook(session, obstacle, policy),
    }
}

fn new_outlook(fit: &Fit) -> String {
    match fit {
        Fit::Matches { rule } => format!(
            "It is queued under the rule `{rule}` at the next poll. If it is an outsider's, it may need approval."
        ),
        Fit::Unmatched { why } => format!("It does not start, since {why}."),
        _ => "It does not start until a condition that could not be checked has an answer.".into(),
    }
}

fn verdicts(standing: Standing) -> Vec<RuleVerdict> {
    let verdict =
        |condition: copilotd_core::Condition| ConditionVerdict { holds: condition.holds.ok(), text: condition.text };
    let rules = standing.rules.into_iter().map(|(name, conditions)| {
        let conditions: Vec<ConditionVerdict> = conditions.into_iter().map(verdict).collect();
        let has = |answer| conditions.iter().any(|condition| condition.holds == answer);
        RuleVerdict {
            matches: if has(Some(false)) { Some(false) } else { (!has(None)).then_some(true) },
            name,
            conditions,
        }
    });
    rules.collect()
}
