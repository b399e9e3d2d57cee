//! What the agent can reach, so that it spends no turns on finding out.

use crate::{BranchMode, SandboxPolicy, Workspace};

pub(super) fn section(sandbox: &SandboxPolicy, workspace: &Workspace) -> String {
    let mut lines = Vec::new();
    if sandbox.is_enabled {
        let paths = sandbox.readable.iter().map(|path| format!(", read `{}`", path.display()));
        let paths = paths.chain(sandbox.writable.iter().map(|path| format!(", write `{}`", path.display())));
        lines.push(format!(
            "You are in a sandbox. You can change this worktree, your home folder and the temporary folder, and use \
             the installed tools{}. Nothing else on this machine is open to you.",
            paths.collect::<String>()
        ));
        let listed: String = sandbox.hosts.iter().map(|host| format!(", `{host}`")).collect();
        let others = if sandbox.allows_public_hosts { "any public host" } else { "the package hosts that setup used" };
        lines.push(format!(
            "On the network you can reach your model{listed} and {others}. Any other host answers 403, which the \
             operator sees. Do not look for a way around: do without it, or ask for it in a comment."
        ));
    }
    let git = match workspace.work {
        BranchMode::Pushed { .. } => "`git fetch` works, and so does `git push` of your own branch. ",
        BranchMode::ReadOnly => "`git fetch` works. ",
        BranchMode::Local { .. } => "",
    };
    lines.push(format!(
        "{git}You have no token for the tracker, so `gh` does not work. `copilotd session read` prints this task with \
         its comments, and `copilotd session read NUMBER` another issue or pull request of this repository."
    ));
    format!("## What you can reach\n\n{}", lines.join("\n"))
}
