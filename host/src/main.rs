//! The `copilotd` binary: the commands, and the wiring of the crates behind them.

mod caller;
mod clock;
mod commands;
mod daemon;
mod failure;
mod output;
mod records;
mod view;

use std::process::ExitCode;

use clap::Parser;

/// Gives each matching issue a coding agent in its own git worktree, and follows it to a merge.
#[derive(Parser)]
#[command(name = "copilotd", version, max_term_width = 100)]
#[command(after_help = "New here? Try `copilotd demo`, or run `copilotd run` inside a clone.")]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    match commands::execute(Cli::parse().command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(failure) => failure.report(),
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    #[test]
    fn the_command_line_is_consistent() {
        super::Cli::command().debug_assert();
    }
}
