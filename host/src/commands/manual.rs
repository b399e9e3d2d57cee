//! What a shell and `man` know of the command line.

use std::path::Path;

use clap::Command;
use copilotd_service::{Context, Result};

use crate::output::say;

pub fn print_completions(shell: clap_complete::Shell) -> Result {
    let mut script = Vec::new();
    let whole: &Command = Box::leak(Box::new(crate::command_line()));
    let mut offered = without_hidden(whole).version(env!("CARGO_PKG_VERSION")).disable_help_flag(true);
    clap_complete::generate(shell, &mut offered, "copilotd", &mut script);
    say(String::from_utf8_lossy(&script).trim_end());
    Ok(())
}

/// clap_complete offers hidden commands and flags, and clap cannot remove them, so this copies the others.
fn without_hidden(command: &'static Command) -> Command {
    Command::new(command.get_name())
        .about(command.get_about().cloned().unwrap_or_default())
        .visible_aliases(command.get_visible_aliases())
        .args(command.get_arguments().filter(|argument| !argument.is_hide_set()))
        .subcommands(command.get_subcommands().filter(|inner| !inner.is_hide_set()).map(without_hidden))
}

pub fn write_pages(folder: &Path) -> Result {
    clap_mangen::generate_to(crate::command_line(), folder).context(folder.display())
}
