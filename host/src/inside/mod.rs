//! This program as an agent's code meets it. It can reach nothing but its run's socket, so it passes everything on.

mod git_remote;

use std::env;
use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};

use copilotd_config::Home;
use copilotd_runner::socket::{self, PROGRAM_NAMES, ReplyFrame, SocketCall};
use copilotd_service::{Context, Failure, Result};

use crate::commands::Command;

/// Standard output of a call that succeeded, or standard error of one that failed.
type CallOutput = std::result::Result<String, String>;

/// False when the command is for another home folder, as in a project's own tests.
pub fn is_in_run() -> bool {
    let socket = env::var_os(socket::VARIABLE).map(PathBuf::from);
    socket.zip(Home::from_environment().ok()).is_some_and(|(socket, home)| socket.starts_with(home.runs()))
}

/// `None` unless git has started this program under one of its other names.
pub fn serve_git(program: &OsString) -> Option<Result> {
    let [_, remote_helper, signer] = PROGRAM_NAMES;
    match Path::new(program).file_stem()?.to_str()? {
        name if name == remote_helper => Some(git_remote::serve().context("git's way to the daemon")),
        name if name == signer => Some(sign()),
        _ => None,
    }
}

/// A file that the command names is read here, since outside its path could mean one of the operator's.
pub fn forward(command: &Command) -> Result {
    let mut args: Vec<String> = env::args_os().skip(1).map(|arg| arg.to_string_lossy().into()).collect();
    let input = command.read_input()?;
    if let Some(file) = command.input_file().map(|file| file.to_string_lossy()) {
        for position in 0..args.len() {
            match args[position].split_once('=') {
                Some((flag, path)) if is_file_flag(flag) && path == file => args[position] = format!("{flag}=-"),
                _ if position > 0 && is_file_flag(&args[position - 1]) && args[position] == file => {
                    args[position] = "-".into()
                }
                _ => {}
            }
        }
    }
    let relayed = call(&SocketCall::Command { args, input }, &mut io::stdout(), &mut io::stderr());
    crate::pass_on_exit_code(Some(relayed.context("copilotd cannot be reached through this run's socket")?.into()))
}

fn is_file_flag(word: &str) -> bool {
    word.starts_with("--") && word.ends_with("-file")
}

fn ask(question: &SocketCall) -> io::Result<CallOutput> {
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    let code = call(question, &mut stdout, &mut stderr)?;
    let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    Ok(if code == 0 { Ok(stdout) } else { Err(stderr) })
}

/// Returns the exit code.
fn call(call: &SocketCall, stdout: &mut impl Write, stderr: &mut impl Write) -> io::Result<u8> {
    let socket = env::var_os(socket::VARIABLE).ok_or_else(|| io::Error::other("this works only within a run"))?;
    let mut connection = copilotd_system::connect_socket(Path::new(&socket))?;
    connection.write_all(format!("{}\n", serde_json::to_string(call)?).as_bytes())?;
    for line in BufReader::new(connection).lines() {
        match serde_json::from_str(&line?)? {
            // A closed pipe is no error: `head` has seen enough.
            ReplyFrame::Stdout(text) if stdout.write_all(text.as_bytes()).is_err() => return Ok(0),
            ReplyFrame::Stdout(_) => {}
            ReplyFrame::Stderr(text) => stderr.write_all(text.as_bytes())?,
            ReplyFrame::Exit(code) => return Ok(code),
        }
    }
    Err(io::Error::other("it hung up"))
}

/// Plays gpg for git. Whatever kind of key the operator has, the signature is made outside.
fn sign() -> Result {
    if !env::args().any(|arg| arg == "-bsau") {
        return Err(Failure::new("signatures cannot be checked within a run"));
    }
    let mut commit = Vec::new();
    io::stdin().read_to_end(&mut commit).context("the commit cannot be read")?;
    println!("{}", ask(&SocketCall::Sign { commit }).context("the commit cannot be signed")?.map_err(Failure::new)?);
    // Git looks for this line.
    eprintln!("\n[GNUPG:] SIG_CREATED ");
    Ok(())
}
