//! Labels a pull request, requests its reviews, ends its draft, or merges it.

use copilotd_core::ports::SourceResult;
use copilotd_core::{Fact, PullAction, Session};

use super::split::refusal;
use crate::DaemonSetup;
use crate::observe::default_reviewer;

pub async fn act_on_pull_request(
    setup: &DaemonSetup,
    session: &Session,
    actions: Vec<PullAction>,
) -> SourceResult<Fact> {
    let mut done = Vec::new();
    for action in actions {
        match attempt(setup, session, action).await {
            Ok(outcomes) => done.extend(outcomes),
            Err(error) if done.is_empty() => return Err(error),
            Err(_) => break,
        }
    }
    Ok(Fact::PullActionsDone(done))
}

/// Returns what was done, each part with the forge's reason if it refused.
async fn attempt(
    setup: &DaemonSetup,
    session: &Session,
    action: PullAction,
) -> SourceResult<Vec<(PullAction, Option<String>)>> {
    let ((source, repo), id) = (session.code(), session.pull_request_id().unwrap_or_default());
    let cached = setup.cached(source)?;
    let Some(forge) = cached.source.pull_request_actions() else {
        return Ok(vec![(action, Some(format!("the source `{source}` cannot do that")))]);
    };
    let outcome = match &action {
        PullAction::AddLabels(labels) => forge.add_labels(repo, id, labels).await,
        PullAction::MarkReady => forge.mark_ready(repo, id).await,
        PullAction::Merge { commit, method, .. } => forge.merge(repo, id, commit, *method).await,
        PullAction::RequestReviews(listed) => {
            let logins = match listed {
                Some(listed) => listed.clone(),
                None => default_reviewer(setup, session).await?.into_iter().collect(),
            };
            let (own, mut done) = (cached.login().await?, vec![(PullAction::RequestReviews(None), None)]);
            // No forge lets a pull request's author review it, and one wrong name fails a whole request.
            for login in logins.chunks(1).filter(|login| !login[0].eq_ignore_ascii_case(&own)) {
                let refused = refusal(forge.request_reviews(repo, id, login).await)?;
                done.push((PullAction::RequestReviews(Some(login.into())), refused));
            }
            return Ok(done);
        }
    };
    Ok(vec![(action, refusal(outcome)?)])
}
