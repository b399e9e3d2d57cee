//! Runs one of the operator's workspace hooks: through a shim like an agent, or outside the sandbox.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;
use std::{env, fs, io};

use copilotd_config::Home;
use copilotd_core::ports::{RunState, Runner};
use copilotd_core::text::{one_line, redacted};
use copilotd_core::{Hook, HookCall, Loan, RunId};
use copilotd_sandbox::remove_tree;
use copilotd_system::{Group, processes, shell, spawn_group};

use crate::boundary::UNATTENDED;
use crate::folder::{Exit, Mark, RunFolder};
use crate::private::Private;
use crate::spec::Role;
use crate::{RUN_VARIABLE, SESSION_VARIABLE, ShimRunner, log};

const END_CHECK: Duration = Duration::from_millis(20);

/// Stops a confined hook if the daemon stops meanwhile.
struct StopOnDrop(RunFolder);

/// Likewise for one outside, with its children.
struct KillOnDrop(Option<Group>);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        let _ = self.0.mark(Mark::Stop);
    }
}

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        let _ = self.0.as_mut().map(|child| child.start_kill());
    }
}

impl ShimRunner {
    pub(crate) async fn hook(&self, call: HookCall, loan: Loan, secrets: Vec<String>) -> Result<(), String> {
        if !call.workspace.path.is_dir() {
            return Err(format!("{} is not there", call.workspace.path.display()));
        }
        match call.sandbox.is_enabled {
            true => self.confined_hook(call, loan, secrets).await,
            false => outside(&call, &self.home, &secrets)
                .await
                .unwrap_or_else(|error| Err(format!("it could not be run: {error}"))),
        }
    }

    async fn confined_hook(&self, call: HookCall, loan: Loan, secrets: Vec<String>) -> Result<(), String> {
        let (run, timeout) = (RunId(call.id.clone()), call.timeout);
        let folder = self.folder(&run);
        // What a crash has left of an earlier attempt.
        if folder.0.exists() {
            self.end(&run).await?;
            self.purge(&run).await?;
        }
        let _unfinished = StopOnDrop(folder.clone());
        let masked = secrets.clone();
        let started =
            self.with_folder(&run, move |runner, folder| runner.start_hook(&folder, &call, &loan, masked)).await?;
        let ending = async {
            while started.is_ok() && folder.exit().is_none() && self.check(&run).await == Ok(RunState::Alive) {
                tokio::time::sleep(END_CHECK).await;
            }
        };
        let is_late = tokio::time::timeout(timeout, ending).await.is_err();
        self.end(&run).await?;
        let refused: String = folder.refusals().iter().map(|refusal| format!("; {refusal}")).collect();
        let outcome = match (started, folder.exit()) {
            (Err(why), _) => Err(why),
            (_, Some(Exit::Succeeded)) => Ok(()),
            (_, Some(Exit::Ended(detail))) if !is_late => Err(failure(detail, &folder.log(), &secrets) + &refused),
            _ if is_late => Err(failure(too_long(timeout), &folder.log(), &secrets) + &refused),
            _ => Err("it was stopped".into()),
        };
        let _ = remove_tree(&folder.0);
        outcome
    }

    fn start_hook(
        &self,
        folder: &RunFolder,
        call: &HookCall,
        loan: &Loan,
        secrets: Vec<String>,
    ) -> io::Result<Result<(), String>> {
        if let Err(unavailable) = copilotd_sandbox::prove(&self.program) {
            return Ok(Err(unavailable.to_string()));
        }
        let (mut spec, shell) =
            (self.new_spec(&RunId(call.id.clone()), Role::Hook, &call.sandbox)?, shell(&call.command));
        spec.program = shell.get_program().to_string_lossy().into();
        spec.args = shell.get_args().map(|arg| arg.to_string_lossy().into()).collect();
        (spec.session_key, spec.worktree) = (Some(call.key.clone()), call.workspace.path.clone());
        spec.workspace = Some(call.workspace.clone());
        spec.variables = call.variables.iter().map(|(name, value)| (name.to_string(), value.clone())).collect();
        // No agent has had a say in what runs, so the hosts that it needs are the project's own.
        let is_trusted = call.hook == Hook::AfterCreate && loan.is_untouched;
        let private = Private::of(&self.home, &call.session.0, Some(&call.workspace));
        if is_trusted {
            private.clear()?;
        }
        let (mut policy, script) = (call.sandbox.clone(), script_of(&call.command));
        policy.readable.extend(script.filter(|script| script.is_absolute() && script.is_file()));
        private.confine(&mut spec, &policy, loan, &[])?;
        for confinement in spec.confinement.iter_mut().filter(|_| is_trusted) {
            (confinement.network.allows_public_hosts, confinement.network.learns_into) = (true, private.learnt_hosts());
        }
        fs::write(folder.prompt(), "")?;
        self.start_shim(folder, &spec, secrets, Vec::new())
    }

    async fn end(&self, run: &RunId) -> Result<(), String> {
        self.stop(run).await?;
        while self.check(run).await? == RunState::Alive {
            tokio::time::sleep(END_CHECK).await;
        }
        Ok(())
    }
}

/// The file that a shell line begins with.
fn script_of(line: &str) -> Option<std::path::PathBuf> {
    let word = line.split_whitespace().next()?.trim_end_matches(';').replace(['"', '\''], "");
    let in_home = ["~/", "$HOME/"].iter().find_map(|start| word.strip_prefix(start));
    in_home.map_or(Some(word.clone().into()), |path| Some(env::home_dir()?.join(path)))
}

/// What a finished one has left running stays.
async fn outside(call: &HookCall, home: &Home, secrets: &[String]) -> io::Result<Result<(), String>> {
    processes::sweep(&call.id).await;
    // A pipe would be held open by a service that it starts.
    let (output, folder) = (tempfile::NamedTempFile::new()?, &call.workspace.path);
    let mut command = tokio::process::Command::from(shell(&call.command));
    for name in call.sandbox.secret_variables.iter().map(String::as_str).chain([SESSION_VARIABLE]) {
        command.env_remove(name);
    }
    command.current_dir(folder).envs(call.variables.clone()).envs(UNATTENDED);
    command.env("PWD", folder).env(Home::VARIABLE, home.path()).env(RUN_VARIABLE, &call.id);
    command.stdin(Stdio::null()).stdout(output.as_file().try_clone()?).stderr(output.as_file().try_clone()?);
    let mut unfinished = KillOnDrop(None);
    let child = unfinished.0.insert(spawn_group(command)?);
    let ending = match tokio::time::timeout(call.timeout, child.inner_mut().wait()).await {
        Ok(Ok(status)) if status.success() => {
            unfinished.0 = None;
            return Ok(Ok(()));
        }
        Ok(status) => status?.to_string(),
        Err(_) => too_long(call.timeout),
    };
    processes::sweep(&call.id).await;
    Ok(Err(failure(ending, output.path(), secrets)))
}

fn too_long(timeout: Duration) -> String {
    format!("it took more than {} s, which is `timeoutSeconds`", timeout.as_secs())
}

fn failure(ending: String, output: &Path, secrets: &[String]) -> String {
    let clue = log::last_lines(output, 10)
        .map(|line| format!("; its last output: {}", one_line(&redacted(&line, secrets), 2000)));
    ending + &clue.unwrap_or_default()
}
