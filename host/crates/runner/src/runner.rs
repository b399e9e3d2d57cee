//! The daemon's side of a run.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{fs, io, thread};

use async_trait::async_trait;
use copilotd_config::Home;
use copilotd_core::ports::{RunState, Runner};
use copilotd_core::{Agent, HookCall, Launch, RunEnd, RunId, Timestamp};
use copilotd_system::{create_private_folder, link_program, spawn_detached};
use semver::Version;

use crate::folder::{Exit, Mark, RunFolder};
use crate::spec::Spec;
use crate::usage::Past;
use crate::{RUN_VARIABLE, copilot, hook, lease, processes, shim, usage};

const START_TIMEOUT: Duration = Duration::from_secs(60);
const START_CHECK: Duration = Duration::from_millis(10);

#[derive(Clone)]
pub struct ShimRunner {
    home: Home,
    /// This binary, which is both the shim and the `copilotd` on the agent's PATH.
    program: PathBuf,
}

impl ShimRunner {
    pub fn new(home: Home, program: PathBuf) -> ShimRunner {
        ShimRunner { home, program }
    }

    pub(crate) fn folder(&self, run: &RunId) -> RunFolder {
        RunFolder(self.home.runs().join(&run.0))
    }

    async fn with_folder<T: Send + 'static>(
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

    /// The inner error is the agent's, the outer one the folder's.
    fn launch(
        &self,
        folder: &RunFolder,
        launch: &Launch,
        version: Option<Version>,
        secrets: &[String],
    ) -> io::Result<Result<(), String>> {
        create_private_folder(&folder.bin())?;
        link_program(&self.program, &folder.bin().join("copilotd"))?;
        fs::write(folder.prompt(), &launch.prompt)?;
        let spec = Spec::new(launch, &self.home, folder, version, self.past_of(launch))?;
        if let Some((key, note)) = spec.session_key.as_ref().zip(spec.note.as_ref()) {
            tracing::warn!("{key}: {note}");
        }
        folder.write_spec(&spec)?;
        let mut command = Command::new(&self.program);
        command.arg(shim::SUBCOMMAND).arg(&folder.0).current_dir(&folder.0).env_remove(RUN_VARIABLE);
        // Copilot may need these for its own login.
        let is_needed =
            |name: &&String| launch.agent == Agent::Copilot && copilot::LOGIN_VARIABLES.contains(&name.as_str());
        for name in launch.hidden_variables.iter().filter(|name| !is_needed(name)) {
            command.env_remove(name);
        }
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(fs::File::create(folder.0.join("shim.log"))?);
        let mut shim = spawn_detached(command)?;
        if let Some(input) = shim.stdin().take() {
            let _ = serde_json::to_writer(input, secrets);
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
        Exit::Stopped => RunEnd::Stopped,
    };
    Ok(RunState::Ended(end, usage::spend(folder)))
}

fn unless_missing(result: io::Result<()>) -> io::Result<()> {
    result.or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

#[async_trait]
impl Runner for ShimRunner {
    async fn start(&self, launch: Launch, secrets: Vec<String>) -> Result<(), String> {
        // Asked each time, since Copilot updates itself.
        let version = if launch.agent == Agent::Copilot { copilot::version().await.ok().flatten() } else { None };
        self.with_folder(&launch.run.clone(), move |runner, folder| runner.launch(&folder, &launch, version, &secrets))
            .await?
    }

    async fn check(&self, run: &RunId) -> Result<RunState, String> {
        let id = run.clone();
        self.with_folder(run, move |_, folder| check(&folder, &id)).await
    }

    async fn stop(&self, run: &RunId) -> Result<(), String> {
        self.with_folder(run, |_, folder| unless_missing(folder.mark(Mark::Stop))).await
    }

    async fn purge(&self, run: &RunId) -> Result<(), String> {
        self.with_folder(run, |_, folder| unless_missing(fs::remove_dir_all(folder.0))).await
    }

    async fn extend_lease(&self, from: Timestamp, life: Duration) -> Result<Timestamp, String> {
        let file = self.home.lease();
        lease::extend(&file, from, life).map_err(|error| format!("{}: {error}", file.display()))
    }

    async fn run_hook(&self, call: HookCall, secrets: Vec<String>) -> Result<(), String> {
        hook::run(call, &self.home, &secrets).await
    }
}
