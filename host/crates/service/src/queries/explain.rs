//! Why a subject did or did not start, and what it waits for.

use copilotd_config::Home;
use copilotd_core::RuleMatch::{Matches, Unmatched};
use copilotd_core::ports::SourceError;
use copilotd_core::text::same_name;
use copilotd_core::{
    AdmissionState, ApprovalStatus, FleetPolicy, KeyError, Policy, QueueObstacle, RuleCondition, Session, SessionKey,
    SessionState, SessionStatus, admit, find_session, is_url_in, outlook, split_subject_url,
};
use copilotd_daemon::SubjectReport;
use copilotd_store::{MemberPresence, MemberRecord};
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
    let setup = Wiring::for_command(home, &config).await?.for_sessions(&queries.sessions).setup(&config).await?;
    let key = match find_session(typed, &queries.sessions) {
        Err(KeyError::Unknown(_)) if queries.find_damaged(typed).is_none() => watched_key(typed.trim(), &setup.policy)?,
        _ => queries.find(typed)?.key.clone(),
    };
    let session = queries.sessions.iter().find(|session| session.key.canonical() == key.canonical());
    let reading = copilotd_daemon::explain(&setup, &key, session).await.map_err(|error| match error {
        SourceError::Gone => "it does not exist".into(),
        other => other.to_string(),
    });
    let viewer = queries.viewer().await?;
    let is_released = session.is_some_and(|session| session.ending().is_some_and(|ending| ending.released));
    let mut outlook = match (session, &reading) {
        (Some(session), Ok(SubjectReport { rule_match: Unmatched { why }, .. })) if session.ending().is_none() => {
            format!("It ends at the next poll, since {why}.")
        }
        (_, Ok(report @ SubjectReport { rule_match: Matches { .. }, .. })) if is_released => new_outlook(&key, report),
        (Some(session), _) if queries.is_shared() => {
            let members = queries.members().await?;
            fleet_outlook(session, &queries.sessions, &setup.policy, &viewer.admission, &members)
        }
        (Some(session), _) => {
            let obstacle = obstacle(session, &queries.sessions, &setup.policy, &viewer.admission);
            outlook(session, obstacle.as_ref(), &setup.policy)
        }
        (None, Ok(report)) => new_outlook(&key, report),
        (None, Err(problem)) => return Err(Failure::new(format!("{key} cannot be read: {problem}"))),
    };
    if !is_running(home) && !queries.is_shared() {
        outlook += " The daemon is not running; start it with `copilotd start`.";
    }
    let view = session.map(|session| viewer.view(session, &queries.sessions));
    let (problem, report) = (reading.as_ref().err().cloned(), reading.ok());
    let title = report.as_ref().map(|report| &report.subject.title).or(view.as_ref().map(|view| &view.title));
    Ok(Explanation {
        key: key.to_string(),
        title: title.cloned().unwrap_or_default(),
        problem,
        matching_rule: report.as_ref().and_then(|report| match &report.rule_match {
            Matches { rule } => Some(rule.clone()),
            _ => None,
        }),
        rules: report.into_iter().flat_map(|report| report.rules).map(verdict).collect(),
        session: view,
        outlook,
    })
}

/// A subject that has no session is found by its repository. Only a source that the config names is asked.
fn watched_key(typed: &str, policy: &Policy) -> Result<SessionKey> {
    let unclear =
        || Failure::usage(format!("`{typed}` names no subject")).hint("write it as owner/repo#12, or give its URL");
    let in_url = split_subject_url(typed);
    let (place, id) = match (&in_url, typed.split_once('#'), typed.rsplit_once('-')) {
        (Some((place, id)), ..) => (*place, id.as_str()),
        _ if typed.contains("://") => return Err(unclear()),
        (None, Some((place, id)), _) if !id.is_empty() => (place, id),
        (None, None, Some((project, number))) if number.parse::<u64>().is_ok() => (project, typed),
        _ => return Err(unclear()),
    };
    let is_meant = |(source, repo): &(&str, &str)| match in_url {
        Some(_) => is_url_in(repo, place, id),
        None => same_name(repo, place) || same_name(&format!("{source}:{repo}"), place),
    };
    let key = |(source, repo): (&str, &str)| SessionKey { source: source.into(), repo: repo.into(), id: id.into() };
    let mut keys: Vec<SessionKey> = policy.watched().into_iter().filter(is_meant).map(key).collect();
    if keys.len() > 1 {
        let choices = keys.iter().map(SessionKey::qualified).collect::<Vec<_>>().join(", ");
        return Err(Failure::new(format!("several sources have {place}")).hint(format!("use one of {choices}")));
    }
    keys.pop().ok_or_else(|| {
        Failure::new(format!("no rule watches {place}, so nothing in it starts"))
            .hint("`copilotd rules list` shows what is watched, and `copilotd rules update NAME --add-repo` adds to it")
    })
}

