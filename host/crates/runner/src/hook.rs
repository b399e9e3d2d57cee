//! Runs one of the operator's workspace hooks, or `verify`: through a shim like an agent, or outside the sandbox.

use std::process::Stdio;
use std::time::{Duration, Instant};
use std::{env, fs, io};

use anyhow::{Context, Result, anyhow, bail, ensure};
use copilotd_config::Home;
use copilotd_core::ports::{HookOutcome, RunState, Runner};
use copilotd_core::text::{checksum, one_line};
use copilotd_core::{CommandFailure, CommandOutcome, HookCall, RunId, SessionId, WorkspaceHook, WorktreeAccess};
use copilotd_sandbox::remove_tree;
use copilotd_system::{processes, shell, spawn_group};
use scopeguard::ScopeGuard;

use crate::boundary::UNATTENDED_VARIABLES;
use crate::folder::{RunExit, STOP};
use crate::runner::StartOutcome;
use crate::sandbox_folders::{CodeTrust, SandboxFolders};
use crate::shim::ShimSecrets;
use crate::spec::RunRole;
use crate::{ProxyRefusal, RUN_VARIABLE, SESSION_VARIABLE, ShimRunner, log};

const END_POLL_INTERVAL: Duration = Duration::from_millis(20);
/// Added to a failure with no refused host, since a closed file or local port looks to a hook as if it were not there.
const SANDBOX_HINT: &str = "; it ran in the sandbox, where `copilotd sandbox run` can try it";
const INTERPRETERS: [&str; 7] = ["sh", "bash", "zsh", "python", "python3", "node", "ruby"];

pub(crate) struct HookJob {
    pub call: HookCall,
    pub access: WorktreeAccess,
    /// Masked in the hook's output.
    pub secrets: Vec<String>,
}

/// How a confined command ended. An error means that it did not run to an end of its own.
struct ConfinedEnd {
    outcome: Result<CommandOutcome>,
    refusals: Vec<ProxyRefusal>,
}

impl ConfinedEnd {
    fn refused(&self) -> String {
        self.refusals.iter().map(|refusal| format!("; {refusal}")).collect()
    }

    fn into_hook_outcome(self) -> HookOutcome {
        let refused = Some(self.refused()).filter(|text| !text.is_empty()).unwrap_or(SANDBOX_HINT.into());
        let failure = match self.outcome {
            Ok(outcome) => outcome.err().map(|failure| describe(failure) + &refused),
            Err(error) => Some(format!("{error:#}")),
        };
        HookOutcome { failure, refused_hosts: self.refusals.into_iter().map(|refusal| refusal.host).collect() }
    }
}

impl ShimRunner {
    pub(crate) async fn run_verify_jobs(&self, jobs: Vec<HookJob>) -> Result<CommandOutcome> {
        let Some(HookCall { session, workspace, id, .. }) = jobs.first().map(|job| job.call.clone()) else {
            return Ok(Ok(String::new()));
        };
        let folders = SandboxFolders::for_gate(&self.home, &session.0, Some(&workspace));
        let path = || self.home.sandboxes().display().to_string();
        folders.remove().with_context(path)?;
        processes::end_marked(&id).await;
        let mut outcome = Ok(String::new());
        for job in jobs {
            let hook = job.call.hook.map(|hook| format!(" in the hook `{}`, which runs first", hook.name()));
            let (refused, found) = match job.call.sandbox.is_enabled {
                true => self.run_confined(job, folders.clone()).await.map(|end| (end.refused(), end.outcome))?,
                false => (String::new(), Ok(run_unconfined(&job.call, &self.home, &job.secrets).await?)),
            };
            outcome =
                found?.map_err(|it| CommandFailure { ending: it.ending + &hook.unwrap_or_default() + &refused, ..it });
            if outcome.is_err() {
                break;
            }
        }
        processes::end_marked(&id).await;
        folders.remove().with_context(path).map(|()| outcome)
    }

