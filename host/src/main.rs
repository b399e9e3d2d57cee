//! The `copilotd` binary: the command line and its terminal output. `copilotd-service` does the work behind them.
//!
//! The same program is also each run's shim and relay, and inside a sandbox git's helper and the client of
//! the Agent Client Protocol. `main` tells those roles apart.

mod caller;
mod commands;
mod inside;
mod output;
#[cfg(test)]
mod reference;

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};
use copilotd_agent::acp;
use copilotd_config::Home;
use copilotd_core::RunId;
use copilotd_runner::{shim, socket};
use copilotd_sandbox::{SELF_TEST_SUBCOMMAND, entry};
use copilotd_service::{Context, Failure, Result, relay};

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
        [_, role, words @ ..] if role == entry::SUBCOMMAND => {
            let Err(error) = entry::enter(words);
            let program = words.get(3).map(|program| program.to_string_lossy()).unwrap_or_default();
            // Shells have this exit code for a command that could not be run.
            Err(Failure::new(format!("`{program}` could not be run in the sandbox: {error}")).with_exit_code(127))
        }
        [_, role, words @ ..] if role == acp::SUBCOMMAND => {
            acp::run(words).context("the agent could not be started").and_then(pass_on_exit_code)
        }
        [_, role, words @ ..] if role == SELF_TEST_SUBCOMMAND => {
            copilotd_sandbox::self_test_inside(words).map_err(Failure::new)
        }
        [_, role, home, run] if role == socket::RELAY_SUBCOMMAND => {
            relay::serve(Home::at(home.into()), RunId(run.to_string_lossy().into()), caller::check_relayed)
        }
        [program, ..] if let Some(outcome) = inside::serve_git(program) => outcome,
        #[cfg(windows)]
        [_, role, pid] if role == copilotd_system::INTERRUPT_SUBCOMMAND => {
            let pid = pid.to_string_lossy().parse().context("the process id");
            pid.and_then(|pid| copilotd_system::interrupt_console(pid).context("its console"))
        }
        _ => execute_command(),
    };
    let Err(failure) = outcome else { return ExitCode::SUCCESS };
    eprint!("{}", failure.printed());
    ExitCode::from(failure.exit_code)
}

/// Makes this program exit as another one has, which has printed its own error. `None` is a death by a signal.
fn pass_on_exit_code(code: Option<i32>) -> Result {
    match code.and_then(|code| code.try_into().ok()).unwrap_or(1) {
        0 => Ok(()),
        code => Err(Failure::new("").with_exit_code(code)),
    }
}

fn execute_command() -> Result {
    commands::service::environment::load()?;
    let matches = command_line().get_matches();
    let Cli { command } = Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    match inside::is_in_run() && command.concerns_daemon() {
        true => inside::forward(&command),
        false => commands::execute(command, &command_name(&matches)),
    }
}

/// As in `session pr`, without the arguments.
fn command_name(matches: &clap::ArgMatches) -> String {
    let path = std::iter::successors(matches.subcommand(), |(_, inner)| inner.subcommand());
    path.map(|(name, _)| name).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_command_line_is_consistent() {
        super::command_line().debug_assert();
    }
}
