//! Columns without borders. Only the last one gives way to fit a terminal, and nothing does in a pipe.

use std::fmt::Display;
use std::io::{self, Write};

use anstyle::Style;
use copilotd_core::text::{one_line, printable};
use textwrap::core::display_width;

use super::{FAINT, STRONG};

const GAP: usize = 2;
/// With less room than this, the line runs over instead.
const MIN_LAST_COLUMN_WIDTH: usize = 12;

pub struct Cell {
    text: String,
    style: Style,
}

impl Cell {
    pub fn styled(text: impl Display, style: Style) -> Cell {
        Cell { text: printable(&text.to_string()).replace('\t', "    "), style }
    }
}

impl<T: Display> From<T> for Cell {
    fn from(text: T) -> Cell {
        Cell::styled(text, Style::new())
    }
}

/// A table whose last column wraps between words, so a path or a URL stays whole.
pub fn table<const N: usize>(indent: usize, rows: impl IntoIterator<Item = [Cell; N]>) {
    print(&render(indent, rows.into_iter().collect(), terminal_width(), wrap));
}

/// One line for each row. The last column is cut.
pub fn list<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = [Cell; N]>) {
    let rows = [headings.map(|heading| Cell::styled(heading, STRONG))].into_iter().chain(rows);
    print(&render(0, rows.collect(), terminal_width(), cut));
}

pub fn fields(indent: usize, rows: impl IntoIterator<Item = (impl Display, impl Into<Cell>)>) {
    table(indent, rows.into_iter().map(|(name, value)| [Cell::styled(name, FAINT), value.into()]));
}

pub fn paragraph(indent: usize, text: impl Into<Cell>) {
    table(indent, [[text.into()]]);
}

fn terminal_width() -> usize {
    terminal_size::terminal_size_of(io::stdout()).map_or(usize::MAX, |(width, _)| width.0.into())
}

fn print(text: &str) {
    let _ = anstream::stdout().write_all(text.as_bytes());
}

fn render<const N: usize>(
    indent: usize,
    rows: Vec<[Cell; N]>,
    width: usize,
    fit: fn(&str, usize) -> Vec<String>,
) -> String {
    let widths_in = |column: usize| rows.iter().map(move |row| display_width(&row[column].text) + GAP);
    let mut widths: Vec<usize> = (0..N - 1).map(|column| widths_in(column).max().unwrap_or(0)).collect();
    // A first cell that would push its row past the edge gets a line of its own.
    let room = width.saturating_sub(indent + MIN_LAST_COLUMN_WIDTH + widths.iter().skip(1).sum::<usize>());
    if let Some(first) = widths.first_mut() {
        *first = widths_in(0).filter(|cell| *cell <= room).max().unwrap_or(GAP);
    }
    let margin = indent + widths.iter().sum::<usize>();
    let mut output = String::new();
    for row in &rows {
        let mut start = " ".repeat(indent);
        for (Cell { text, style }, width) in row.iter().zip(&widths) {
            start += &format!("{style}{}{style:#}", text.replace('\n', " "));
            start += &match width.checked_sub(display_width(text) + GAP) {
                Some(spare) => " ".repeat(spare + GAP),
                None => format!("\n{}", " ".repeat(indent + width)),
            };
        }
        let Cell { text, style } = &row[N - 1];
        for line in fit(text, width.saturating_sub(margin).max(MIN_LAST_COLUMN_WIDTH)) {
            output += format!("{start}{style}{line}{style:#}").trim_end();
            output += "\n";
            start = " ".repeat(margin);
        }
    }
    output
}

fn wrap(text: &str, room: usize) -> Vec<String> {
    let options = textwrap::Options::new(room).break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation);
    textwrap::wrap(text, options).into_iter().map(String::from).collect()
}

fn cut(text: &str, room: usize) -> Vec<String> {
    let mut shortened = (1..=room.min(text.len())).rev().map(|longest| one_line(text, longest));
    vec![shortened.find(|line| display_width(line) <= room).unwrap_or_default()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_last_column_gives_way_and_wide_letters_count_double() {
        let rows =
            || vec![["名前".into(), "see /a/long-path/that/stays now".into()], ["a".into(), "名".repeat(9).into()]];
        let wrapped = "名前  see\n      /a/long-path/that/stays\n      now\na     名名名名名名名名名\n";
        assert_eq!(render(0, rows(), 20, wrap), wrapped);
        assert_eq!(render(0, rows(), 20, cut), "名前  see /a/long-p…\na     名名名名名名…\n");
    }
}
