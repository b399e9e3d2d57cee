//! How the agent talks back. The Copilot CLI refuses an absolute path to copilotd, and many messages as an argument.

use crate::{BranchMode, Session, StartPoint, Workspace};

const MESSAGE: &str = "--message-file - <<'EOF'\nYour message, in Markdown.\nEOF";

pub(super) fn section(session: &Session, workspace: &Workspace) -> String {
    let replying = match session.any_pull_request_id() {
        Some(_) => format!(
            "## How to reply\n\n\
             This posts on the pull request, and your run goes on. Add `--thread ID` to answer an inline comment.\n\n\
             copilotd session reply {MESSAGE}\n\n"
        ),
        None => String::new(),
    };
    let (review, completion) = match session.subject.pull {
        Some(_) => (
            on_pull_request(workspace),
            "### You are done, and expect no answer\n\nThis removes the worktree. A new head commit starts you again.",
        ),
        None => (
            Some(on_issue(session, workspace)),
            "### There is nothing to change or to review\n\nThis ends the session for good and removes the worktree.",
        ),
    };
    format!(
        "{replying}## How to end this run\n\n\
         Finish with one of these commands, typed as shown, and then stop. A run that ends without one counts as \
         crashed. Comment on the tracker only through copilotd, and do not wait for a reply: you are resumed when \
         there is one.\n\n\
         ### You need an answer, or have findings to report\n\ncopilotd session comment {MESSAGE}\n\n\
         {}{completion}\n\ncopilotd session complete",
        review.map(|how| format!("### Your change is ready for review\n\n{how}\n\n")).unwrap_or_default()
    )
}

fn on_issue(session: &Session, workspace: &Workspace) -> String {
    match (&workspace.work, session.pull_request_id()) {
        (BranchMode::Local { .. }, _) => {
            "Commit it. There is nothing to push: your branch is reviewed in this clone. Then run:\n\n\
             copilotd session pr"
                .into()
        }
        (_, Some(id)) => format!(
            "Pull request {id} is already open for this work, so do not open another. Commit, run a plain \
             `git push`, and then run:\n\ncopilotd session pr {id}"
        ),
        (_, None) => {
            "Commit it. This then pushes your branch, and opens its pull request with a link to the task:\n\n\
             copilotd session pr --create --title 'A short title' --body-file - <<'EOF'\nWhat you changed and why, in Markdown.\nEOF"
                .into()
        }
    }
}

fn on_pull_request(workspace: &Workspace) -> Option<String> {
    let BranchMode::Pushed { push_to, .. } = &workspace.work else { return None };
    let effect = match &workspace.start {
        StartPoint::Branch(head) if head == push_to => "That updates the pull request.".into(),
        _ => format!(
            "That updates `{push_to}`, not the pull request, so say in a reply what is on that branch and how to \
             take it in."
        ),
    };
    Some(format!("Commit it and run a plain `git push`. {effect} Then run:\n\ncopilotd session pr"))
}
