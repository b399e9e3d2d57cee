//! The requests that one turn of a schedule takes.

use anyhow::Context;
use copilotd_core::ports::{SourceError, SourceResult};
use copilotd_core::{RuleMatch, SessionKey, Subject};
use copilotd_store::TurnStage;

use super::issues::OwnIssues;
use crate::DaemonSetup;
use crate::observe::match_rules;

/// Takes the step that follows `stage`. For an issue that the rule has, that is to close it.
pub async fn advance_turn(
    setup: &DaemonSetup,
    rule: &str,
    repo: &str,
    stage: TurnStage,
    dedupe_key: &str,
) -> SourceResult<TurnStage> {
    let scheduled = setup.policy.rule(rule).and_then(|rule| Some((rule, rule.schedule.as_ref()?)));
    let (rule, issue) = scheduled.context("the schedule has left the config")?;
    let issues = setup.issue_creation(&rule.source)?;
    let key = |id: &str| SessionKey { source: rule.source.clone(), repo: repo.into(), id: id.into() };
    let (id, outcome) = match stage {
        TurnStage::Idle => return Ok(TurnStage::Idle),
        TurnStage::Due { previous: Some(id) } if awaits_session(setup, &key(&id)).await? => {
            return Ok(TurnStage::Triggered(id));
        }
        TurnStage::Due { .. } => {
            if let Some(why) = rule.objection_to_own_issue(setup.cached(&rule.source)?.account().await?.cloned()) {
                return Err(SourceError::Rejected(format!("the rule would not take its own issue, since {why}")));
            }
            let own = OwnIssues::list(setup, &rule.source, repo).await?;
            let opened = own.open_once(&issue.title, &issue.body, dedupe_key).await?;
            tracing::info!("the schedule of `{}` has opened {}", rule.name, key(&opened.id));
            return Ok(TurnStage::Opened(opened.id));
        }
        TurnStage::Opened(id) => {
            let triggered = issues.trigger(repo, &id, &rule.labels, rule.assignee.as_deref()).await;
            (id.clone(), triggered.map(|()| TurnStage::Triggered(id)))
        }
        TurnStage::Triggered(id) => (id.clone(), issues.close(repo, &id).await.map(|()| TurnStage::Idle)),
    };
    // An issue that has been deleted or closed meanwhile must not hold up the next turn.
    if outcome.is_err() && find(setup, &key(&id)).await?.is_none_or(|issue| !issue.open) {
        return Ok(TurnStage::Idle);
    }
    outcome
}

async fn awaits_session(setup: &DaemonSetup, key: &SessionKey) -> SourceResult<bool> {
    let Some(mut subject) = find(setup, key).await? else { return Ok(false) };
    Ok(matches!(match_rules(setup, key, None, &mut subject).await?, RuleMatch::Matches { .. }))
}

async fn find(setup: &DaemonSetup, key: &SessionKey) -> SourceResult<Option<Subject>> {
    match setup.source(&key.source)?.subject(&key.repo, &key.id).await {
        Err(SourceError::Gone | SourceError::Moved(_)) => Ok(None),
        found => found.map(Some),
    }
}
