//! A run's one way to copilotd. Whoever can connect to it is that run, so nothing that is said on it names the caller.
//!
//! The shim does not read what is said. For each connection it starts a relay: this program, outside the sandbox, which
//! gets one [`Call`] as a line of JSON and answers with [`Frame`]s. An update can come between the two ends, so both
//! types may only grow.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::{Arc, mpsc};
use std::thread;

use copilotd_core::Push;
use copilotd_system::{Listener, Socket};
use serde::{Deserialize, Serialize};

use crate::folder::RunFolder;
use crate::spec::Spec;

/// The socket's path, in a run's environment.
pub const VARIABLE: &str = "COPILOTD_SOCKET";
/// The hidden subcommand of a relay. It takes the home folder and the run's id.
pub const RELAY_SUBCOMMAND: &str = "relay";
/// The names under which this program is on a run's `PATH`. Git runs the last two.
pub const PROGRAM_NAMES: [&str; 3] = ["copilotd", "git-remote-copilotd", "copilotd-sign"];
const LARGEST_CALL: u64 = 16 << 20;
/// More connections wait their turn.
const MOST_RELAYS: usize = 8;

#[derive(Serialize, Deserialize)]
pub enum Call {
    /// A command line of copilotd's, with its standard input.
    Command {
        args: Vec<String>,
        input: String,
    },
    ListOrigin {
        is_for_push: bool,
    },
    Fetch {
        names: Vec<String>,
    },
    Push(Push),
    Sign {
        commit: Vec<u8>,
    },
}

#[derive(Serialize, Deserialize)]
pub enum Frame {
    Stdout(String),
    Stderr(String),
    /// The last.
    Exit(u8),
}

#[derive(Clone)]
pub(crate) struct Relay {
    program: PathBuf,
    home: PathBuf,
    run: String,
    folder: RunFolder,
}

impl Relay {
    pub fn new(spec: &Spec, folder: &RunFolder) -> Relay {
        Relay { program: spec.copilotd.clone(), home: spec.home.clone(), run: spec.run.clone(), folder: folder.clone() }
    }

    pub fn serve(self, listener: Listener) {
        let (on_finished, finished) = mpsc::channel();
        for (count, connection) in listener.incoming().map_while(Result::ok).enumerate() {
            if count >= MOST_RELAYS {
                let _ = finished.recv();
            }
            let (relay, on_finished) = (self.clone(), on_finished.clone());
            thread::spawn(move || on_finished.send(relay.connect(Arc::new(connection))));
        }
    }

    fn connect(&self, connection: Arc<Socket>) -> io::Result<()> {
        let mut command = Command::new(&self.program);
        command.arg(RELAY_SUBCOMMAND).arg(&self.home).arg(&self.run).current_dir(&self.folder.0);
        // By this mark it ends with the run, also if the shim is killed.
        command.env(crate::RUN_VARIABLE, &self.run).env_remove(VARIABLE);
        let mut relay = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let (input, output) = relay.stdin.take().zip(relay.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        let caller = connection.clone();
        thread::spawn(move || pump((&*caller).take(LARGEST_CALL), input));
        let copied = pump(output, &*connection);
        let _ = connection.shutdown(Shutdown::Both);
        // The shim's own wait for all its children may have been first.
        let _ = relay.wait();
        copied
    }
}

/// `io::copy` would splice, which keeps the pipe locked for as long as it waits on the socket.
fn pump(mut from: impl Read, mut to: impl Write) -> io::Result<()> {
    let mut buffer = [0; 8192];
    while let length @ 1.. = from.read(&mut buffer)? {
        to.write_all(&buffer[..length])?;
    }
    Ok(())
}
