//! Who last edited an issue, which only GraphQL tells.

use copilotd_sdk::source::{EditHistory, Host, LastEdits, Result};
use serde::Deserialize;

use crate::GitHub;
use crate::api::item_variables;
use crate::wire::{User, actor};

#[derive(Deserialize)]
struct Data {
    repository: Repository,
}

#[derive(Deserialize)]
struct Repository {
    #[serde(rename = "issueOrPullRequest")]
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
        let query = include_str!("queries/last_edits.graphql");
        let data: Data = self.api(host).query(query, item_variables(repo, id)?)?;
        let Issue { title, body, editor, mut renames } = data.repository.issue;
        let title_editor = actor(renames.nodes.pop().and_then(|rename| rename.actor));
        Ok(LastEdits { title, title_editor, body, body_editor: actor(editor) })
    }
}
