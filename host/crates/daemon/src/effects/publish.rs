//! Pushes a session's commits. An error is the reason for refusing the request.

use anyhow::{Context, bail};
use copilotd_core::{Fault, PushRequest, Session, Workspace};

use crate::DaemonSetup;

pub async fn push(setup: &DaemonSetup, session: &Session, push: &PushRequest) -> anyhow::Result<()> {
    let workspace = workspace_of(session)?;
    // A pull request from the default branch, such as one for a release, does not make that branch the session's own.
    if session.subject.pull.as_ref().is_some_and(|pull| workspace.push_to() == Some(&pull.head)) {
        let repository = setup.code_repository(session).await.map_err(Fault::from).context("nothing was pushed")?;
        if repository.default_branch.as_deref() == workspace.push_to() {
            bail!("no agent may push to the default branch; say in a comment what should change");
        }
    }
    setup.worktrees.push(workspace, push).await
}

pub(super) fn workspace_of(session: &Session) -> anyhow::Result<&Workspace> {
    session.checkout.workspace().context("the session has no branch yet")
}
