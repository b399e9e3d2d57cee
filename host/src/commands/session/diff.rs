//! `session diff`: the agent's work so far, also during a run.

use copilotd_config::Home;
use copilotd_core::text::one_line;
use copilotd_service::daemon::wiring;
use copilotd_service::queries::Queries;
use copilotd_service::{Context, Failure, Result};
use copilotd_worktree::WorkSoFar;
use serde_json::json;

use super::ShowArgs;
use crate::caller::Caller;
use crate::output::{Terminal, say};

pub(super) async fn execute(home: &Home, args: ShowArgs) -> Result {
    let queries = Queries::load(home, &Terminal).await?;
    let session = Caller::detect(home).session(&queries, args.session.key.as_deref())?;
    queries.require_here(session, "its worktree")?;
    let workspace = session.checkout.on_disk().ok_or(format!("{} has no worktree", session.key));
    let workspace = workspace.or_hint(format!("`copilotd session info {}` shows why", session.key.for_shell()))?;
    let config = copilotd_config::load(home)?.config;
    let worktrees =
        wiring::worktrees(&config, None, config.policy().uses_sandbox().then(wiring::this_program).transpose()?);
    let WorkSoFar { patch, untracked, .. } = worktrees.work_so_far(workspace).await.map_err(Failure::new)?;
    args.format.print(&json!({ "patch": patch, "untracked": untracked }), |_| {
        match patch.is_empty() && untracked.is_empty() {
            true => say("Nothing has been changed so far."),
            false => patch.lines().for_each(say),
        }
        untracked.iter().for_each(|file| say(format!("Untracked: {}", one_line(file, 1000))));
    })
}
