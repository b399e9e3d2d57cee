//! Answers one call from a run's socket, outside the sandbox. Who is calling comes from the run's folder, never from the call.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{self, Stdio};
use std::thread;

use clap::FromArgMatches;
use copilotd_config::Home;
use copilotd_core::{Push, RunId, Workspace};
use copilotd_runner::socket::{Call, Frame};
use copilotd_runner::{CHAT_VARIABLE, Identity, RUN_VARIABLE, Role, SESSION_VARIABLE};
use copilotd_store::mailbox::Action;

use crate::commands::{Command, block_on};
use crate::daemon::request::{deliver, leave_in_mailbox};
use crate::daemon::wiring;
use crate::failure::{Context, Failure, Result};
use crate::records::Records;
use crate::{Cli, command_line, command_name};

const QUEUED: &str = "copilotd: the daemon is not answering, so it pushes this when it is back.\n";

pub fn serve(home: Home, run: RunId) -> Result {
    let frames = match answer(&home, &run) {
        Ok(code) => vec![Frame::Exit(code)],
        Err(failure) => vec![Frame::Stderr(format!("{}\n", failure.with_hint())), Frame::Exit(1)],
    };
    frames.iter().try_for_each(send).context("the caller has gone")
}

/// Returns the exit code.
fn answer(home: &Home, run: &RunId) -> Result<u8> {
    let identity = wiring::runner(home)?.identity(run).ok_or_else(|| Failure::new("this run is over"))?;
    let mut line = String::new();
    io::stdin().read_line(&mut line).context("the call cannot be read")?;
    let workspace = || identity.workspace.as_ref().ok_or_else(|| Failure::new("this run has no repository"));
    let text = match serde_json::from_str(&line).context("that is not a call")? {
        Call::Command { args, input } => return run_command(home, run, &identity, &args, input),
        Call::ListOrigin { is_for_push } => {
            block_on(async { copilotd_worktree::list_origin(workspace()?, is_for_push).await.map_err(Failure::new) })?
        }
        Call::Fetch { names } => {
            block_on(async { copilotd_worktree::fetch_from_origin(workspace()?, &names).await.map_err(Failure::new) })?;
            String::new()
        }
        Call::Sign { commit } => {
            block_on(async { copilotd_worktree::sign_commit(workspace()?, commit).await.map_err(Failure::new) })?
        }
        Call::Push(push) if identity.role == Role::Agent => block_on(ask_for_push(home, run, workspace()?, push))?,
        Call::Push(_) => return Err(Failure::new("only a session's agent may push")),
    };
    send(&Frame::Stdout(text)).map(|()| 0).context("the caller has gone")
}

/// Returns a remark for the agent.
async fn ask_for_push(home: &Home, run: &RunId, workspace: &Workspace, push: Push) -> Result<String> {
    // The daemon decides this again. Here the agent hears it also while that is down.
    push.refusal(workspace.push_to()).map_or(Ok(()), |why| Err(Failure::new(why)))?;
    let is_done = match Records::open(home).await {
        Ok(records) => deliver(home, &records, &run.session(), Some(run.clone()), Action::Push(push)).await?,
        Err(failure) if failure.is_outage => leave_in_mailbox(home, run, Action::Push(push)).map(|()| false)?,
        Err(failure) => return Err(failure),
    };
    Ok(if is_done { "" } else { QUEUED }.into())
}

fn run_command(home: &Home, run: &RunId, identity: &Identity, args: &[String], input: String) -> Result<u8> {
    if let Err(refusal) = check(identity.role, args) {
        return send(&Frame::Stderr(refusal.printed())).map(|()| 1).context("the caller has gone");
    }
    let mut command = process::Command::new(wiring::this_program()?);
    command.args(args).env(Home::VARIABLE, home.path()).env(RUN_VARIABLE, &run.0).env_remove(CHAT_VARIABLE);
    command.env(SESSION_VARIABLE, identity.session_key.as_deref().unwrap_or_default());
    let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = spawned.context("copilotd could not be run")?;
    let (stdin, stdout, stderr, pid) = (child.stdin.take(), child.stdout.take(), child.stderr.take(), child.id());
    thread::spawn(move || {
        drop(stdin.map(|mut stdin| stdin.write_all(input.as_bytes())));
        // The caller has hung up, and `session logs --follow` would never notice.
        let _ = io::copy(&mut io::stdin(), &mut io::sink());
        let _ = copilotd_system::ask_to_end(pid);
    });
    thread::scope(|scope| {
        scope.spawn(|| pass_on(stderr, Frame::Stderr));
        pass_on(stdout, Frame::Stdout);
    });
    Ok(child.wait().context("copilotd could not be run")?.code().and_then(|code| code.try_into().ok()).unwrap_or(1))
}

/// The same parser then reads the same words, so what is checked is what runs.
fn check(role: Role, args: &[String]) -> Result {
    let matches = command_line().try_get_matches_from(["copilotd"].into_iter().chain(args.iter().map(String::as_str)));
    let matches = matches.map_err(|_| Failure::new("that is not a command of copilotd"))?;
    let Cli { command } = Cli::from_arg_matches(&matches).map_err(Failure::new)?;
    if command.input_file().is_some_and(|file| file != "-") {
        return Err(Failure::new("a file cannot be named through a run's socket"));
    }
    let (who, hint) = match role {
        _ if command.is_open_to(role) => return Ok(()),
        Role::Agent => ("an agent", "ask for it with `copilotd session comment`"),
        Role::Control => ("the control session", "do it in a terminal on the daemon's machine"),
        Role::Hook => ("a hook in the sandbox", "list the hook in `workspaceHooks.outsideSandbox`"),
        Role::Trial => ("a command under `sandbox run`", "it belongs to no session"),
    };
    // It may show these, but not change them.
    let how = if role == Role::Control && matches!(command, Command::Config(_) | Command::Rules(_)) {
        " like this"
    } else {
        ""
    };
    Err(Failure::new(format!("{who} may not run `copilotd {}`{how}", command_name(&matches))).hint(hint))
}

fn pass_on(stream: Option<impl Read>, frame: fn(String) -> Frame) {
    for line in stream.into_iter().flat_map(|stream| BufReader::new(stream).lines().map_while(io::Result::ok)) {
        let _ = send(&frame(line + "\n"));
    }
}

fn send(frame: &Frame) -> io::Result<()> {
    writeln!(io::stdout().lock(), "{}", serde_json::to_string(frame)?)
}
