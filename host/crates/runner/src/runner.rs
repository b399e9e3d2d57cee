//! The daemon's side of a run.

use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{fs, io, thread};

use anyhow::{Context, Result, anyhow};
use async_trait::async_trait;
use copilotd_agent::{AgentInvocation, ModelEndpoint, RunContext};
use copilotd_config::Home;
use copilotd_core::ports::{HookOutcome, RunState, Runner};
use copilotd_core::{
    CommandOutcome, Fault, FaultOwner, HookCall, Launch, LaunchTarget, QueuedNotification, RunEnd, RunId,
    SandboxPolicy, SessionId, Timestamp, Workspace, WorktreeAccess,
};
use copilotd_sandbox::remove_tree;
use copilotd_system::{create_private_folder, link_program, processes, spawn_detached};

use crate::folder::{CONVERSATION_LOST, RunExit, RunFolder, STOP, VERSION};
use crate::hook::{HookJob, hook_run_id};
use crate::sandbox_folders::{CodeTrust, SandboxFolders, set_aside_old_caches};
use crate::shim::ShimSecrets;
use crate::spec::{RunRole, RunSpec};
use crate::{RUN_VARIABLE, lease, shim, socket, usage};

const START_TIMEOUT: Duration = Duration::from_secs(60);
const START_POLL_INTERVAL: Duration = Duration::from_millis(2);

/// Whether the agent or hook could be started. An `io::Error` around this is about the run's folder instead.
pub(crate) type StartOutcome = Result<()>;

/// The [`Runner`] that starts a shim for each run.
#[derive(Clone)]
pub struct ShimRunner {
    pub(crate) home: Home,
    /// This binary, which is both the shim and the `copilotd` on the agent's PATH.
    pub(crate) program: PathBuf,
}

impl ShimRunner {
    pub fn new(home: Home, program: PathBuf) -> Self {
        Self { home, program }
    }

    pub(crate) fn folder(&self, run: &RunId) -> RunFolder {
        RunFolder(self.home.runs().join(&run.0))
    }

