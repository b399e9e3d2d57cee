//! The `session` commands, and which of them each kind of run may use.

mod attach;
mod comment;
mod connect;
mod diff;
mod event;
mod info;
pub mod list;
mod plan;
mod pr;
mod read;
mod request;
mod restore;
pub mod transcript;
mod verdict;

use std::path::Path;

use copilotd_config::Home;
use copilotd_core::Proposed;
use copilotd_runner::RunRole;
use copilotd_service::Result;
use copilotd_store::mailbox::RequestAction;

use crate::caller::Caller;
use crate::output::Format;

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
#[group(skip)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    list: list::Args,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the sessions (the default)
    List(list::Args),
    /// Show one session, with its timeline and rescued work
    Info(ShowArgs),
    /// Show what the agent said and did
    Logs(transcript::Args),
    /// Show the agent's changes so far, committed or not
    Diff(ShowArgs),
    /// Write to the agent. A running one reads it within that run
    Say {
        /// owner/repo#N, repo#task or the subject's URL
        key: String,
        /// The text, in Markdown, or - to read it from standard input
        #[arg(allow_hyphen_values = true)]
        text: String,
    },
    /// Print an issue or pull request, with only what trusted people wrote
    Read(read::Args),
    /// Join a run's terminal on this machine. Ctrl+] leaves it running
    Attach(SessionKeyArg),
    /// Join a run through GitHub, with `copilot --connect`
    Connect(SessionKeyArg),
    /// Post a comment on the subject, and wait for a reply
    Comment(comment::Args),
    /// Post on the pull request or in one of its threads, and carry on
    Reply(comment::ReplyArgs),
    /// Report the pull request or local branch, and wait for its review
    Pr(pr::Args),
    /// Propose a plan, and wait for its approval
    Plan(comment::Args),
    /// Propose smaller issues, and wait for their approval. Each begins with `## Title`, and may have a line `After: 1`
    Split(comment::Args),
    /// End a reviewer's run
    #[command(subcommand)]
    Verdict(verdict::Command),
    /// End the session. Unpushed work is rescued, and the worktree is removed
    Complete(SessionKeyArg),
    /// Start again with a new conversation. Unpushed work is rescued first
    Reset(SessionKeyArg),
    /// Show an outsider's subject, a plan or a split, and approve it as it is now
    Approve {
        #[command(flatten)]
        session: SessionKeyArg,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
    /// Bring rescued work back as a branch in the clone
    Restore(restore::Args),
    /// Stop the agent and keep it out, so that you can work in the worktree
    Hold(SessionKeyArg),
    /// Hand a held session back to its agent
    Release(SessionKeyArg),
    /// Take a session that has failed for good off the list of those that need you
    Dismiss(SessionKeyArg),
    #[command(hide = true)]
    Event(event::Args),
}

#[derive(clap::Args)]
struct SessionKeyArg {
    /// owner/repo#N, repo#task or the subject's URL. In an agent's own commands it is optional
    key: Option<String>,
}

#[derive(clap::Args)]
#[group(skip)]
struct ShowArgs {
    #[command(flatten)]
    session: SessionKeyArg,
    #[command(flatten)]
    format: Format,
}

impl Args {
    /// Whether an agent's hook runs this, which happens too often for the log.
    pub fn is_hook(&self) -> bool {
        matches!(self.command, Some(Command::Event(_)))
    }

    /// Each command that is open to an agent or a hook limits the caller to its own session.
    pub fn is_open_to(&self, role: RunRole) -> bool {
        use RunRole::{Agent, Control, Hook, Reviewer};
        let roles: &[RunRole] = match &self.command {
            Some(Command::Read(_)) => &[Agent, Control, Hook, Reviewer],
            Some(Command::Info(_) | Command::Logs(_)) => &[Agent, Control, Hook],
            Some(Command::Plan(_) | Command::Split(_)) => &[Agent],
            Some(Command::Verdict(_)) => &[Reviewer],
            Some(Command::Comment(_) | Command::Reply(_) | Command::Pr(_) | Command::Complete(_)) => &[Agent, Control],
            Some(Command::Event(_)) => &[Agent, Reviewer],
            None | Some(Command::List(_) | Command::Reset(_) | Command::Hold(_) | Command::Release(_)) => &[Control],
            Some(Command::Attach(_) | Command::Connect(_) | Command::Approve { .. } | Command::Restore(_)) => &[],
            Some(Command::Diff(_) | Command::Say { .. } | Command::Dismiss(_)) => &[],
        };
        roles.contains(&role)
    }

    pub fn input_file(&self) -> Option<&Path> {
        match self.command.as_ref()? {
            Command::Comment(args)
            | Command::Plan(args)
            | Command::Split(args)
            | Command::Verdict(verdict::Command::Changes(args))
            | Command::Reply(comment::ReplyArgs { comment: args, .. }) => args.message_file.as_deref(),
            Command::Pr(args) => args.body_file.as_deref(),
            _ => None,
        }
    }

    pub fn read_input(&self) -> Result<String> {
        match &self.command {
            Some(Command::Event(args)) => Ok(serde_json::json!(args.read()).to_string()),
            _ => comment::text(None, self.input_file()),
        }
    }
}

pub async fn execute(home: &Home, args: Args) -> Result {
    match args.command.unwrap_or(Command::List(args.list)) {
        Command::List(args) => list::execute(home, args).await,
        Command::Info(args) => info::execute(home, args).await,
        Command::Comment(args) => comment::execute(home, args).await,
        Command::Reply(args) => comment::reply(home, args).await,
        Command::Plan(args) => {
            plan::propose(home, args, Proposed::plan, |message| RequestAction::Plan { message }).await
        }
        Command::Split(args) => {
            plan::propose(home, args, Proposed::split, |message| RequestAction::Split { message }).await
        }
        Command::Verdict(command) => verdict::execute(home, command).await,
        Command::Logs(args) => transcript::execute(home, args).await,
        Command::Diff(args) => diff::execute(home, args).await,
        Command::Say { key, text } => comment::say(home, key, &text).await,
        Command::Read(args) => read::execute(home, args).await,
        Command::Attach(SessionKeyArg { key }) => attach::execute(home, key).await,
        Command::Connect(SessionKeyArg { key }) => connect::execute(home, key).await,
        Command::Hold(SessionKeyArg { key }) => request::hold(home, key).await,
        Command::Release(SessionKeyArg { key }) => {
            Caller::detect(home).refuse_agent("release a session")?;
            request::send(home, key, RequestAction::Release).await
        }
        Command::Dismiss(SessionKeyArg { key }) => {
            Caller::detect(home).require_operator("dismiss a session")?;
            request::send(home, key, RequestAction::Dismiss).await
        }
        Command::Approve { session, yes } => request::approve(home, session.key, yes).await,
        Command::Restore(args) => restore::execute(home, args).await,
        Command::Event(args) => event::execute(home, args).await,
        Command::Pr(args) => pr::execute(home, args).await,
        Command::Complete(SessionKeyArg { key }) => request::send(home, key, RequestAction::Complete).await,
        Command::Reset(SessionKeyArg { key }) => {
            // A reset clears the counters that bound an agent.
            Caller::detect(home).refuse_agent("reset a session")?;
            request::send(home, key, RequestAction::Reset).await
        }
    }
}
