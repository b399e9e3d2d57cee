//! Who last edited an issue, which only GraphQL tells.

use copilotd_sdk::source::{EditHistory, Host, LastEdits, Result};
use serde::Deserialize;
use serde_json::json;

use crate::GitHub;
use crate::api::{number, split_repo};
use crate::wire::{User, actor};

#[derive(Deserialize)]
struct Data {
    repository: Repository,
}

#[derive(Deserialize)]
struct Repository {
    issue: Issue,
}

#[derive(Deserialize)]
struct Issue {
    title: String,
    body: String,
    editor: Option<User>,
    #[serde(rename = "timelineItems")]
    renames: Renames,
}

#[derive(Deserialize)]
struct Renames {
    nodes: Vec<Rename>,
}

#[derive(Deserialize)]
struct Rename {
    actor: Option<User>,
}

impl EditHistory for GitHub {
    fn last_edits(&self, host: &dyn Host, repo: &str, id: &str) -> Result<LastEdits> {
        let (owner, name) = split_repo(repo)?;
        let variables = json!({ "owner": owner, "name": name, "number": number(id)? });
        let data: Data = self.api(host).query(include_str!("queries/last_edits.graphql"), variables)?;
        let Issue { title, body, editor, mut renames } = data.repository.issue;
        let title_editor = actor(renames.nodes.pop().and_then(|rename| rename.actor));
        Ok(LastEdits { title, title_editor, body, body_editor: actor(editor) })
    }
}
