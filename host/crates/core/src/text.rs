//! Keeps other people's text from being read as anything but text.

use std::hash::Hasher;

use unicode_normalization::UnicodeNormalization;

/// Labels, logins and repository names ignore letter case, stray spaces and how an accent was encoded.
pub fn same_name(a: &str, b: &str) -> bool {
    fn folded(name: &str) -> impl Iterator<Item = char> {
        name.trim().nfc().flat_map(char::to_lowercase)
    }
    folded(a).eq(folded(b))
}

/// Drops what a terminal would obey: control characters other than newline and tab, and direction overrides.
pub fn printable(text: &str) -> String {
    let reorders = |c: char| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars().filter(|&c| matches!(c, '\n' | '\t') || !(c.is_control() || reorders(c))).collect()
}

/// [`printable`] on one line, cut to `longest` characters with an ellipsis.
pub fn one_line(text: &str, longest: usize) -> String {
    let line = printable(text).split_whitespace().collect::<Vec<_>>().join(" ");
    if line.chars().count() <= longest {
        return line;
    }
    line.chars().take(longest.saturating_sub(1)).chain(['…']).collect()
}

/// Eight hex digits, the same in every release.
pub(crate) fn checksum(text: &str) -> String {
    let mut hasher = fnv::FnvHasher::default();
    hasher.write(text.as_bytes());
    format!("{:08x}", hasher.finish() as u32)
}

/// A Markdown code block whose fence is longer than any inside it, so the text cannot close it.
pub(crate) fn fenced(text: &str) -> String {
    let text = printable(text);
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}text\n{}\n{fence}", text.trim_matches('\n'))
}