fn obstacle(session: &Session, all: &[Session], policy: &Policy, admission: &AdmissionState) -> Option<QueueObstacle> {
    admit(all, policy, admission, |_| false).into_iter().find(|(queued, _)| queued.id == session.id)?.1
}

/// Slots and tags belong to a machine, so the queue is looked at as each machine that could start the session sees it.
fn fleet_outlook(
    session: &Session,
    all: &[Session],
    policy: &Policy,
    admission: &AdmissionState,
    members: &[MemberRecord],
) -> String {
    let owner = session.owner.machine.as_deref().unwrap_or_default();
    let able =
        members.iter().filter(|member| member.takes_work() && (session.is_up_for_claim() || member.name == owner));
    let views = able.map(|MemberRecord { name, profile, .. }| {
        let fleet = FleetPolicy { name: Some(name.clone()), tags: profile.tags.clone(), grace: profile.grace };
        let policy = Policy { fleet, max_instances: profile.max_instances, ..policy.clone() };
        (obstacle(session, all, &policy, admission), policy)
    });
    let nearest = views.min_by_key(|(obstacle, _)| match obstacle {
        None => (0, 0),
        Some(QueueObstacle::NoSlot { ahead }) => (1, *ahead),
        Some(QueueObstacle::Tags) => (3, 0),
        Some(_) => (2, 0),
    });
    let is_owner_up = members.iter().any(|member| member.name == owner && member.presence() == MemberPresence::Up);
    let is_queued = session.status() == SessionStatus::Pending && session.state == SessionState::Pending;
    match nearest {
        Some((obstacle, policy)) => outlook(session, obstacle.as_ref(), &policy),
        None if is_queued && session.is_up_for_claim() => {
            "It waits for a machine that is up and not draining; see `copilotd fleet list`.".into()
        }
        None if session.ending().is_some() || session.hold.is_some() || (is_owner_up && !is_queued) => {
            outlook(session, None, policy)
        }
        None => {
            let state = if is_owner_up { "draining" } else { "not running" };
            let otherwise = if session.can_change_machines() { ", or for another machine to take it over" } else { "" };
            format!("It waits for its machine {owner}, which is {state}{otherwise}; see `copilotd fleet list`.")
        }
    }
}

/// For a subject that has no session, or whose session would start again.
fn new_outlook(key: &SessionKey, report: &SubjectReport) -> String {
    use ApprovalStatus::{Approved, Missing, NotNeeded};
    match &report.rule_match {
        Matches { rule } => {
            let approval = match &report.approval {
                Some(NotNeeded) => String::new(),
                Some(Approved(approval)) => format!(" It is an outsider's, and {} has approved it.", approval.by),
                Some(Missing(missing)) => {
                    let (why, key) = (&missing.why, key.for_shell());
                    format!(" It then waits for approval, since {why}. `copilotd session approve {key}` gives that.")
                }
                None => " Whether it needs approval could not be checked.".into(),
            };
            format!("It is queued under the rule `{rule}` at the next poll.{approval}")
        }
        Unmatched { why } => format!("It does not start, since {why}."),
        _ => "It does not start until a condition that could not be checked has an answer.".into(),
    }
}

fn verdict((name, conditions): (String, Vec<RuleCondition>)) -> RuleVerdict {
    let verdict = |RuleCondition { holds, text }| ConditionVerdict { holds: holds.ok(), text };
    let conditions: Vec<ConditionVerdict> = conditions.into_iter().map(verdict).collect();
    let has = |answer| conditions.iter().any(|condition| condition.holds == answer);
    let matches = if has(Some(false)) { Some(false) } else { (!has(None)).then_some(true) };
    RuleVerdict { name, matches, conditions }
}
