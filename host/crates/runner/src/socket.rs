//! A run's only way to copilotd. Whoever can connect to the socket is that run, so no call names its caller.
//!
//! The shim does not read the calls. For each connection it starts a relay: the copilotd binary, outside the sandbox,
//! which gets one [`SocketCall`] as a line of JSON and answers with [`ReplyFrame`]s. An update can come between the two
//! ends, so both types may only grow.

use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::process::{Command, Stdio};
use std::sync::{Arc, mpsc};
use std::thread;

use copilotd_core::PushRequest;
use copilotd_system::{LocalListener, LocalSocket};
use serde::{Deserialize, Serialize};

use crate::folder::RunFolder;
use crate::spec::RunSpec;

/// The socket's path, in a run's environment.
pub const VARIABLE: &str = "COPILOTD_SOCKET";
/// The hidden subcommand of a relay. It takes the home folder and the run's id.
pub const RELAY_SUBCOMMAND: &str = "relay";
/// The names under which this program is on a run's `PATH`. Git runs the last two.
pub const PROGRAM_NAMES: [&str; 3] = ["copilotd", "git-remote-copilotd", "copilotd-sign"];
const MAX_CALL_BYTES: u64 = 16 << 20;
/// More connections wait their turn.
const MAX_RELAYS: usize = 8;

/// What a process in a run asks of copilotd. `Command` is a copilotd command line, with its standard input.
#[derive(Serialize, Deserialize)]
pub enum SocketCall {
    Command { args: Vec<String>, input: String },
    ListOrigin { is_for_push: bool },
    Fetch { names: Vec<String> },
    Push(PushRequest),
    Sign { commit: Vec<u8> },
}

/// One part of a relay's reply. `Exit` is the last.
#[derive(Serialize, Deserialize)]
pub enum ReplyFrame {
    Stdout(String),
    Stderr(String),
    Exit(u8),
}

/// Returns the function that builds the command of each of a run's relays.
pub(crate) fn relay_command(spec: &RunSpec, folder: &RunFolder) -> impl Fn() -> Command + use<> {
    let (program, home, run, folder) = (spec.copilotd.clone(), spec.home.clone(), spec.run.clone(), folder.0.clone());
    move || {
        let mut command = Command::new(&program);
        command.arg(RELAY_SUBCOMMAND).arg(&home).arg(&run).current_dir(&folder);
        // With the run's variable the relay ends with the run, even if the shim is killed.
        command.env(crate::RUN_VARIABLE, &run).env_remove(VARIABLE);
        command
    }
}

/// Starts a relay for each connection, for the life of this process.
pub(crate) fn serve(listener: LocalListener, relay_command: impl Fn() -> Command) {
    let (on_finished, finished) = mpsc::channel();
    for (count, connection) in listener.incoming().map_while(Result::ok).enumerate() {
        if count >= MAX_RELAYS {
            let _ = finished.recv();
        }
        let (command, on_finished) = (relay_command(), on_finished.clone());
        thread::spawn(move || on_finished.send(run_relay(command, Arc::new(connection))));
    }
}

fn run_relay(mut command: Command, connection: Arc<LocalSocket>) -> io::Result<()> {
    let mut relay = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    let (input, output) = relay.stdin.take().zip(relay.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
    let caller = connection.clone();
    thread::spawn(move || pump((&*caller).take(MAX_CALL_BYTES), input));
    let copied = pump(output, &*connection);
    let _ = connection.shutdown(Shutdown::Both);
    // The shim's own wait for all its children may have been first.
    let _ = relay.wait();
    copied
}

/// `io::copy` would splice, which keeps the pipe locked for as long as it waits on the socket.
fn pump(mut from: impl Read, mut to: impl Write) -> io::Result<()> {
    let mut buffer = [0; 8192];
    while let length @ 1.. = from.read(&mut buffer)? {
        to.write_all(&buffer[..length])?;
    }
    Ok(())
}
