//! Looks up what the decisions of [`TrustCheck`] ask for.

use std::sync::Arc;

use copilotd_core::ports::{Roles, SourceError, SourceResult, TrustQuestion};
use copilotd_core::{Commenter, TrustCheck, TrustLookup, TrustResult, TrustUndecided, TrustVerdict};

use super::default_branch::DefaultBranchFiles;
use crate::DaemonSetup;

/// Repeats `decision` until it has all the answers that it needs.
pub async fn decide<'a, T>(
    setup: &DaemonSetup,
    check: &mut TrustCheck<'a>,
    decision: impl Fn(&TrustCheck<'a>) -> TrustResult<T>,
) -> SourceResult<T> {
    loop {
        let lookup = match decision(check) {
            Ok(decided) => return Ok(decided),
            Err(TrustUndecided::Needs(lookup)) => lookup,
            Err(TrustUndecided::Editor(why)) => {
                return Err(SourceError::Transient(format!("an edit could not be checked: {why}")));
            }
        };
        look_up(setup, check, lookup).await?;
    }
}

async fn look_up(setup: &DaemonSetup, check: &mut TrustCheck<'_>, lookup: TrustLookup) -> SourceResult<()> {
    let key = &check.session.key;
    let cached = setup.cached(&key.source)?;
    match lookup {
        TrustLookup::Role(actor) => {
            let role = cached.role(&key.repo, &actor).await?;
            check.evidence.roles.push((actor, role));
        }
        TrustLookup::Verdict(commenter) => {
            let verdict = ask_trust_plugin(setup, check, &commenter).await?;
            check.evidence.verdicts.push((commenter, verdict));
        }
        TrustLookup::Login(source) => {
            let login = setup.cached(&source)?.login().await?;
            check.evidence.logins.push((source, login));
        }
        // The history is read after the subject, so it has every edit that is in the subject's text.
        TrustLookup::History => {
            check.evidence.history = Some(match cached.source.timeline() {
                Some(timeline) => Some(timeline.history(&key.repo, &key.id).await?),
                None => None,
            });
        }
        TrustLookup::LastEdits => {
            check.evidence.last_edits = Some(match cached.source.edit_history() {
                Some(history) => match history.last_edits(&key.repo, &key.id).await {
                    Err(SourceError::NotVisible(_)) => None,
                    edits => Some(edits?),
                },
                None => None,
            });
        }
    }
    Ok(())
}

async fn ask_trust_plugin(
    setup: &DaemonSetup,
    check: &TrustCheck<'_>,
    commenter: &Commenter,
) -> SourceResult<TrustVerdict> {
    let scope = check.scope(commenter);
    let question = TrustQuestion {
        actor: commenter.actor.clone(),
        is_on_code_host: commenter.is_in_code_repo || scope.files_from.0 == check.session.key.source,
        repo: scope.roles_from.1.into(),
        subject: scope.subject,
        rule: scope.rule,
        roles: setup.cached(scope.roles_from.0)?.clone(),
        files: Arc::new(DefaultBranchFiles {
            source: setup.cached(scope.files_from.0)?.source.clone(),
            worktrees: setup.worktrees.clone(),
            repo: scope.files_from.1.into(),
            commit: Default::default(),
        }),
    };
    Ok(setup.trust.decide(question).await)
}