    /// Does blocking work on a run's folder, and names the folder in an error.
    pub(crate) async fn with_folder<T: Send + 'static>(
        &self,
        run: &RunId,
        work: impl FnOnce(Self, RunFolder) -> io::Result<T> + Send + 'static,
    ) -> Result<T> {
        let (runner, folder) = (self.clone(), self.folder(run));
        let name = folder.0.display().to_string();
        let result = tokio::task::spawn_blocking(move || work(runner, folder)).await;
        result.unwrap_or_else(|panic| Err(panic.into())).context(name)
    }

    /// The folders of the earlier runs of the same conversation and agent, latest first.
    fn earlier_runs(&self, launch: &Launch) -> Vec<RunFolder> {
        let is_same = |it: RunSpec| it.conversation == launch.conversation && it.program == launch.agent.program();
        let earlier = launch.run.earlier().map(|run| self.folder(&run));
        earlier.filter(|folder| folder.spec().is_some_and(is_same)).collect()
    }

    /// Deletes the folder of a run that has ended.
    pub async fn purge(&self, run: &RunId) -> Result<()> {
        self.with_folder(run, |_, folder| remove_tree(&folder.0)).await
    }

    /// Makes the run's folder, and returns the part of the spec that every kind of run has.
    pub(crate) fn new_spec(&self, run: &RunId, role: RunRole, policy: &SandboxPolicy) -> io::Result<RunSpec> {
        let folder = self.folder(run);
        create_private_folder(&folder.bin())?;
        create_private_folder(&folder.output())?;
        socket::PROGRAM_NAMES.iter().try_for_each(|name| link_program(&self.program, &folder.bin().join(name)))?;
        Ok(RunSpec {
            version: VERSION,
            run: run.0.clone(),
            role,
            home: self.home.path().into(),
            copilotd: self.program.clone(),
            secret_variables: policy.secret_variables.clone(),
            wake_file: self.home.requests().join("run-ended"),
            ..RunSpec::default()
        })
    }

    fn launch(&self, folder: &RunFolder, launch: &Launch, mut secrets: Vec<String>) -> io::Result<StartOutcome> {
        let policy = &launch.sandbox;
        if let Some(Err(unavailable)) = policy.is_enabled.then(|| copilotd_sandbox::self_test(&self.program)) {
            return Ok(Err(FaultOwner::Machine.by_default(unavailable.into()).into()));
        }
        let (role, owner, key, worktree_access) = match &launch.purpose {
            LaunchTarget::Session { key, access, is_review, .. } => (
                if *is_review { RunRole::Reviewer } else { RunRole::Agent },
                launch.run.session().0,
                Some(key),
                access.clone(),
            ),
            LaunchTarget::Control => (RunRole::Control, launch.run.0.clone(), None, WorktreeAccess::default()),
        };
        let folders_of = if role == RunRole::Reviewer { SandboxFolders::for_gate } else { SandboxFolders::of };
        let (common, folders) =
            (self.new_spec(&launch.run, role, policy)?, folders_of(&self.home, &owner, launch.workspace()));
        if role != RunRole::Agent {
            folders.remove()?;
        }
        let home = policy.is_enabled.then(|| folders.create().map(|()| folders.home())).transpose()?;
        fs::write(folder.prompt(), &launch.prompt)?;
        let earlier = self.earlier_runs(launch);
        let (thread, its_spec) = earlier.iter().find_map(|run| run.measured_usage()?.thread.zip(run.spec())).unzip();
        let context = RunContext {
            input_folder: folder.given(),
            output_folder: folder.output(),
            log: folder.log(),
            usage_file: folder.usage_file(),
            home,
            thread,
            is_thread_from_outside: its_spec.is_some_and(|spec| spec.confinement.is_none()),
        };
        let invoking = copilotd_agent::harness(&launch.agent).invoke(launch, &context);
        let AgentInvocation {
            args,
            client,
            needs_terminal,
            note,
            events,
            reports_totals,
            begins_conversation,
            mut access,
        } = match tokio::runtime::Handle::current().block_on(invoking) {
            Ok(invocation) => invocation,
            Err(error) => return Ok(Err(error.into())),
        };
        // The prompt relies on all that was said before.
        if begins_conversation && role == RunRole::Agent && usage::have_conversed(&earlier) {
            folder.write_exit(&RunExit::ConversationLost, &folder.lock()?)?;
            return fs::write(common.wake_file, "").map(Ok);
        }
        if let Some((key, note)) = key.zip(note.as_ref()) {
            tracing::warn!("{key}: {note}");
        }
        let policy = access.extend_policy(policy);
        let mut spec = RunSpec {
            session_key: key.cloned(),
            conversation: launch.conversation.clone(),
            worktree: launch.worktree.clone(),
            workspace: launch.workspace().cloned(),
            program: launch.agent.program().into(),
            args,
            client,
            variables: access.variables,
            needs_terminal,
            note,
            events,
            reported_before: if reports_totals { usage::latest_totals(&earlier) } else { Default::default() },
            limits: launch.limits,
            ..common
        };
        if policy.is_enabled {
            let args = launch.agent.args().iter().map(String::as_str);
            let named: Vec<_> = [launch.agent.program()].into_iter().chain(args).collect();
            folders.confine(&mut spec, &policy, &worktree_access, &named, CodeTrust::Untrusted)?;
        }
        secrets.extend(access.endpoints.iter().flat_map(ModelEndpoint::secrets));
        self.start_shim(&spec, &ShimSecrets { secrets, endpoints: access.endpoints })
    }

    /// Starts the shim, and returns once its command has started or has failed to.
    pub(crate) fn start_shim(&self, spec: &RunSpec, secrets: &ShimSecrets) -> io::Result<StartOutcome> {
        let folder = self.folder(&RunId(spec.run.clone()));
        folder.write_spec(spec)?;
        let mut command = Command::new(&self.program);
        command.arg(shim::SUBCOMMAND).arg(&folder.0).current_dir(&folder.0).env_remove(RUN_VARIABLE);
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(fs::File::create(folder.0.join("shim.log"))?);
        let mut shim = spawn_detached(command)?;
        if let Some(mut input) = shim.stdin().take() {
            let _ = input.write_all(&serde_json::to_vec(secrets)?);
        }
        let reaper = thread::spawn(move || shim.wait());

        let began = std::time::Instant::now();
        loop {
            let gave_up = reaper.is_finished() || began.elapsed() > START_TIMEOUT;
            match (folder.started(), folder.exit()) {
                (Some(_), _) | (None, Some(RunExit::Stopped)) => return Ok(Ok(())),
                (None, Some(RunExit::CouldNotStart(why))) => return Ok(Err(anyhow!(why))),
                _ if gave_up => return Err(io::Error::other("the shim did not start the agent; see shim.log there")),
                _ => thread::sleep(START_POLL_INTERVAL),
            }
        }
    }
}

/// Writes a file, since a quota or a read-only mount does not show in the free space.
pub fn check_disk(folder: &Path) -> Result<(), Fault> {
    use io::ErrorKind::{QuotaExceeded, ReadOnlyFilesystem, StorageFull};
    const PROBE_BYTES: u64 = 1 << 20;
    match tempfile::tempfile_in(folder).and_then(|mut file| io::copy(&mut io::repeat(1).take(PROBE_BYTES), &mut file)) {
        Err(error) if matches!(error.kind(), StorageFull | QuotaExceeded | ReadOnlyFilesystem) => {
            let detail = format!("the disk of {} takes no more ({error}); make room there", folder.display());
            Err(FaultOwner::Machine.fault(detail))
        }
        _ => Ok(()),
    }
}

