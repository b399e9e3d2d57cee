//! Everything that commands print goes through here, so that no title or comment can send escapes to the terminal.

pub mod ask;
mod log;
pub mod sessions;
mod table;

use std::fmt::Display;
use std::io::{self, Write};

use anstyle::{AnsiColor, Style};
use copilotd_core::text::printable;
use copilotd_service::{Context, Reporter, Result};
use serde::Serialize;

pub use log::init_tracing;
pub use table::{Cell, fields, list, paragraph, table};

pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const WAITING: Style = AnsiColor::Yellow.on_default();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();

// The flag of each command that has a result for scripts. A doc comment would become that command's help.
#[derive(Clone, Copy, clap::Args)]
#[group(skip)]
pub struct Format {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

impl Format {
    pub fn print<T: Serialize>(self, value: &T, as_text: impl FnOnce(&T)) -> Result {
        if self.json {
            return json(value);
        }
        as_text(value);
        Ok(())
    }
}

/// Prints what the service reports during a command.
pub struct Terminal;

impl Reporter for Terminal {
    fn say(&self, text: &str) {
        say(text);
    }

    fn note(&self, text: &str) {
        eprintln!("{}", printable(text));
    }

    fn warn(&self, text: &str) {
        warn(text);
    }
}

/// A closed pipe is no error: `head` has seen enough.
pub fn say(text: impl Display) {
    let _ = writeln!(io::stdout(), "{}", printable(&text.to_string()));
}

pub fn heading(text: impl Display) {
    paragraph(0, Cell::styled(text, STRONG));
}

pub fn warn(text: impl Display) {
    eprintln!("warning: {}", printable(&text.to_string()));
}

/// Keeps every character, but as an escape if a terminal would obey it.
pub fn json(value: &impl Serialize) -> Result {
    say_json(serde_json::to_string_pretty(value))
}

pub fn json_line(value: &impl Serialize) -> Result {
    say_json(serde_json::to_string(value))
}

fn say_json(text: serde_json::Result<String>) -> Result {
    let text = text.context("the result cannot be written as JSON")?;
    let escaped = |c: char| match printable(c.encode_utf8(&mut [0; 4])) {
        kept if kept.is_empty() => format!("\\u{:04x}", u32::from(c)),
        kept => kept,
    };
    say(if printable(&text) == text { text } else { text.chars().map(escaped).collect() });
    Ok(())
}
