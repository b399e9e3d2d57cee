//! Looks up what the decisions of [`TrustCheck`] ask for.

use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use copilotd_core::ports::{DefaultBranch, Roles, Source, SourceError, SourceResult, TrustQuestion, Worktrees};
use copilotd_core::{Commenter, TrustCheck, TrustLookup, TrustResult, TrustUndecided, TrustVerdict};
use tokio::sync::OnceCell;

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
        TrustLookup::Role(commenter) => {
            let (source, repo) = check.scope(&commenter).roles_from;
            let role = setup.cached(source)?.role(repo, &commenter.actor).await?;
            check.evidence.roles.push((commenter, role));
        }
        TrustLookup::ThumbsUp(location, comment) => {
            let (source, repo, id) = check.session.address_of(&location);
            let all = match setup.source(source)?.endorsements() {
                Some(endorsements) => match endorsements.thumbs_up(repo, id, &comment).await {
                    // The comment may have been deleted just now.
                    Err(SourceError::NotVisible(_) | SourceError::Gone) => Vec::new(),
                    all => all?,
                },
                None => Vec::new(),
            };
            check.evidence.thumbs_up.push(((location, comment), all));
        }
        TrustLookup::Verdict(commenter) => {
            let verdict = ask_plugin(setup, check, &commenter).await?;
            check.evidence.verdicts.push((commenter, verdict));
        }
        TrustLookup::Login(source) => {
            let login = setup.cached(&source)?.login().await?;
            check.evidence.logins.push((source, login));
        }
        TrustLookup::BotName(source) => {
            let cached = setup.cached(&source)?;
            // A source without a server has no account but the operator's.
            let account = cached.account().await?.filter(|_| cached.source.is_remote());
            let name = account.and_then(|it| it.as_bot(setup.policy.bot_sources.contains(&source)));
            check.evidence.bot_names.push((source, name));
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

async fn ask_plugin(setup: &DaemonSetup, check: &TrustCheck<'_>, commenter: &Commenter) -> SourceResult<TrustVerdict> {
    let scope = check.scope(commenter);
    let question = TrustQuestion {
        actor: commenter.actor.clone(),
        is_on_code_host: scope.is_on_code_host,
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

/// The files that a trust policy may read. One question sees one commit.
struct DefaultBranchFiles {
    source: Arc<dyn Source>,
    worktrees: Arc<dyn Worktrees>,
    repo: String,
    commit: OnceCell<(PathBuf, String)>,
}

#[async_trait]
impl DefaultBranch for DefaultBranchFiles {
    async fn read(&self, path: &str) -> anyhow::Result<Option<String>> {
        let finding = async || {
            let repository = self.source.repository(&self.repo).await?;
            let (worktrees, repo) = (self.worktrees.clone(), self.repo.clone());
            // This is a task of its own, so that a first clone that outlasts the plugin's deadline is there for the
            // next question.
            anyhow::Ok(tokio::spawn(async move { worktrees.default_branch_commit(&repo, &repository).await }).await??)
        };
        let (clone, commit) = self.commit.get_or_try_init(finding).await?;
        self.worktrees.read_file(clone, commit, path).await
    }
}
