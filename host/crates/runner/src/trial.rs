//! Runs one of the operator's commands as an agent would meet it, in this terminal.

use std::process::ExitStatus;
use std::{fs, io, process};

use copilotd_core::{Loan, RunId, SandboxPolicy, Workspace};
use copilotd_sandbox::remove_tree;

use crate::boundary::Boundary;
use crate::private::{Guest, Private};
use crate::spec::{Role, Spec};
use crate::{Refusal, ShimRunner};

impl ShimRunner {
    /// In `checkout`, or else in an empty folder. Its home folder is new, and goes with it. Returns what was refused too.
    pub fn try_command(
        &self,
        (program, args): (&str, &[String]),
        policy: &SandboxPolicy,
        checkout: Option<(&Workspace, &Loan)>,
    ) -> io::Result<(ExitStatus, Vec<Refusal>)> {
        copilotd_sandbox::prove(&self.program).map_err(io::Error::other)?;
        let (run, workspace) = (RunId(format!("trial-{}", process::id())), checkout.map(|(workspace, _)| workspace));
        let (folder, private) = (self.folder(&run), Private::of(&self.home, &run.0, workspace));
        let attempt = || {
            let worktree = workspace.map_or_else(|| private.home().with_file_name("empty"), |it| it.path.clone());
            let mut spec =
                Spec { program: program.into(), args: args.into(), ..self.new_spec(&run, Role::Trial, policy)? };
            (spec.worktree, spec.workspace) = (worktree, workspace.cloned());
            let loan = checkout.map(|(_, loan)| loan.clone()).unwrap_or_default();
            let mut access = copilotd_agent::command_access(policy)?;
            let policy = access.join(policy);
            spec.variables = access.variables;
            private.confine(&mut spec, &policy, &loan, &[program], Guest::Untrusted)?;
            fs::create_dir_all(&spec.worktree)?;
            folder.write_spec(&spec)?;
            let boundary = Boundary::open(&spec, &folder, access.endpoints)?;
            Ok((boundary.command().status()?, folder.refusals()))
        };
        let outcome = attempt();
        remove_tree(&folder.0).and(private.remove()).and(outcome)
    }
}
