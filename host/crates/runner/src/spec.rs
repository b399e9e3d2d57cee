//! What a shim is to run. It holds no environment, which would put tokens on the disk: the shim inherits the daemon's.

use std::ffi::OsString;
use std::fs::File;
use std::path::PathBuf;
use std::process::Command;
use std::{env, io};

use copilotd_config::Home;
use copilotd_core::{Agent, Launch, Purpose, RunLimits};
use portable_pty::CommandBuilder;
use semver::Version;
use serde::{Deserialize, Serialize};

use crate::copilot::events;
use crate::copilot::invocation::{self, Invocation};
use crate::events::{Dialect, Events};
use crate::folder::{RunFolder, VERSION};
use crate::tail::Tail;
use crate::usage::{Past, Totals};
use crate::{RUN_VARIABLE, SESSION_VARIABLE, USAGE_VARIABLE, claude, codex};

/// Nobody is there to answer a prompt, close an editor or look at a browser.
pub const UNATTENDED: [(&str, &str); 5] = [
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_EDITOR", "true"),
    ("GH_PROMPT_DISABLED", "1"),
    ("BROWSER", "true"),
    ("GH_BROWSER", "true"),
];

#[derive(Debug, Serialize, Deserialize)]
pub struct Spec {
    pub version: u32,
    pub run: String,
    /// `None` for the control session.
    pub session_key: Option<String>,
    pub conversation: String,
    pub home: PathBuf,
    pub worktree: PathBuf,
    pub program: String,
    pub args: Vec<String>,
    pub needs_terminal: bool,
    pub note: Option<String>,
    pub events: Option<Events>,
    #[serde(default)]
    pub reported_before: Totals,
    pub limits: RunLimits,
    /// Written when the run has ended, to wake the daemon.
    pub doorbell: PathBuf,
}

impl Spec {
    pub fn new(
        launch: &Launch,
        home: &Home,
        folder: &RunFolder,
        copilot_version: Option<Version>,
        past: Past,
    ) -> io::Result<Spec> {
        let headless = |args| Invocation { args, needs_terminal: false, note: None };
        let printed = |dialect| Some(Events { tail: Tail::new(folder.log(), 0), dialect });
        let (Invocation { args, needs_terminal, note }, events, reported_before) = match &launch.agent {
            Agent::Command { args, .. } => (headless(args.clone()), None, Totals::default()),
            Agent::Claude => (headless(claude::arguments(launch)), printed(Dialect::Claude), Totals::default()),
            Agent::Codex => (headless(codex::arguments(launch, past.thread)), printed(Dialect::Codex), past.totals),
            Agent::Copilot => {
                let events = Events { tail: events::from_now(&launch.conversation), dialect: Dialect::Copilot };
                (invocation::prepare(launch, folder, copilot_version)?, Some(events), past.totals)
            }
        };
        Ok(Spec {
            version: VERSION,
            run: launch.run.0.clone(),
            session_key: match &launch.purpose {
                Purpose::Session { key } => Some(key.clone()),
                Purpose::Control => None,
            },
            conversation: launch.conversation.clone(),
            home: home.path().into(),
            worktree: launch.worktree.clone(),
            program: launch.agent.program().into(),
            args,
            needs_terminal,
            note,
            events,
            reported_before,
            limits: launch.limits,
            doorbell: home.requests().join("run-ended"),
        })
    }

    pub fn command(&self, folder: &RunFolder) -> io::Result<Command> {
        let mut command = copilotd_system::command(&self.program);
        command.args(&self.args).current_dir(&self.worktree).envs(self.variables(folder)?);
        command.stdin(File::open(folder.prompt())?);
        Ok(command)
    }

    pub fn terminal_command(&self, folder: &RunFolder) -> io::Result<CommandBuilder> {
        // The library would start it in the user's home folder instead.
        self.worktree.read_dir()?;
        let found = copilotd_system::command(&self.program);
        if copilotd_system::is_batch_file(found.get_program().as_ref()) {
            return Err(io::Error::other(
                "on a terminal, a batch file would read a title as commands; install it with npm",
            ));
        }
        let mut command = CommandBuilder::new(found.get_program());
        command.args(found.get_args());
        command.args(&self.args);
        command.cwd(&self.worktree);
        // On Windows the library adds the registry's variables, among which may be the tokens that were left out.
        command.env_clear();
        env::vars_os().for_each(|(name, value)| command.env(name, value));
        command.env("TERM", "xterm-256color");
        self.variables(folder)?.into_iter().for_each(|(name, value)| command.env(name, value));
        Ok(command)
    }

    fn variables(&self, folder: &RunFolder) -> io::Result<Vec<(&'static str, OsString)>> {
        let inherited = env::var_os("PATH").unwrap_or_default();
        // On Windows the link in `bin` would stay the old program through an update.
        let installed = cfg!(windows).then(|| env::current_exe().ok()?.parent().map(PathBuf::from)).flatten();
        let path = env::join_paths(installed.into_iter().chain([folder.bin()]).chain(env::split_paths(&inherited)));
        let own = [
            ("PATH", path.map_err(io::Error::other)?),
            ("PWD", self.worktree.clone().into()),
            (Home::VARIABLE, self.home.clone().into()),
            (SESSION_VARIABLE, self.session_key.clone().unwrap_or_default().into()),
            (RUN_VARIABLE, self.run.clone().into()),
            (USAGE_VARIABLE, folder.usage_file().into()),
        ];
        Ok(own.into_iter().chain(UNATTENDED.map(|(name, value)| (name, value.into()))).collect())
    }
}
