//! Where bash ends a here-document. The parser ends some earlier or later, which would hide commands.

use std::ops::Range;

pub(super) struct Heredoc {
    pub body: Range<usize>,
    /// Just past the closing delimiter.
    pub end: usize,
    pub is_expanded: bool,
}

/// `None` unless the delimiter is a plain word, and only one line could be taken for the end.
pub(super) fn locate(source: &str, opening: Range<usize>, strips_tabs: bool, is_substituted: bool) -> Option<Heredoc> {
    let written = source.get(opening.clone())?;
    let unquoted = ['\'', '"'].iter().find_map(|quote| written.strip_prefix(*quote)?.strip_suffix(*quote));
    let delimiter = unquoted.or_else(|| written.strip_prefix('\\')).unwrap_or(written);
    let is_plain = !delimiter.is_empty() && delimiter.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
    if !is_plain || !source[opening.end..].starts_with([' ', '\t', '\n', '|', '&', '>']) {
        return None;
    }
    let is_expanded = delimiter == written;
    let start = opening.end + source[opening.end..].find('\n')? + 1;
    let mut at = start;
    for line in source[start..].split_inclusive('\n') {
        let text = if strips_tabs { line.trim_start_matches('\t') } else { line };
        if let Some(rest) = text.strip_prefix(delimiter) {
            let is_end = rest.is_empty() || rest == "\n" || (is_substituted && rest.starts_with(')'));
            let is_continued = source[..start].ends_with("\\\n") || (is_expanded && source[..at].ends_with("\\\n"));
            let joined = if is_expanded { source[start..at].replace("\\\n", "") } else { String::new() };
            let has_split_end = joined.lines().any(|line| line.trim_start().starts_with(delimiter));
            let heredoc = Heredoc { body: start..at, end: at + line.len() - rest.len(), is_expanded };
            return (is_end && !is_continued && !has_split_end).then_some(heredoc);
        }
        at += line.len();
    }
    None
}