    pub(crate) async fn run_hook_job(&self, job: HookJob) -> Result<HookOutcome> {
        let call = &job.call;
        ensure!(call.workspace.path.is_dir(), "{} is not there", call.workspace.path.display());
        if !call.sandbox.is_enabled {
            processes::end_marked(&call.id).await;
            let outcome = run_unconfined(call, &self.home, &job.secrets).await.context("it could not be run")?;
            return Ok(HookOutcome { failure: outcome.err().map(describe), ..HookOutcome::default() });
        }
        let folders = SandboxFolders::of(&self.home, &call.session.0, Some(&call.workspace));
        // With full caches the hook may need no host at all, which says nothing about the hosts that an agent will
        // need.
        let shows_hosts = call.hook == Some(WorkspaceHook::AfterCreate) && !folders.have_caches_been_used();
        let outcome = self.run_confined(job, folders.clone()).await?.into_hook_outcome();
        if shows_hosts && outcome.failure.is_none() && outcome.refused_hosts.is_empty() {
            let _ = folders.note_hosts_checked("");
        }
        Ok(outcome)
    }

    /// Runs the hook with a new home folder and empty caches, which are removed afterwards.
    pub(crate) async fn learn_hosts_from(&self, job: HookJob, commit: &str) -> Result<()> {
        let folders = SandboxFolders::for_host_learning(&self.home, &job.call.session.0, Some(&job.call.workspace));
        let fingerprint = checksum(&format!("{commit} {}", job.call.command));
        if folders.hosts_checked_for().as_ref() == Some(&fingerprint) {
            return Ok(());
        }
        let path = || self.home.sandboxes().display().to_string();
        folders.remove().with_context(path)?;
        let outcome = self.run_confined(job, folders.clone()).await;
        folders.remove().with_context(path)?;
        match outcome?.into_hook_outcome().failure {
            Some(failure) => bail!(failure),
            None => folders.note_hosts_checked(&fingerprint).with_context(path),
        }
    }

    async fn run_confined(&self, job: HookJob, folders: SandboxFolders) -> Result<ConfinedEnd> {
        let (run, call, secrets) = (hook_run_id(&job.call.session), job.call.clone(), job.secrets.clone());
        let folder = self.folder(&run);
        // Stops the hook if the daemon stops meanwhile.
        let _stop = scopeguard::guard(folder.clone(), |folder| drop(folder.mark(STOP)));
        let starting = move |runner: Self, _| runner.start_hook(job, &folders);
        let (began, started) = (Instant::now(), self.with_folder(&run, starting).await?);
        if started.is_ok() {
            self.await_end(&run).await?;
        }
        self.stop(&run).await?;
        self.await_end(&run).await?;
        let output = || log::end(&folder.log(), &secrets).unwrap_or_default();
        let failed = |ending| Ok(Err(CommandFailure { ending, output: output() }));
        let outcome = match (started, folder.exit()) {
            (Err(error), _) => Err(error),
            (_, Some(RunExit::Succeeded)) => Ok(Ok(output())),
            (_, Some(RunExit::Ended(detail))) => failed(detail),
            _ if began.elapsed() > call.timeout => failed(describe_timeout(&call)),
            _ => Err(anyhow!("it was stopped")),
        };
        let refusals = folder.refusals();
        let _ = remove_tree(&folder.0);
        Ok(ConfinedEnd { outcome, refusals })
    }

