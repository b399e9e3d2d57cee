//! The JSON of REST replies, with every field that GitHub's OpenAPI description requires.

mod accounts;
mod checks;
mod issues;
mod pulls;
mod repository;

use serde_json::Value;

pub(super) use self::accounts::{profile, root, user};
use crate::github::Permission;
use crate::github::address::Site;
use crate::github::state::{Item, Repo, State, UserId};

/// Renders what is in one repository.
pub(crate) struct Shapes<'a> {
    pub state: &'a State,
    pub site: &'a Site,
    pub repo: &'a Repo,
}

impl Shapes<'_> {
    fn api_url(&self) -> String {
        format!("{}/repos/{}", self.site.api, self.repo.full_name())
    }

    fn web_url(&self, item: &Item) -> String {
        self.site.page_of(self.repo, item)
    }

    /// Null once the account is deleted.
    fn author(&self, id: UserId) -> Value {
        self.state.user(id).map_or(Value::Null, |account| user(self.site, account))
    }

    fn association(&self, id: UserId) -> &'static str {
        match self.repo.roles.get(&id) {
            _ if id == self.repo.owner.id => "OWNER",
            None | Some(Permission::None) => "NONE",
            Some(_) => "COLLABORATOR",
        }
    }
}

/// The fields of both objects. The second wins.
fn merged(mut object: Value, more: Value) -> Value {
    if let (Some(fields), Value::Object(more)) = (object.as_object_mut(), more) {
        fields.extend(more);
    }
    object
}

/// Fields such as `forks_url`, from a list of `name=path` separated by white space. Without `=`, both are the same.
fn url_fields(root: &str, list: &str) -> Value {
    let field = |entry: &str| {
        let (name, path) = entry.split_once('=').unwrap_or((entry, entry));
        (format!("{name}_url"), format!("{root}/{path}"))
    };
    list.split_whitespace().map(field).collect()
}
