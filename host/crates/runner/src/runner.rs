//! The daemon's side of a run.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{fs, io, thread};

use async_trait::async_trait;
use copilotd_agent::{Endpoint, Invocation, Site};
use copilotd_config::Home;
use copilotd_core::ports::{HookEnd, RunState, Runner};
use copilotd_core::{
    Agent, HookCall, Launch, Loan, Purpose, RunEnd, RunId, SandboxPolicy, SessionId, Timestamp, Workspace,
};
use copilotd_sandbox::remove_tree;
use copilotd_system::{create_private_folder, link_program, processes, spawn_detached};

use crate::folder::{Exit, Mark, RunFolder, VERSION};
use crate::private::{Guest, Private};
use crate::shim::Confidential;
use crate::spec::{Role, Spec};
use crate::usage::Past;
use crate::{RUN_VARIABLE, lease, shim, socket, usage};

const START_TIMEOUT: Duration = Duration::from_secs(60);
const START_CHECK: Duration = Duration::from_millis(2);

#[derive(Clone)]
pub struct ShimRunner {
    pub(crate) home: Home,
    /// This binary, which is both the shim and the `copilotd` on the agent's PATH.
    pub(crate) program: PathBuf,
}

impl ShimRunner {
    pub fn new(home: Home, program: PathBuf) -> ShimRunner {
        ShimRunner { home, program }
    }

    pub(crate) fn folder(&self, run: &RunId) -> RunFolder {
        RunFolder(self.home.runs().join(&run.0))
    }

    pub(crate) async fn with_folder<T: Send + 'static>(
        &self,
        run: &RunId,
        work: impl FnOnce(ShimRunner, RunFolder) -> io::Result<T> + Send + 'static,
    ) -> Result<T, String> {
        let (runner, folder) = (self.clone(), self.folder(run));
        let name = folder.0.display().to_string();
        let result = tokio::task::spawn_blocking(move || work(runner, folder)).await;
        result.unwrap_or_else(|panic| Err(panic.into())).map_err(|error| format!("{name}: {error}"))
    }

    fn past_of(&self, launch: &Launch) -> Past {
        let is_same = |spec: Spec| spec.conversation == launch.conversation && spec.program == launch.agent.program();
        let earlier = launch.run.earlier().map(|run| self.folder(&run));
        Past::of(&earlier.filter(|folder| folder.spec().is_some_and(is_same)).collect::<Vec<_>>())
    }

    /// Deletes the folder of a run that has ended.
    pub async fn purge(&self, run: &RunId) -> Result<(), String> {
        self.with_folder(run, |_, folder| remove_tree(&folder.0)).await
    }

    /// Makes the run's folder, and says what every kind of run has in common.
    pub(crate) fn new_spec(&self, run: &RunId, role: Role, policy: &SandboxPolicy) -> io::Result<Spec> {
        let folder = self.folder(run);
        create_private_folder(&folder.bin())?;
        create_private_folder(&folder.output())?;
        socket::PROGRAM_NAMES.iter().try_for_each(|name| link_program(&self.program, &folder.bin().join(name)))?;
        Ok(Spec {
            version: VERSION,
            run: run.0.clone(),
            role,
            home: self.home.path().into(),
            copilotd: self.program.clone(),
            secret_variables: policy.secret_variables.clone(),
            doorbell: self.home.requests().join("run-ended"),
            ..Spec::default()
        })
    }

    /// The inner error is the agent's or the sandbox's, the outer one the folder's.
    fn launch(&self, folder: &RunFolder, launch: &Launch, mut secrets: Vec<String>) -> io::Result<Result<(), String>> {
        let policy = &launch.sandbox;
        if let Some(Err(unavailable)) = policy.is_enabled.then(|| copilotd_sandbox::prove(&self.program)) {
            return Ok(Err(unavailable.to_string()));
        }
        let (role, owner, key, loan) = match &launch.purpose {
            Purpose::Session { key, loan, .. } => (Role::Agent, launch.run.session().0, Some(key), loan.clone()),
            Purpose::Control => (Role::Control, launch.run.0.clone(), None, Loan::default()),
        };
        let (common, private) =
            (self.new_spec(&launch.run, role, policy)?, Private::of(&self.home, &owner, launch.workspace()));
        if role == Role::Control {
            private.remove()?;
        }
        let home = policy.is_enabled.then(|| private.create().map(|()| private.home())).transpose()?;
        fs::write(folder.prompt(), &launch.prompt)?;
        let Past { totals, thread, is_thread_from_outside } = self.past_of(launch);
        let site = Site {
            given: folder.given(),
            output: folder.output(),
            log: folder.log(),
            usage_file: folder.usage_file(),
            home,
            thread,
            is_thread_from_outside,
        };
        let invoking = copilotd_agent::harness(&launch.agent).invoke(launch, &site);
        let invocation = match tokio::runtime::Handle::current().block_on(invoking) {
            Ok(invocation) => invocation,
            Err(error) => return Ok(Err(error.to_string())),
        };
        let Invocation { args, needs_terminal, note, events, reports_totals, mut access } = invocation;
        if let Some((key, note)) = key.zip(note.as_ref()) {
            tracing::warn!("{key}: {note}");
        }
        let policy = access.join(policy);
        let mut spec = Spec {
            session_key: key.cloned(),
            conversation: launch.conversation.clone(),
            worktree: launch.worktree.clone(),
            workspace: launch.workspace().cloned(),
            program: launch.agent.program().into(),
            args,
            variables: access.variables,
            needs_terminal,
            note,
            events,
            reported_before: if reports_totals { totals } else { Default::default() },
            limits: launch.limits,
            ..common
        };
        if policy.is_enabled {
            let args = if let Agent::Command { args, .. } = &launch.agent { &args[..] } else { &[] };
            let named: Vec<&str> =
                [launch.agent.program()].into_iter().chain(args.iter().map(String::as_str)).collect();
            private.confine(&mut spec, &policy, &loan, &named, Guest::Untrusted)?;
        }
        secrets.extend(access.endpoints.iter().flat_map(Endpoint::secrets));
        self.start_shim(folder, &spec, secrets, access.endpoints)
    }

    /// Returns once its command has started, or has failed to.
    pub(crate) fn start_shim(
        &self,
        folder: &RunFolder,
        spec: &Spec,
        secrets: Vec<String>,
        endpoints: Vec<Endpoint>,
    ) -> io::Result<Result<(), String>> {
        folder.write_spec(spec)?;
        let mut command = Command::new(&self.program);
        command.arg(shim::SUBCOMMAND).arg(&folder.0).current_dir(&folder.0).env_remove(RUN_VARIABLE);
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(fs::File::create(folder.0.join("shim.log"))?);
        let mut shim = spawn_detached(command)?;
        if let Some(mut input) = shim.stdin().take() {
            let _ = input.write_all(&serde_json::to_vec(&Confidential { secrets, endpoints })?);
        }
        let reaper = thread::spawn(move || shim.wait());

        let began = std::time::Instant::now();
        loop {
            let gave_up = reaper.is_finished() || began.elapsed() > START_TIMEOUT;
            match (folder.started(), folder.exit()) {
                (Some(_), _) | (None, Some(Exit::Stopped)) => return Ok(Ok(())),
                (None, Some(Exit::CouldNotStart(why))) => return Ok(Err(why)),
                _ if gave_up => return Err(io::Error::other("the shim did not start the agent; see shim.log there")),
                _ => thread::sleep(START_CHECK),
            }
        }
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
            let was_cut_short = started.is_some() && !folder.has(Mark::Stop);
            let exit = if was_cut_short { Exit::Ended("its shim was killed".into()) } else { Exit::Stopped };
            // Also stops a shim that was spawned just before a crash from starting late.
            folder.write_exit(&exit, &held)?;
            exit
        }
    };
    if let Some(problem) = usage::problem(folder).filter(|_| folder.spec().is_some_and(|spec| spec.events.is_none())) {
        tracing::warn!("{problem}");
    }
    let end = match exit {
        Exit::Ended(detail) | Exit::CouldNotStart(detail) => RunEnd::Exited { detail },
        Exit::Unavailable(detail) => RunEnd::AgentUnavailable { detail },
        Exit::Stopped | Exit::Succeeded => RunEnd::Stopped,
    };
    Ok(RunState::Ended(end, usage::spend(folder)))
}

