//! Answers one call from a run's socket, outside the sandbox. Who is calling comes from the run's folder, never from
//! the call.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{self, Stdio};
use std::thread;

use copilotd_config::Home;
use copilotd_core::{PushRequest, RunId, Workspace};
use copilotd_runner::socket::{ReplyFrame, SocketCall};
use copilotd_runner::{CHAT_VARIABLE, RUN_VARIABLE, RunIdentity, RunRole, SESSION_VARIABLE};
use copilotd_store::mailbox::RequestAction;
use copilotd_worktree::{fetch_from_origin, list_origin, sign_commit};

use crate::daemon::wiring;
use crate::queries::Queries;
use crate::requests::{deliver, leave_in_mailbox};
use crate::{Context, Failure, Result, block_on};

const QUEUED: &str = "copilotd: the daemon is not answering, so it pushes this when it is back.\n";

/// Refuses a command line that a run with this role may not send.
pub type CommandCheck = fn(RunRole, &[String]) -> Result;

/// The shim pipes the call to standard input, and takes the frames of the answer from standard output.
pub fn serve(home: Home, run: RunId, check: CommandCheck) -> Result {
    let code =
        answer(&home, &run, check).or_else(|failure| send(ReplyFrame::Stderr(format!("{failure}\n"))).map(|()| 1))?;
    send(ReplyFrame::Exit(code))
}

/// Returns the exit code.
fn answer(home: &Home, run: &RunId, check: CommandCheck) -> Result<u8> {
    let identity = wiring::runner(home)?.identity(run).ok_or_else(|| Failure::new("this run is over"))?;
    let mut line = String::new();
    io::stdin().read_line(&mut line).context("the call cannot be read")?;
    let workspace = || identity.workspace.as_ref().ok_or_else(|| Failure::new("this run has no repository"));
    let call = serde_json::from_str(&line).map_err(|_| Failure::new("that is not a call"))?;
    if let SocketCall::ListOrigin { .. } | SocketCall::Fetch { .. } = call
        && let Ok(loaded) = copilotd_config::load(home)
    {
        crate::github_app::log_git_in(home, &loaded.config);
    }
    let text = match call {
        SocketCall::Command { args, input } => {
            return match check(identity.role, &args) {
                Ok(()) => run_command(home, run, &identity, &args, input),
                Err(refusal) => send(ReplyFrame::Stderr(refusal.printed())).map(|()| 1),
            };
        }
        SocketCall::ListOrigin { is_for_push } => block_on(list_origin(workspace()?, is_for_push))?,
        SocketCall::Fetch { names } => block_on(fetch_from_origin(workspace()?, &names)).map(|_| String::new())?,
        SocketCall::Sign { commit } => block_on(sign_commit(workspace()?, commit))?,
        SocketCall::Push(push) if identity.role == RunRole::Agent => {
            block_on(ask_for_push(home, run, workspace()?, push))?
        }
        SocketCall::Push(_) => return Err(Failure::new("only a session's agent may push")),
    };
    send(ReplyFrame::Stdout(text)).map(|()| 0)
}

/// Returns a remark for the agent.
async fn ask_for_push(home: &Home, run: &RunId, workspace: &Workspace, push: PushRequest) -> Result<String> {
    // The daemon decides this again. Checking here tells the agent even while the daemon is down.
    push.refusal(workspace.push_to()).map_or(Ok(()), |why| Err(Failure::new(why)))?;
    let is_done = match Queries::open(home).await {
        Ok(queries) => deliver(&queries, &run.session(), Some(run.clone()), RequestAction::Push(push)).await?,
        Err(failure) if failure.is_outage => leave_in_mailbox(home, run, RequestAction::Push(push)).map(|()| false)?,
        Err(failure) => return Err(failure),
    };
    Ok(if is_done { "" } else { QUEUED }.into())
}

fn run_command(home: &Home, run: &RunId, identity: &RunIdentity, args: &[String], input: String) -> Result<u8> {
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
        scope.spawn(|| pass_on(stderr, ReplyFrame::Stderr));
        pass_on(stdout, ReplyFrame::Stdout);
    });
    Ok(child.wait().context("copilotd could not be run")?.code().and_then(|code| code.try_into().ok()).unwrap_or(1))
}

fn pass_on(stream: Option<impl Read>, frame: fn(String) -> ReplyFrame) {
    for line in stream.into_iter().flat_map(|stream| BufReader::new(stream).lines().map_while(io::Result::ok)) {
        let _ = send(frame(line + "\n"));
    }
}

fn send(frame: ReplyFrame) -> Result {
    writeln!(io::stdout().lock(), "{}", serde_json::json!(frame)).context("the caller has gone")
}
