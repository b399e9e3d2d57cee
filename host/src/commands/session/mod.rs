mod comment;
mod info;
mod list;
mod pr;
mod request;

use copilotd_config::Home;
use copilotd_store::mailbox::Action;

use crate::caller::Caller;
use crate::failure::Result;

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
    Info(info::Args),
    /// Post a comment on the subject, and wait for a reply
    Comment(comment::Args),
    /// Report the pull request or local branch, and wait for its review
    Pr(pr::Args),
    /// End the session. Unpushed work is rescued, and the worktree is removed
    Complete(Key),
    /// Start again with a new conversation. Unpushed work is rescued first
    Reset(Key),
}

#[derive(clap::Args)]
struct Key {
    /// owner/repo#N or the subject's URL. Optional inside a run
    key: Option<String>,
}

pub async fn execute(home: &Home, args: Args) -> Result {
    match args.command.unwrap_or(Command::List(args.list)) {
        Command::List(args) => list::execute(home, args).await,
        Command::Info(args) => info::execute(home, args).await,
        Command::Comment(args) => comment::execute(home, args).await,
        Command::Pr(args) => pr::execute(home, args).await,
        Command::Complete(Key { key }) => request::send(home, key, Action::Complete).await,
        Command::Reset(Key { key }) => {
            // A reset clears the counters that bound an agent.
            Caller::detect(home).require_operator("reset a session")?;
            request::send(home, key, Action::Reset).await
        }
    }
}