fn unless_missing(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

#[async_trait]
impl Runner for ShimRunner {
    async fn start(&self, launch: Launch, secrets: Vec<String>) -> Result<(), String> {
        self.with_folder(&launch.run.clone(), move |runner, folder| runner.launch(&folder, &launch, secrets)).await?
    }

    async fn check(&self, run: &RunId) -> Result<RunState, String> {
        let id = run.clone();
        self.with_folder(run, move |_, folder| check(&folder, &id)).await
    }

    async fn stop(&self, run: &RunId) -> Result<(), String> {
        self.with_folder(run, |_, folder| unless_missing(folder.mark(Mark::Stop))).await
    }

    async fn purge_session(&self, session: &SessionId, run_count: u32) -> Result<(), String> {
        for number in 1..=run_count {
            self.purge(&RunId::of(session, number)).await?;
        }
        let own = [Private::of, Private::for_rehearsal].map(|private| private(&self.home, &session.0, None));
        self.with_folder(&RunId::of(session, run_count), move |_, _| own.iter().try_for_each(Private::remove)).await
    }

    async fn extend_lease(&self, from: Timestamp, life: Duration) -> Result<Timestamp, String> {
        let file = self.home.lease();
        lease::extend(&file, from, life).map_err(|error| format!("{}: {error}", file.display()))
    }

    async fn run_hook(&self, call: HookCall, loan: Loan, secrets: Vec<String>) -> HookEnd {
        self.hook(call, loan, secrets).await
    }

    async fn end_hook(&self, session: &SessionId) -> Result<(), String> {
        self.end_confined_hook(session).await
    }

    fn learnt_hosts(&self, workspace: &Workspace) -> Option<Vec<String>> {
        let private = Private::of(&self.home, "", Some(workspace));
        private.hosts_checked_for().map(|_| private.learnt_hosts())
    }

    async fn learn_hosts(&self, call: HookCall, loan: Loan, commit: &str, secrets: Vec<String>) -> Result<(), String> {
        self.rehearse_hook(call, loan, commit, secrets).await
    }
}
