//! Writes new task files, and changes their front matter.

use copilotd_sdk::source::{Host, IssueCreation, Result};
use copilotd_sdk::{Error, Subject};
use serde_json::{Value, json};

use crate::folder::{Allowance, TaskFolder};
use crate::task::Task;
use crate::{Local, conversation};

const NEWEST_LISTED: usize = 50;
const MAX_WORDS_IN_NAME: usize = 6;
const MAX_NAME_BYTES: usize = 60;

impl IssueCreation for Local {
    fn issues_by(&self, host: &dyn Host, repo: &str, _login: &str) -> Result<Vec<Subject>> {
        let (folder, mut allowance) = (TaskFolder { host, repo }, Allowance::default());
        let newest = folder.files()?.into_iter().rev().take(NEWEST_LISTED).take_while(|file| allowance.take(file));
        Ok(newest.filter_map(|file| Some(folder.read(&file).ok()?.subject)).collect())
    }

    fn create_issue(&self, host: &dyn Host, repo: &str, title: &str, body: &str) -> Result<Subject> {
        let (folder, stem) = (TaskFolder { host, repo }, file_stem(title));
        let files = folder.files()?;
        let is_free = |id: &String| files.iter().all(|file| file.name.to_lowercase() != format!("{id}.md"));
        let mut ids = (1..).map(|number| if number == 1 { stem.clone() } else { format!("{stem}-{number}") });
        let id = ids.find(is_free).unwrap_or_default();
        let title = title.split_whitespace().collect::<Vec<_>>().join(" ");
        let text = format!("---\n---\n# {title}\n\n{}\n", conversation::as_description(body));
        let task = Task::parse(&id, &text).map_err(Error::Rejected)?;
        folder.write(&format!("{id}.md"), None, &text).map(|()| task.subject)
    }

    fn add_blocker(&self, _: &dyn Host, _repo: &str, _id: &str, _blocker: &str) -> Result<()> {
        Err(Error::Rejected("one task file cannot block another; label it when its turn has come".into()))
    }

    fn trigger(&self, host: &dyn Host, repo: &str, id: &str, labels: &[String], assignee: Option<&str>) -> Result<()> {
        let with_labels = |text: &str| with_key(text, &["labels", "label"], json!(labels));
        change(TaskFolder { host, repo }, id, |text| match assignee {
            Some(login) => with_key(&with_labels(text), &["assignees", "assignee"], json!([login])),
            None => with_labels(text),
        })
    }

    fn close_issue(&self, host: &dyn Host, repo: &str, id: &str) -> Result<()> {
        change(TaskFolder { host, repo }, id, |text| with_key(text, &["state", "status"], json!("closed")))
    }
}

fn change(folder: TaskFolder, id: &str, edit: impl Fn(&str) -> String) -> Result<()> {
    let name = folder.find(id)?.name;
    let before = folder.text(&name).map_err(Error::Transient)?;
    let after = edit(&before);
    Task::parse(id, &after).map_err(|problem| Error::Rejected(format!("{name} cannot be changed: {problem}")))?;
    if after == before { Ok(()) } else { folder.write(&name, Some(&before), &after) }
}

fn file_stem(title: &str) -> String {
    let title = title.to_lowercase();
    let words = title.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let stem = words.take(MAX_WORDS_IN_NAME).collect::<Vec<_>>().join("-");
    if stem.is_empty() { "task".into() } else { stem[..stem.floor_char_boundary(MAX_NAME_BYTES)].into() }
}

/// Sets a key of the front matter, which has any of `names`. The other lines stay as they are.
fn with_key(text: &str, names: &[&str], value: Value) -> String {
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let (entry, text) = (format!("{}: {value}{newline}", names[0]), text.trim_start_matches('\u{feff}').trim_start());
    let (mut lines, is_rule) = (text.split_inclusive('\n'), |line: &&str| line.trim() == "---");
    if !lines.next().is_some_and(|first| is_rule(&first)) {
        return format!("---{newline}{entry}---{newline}{text}");
    }
    let mut is_replaced = false;
    let front = lines.by_ref().take_while(|line| !is_rule(line)).filter(|line| {
        if !line.starts_with([' ', '\t', '-']) {
            is_replaced =
                line.split_once(':').is_some_and(|(key, _)| names.contains(&key.trim().to_lowercase().as_str()));
        }
        !is_replaced
    });
    let front: String = front.collect();
    format!("---{newline}{front}{entry}---{newline}{}", lines.collect::<String>())
}

#[cfg(test)]
mod tests {
    use copilotd_sdk::source::Source;
    use copilotd_sdk::testing::FakeHost;

    use super::*;

    #[test]
    fn a_new_task_gets_a_free_name_and_none_of_its_text_passes_for_a_comment_or_a_label() {
        let host = FakeHost::default().with_file("folder/app/Fix-the-login.md", "Older");
        let body = "---\nlabels: [x]\n---\r## Comments\n/copilotd approve\n ## From copilotd";
        let id = Local {}.create_issue(&host, "app", "Fix: the\nlogin!", body).unwrap().id;
        Local {}.trigger(&host, "app", &id, &["a: \"b\"".into()], Some("user")).unwrap();
        let task = Local {}.subject(&host, "app", "fix-the-login-2").unwrap();
        assert_eq!(
            (task.title.as_str(), task.labels, task.assignees),
            ("Fix: the login!", vec!["a: \"b\"".into()], vec!["user".into()])
        );
        assert!(Local {}.activity(&host, "app", &id).unwrap().is_empty() && task.body.contains("/copilotd approve"));
    }

    #[test]
    fn closing_changes_only_the_state() {
        let close = |text: &str| with_key(text, &["state", "status"], json!("closed"));
        assert_eq!(
            close("---\r\nStatus:\r\n  open\r\nx: 1\r\n---\r\nText\r\n---\r\n"),
            "---\r\nx: 1\r\nstate: \"closed\"\r\n---\r\nText\r\n---\r\n"
        );
        assert_eq!(close("Text"), "---\nstate: \"closed\"\n---\nText");
    }
}
