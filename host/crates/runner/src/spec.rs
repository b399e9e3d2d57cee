//! What a shim is to run. It holds no environment, which would put tokens on the disk: the shim inherits the daemon's.

use std::env;
use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::process::Command;

use copilotd_core::{Agent, Launch};
use serde::{Deserialize, Serialize};

use crate::copilot::{self, Events};
use crate::folder::{RunFolder, VERSION};
use crate::{RUN_VARIABLE, SESSION_VARIABLE};

#[derive(Debug, Serialize, Deserialize)]
pub struct Spec {
    pub version: u32,
    pub run: String,
    pub session_key: String,
    pub home: PathBuf,
    pub worktree: PathBuf,
    pub program: String,
    pub args: Vec<String>,
    pub events: Option<Events>,
    /// Written when the run has ended, to wake the daemon.
    pub doorbell: PathBuf,
}

impl Spec {
    pub fn new(launch: &Launch, home: PathBuf, doorbell: PathBuf) -> Spec {
        let (program, args, events) = match &launch.agent {
            Agent::Command { program, args } => (program.clone(), args.clone(), None),
            Agent::Copilot => (copilot::PROGRAM.into(), copilot::args(launch), Events::from_now(&launch.conversation)),
        };
        let (run, session_key) = (launch.run.0.clone(), launch.session_key.clone());
        Spec {
            version: VERSION,
            run,
            session_key,
            home,
            worktree: launch.worktree.clone(),
            program,
            args,
            events,
            doorbell,
        }
    }

    pub fn command(&self, folder: &RunFolder) -> io::Result<Command> {
        let inherited = env::var_os("PATH").unwrap_or_default();
        let path = env::join_paths([folder.bin()].into_iter().chain(env::split_paths(&inherited)));
        let mut command = Command::new(&self.program);
        command
            .args(&self.args)
            .current_dir(&self.worktree)
            .stdin(File::open(folder.prompt())?)
            .env("PATH", path.map_err(io::Error::other)?)
            .env("PWD", &self.worktree)
            .env("COPILOTD_HOME", &self.home)
            .env(SESSION_VARIABLE, &self.session_key)
            .env(RUN_VARIABLE, &self.run)
            // Nobody is there to answer a prompt or close an editor.
            .envs([("GIT_TERMINAL_PROMPT", "0"), ("GIT_EDITOR", "true"), ("GH_PROMPT_DISABLED", "1")]);
        Ok(command)
    }
}
