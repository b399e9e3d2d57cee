//! The `copilotd` binary: the commands, and the wiring of the crates behind them.

mod caller;
mod chat_findings;
mod clock;
mod commands;
mod daemon;
mod dashboard;
mod database;
mod failure;
mod findings;
mod freshness;
mod import;
mod logs;
mod output;
mod records;
#[cfg(test)]
mod reference;
mod selection;
mod spending;
mod update;
mod view;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};
use copilotd_runner::shim;

use crate::failure::{Context, Failure, Result};

/// Gives each matching issue a coding agent in its own git worktree, and follows it to a merge.
#[derive(Parser)]
#[command(name = "copilotd", version, max_term_width = 100)]
#[command(after_help = "New here? Try `copilotd demo`, or run `copilotd run` inside a clone.")]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

/// Everywhere, `-?` asks for help too.
fn command_line() -> clap::Command {
    let help = clap::Arg::new("help").short('h').short_alias('?').long("help").help("Print help");
    Cli::command().disable_help_flag(true).arg(help.action(clap::ArgAction::Help).global(true))
}

fn main() -> ExitCode {
    let outcome = match &std::env::args_os().collect::<Vec<_>>()[..] {
        // Building the command line would cost each shim megabytes.
        [_, role, folder] if role == shim::SUBCOMMAND => shim::run(folder.into()).context("the shim failed"),
        #[cfg(windows)]
        [_, role, pid] if role == copilotd_system::INTERRUPT_SUBCOMMAND => {
            let pid = pid.to_string_lossy().parse().context("the process id");
            pid.and_then(|pid| copilotd_system::interrupt_console(pid).context("its console"))
        }
        _ => execute_command(),
    };
    outcome.map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}

fn execute_command() -> Result {
    let matches = command_line().get_matches();
    let Cli { command } = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let path = std::iter::successors(matches.subcommand(), |(_, inner)| inner.subcommand());
    commands::execute(command, &path.map(|(name, _)| name).collect::<Vec<_>>().join(" "))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_command_line_is_consistent() {
        super::command_line().debug_assert();
    }
}
