//! Reads a task file: YAML front matter, a title, a description, and then the conversation.

use copilotd_sdk::{Activity, Subject, attributes};
use yaml_rust2::parser::Parser;
use yaml_rust2::{Event, Yaml, YamlLoader};

use crate::conversation;

const MAX_FRONT_MATTER_BYTES: usize = 64 << 10;
const MAX_NESTING: usize = 32;
/// Each alias can double the size of what is loaded.
const MAX_ALIASES: usize = 8;

pub struct Task {
    pub subject: Subject,
    pub activity: Vec<Activity>,
}

impl Task {
    pub fn parse(id: &str, text: &str) -> Result<Task, String> {
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let lines: Vec<&str> = text.trim_start_matches('\u{feff}').trim_start().lines().collect();
        // An editor in mid-save must not look like a task that lost its labels.
        if lines.is_empty() {
            return Err("the file is empty".into());
        }
        let (front, content) = split_front_matter(&lines)?;
        let (description, activity) = conversation::split(content);
        let description = description.trim();
        let (heading, below) = description.split_once('\n').unwrap_or((description, ""));
        let (title, body) = match (front.one(&["title"])?, heading.strip_prefix("# ")) {
            (Some(title), _) => (title, description),
            (None, Some(title)) => (title.trim().into(), below.trim()),
            (None, None) => (id.into(), description),
        };
        let state = front.one(&["state", "status"])?.unwrap_or_default().to_lowercase();
        let subject = Subject {
            open: !matches!(state.as_str(), "closed" | "done" | "completed"),
            body: body.into(),
            author: Some(crate::user()),
            attributes: attributes([("milestone", front.one(&["milestone"])?), ("type", front.one(&["type"])?)]),
            labels: front.many(&["labels", "label"])?,
            assignees: front.many(&["assignees", "assignee"])?,
            ..Subject::issue(id, title)
        };
        Ok(Task { subject, activity })
    }
}

/// The YAML at the top of a task file. Unknown keys are ignored, since they may belong to other tools.
#[derive(Default)]
struct FrontMatter(Vec<(String, Yaml)>);

