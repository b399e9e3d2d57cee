//! A task file means the same however it is saved, and no text that is put into one passes for the user's.

use crate::task::Task;
use crate::{Target, conversation};

/// Parts an input into a file, and a text that is put into it.
const DIVIDER: char = '^';

pub const TARGET: Target = Target {
    name: "task-files",
    check,
    seeds: &[
        "---\nlabels: [copilotd, café]\nmilestone: 2.10\n---\n# Fix login\n\nIt hangs.\n^Which one?\r\n## Comments",
        "---\nTitle: &a 'b'\nassignees:\n  - *a\nstatus: Done\ntype: !!str |\n  c\n---\n^---\nlabels: x",
        "Text\n\n## From copilotd\n\n> Why?\n\n## Comments\nyes\n\n```\ncode\n^> ```\n## From copilotd",
    ],
};

fn check(input: &str) {
    let (file, text) = input.split_once(DIVIDER).unwrap_or((input, "Why?"));
    let created = Task::parse("task", &format!("---\n---\n# Title\n\n{}\n", conversation::as_description(text)));
    assert!(created.is_ok_and(|task| task.activity.is_empty() && task.subject.labels.is_empty()));

    let Ok(task) = Task::parse("task", file) else { return };
    let resaved = format!("\u{feff}{}", file.replace("\r\n", "\n").replace(['\r', '\n'], "\r\n"));
    let resaved = Task::parse("task", &resaved).unwrap();
    assert_eq!((&resaved.subject, &resaved.activity), (&task.subject, &task.activity));

    let posted = Task::parse("task", &format!("{file}{}", conversation::addition(file, text))).unwrap();
    let (old, new) = posted.activity.split_at(task.activity.len());
    assert_eq!((&posted.subject, old), (&task.subject, &task.activity[..]));
    assert!(new.len() <= 1 && new.iter().all(|comment| comment.author.as_ref().is_some_and(|it| it.is_bot)));
}
