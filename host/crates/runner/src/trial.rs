//! `copilotd sandbox run`: runs the operator's command in an agent's sandbox, in this terminal.

use std::process::ExitStatus;
use std::{fs, io, process};

use copilotd_core::{RunId, SandboxPolicy, Workspace, WorktreeAccess};
use copilotd_sandbox::remove_tree;

use crate::boundary::RunBoundary;
use crate::sandbox_folders::{CodeTrust, SandboxFolders};
use crate::spec::{RunRole, RunSpec};
use crate::{ProxyRefusal, ShimRunner};

impl ShimRunner {
    /// Runs the command in `checkout`, or else in an empty folder, with a throwaway home folder. Also returns what the
    /// proxy refused.
    pub fn try_command(
        &self,
        (program, args): (&str, &[String]),
        policy: &SandboxPolicy,
        checkout: Option<(&Workspace, &WorktreeAccess)>,
    ) -> io::Result<(ExitStatus, Vec<ProxyRefusal>)> {
        copilotd_sandbox::self_test(&self.program).map_err(io::Error::other)?;
        let (run, workspace) = (RunId(format!("trial-{}", process::id())), checkout.map(|(workspace, _)| workspace));
        let (folder, folders) = (self.folder(&run), SandboxFolders::of(&self.home, &run.0, workspace));
        let attempt = || {
            let worktree = workspace.map_or_else(|| folders.home().with_file_name("empty"), |it| it.path.clone());
            let mut spec =
                RunSpec { program: program.into(), args: args.into(), ..self.new_spec(&run, RunRole::Trial, policy)? };
            (spec.worktree, spec.workspace) = (worktree, workspace.cloned());
            let worktree_access = checkout.map(|(_, access)| access.clone()).unwrap_or_default();
            let mut access = copilotd_agent::command_access(policy)?;
            let policy = access.extend_policy(policy);
            spec.variables = access.variables;
            folders.confine(&mut spec, &policy, &worktree_access, &[program], CodeTrust::Untrusted)?;
            fs::create_dir_all(&spec.worktree)?;
            folder.write_spec(&spec)?;
            let boundary = RunBoundary::open(&spec, &folder, access.endpoints)?;
            Ok((boundary.command().status()?, folder.refusals()))
        };
        let outcome = attempt();
        remove_tree(&folder.0).and(folders.remove()).and(outcome)
    }
}
