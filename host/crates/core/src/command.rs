//! `/copilotd …` at the start of a line in a comment, outside quotes and code.

use pulldown_cmark::{Event, Parser, Tag};

use crate::markdown::as_rendered;

const PREFIX: &str = "/copilotd";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CommentCommand {
    Plan,
    Approve,
}

/// A command by someone who may give it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GivenCommand {
    Plan,
    /// It follows the comment that shows the present proposal.
    Approve,
    /// It cannot be for the present proposal, whose comment has been edited or deleted.
    ApproveUnseen,
}

/// The first command in `body`, and whether the comment says anything else.
pub fn find_command(body: &str) -> Option<(CommentCommand, bool)> {
    let body = as_rendered(body);
    let (mut depth, mut is_in_paragraph, mut is_line_start) = (0, false, false);
    for (event, range) in Parser::new(&body).into_offset_iter() {
        let is_candidate = std::mem::take(&mut is_line_start) && is_in_paragraph && depth == 1;
        match event {
            Event::Start(tag) => {
                is_in_paragraph = if depth == 0 { tag == Tag::Paragraph } else { is_in_paragraph };
                (depth, is_line_start) = (depth + 1, true);
            }
            Event::End(_) => depth -= 1,
            Event::SoftBreak | Event::HardBreak => is_line_start = true,
            Event::Text(_) if is_candidate => {
                let line = body[range.start..].lines().next().unwrap_or_default();
                if let Some((command, has_more)) = parse(line) {
                    return Some((command, has_more || line.trim() != body.trim()));
                }
            }
            _ => {}
        }
    }
    None
}

fn parse(line: &str) -> Option<(CommentCommand, bool)> {
    let line = line.to_lowercase();
    let mut words = line.split_whitespace();
    words.next().filter(|word| *word == PREFIX)?;
    match (words.next()?.trim_end_matches(['.', '!', ':']), words.next().is_some()) {
        ("plan", has_more) => Some((CommentCommand::Plan, has_more)),
        // "approve once the tests are in" is a condition, and no approval.
        ("approve", false) => Some((CommentCommand::Approve, false)),
        _ => None,
    }
}
