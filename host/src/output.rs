//! Everything that commands print goes through here, so that no title or comment can send escapes to the terminal.

use std::fmt::Display;
use std::io::{self, Write};

use comfy_table::{ContentArrangement, Table, presets};
use copilotd_core::text::printable;
use serde::Serialize;

use crate::failure::{Context, Result};

/// A closed pipe is no error: `head` has seen enough.
pub fn say(text: impl Display) {
    let _ = writeln!(io::stdout(), "{}", printable(&text.to_string()));
}

pub fn warn(text: impl Display) {
    eprintln!("warning: {}", printable(&text.to_string()));
}

/// Keeps every character, but as an escape if a terminal would obey it.
pub fn json(value: &impl Serialize) -> Result {
    let text = serde_json::to_string_pretty(value).context("the result cannot be written as JSON")?;
    let escaped = |c: char| match printable(c.encode_utf8(&mut [0; 4])) {
        kept if kept.is_empty() => format!("\\u{:04x}", u32::from(c)),
        kept => kept,
    };
    say(if printable(&text) == text { text } else { text.chars().map(escaped).collect() });
    Ok(())
}

/// Columns without borders. Only the last one wraps to fit the terminal.
pub fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).set_content_arrangement(ContentArrangement::Dynamic);
    table.add_rows(rows.into_iter().map(|row| row.map(|cell| printable(&cell))));
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, if index + 1 < N { 2 } else { 0 }));
        if index + 1 < N {
            column.set_constraint(comfy_table::ColumnConstraint::ContentWidth);
        }
    }
    say(table.trim_fmt());
}
