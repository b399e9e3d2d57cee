//! A source for people with no forge. Each task is a Markdown file, `<folder>/<repository>/<task>.md`.

mod conversation;
mod creation;
mod folder;
mod task;

use std::collections::BTreeMap;

use copilotd_sdk::source::{Host, Page, Repository, Result, Source};
use copilotd_sdk::{Activity, Actor, Capability, Changes, Error, Plugin, Role, Subject};
use serde::{Deserialize, Serialize};

use crate::folder::{Allowance, TaskFolder};
use crate::task::Task;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Local {}

/// What the last poll saw, by file name.
type Cursor = BTreeMap<String, FileState>;

#[derive(Serialize, Deserialize)]
struct FileState {
    size_and_time: (u64, u64),
    problem: Option<String>,
}

impl Plugin for Local {
    const NAME: &'static str = "local";
    const SETTINGS_SCHEMA: &'static str = r#"{"type": "object", "required": ["folder"], "properties": {
        "folder": {"type": "string", "description": "Holds a folder of tasks for each repository"}}}"#;

    fn capabilities() -> Vec<Capability> {
        vec![Capability::Folder(folder::SETTING.into())]
    }
}

/// The one account, which stands for whoever can write the folder.
fn user() -> Actor {
    Actor::person("user")
}

impl Source for Local {
    fn account(&self, _: &dyn Host) -> Result<Actor> {
        Ok(user())
    }

    fn repositories(&self, host: &dyn Host) -> Result<Vec<String>> {
        let entries = host.entries(folder::SETTING, ".").unwrap_or_default().into_iter();
        Ok(entries.filter(|entry| entry.is_folder && !entry.name.starts_with('.')).map(|entry| entry.name).collect())
    }

    fn repository(&self, host: &dyn Host, repo: &str) -> Result<Repository> {
        TaskFolder { host, repo }.files()?;
        Ok(Repository { clone_url: None, default_branch: None })
    }

    fn list_open(&self, host: &dyn Host, repo: &str, page: Option<&str>) -> Result<Page> {
        let (folder, first) = (TaskFolder { host, repo }, page.and_then(|page| page.parse().ok()).unwrap_or(0));
        let (files, mut allowance) = (folder.files()?, Allowance::default());
        let on_page: Vec<_> = files.iter().skip(first).take_while(|file| allowance.take(file)).collect();
        let next = Some(first + on_page.len()).filter(|next| *next < files.len()).map(|next| next.to_string());
        // `changes` warns about the files that are skipped here.
        let tasks = on_page.into_iter().filter_map(|file| folder.read(file).ok());
        Ok(Page { subjects: tasks.map(|task| task.subject).filter(|subject| subject.open).collect(), next })
    }

    fn changes(&self, host: &dyn Host, repo: &str, cursor: Option<&str>) -> Result<Changes> {
        let folder = TaskFolder { host, repo };
        let mut before: Cursor = cursor.and_then(|cursor| serde_json::from_str(cursor).ok()).unwrap_or_default();
        let (mut after, mut subjects, mut allowance) = (Cursor::new(), Vec::new(), Allowance::default());
        for file in folder.files()? {
            let size_and_time = (file.size, file.modified);
            let unchanged = before.remove(&file.name).filter(|seen| seen.size_and_time == size_and_time);
            // A file that does not fit stays out of the cursor, so the next poll reads it.
            let seen = match unchanged {
                Some(seen) if seen.problem.is_none() => Some(seen),
                unchanged if !allowance.take(&file) => unchanged,
                _ => {
                    let problem = folder.read(&file).map(|task| subjects.push(task.subject)).err();
                    Some(FileState { size_and_time, problem })
                }
            };
            after.extend(seen.map(|seen| (file.name, seen)));
        }
        let mut warnings = folder.misplaced();
        warnings.extend(after.values().filter_map(|seen| seen.problem.clone()));
        let some_were_deleted = !before.is_empty();
        Ok(Changes { subjects, cursor: serde_json::json!(after).to_string(), incomplete: some_were_deleted, warnings })
    }

    fn subject(&self, host: &dyn Host, repo: &str, id: &str) -> Result<Subject> {
        Ok(read_task(host, repo, id)?.subject)
    }

    fn activity(&self, host: &dyn Host, repo: &str, id: &str) -> Result<Vec<Activity>> {
        Ok(read_task(host, repo, id)?.activity)
    }

    fn role(&self, _: &dyn Host, _repo: &str, _actor: &Actor) -> Result<Role> {
        Ok(Role::Write)
    }

    fn post_comment(&self, host: &dyn Host, repo: &str, id: &str, body: &str) -> Result<()> {
        let folder = TaskFolder { host, repo };
        let name = folder.find(id)?.name;
        let text = folder.text(&name).map_err(Error::Transient)?;
        folder.append(&name, &conversation::addition(&text, body))
    }
}

fn read_task(host: &dyn Host, repo: &str, id: &str) -> Result<Task> {
    let folder = TaskFolder { host, repo };
    folder.read(&folder.find(id)?).map_err(Error::Transient)
}

copilotd_sdk::export_source!(Local, IssueCreation);
