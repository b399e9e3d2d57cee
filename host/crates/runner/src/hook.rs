//! Runs one of the operator's workspace hooks: through a shim like an agent, or outside the sandbox.

use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};
use std::{env, fs, io};

use copilotd_config::Home;
use copilotd_core::ports::{HookEnd, RunState, Runner};
use copilotd_core::text::{checksum, one_line, redacted};
use copilotd_core::{Hook, HookCall, Loan, RunId, SessionId};
use copilotd_sandbox::remove_tree;
use copilotd_system::{Group, processes, shell, spawn_group};

use crate::boundary::UNATTENDED;
use crate::folder::{Exit, Mark, RunFolder};
use crate::private::{Guest, Private};
use crate::spec::Role;
use crate::{RUN_VARIABLE, SESSION_VARIABLE, ShimRunner, log};

const END_CHECK: Duration = Duration::from_millis(20);
/// A closed file or local port looks to a hook as if it were not there.
const UNSEEN_LIMITS: &str = "; it ran in the sandbox, where `copilotd sandbox run` can try it";
const INTERPRETERS: [&str; 7] = ["sh", "bash", "zsh", "python", "python3", "node", "ruby"];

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
    pub(crate) async fn hook(&self, call: HookCall, loan: Loan, secrets: Vec<String>) -> HookEnd {
        if !call.workspace.path.is_dir() {
            return HookEnd::failed(format!("{} is not there", call.workspace.path.display()));
        }
        if call.sandbox.is_enabled {
            let private = Private::of(&self.home, &call.session.0, Some(&call.workspace));
            // With full caches it may need no host at all, which says nothing about those that an agent will need.
            let shows_hosts = call.hook == Hook::AfterCreate && !private.have_caches_been_used();
            let end = self.confined_hook(call, loan, private.clone(), secrets).await.unwrap_or_else(HookEnd::failed);
            if shows_hosts && end.failure.is_none() && end.refused_hosts.is_empty() {
                let _ = private.note_hosts_checked("");
            }
            return end;
        }
        let outcome = outside(&call, &self.home, &secrets).await;
        let outcome = outcome.unwrap_or_else(|error| Err(format!("it could not be run: {error}")));
        outcome.map_or_else(HookEnd::failed, |()| HookEnd::default())
    }

    /// With a home folder and caches that no agent has had, and that go with it.
    pub(crate) async fn rehearse_hook(
        &self,
        call: HookCall,
        loan: Loan,
        commit: &str,
        secrets: Vec<String>,
    ) -> Result<(), String> {
        let private = Private::for_rehearsal(&self.home, &call.session.0, Some(&call.workspace));
        let subject = checksum(&format!("{commit} {}", call.command));
        if private.hosts_checked_for().as_ref() == Some(&subject) {
            return Ok(());
        }
        let failed = |error: io::Error| format!("{}: {error}", self.home.sandboxes().display());
        private.remove().map_err(failed)?;
        let end = self.confined_hook(call, loan, private.clone(), secrets).await;
        private.remove().map_err(failed)?;
        end?.failure.map_or(Ok(()), Err)?;
        private.note_hosts_checked(&subject).map_err(failed)
    }

    pub(crate) async fn end_confined_hook(&self, session: &SessionId) -> Result<(), String> {
        let run = run_of(session);
        if self.folder(&run).0.exists() {
            self.end(&run).await?;
            self.purge(&run).await?;
        }
        Ok(())
    }

    async fn confined_hook(
        &self,
        call: HookCall,
        loan: Loan,
        private: Private,
        secrets: Vec<String>,
    ) -> Result<HookEnd, String> {
        let (run, timeout, masked) = (run_of(&call.session), call.timeout, secrets.clone());
        let folder = self.folder(&run);
        let _unfinished = StopOnDrop(folder.clone());
        let starting = move |runner: ShimRunner, _| runner.start_hook(&call, &loan, &private, masked);
        let (began, started) = (Instant::now(), self.with_folder(&run, starting).await?);
        while started.is_ok() && self.check(&run).await? == RunState::Alive {
            tokio::time::sleep(END_CHECK).await;
        }
        self.end(&run).await?;
        let refusals = folder.refusals();
        let refused: String = refusals.iter().map(|refusal| format!("; {refusal}")).collect();
        let refused = if refused.is_empty() { UNSEEN_LIMITS.into() } else { refused };
        let failure = match (started, folder.exit()) {
            (Err(why), _) => Some(why),
            (_, Some(Exit::Succeeded)) => None,
            (_, Some(Exit::Ended(detail))) => Some(failure(detail, &folder.log(), &secrets) + &refused),
            _ if began.elapsed() > timeout => Some(failure(too_long(timeout), &folder.log(), &secrets) + &refused),
            _ => Some("it was stopped".into()),
        };
        let _ = remove_tree(&folder.0);
        Ok(HookEnd { failure, refused_hosts: refusals.into_iter().map(|refusal| refusal.host).collect() })
    }

    fn start_hook(
        &self,
        call: &HookCall,
        loan: &Loan,
        private: &Private,
        secrets: Vec<String>,
    ) -> io::Result<Result<(), String>> {
        if let Err(unavailable) = copilotd_sandbox::prove(&self.program) {
            return Ok(Err(unavailable.to_string()));
        }
        let (run, shell) = (run_of(&call.session), shell(&call.command));
        let (mut spec, folder) = (self.new_spec(&run, Role::Hook, &call.sandbox)?, self.folder(&run));
        spec.program = shell.get_program().to_string_lossy().into();
        spec.args = shell.get_args().map(|arg| arg.to_string_lossy().into()).collect();
        (spec.session_key, spec.worktree) = (Some(call.key.clone()), call.workspace.path.clone());
        (spec.workspace, spec.limits.budget) = (Some(call.workspace.clone()), Some(call.timeout));
        spec.variables = call.variables.iter().map(|(name, value)| (name.to_string(), value.clone())).collect();
        let (mut policy, script) = (call.sandbox.clone(), script_of(&call.command));
        policy.readable.extend(script.filter(|script| script.is_absolute() && script.is_file()));
        // No agent has had a say in what runs, so the hosts that it needs are the project's own.
        let guest = if call.hook == Hook::AfterCreate && loan.is_untouched { Guest::Trusted } else { Guest::Untrusted };
        private.confine(&mut spec, &policy, loan, &[], guest)?;
        fs::write(folder.prompt(), "")?;
        self.start_shim(&folder, &spec, secrets, Vec::new())
    }

    async fn end(&self, run: &RunId) -> Result<(), String> {
        self.stop(run).await?;
        while self.check(run).await? == RunState::Alive {
            tokio::time::sleep(END_CHECK).await;
        }
        Ok(())
    }
}

/// A session has one confined hook at a time.
fn run_of(session: &SessionId) -> RunId {
    RunId(format!("{}.hook", session.0))
}

/// The file that a shell line begins by running.
fn script_of(line: &str) -> Option<std::path::PathBuf> {
    let word = line
        .split_whitespace()
        .find(|word| !INTERPRETERS.contains(word))?
        .trim_end_matches(';')
        .replace(['"', '\''], "");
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
