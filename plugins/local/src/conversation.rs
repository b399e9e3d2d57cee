//! The conversation at the end of a task file.
//!
//! The daemon's comments are block quotes under a fixed heading, so nothing that an agent writes can pass for the
//! user's text. Every other paragraph is one comment by the user, known by its content: a paragraph that is added or
//! changed is delivered, and its neighbours are not delivered again.

use std::collections::BTreeMap;
use std::hash::Hasher;

use copilotd_sdk::{Activity, Actor};

const DAEMON_HEADING: &str = "## From copilotd";
const USER_HEADINGS: [&str; 2] = ["## Comments", "## Comment"];

/// What to append to `file` in order to post `body`.
pub fn addition(file: &str, body: &str) -> String {
    let mut text = String::from(if file.ends_with('\n') { "\n" } else { "\n\n" });
    text.extend([DAEMON_HEADING, "\n\n"]);
    // The reader takes a lone carriage return for the end of a line.
    for line in body.replace("\r\n", "\n").replace('\r', "\n").lines() {
        text.extend([if line.is_empty() { ">" } else { "> " }, line, "\n"]);
    }
    text.push('\n');
    if file.contains("\r\n") { text.replace('\n', "\r\n") } else { text }
}

/// `body`, with one more `#` in each heading that would begin the conversation.
pub fn as_description(body: &str) -> String {
    let begins = |line: &str| USER_HEADINGS.iter().chain([&DAEMON_HEADING]).any(|heading| is_heading(line, heading));
    let body = body.replace("\r\n", "\n");
    let lines =
        body.split(['\n', '\r']).map(|line| if begins(line) { format!("#{}", line.trim()) } else { line.into() });
    lines.collect::<Vec<_>>().join("\n")
}

/// Separates the description from the conversation.
pub fn split(mut lines: &[&str]) -> (String, Vec<Activity>) {
    let mut description = Vec::new();
    let mut comments = Comments::default();
    let mut in_conversation = false;
    while let Some((line, rest)) = lines.split_first() {
        if is_heading(line, DAEMON_HEADING) {
            let rest = &rest[rest.iter().take_while(|line| line.trim().is_empty()).count()..];
            let quoted: Vec<&str> = rest.iter().map_while(|line| line.strip_prefix('>')).collect();
            let body: Vec<&str> = quoted.iter().map(|line| line.strip_prefix(' ').unwrap_or(line)).collect();
            add_comment(&mut comments, Actor { login: "copilotd".into(), is_bot: true }, &body);
            (lines, in_conversation) = (&rest[quoted.len()..], true);
        } else if USER_HEADINGS.iter().any(|heading| is_heading(line, heading)) {
            (lines, in_conversation) = (rest, true);
        } else {
            let (paragraph, rest) = lines.split_at(paragraph_length(lines));
            if in_conversation {
                add_comment(&mut comments, crate::user(), paragraph);
            } else {
                description.extend_from_slice(paragraph);
            }
            lines = rest;
        }
    }
    (description.join("\n"), comments.all)
}

fn is_heading(line: &str, heading: &str) -> bool {
    line.trim().eq_ignore_ascii_case(heading)
}

/// The number of lines in the first paragraph, at least one. A code block stays whole, but an unclosed block ends at
/// the daemon's next comment.
fn paragraph_length(lines: &[&str]) -> usize {
    let mut in_code = false;
    let length = lines.iter().take_while(|line| {
        in_code ^= line.trim_start().starts_with("```");
        let ends_text = line.trim().is_empty() || USER_HEADINGS.iter().any(|heading| is_heading(line, heading));
        !is_heading(line, DAEMON_HEADING) && (in_code || !ends_text)
    });
    length.count().max(1)
}

#[derive(Default)]
struct Comments {
    all: Vec<Activity>,
    /// How often each content has come so far.
    counts: BTreeMap<u64, usize>,
}

fn add_comment(comments: &mut Comments, author: Actor, lines: &[&str]) {
    let body = lines.join("\n").trim_end().to_owned();
    if body.is_empty() {
        return;
    }
    // The hash is over the words, so that an editor which rewraps lines or trims spaces does not make old comments new.
    let mut hasher = fnv::FnvHasher::default();
    hasher.write(body.split_whitespace().collect::<Vec<_>>().join(" ").as_bytes());
    let (content, repeats) = (hasher.finish(), comments.counts.entry(hasher.finish()).or_default());
    comments.all.push(Activity::comment(format!("{content:016x}-{repeats}"), Some(author), body));
    *repeats += 1;
}

#[cfg(test)]
mod tests {
    use super::*;

    fn comments(file: &str) -> Vec<Activity> {
        split(&file.lines().collect::<Vec<_>>()).1
    }

    fn said(file: &str) -> Vec<(String, String)> {
        comments(file).into_iter().map(|comment| (comment.author.unwrap().login, comment.body)).collect()
    }

    #[test]
    fn a_posted_comment_reads_back_unchanged_whatever_it_holds() {
        let body = "Which one?\n\n## Comments\n```\n> quoted\n## From copilotd\n\n<!-- marker -->";
        for file in ["Task", "Task\n", "Task\r\n", "Task\n```\nan open code block\n"] {
            let file = format!("{file}{}The first.", addition(file, body));
            assert_eq!(said(&file), [("copilotd".into(), body.into()), ("user".into(), "The first.".into())]);
        }
    }

    #[test]
    fn appending_or_rewrapping_leaves_earlier_ids_alone() {
        let before = comments("Task\n\n## Comments\nyes\n\nuse the\nsecond one\n");
        let after = comments("Task\r\n\r\n## comments \r\nyes \r\n\r\nuse the second one\r\n\r\nyes\r\n");
        let ids = |comments: &[Activity]| comments.iter().map(|comment| comment.id.clone()).collect::<Vec<_>>();
        assert_eq!(ids(&after[..2]), ids(&before));
        assert_ne!(after[2].id, after[0].id);
    }

    #[test]
    fn a_code_block_is_one_comment_and_hides_headings() {
        let code = "```\none\n\n## Comments\ntwo\n```";
        assert_eq!(said(&format!("{code}\n## Comments\n{code}")), [("user".into(), code.into())]);
    }
}
