//! Opens the issues of an approved split, each once.

use anyhow::Context;
use copilotd_core::ports::{SourceError, SourceResult};
use copilotd_core::{Fault, FaultOwner, OpenedPart, Proposal, Proposed, Session, Subject};

use super::issues::OwnIssues;
use crate::DaemonSetup;

/// A part is given to the rule only once its blockers are in place, so that none begins out of order.
pub async fn open_parts(setup: &DaemonSetup, session: &Session) -> Result<Vec<OpenedPart>, Fault> {
    let Some(Proposal { id, content: Proposed::Split { parts, .. }, .. }) = session.proposal() else {
        return Err(FaultOwner::Session.fault("no split has been proposed"));
    };
    let (repo, source) = (&session.key.repo, &session.key.source);
    let issues = setup.issue_creation(source).map_err(|error| FaultOwner::Session.fault(error.to_string()))?;
    let rule = setup.policy.rule(&session.rule).context("its rule was deleted")?;
    let (own, mut opened) = (OwnIssues::list(setup, source, repo).await?, Vec::<OpenedPart>::new());
    for (part, number) in parts.iter().zip(1..) {
        let body = format!("{}\n\nPart {number} of {} of #{}.", part.body, parts.len(), session.key.id);
        let Subject { id, author, .. } = own.open_once(&part.title, &body, &format!("split-{id}-{number}.")).await?;
        let unmet = rule.objection_to_own_issue(author);
        let giving = async {
            for earlier in &part.after {
                issues.add_blocker(repo, &id, &opened[earlier - 1].id).await?;
            }
            issues.trigger(repo, &id, &rule.labels, rule.assignee.as_deref()).await
        };
        let problem = refusal(giving.await)?.map(|why| format!("its blockers or labels could not be set: {why}"));
        opened.push(OpenedPart { id, problem: problem.or(unmet) });
    }
    Ok(opened)
}

/// The source's reason, if it has refused for good.
pub(super) fn refusal(outcome: SourceResult<()>) -> SourceResult<Option<String>> {
    match outcome {
        Err(error) if error.is_final() || matches!(error, SourceError::NotVisible(_)) => Ok(Some(error.to_string())),
        outcome => outcome.map(|()| None),
    }
}