fn split_front_matter<'a>(lines: &'a [&'a str]) -> Result<(FrontMatter, &'a [&'a str]), String> {
    let is_rule = |line: &&str| line.trim() == "---";
    let Some((_, rest)) = lines.split_first().filter(|(first, _)| is_rule(first)) else {
        if lines.iter().take(10).any(|line| line.to_lowercase().starts_with("labels:")) {
            return Err("`labels:` must stand between two `---` lines at the very top".into());
        }
        return Ok((FrontMatter::default(), lines));
    };
    let end = rest.iter().position(is_rule).ok_or("the front matter has no closing `---` line")?;
    // The blank line keeps line numbers in errors true.
    let yaml = format!("\n{}", rest[..end].join("\n"));
    check_limits(&yaml)?;
    let documents = YamlLoader::load_from_str(&yaml)
        .map_err(|error| format!("line {} is not valid YAML: {}", error.marker().line(), error.info()))?;
    let entries = match documents.into_iter().next() {
        None => Vec::new(),
        Some(Yaml::Hash(entries)) => {
            entries.into_iter().filter_map(|(key, value)| Some((key.as_str()?.trim().to_lowercase(), value))).collect()
        }
        Some(_) => return Err("the front matter must be `key: value` lines, with a space after the colon".into()),
    };
    Ok((FrontMatter(entries), &rest[end + 1..]))
}

/// Loading recurses and copies, so a small text could use up the stack or the memory, and fail every other task too.
fn check_limits(yaml: &str) -> Result<(), String> {
    if yaml.len() > MAX_FRONT_MATTER_BYTES {
        return Err(format!("the front matter is larger than {} KiB; shorten it", MAX_FRONT_MATTER_BYTES >> 10));
    }
    let (mut parser, mut depth, mut aliases) = (Parser::new_from_str(yaml), 0, 0);
    while depth <= MAX_NESTING && aliases <= MAX_ALIASES {
        match parser.next_token().map(|(event, _)| event) {
            Ok(Event::SequenceStart(..) | Event::MappingStart(..)) => depth += 1,
            Ok(Event::SequenceEnd | Event::MappingEnd) => depth -= 1,
            Ok(Event::Alias(_)) => aliases += 1,
            // Loading reports the error.
            Ok(Event::StreamEnd) | Err(_) => return Ok(()),
            Ok(_) => {}
        }
    }
    Err(format!("the front matter may have {MAX_NESTING} levels and {MAX_ALIASES} aliases; simplify it"))
}

impl FrontMatter {
    fn get(&self, names: &[&str]) -> &Yaml {
        self.0.iter().find(|(key, _)| names.contains(&key.as_str())).map_or(&Yaml::Null, |(_, value)| value)
    }

    fn one(&self, names: &[&str]) -> Result<Option<String>, String> {
        scalar(names[0], self.get(names))
    }

    /// A YAML list, or names with commas between them.
    fn many(&self, names: &[&str]) -> Result<Vec<String>, String> {
        match self.get(names) {
            Yaml::Array(items) => items.iter().filter_map(|item| scalar(names[0], item).transpose()).collect(),
            other => {
                let text = scalar(names[0], other)?.unwrap_or_default();
                Ok(text.split(',').map(str::trim).filter(|name| !name.is_empty()).map(String::from).collect())
            }
        }
    }
}

fn scalar(key: &str, value: &Yaml) -> Result<Option<String>, String> {
    match value {
        Yaml::Null => Ok(None),
        Yaml::String(text) | Yaml::Real(text) => Ok(Some(text.trim().into())),
        Yaml::Integer(number) => Ok(Some(number.to_string())),
        Yaml::Boolean(flag) => Ok(Some(flag.to_string())),
        _ => Err(format!("`{key}` must be plain text; put it in quotes")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLEAN: &str = "---\nlabels: [copilotd, café]\nmilestone: 2.10\n---\n# Fix login\n\nIt hangs.\n";

    fn subject(text: &str) -> Subject {
        Task::parse("fix-login", text).unwrap().subject
    }

    #[test]
    fn a_task_has_labels_a_title_and_a_body() {
        let found = subject(CLEAN);
        assert_eq!(found.labels, ["copilotd", "café"]);
        assert_eq!(found.attributes, [("milestone".to_owned(), "2.10".to_owned())]);
        assert_eq!((found.title.as_str(), found.body.as_str(), found.open), ("Fix login", "It hangs.", true));
        assert!(!subject("---\nstatus: Done\n---\nText").open);
        assert_eq!(subject("No front matter.").title, "fix-login");
    }

    #[test]
    fn the_way_it_was_typed_or_saved_makes_no_difference() {
        for variant in [
            CLEAN.replace('\n', "\r\n"),
            CLEAN.replace('\n', "\r"),
            format!("\u{feff}\n\n{CLEAN}"),
            CLEAN.replace("---\n", "---  \n"),
            CLEAN.replace("labels: [copilotd, café]", "Labels: copilotd , café"),
            CLEAN.replace("labels: [copilotd, café]", "tags: [x]\nlabels:\n  - copilotd\n  - 'café'"),
            CLEAN.trim_end().to_owned(),
        ] {
            assert_eq!(subject(&variant), subject(CLEAN), "{variant:?}");
        }
    }

    #[test]
    fn whatever_is_posted_changes_nothing_in_the_task_and_never_passes_for_the_users_words() {
        const PIECES: [&str; 11] =
            ["a", " ", "\n", "\r", "\r\n", "> ", "```", "---", "labels: x", "## Comments", "## From copilotd"];
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let body: String = (0..rng.usize(..10)).map(|_| PIECES[rng.usize(..PIECES.len())]).collect();
            let task = Task::parse("fix-login", &format!("{CLEAN}{}", conversation::addition(CLEAN, &body))).unwrap();
            assert_eq!(task.subject, subject(CLEAN), "{body:?}");
            assert!(task.activity.iter().all(|comment| comment.author.as_ref().unwrap().is_bot), "{body:?}");
        }
    }

    #[test]
    fn a_broken_task_names_the_cause() {
        for (text, cause) in [
            ("", "empty"),
            ("---\nlabels: [a]\n# Title", "no closing `---`"),
            ("---\nlabels:copilotd\n---\n", "a space after the colon"),
            ("---\ntype: bug\nlabels: a: b\n---\n", "line 3"),
            ("# Title\n---\nlabels: [a]\n---\n", "at the very top"),
            ("---\nlabels: [area: login]\n---\n", "put it in quotes"),
        ] {
            let problem = Task::parse("task", text).err().unwrap();
            assert!(problem.contains(cause), "{text:?}: {problem}");
        }
    }
}
