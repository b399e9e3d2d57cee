//! Runs tree-sitter-bash, keeping from it the input that its C scanner cannot take.

use std::time::Instant;

use tree_sitter::{ParseOptions, ParseState, Parser, Tree};

/// The scanner keeps the delimiters of open here-documents in 1,024 bytes, and can overrun them.
const MAX_DELIMITER_BYTES: usize = 512;

/// `None` if the deadline passes.
pub(super) fn parse(source: &str, deadline: Instant) -> Option<Tree> {
    let input = masked(source);
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_bash::LANGUAGE.into()).ok()?;
    let mut is_late = |_: &ParseState| Instant::now() > deadline;
    let options = ParseOptions::new().progress_callback(&mut is_late);
    parser.parse_with_options(&mut |at, _| input.get(at..).unwrap_or_default(), None, Some(options))
}

/// The same offsets, with letters in place of risky bytes. Words are read from the source, so a masked `<<` that
/// matters is noticed there.
fn masked(source: &str) -> Vec<u8> {
    // The scanner hands code points to `isdigit`, and takes some that bash does not for spaces.
    let is_safe = |byte: u8| byte.is_ascii_graphic() || b" \t\n".contains(&byte);
    let mut input: Vec<u8> = source.bytes().map(|byte| if is_safe(byte) { byte } else { b'x' }).collect();
    let mut used = 0;
    for at in 0..input.len() {
        if input[at..].starts_with(b"<<") {
            // The scanner would skip the `-` of `python3 - <<EOF`.
            let before = input[..at].trim_ascii_end();
            if before.ends_with(b" -") {
                let dash = before.len() - 1;
                input[dash] = b'x';
            }
            used += if used > MAX_DELIMITER_BYTES { 0 } else { 8 + delimiter_length(&input[at + 2..]) };
            if used > MAX_DELIMITER_BYTES {
                input[at] = b'x';
            }
        }
    }
    input
}

fn delimiter_length(after_operator: &[u8]) -> usize {
    let text = after_operator.strip_prefix(b"-").unwrap_or(after_operator).trim_ascii_start();
    let quote = text.first().filter(|byte| b"'\"".contains(byte));
    let mut at = usize::from(quote.is_some());
    while let Some(byte) = text.get(at) {
        if quote.map_or(byte.is_ascii_whitespace(), |quote| byte == quote || *byte == b'\n') {
            break;
        }
        at += if *byte == b'\\' { 2 } else { 1 };
    }
    at
}