fn check(folder: &RunFolder, run: &RunId) -> io::Result<RunState> {
    fs::create_dir_all(&folder.0)?;
    let Some(held) = folder.try_lock()? else { return Ok(RunState::Alive) };
    let exit = match folder.exit() {
        Some(exit) => exit,
        None => {
            let started = folder.started();
            if !processes::end_all(&run.0, started.as_ref().map(|started| started.agent)) {
                return Ok(RunState::Alive);
            }
            let was_cut_short = started.is_some() && !folder.has(STOP);
            let exit = if was_cut_short { RunExit::Ended("its shim was killed".into()) } else { RunExit::Stopped };
            // Also stops a shim that was spawned just before a crash from starting late.
            folder.write_exit(&exit, &held)?;
            exit
        }
    };
    if let Some(problem) = usage::problem(folder) {
        tracing::warn!("{problem}");
    }
    let end = match exit {
        RunExit::Ended(detail) | RunExit::CouldNotStart(detail) => RunEnd::Exited { detail },
        RunExit::Unavailable(detail) => {
            let until = folder.measured_usage().and_then(|measured| measured.resets_at);
            RunEnd::Faulted(Fault { until, ..FaultOwner::Agent.fault(detail) })
        }
        RunExit::ConversationLost => RunEnd::ConversationLost { detail: CONVERSATION_LOST.into() },
        RunExit::Stopped | RunExit::Succeeded => RunEnd::Stopped,
    };
    Ok(RunState::Ended(end, usage::spend(folder)))
}

#[async_trait]
impl Runner for ShimRunner {
    async fn start(&self, launch: Launch, secrets: Vec<String>) -> Result<()> {
        self.with_folder(&launch.run.clone(), move |runner, folder| runner.launch(&folder, &launch, secrets)).await?
    }

    async fn check(&self, run: &RunId) -> Result<RunState> {
        let id = run.clone();
        self.with_folder(run, move |_, folder| check(&folder, &id)).await
    }

    async fn check_disks(&self, folder: Option<&Path>) -> Result<(), Fault> {
        let parent = folder.and_then(|it| it.ancestors().skip(1).find(|above| above.is_dir()));
        [self.home.path()].into_iter().chain(parent).try_for_each(check_disk)
    }

    async fn stop(&self, run: &RunId) -> Result<()> {
        let mark = |_, folder: RunFolder| match folder.mark(STOP) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            outcome => outcome,
        };
        self.with_folder(run, mark).await
    }

    async fn stop_session(&self, session: &SessionId) -> Result<()> {
        let folders = fs::read_dir(self.home.runs()).into_iter().flatten().flatten();
        let runs = folders.map(|folder| RunId(folder.file_name().to_string_lossy().into()));
        for run in runs.filter(|run| run.is_of(session)) {
            self.stop(&run).await?;
        }
        Ok(())
    }

    async fn purge_session(&self, session: &SessionId, run_count: u32) -> Result<()> {
        for number in 1..=run_count {
            self.purge(&RunId::of(session, number)).await?;
        }
        let kinds = [SandboxFolders::of, SandboxFolders::for_host_learning, SandboxFolders::for_gate];
        let all = kinds.map(|folders_of| folders_of(&self.home, &session.0, None));
        self.with_folder(&RunId::of(session, run_count), move |_, _| all.iter().try_for_each(SandboxFolders::remove))
            .await
    }

    fn expire_caches(&self) -> Result<()> {
        let expired = set_aside_old_caches(&self.home)?;
        // This can take minutes, and the next call finds what is left.
        std::thread::spawn(move || expired.iter().for_each(|folder| drop(copilotd_sandbox::remove_tree(folder))));
        Ok(())
    }

    async fn extend_lease(&self, from: Timestamp, life: Duration) -> Result<Timestamp> {
        let file = self.home.lease();
        lease::extend(&file, from, life).with_context(|| file.display().to_string())
    }

    async fn notify(&self, command: &[String], queued: &QueuedNotification, secrets: &[String]) -> Result<()> {
        crate::notify::run(&self.home, command, queued, secrets).await
    }

    async fn run_hook(&self, call: HookCall, access: WorktreeAccess, secrets: Vec<String>) -> HookOutcome {
        self.run_hook_job(HookJob { call, access, secrets }).await.unwrap_or_else(HookOutcome::failed)
    }

    async fn run_verify(
        &self,
        calls: Vec<HookCall>,
        access: WorktreeAccess,
        secrets: Vec<String>,
    ) -> Result<CommandOutcome> {
        self.run_verify_jobs(
            calls.into_iter().map(|call| HookJob { call, access: access.clone(), secrets: secrets.clone() }).collect(),
        )
        .await
    }

    async fn stop_orphaned_hook(&self, session: &SessionId) -> Result<()> {
        let run = hook_run_id(session);
        if !self.folder(&run).0.exists() {
            return Ok(());
        }
        self.stop(&run).await?;
        self.await_end(&run).await?;
        self.purge(&run).await
    }

    fn learnt_hosts(&self, workspace: &Workspace) -> Option<Vec<String>> {
        let folders = SandboxFolders::of(&self.home, "", Some(workspace));
        folders.hosts_checked_for().map(|_| folders.learnt_hosts())
    }

    async fn learn_hosts(
        &self,
        call: HookCall,
        access: WorktreeAccess,
        commit: &str,
        secrets: Vec<String>,
    ) -> Result<()> {
        self.learn_hosts_from(HookJob { call, access, secrets }, commit).await
    }
}