    fn start_hook(&self, job: HookJob, folders: &SandboxFolders) -> io::Result<StartOutcome> {
        let HookJob { call, access, secrets } = job;
        if let Err(unavailable) = copilotd_sandbox::self_test(&self.program) {
            return Ok(Err(unavailable.into()));
        }
        let (run, shell) = (hook_run_id(&call.session), shell(&call.command));
        let (mut spec, folder) = (self.new_spec(&run, RunRole::Hook, &call.sandbox)?, self.folder(&run));
        spec.program = shell.get_program().to_string_lossy().into();
        spec.args = shell.get_args().map(|arg| arg.to_string_lossy().into()).collect();
        (spec.session_key, spec.worktree) = (Some(call.key.clone()), call.workspace.path.clone());
        (spec.workspace, spec.limits.budget) = (Some(call.workspace.clone()), Some(call.timeout));
        spec.variables = call.variables.iter().map(|(name, value)| (name.to_string(), value.clone())).collect();
        let (mut policy, script) = (call.sandbox.clone(), script_of(&call.command));
        policy.readable.extend(script.filter(|script| script.is_absolute() && script.is_file()));
        // No agent has had a say in what runs, so the hosts that the hook needs are the project's own.
        let is_trusted = call.hook == Some(WorkspaceHook::AfterCreate) && access.is_fresh_base;
        let trust = if is_trusted { CodeTrust::Trusted } else { CodeTrust::Untrusted };
        folders.confine(&mut spec, &policy, &access, &[], trust)?;
        fs::write(folder.prompt(), "")?;
        self.start_shim(&spec, &ShimSecrets { secrets, endpoints: Vec::new() })
    }

    pub(crate) async fn await_end(&self, run: &RunId) -> Result<()> {
        while self.check(run).await? == RunState::Alive {
            tokio::time::sleep(END_POLL_INTERVAL).await;
        }
        Ok(())
    }
}

/// A session has one confined hook at a time.
pub(crate) fn hook_run_id(session: &SessionId) -> RunId {
    RunId(format!("{}.hook", session.0))
}

/// The file that a shell line begins by running.
fn script_of(line: &str) -> Option<std::path::PathBuf> {
    let word = line.split_whitespace().find(|word| !INTERPRETERS.contains(word))?;
    let word = word.trim_end_matches(';').replace(['"', '\''], "");
    let in_home = ["~/", "$HOME/"].iter().find_map(|start| word.strip_prefix(start));
    in_home.map_or(Some(word.clone().into()), |path| Some(env::home_dir()?.join(path)))
}

/// Processes that a successful hook leaves running are not ended.
async fn run_unconfined(call: &HookCall, home: &Home, secrets: &[String]) -> io::Result<CommandOutcome> {
    // The output goes to a file, since a service that the hook starts would hold a pipe open.
    let (output, folder) = (tempfile::NamedTempFile::new()?, &call.workspace.path);
    let mut command = tokio::process::Command::from(shell(&call.command));
    for name in call.sandbox.secret_variables.iter().map(String::as_str).chain([SESSION_VARIABLE]) {
        command.env_remove(name);
    }
    command.current_dir(folder).envs(call.variables.clone()).envs(UNATTENDED_VARIABLES);
    command.env("PWD", folder).env(Home::VARIABLE, home.path()).env(RUN_VARIABLE, &call.id);
    command.stdin(Stdio::null()).stdout(output.as_file().try_clone()?).stderr(output.as_file().try_clone()?);
    // Kills the hook and its children unless it succeeds, also if the daemon stops meanwhile.
    let mut child = scopeguard::guard(spawn_group(command)?, |mut child| drop(child.start_kill()));
    let printed = || log::end(output.path(), secrets).unwrap_or_default();
    let ending = match tokio::time::timeout(call.timeout, child.inner_mut().wait()).await {
        Ok(Ok(status)) if status.success() => {
            ScopeGuard::into_inner(child);
            return Ok(Ok(printed()));
        }
        Ok(status) => status?.to_string(),
        Err(_) => describe_timeout(call),
    };
    processes::end_marked(&call.id).await;
    Ok(Err(CommandFailure { ending, output: printed() }))
}

fn describe_timeout(call: &HookCall) -> String {
    let setting = if call.hook.is_some() { "timeoutSeconds" } else { "verifyTimeoutMinutes" };
    format!("it took more than {} s, which is `{setting}`", call.timeout.as_secs())
}

fn describe(CommandFailure { ending, output }: CommandFailure) -> String {
    let last_output = log::on_one_line(&output, 10).map(|line| format!("; its last output: {}", one_line(&line, 2000)));
    ending + &last_output.unwrap_or_default()
}
