//! What a shell and `man` know of the command line.

use std::path::Path;

use crate::failure::{Context, Result};
use crate::output::say;

pub fn print_completions(shell: clap_complete::Shell) -> Result {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut crate::command_line(), "copilotd", &mut script);
    say(String::from_utf8_lossy(&script).trim_end());
    Ok(())
}

pub fn write_pages(folder: &Path) -> Result {
    clap_mangen::generate_to(crate::command_line(), folder).context(folder.display())
}
