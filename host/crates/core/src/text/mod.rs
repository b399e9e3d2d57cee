//! Keeps other people's text from being read as anything but text.

mod secrets;

use std::hash::Hasher;

pub use secrets::{MASK, redacted, settled_length};
use unicode_normalization::UnicodeNormalization;

const MAX_QUOTE: usize = 200_000;

/// Labels, logins and repository names ignore letter case, stray spaces and how an accent was encoded.
pub fn same_name(a: &str, b: &str) -> bool {
    // Nearly every name is ASCII, and matching a large repository compares very many.
    if a.is_ascii() && b.is_ascii() {
        return a.trim().eq_ignore_ascii_case(b.trim());
    }
    folded_name(a).eq(folded_name(b))
}

pub fn has_name(names: &[String], wanted: &str) -> bool {
    names.iter().any(|name| same_name(name, wanted))
}

pub(crate) fn folded_name(name: &str) -> impl Iterator<Item = char> {
    name.trim().nfc().flat_map(char::to_lowercase)
}

/// Drops what a terminal would obey: control characters other than newline and tab, and direction overrides.
pub fn printable(text: &str) -> String {
    let reorders = |c: char| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars().filter(|&c| matches!(c, '\n' | '\t') || !(c.is_control() || reorders(c))).collect()
}

/// [`printable`], and without the characters that take up no room, in which words can be hidden from a reader. The
/// joiners and the emoji selector stay, since scripts and emoji need them.
pub fn visible(text: &str) -> String {
    let is_invisible = |c: char| {
        matches!(
            c,
            '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}' | '\u{180b}'
                ..='\u{180f}'
        ) || matches!(c, '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2060}'..='\u{206f}' | '\u{3164}' | '\u{fe00}'..='\u{fe0e}')
            || matches!(c, '\u{feff}' | '\u{ffa0}' | '\u{fff0}'..='\u{fffb}' | '\u{1d173}'..='\u{1d17a}' | '\u{e0000}'..='\u{e0fff}')
    };
    printable(text).replace(is_invisible, "")
}

/// [`visible`] on one line, cut to `longest` characters with an ellipsis.
pub fn one_line(text: &str, longest: usize) -> String {
    let line = visible(text).split_whitespace().collect::<Vec<_>>().join(" ");
    if line.chars().count() <= longest {
        return line;
    }
    line.chars().take(longest.saturating_sub(1)).chain(['…']).collect()
}

/// The end of the name, which has the extension, without characters that a path or a shell treats specially.
pub fn plain_file_name(name: &str) -> String {
    let name = name.replace(|c: char| !c.is_alphanumeric() && !"-_.".contains(c), "_");
    name[name.ceil_char_boundary(name.len().saturating_sub(150))..].trim_end_matches('.').into()
}

/// The last lines of a program's output, without its colours and secrets.
pub fn log_end(log: &str, secrets: &[String]) -> String {
    const MAX_LINES: usize = 100;
    const MAX_BYTES: usize = 8000;
    let log = redacted(log, secrets);
    // A progress bar redraws its line.
    let as_last_drawn = |line| str::trim_end(line).rsplit('\r').next().unwrap_or_default();
    let mut lines: Vec<String> = log
        .trim_end()
        .lines()
        .rev()
        .take(MAX_LINES)
        .map(|line| anstream::adapter::strip_str(as_last_drawn(line)).to_string())
        .collect();
    lines.reverse();
    // What has just been dropped may have stood inside a secret.
    let end = redacted(&printable(&lines.join("\n")), secrets);
    end[end.ceil_char_boundary(end.len().saturating_sub(MAX_BYTES))..].to_owned()
}

/// Eight hex digits, the same in every release.
pub fn checksum(text: &str) -> String {
    let mut hasher = fnv::FnvHasher::default();
    hasher.write(text.as_bytes());
    format!("{:08x}", hasher.finish() as u32)
}

/// A Markdown code block whose fence is longer than any inside it, so the text cannot close it.
pub fn fenced(text: &str) -> String {
    let mut text = visible(text);
    if text.len() > MAX_QUOTE {
        let cut = text.split_off(text.floor_char_boundary(MAX_QUOTE)).len();
        text += &format!("\n[cut by copilotd: {cut} more bytes]");
    }
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}text\n{}\n{fence}", text.trim_matches('\n'))
}
