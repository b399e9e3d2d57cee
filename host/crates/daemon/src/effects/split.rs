//! Opens the issues of an approved split, each once.

use anyhow::Context;
use copilotd_core::ports::{SourceError, SourceResult};
use copilotd_core::{Fault, FaultOwner, OpenedPart, Proposal, Proposed, Role, Session, Subject, marker};

use crate::DaemonSetup;

/// A part is given to the rule only once its blockers are in place, so that none begins out of order.
pub async fn open_parts(setup: &DaemonSetup, session: &Session) -> Result<Vec<OpenedPart>, Fault> {
    let Some(Proposal { id, content: Proposed::Split { parts, .. }, .. }) = session.proposal() else {
        return Err(FaultOwner::Session.fault("no split has been proposed"));
    };
    let (repo, cached) = (&session.key.repo, setup.cached(&session.key.source)?);
    let issues = cached.source.issue_creation().ok_or(FaultOwner::Session.fault("this source cannot open issues"))?;
    let rule = setup.policy.rule(&session.rule).context("its rule was deleted")?;
    let login = cached.login().await?;
    let known = issues.list_by(repo, &login).await?;
    let is_own = |issue: &&Subject| issue.author.as_ref().is_some_and(|author| author.is_account(&login));
    let mut opened: Vec<OpenedPart> = Vec::new();
    for (part, number) in parts.iter().zip(1..) {
        let key = format!("split-{id}-{number}.");
        let issue = match known.iter().filter(is_own).find(|issue| marker::has_key(&issue.body, &key)) {
            Some(issue) => issue.clone(),
            None => {
                let body = format!("{}\n\nPart {number} of {} of #{}.", part.body, parts.len(), session.key.id);
                issues.create(repo, &part.title, &marker::mark(&body, &setup.policy.machine.id, &key)).await?
            }
        };
        let (id, labels, assignees) = (issue.id.clone(), rule.labels.clone(), rule.assignee.iter().cloned().collect());
        let conditions = rule.conditions(&Subject { labels, assignees, ..issue }, Some(Role::Write));
        let unmet =
            conditions.into_iter().find(|condition| condition.holds == Ok(false)).map(|condition| condition.text);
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
