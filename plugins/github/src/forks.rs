//! The account's own forks.

use copilotd_sdk::source::{Fork, Forks, Host, Result};
use serde::Deserialize;
use serde_json::json;

use crate::{GitHub, api};

#[derive(Deserialize)]
struct Created {
    full_name: String,
    clone_url: String,
}

impl Forks for GitHub {
    /// GitHub answers with the fork that the account already has, under whatever name.
    fn get_or_create_fork(&self, host: &dyn Host, repo: &str) -> Result<Fork> {
        let response = self.repo(host, repo)?.call("POST", "/forks", Some(json!({ "default_branch_only": true })))?;
        let Created { full_name, clone_url } = api::parse(&response)?;
        Ok(Fork { repo: full_name, clone_url })
    }

    fn find_open_from(&self, host: &dyn Host, repo: &str, fork: &str, branch: &str) -> Result<Option<String>> {
        Ok(self.open_from(host, repo, fork, branch)?.map(|item| item.number.to_string()))
    }
}

#[cfg(test)]
mod tests {
    use copilotd_sdk::testing::{FakeHost, load};

    use super::*;

    #[test]
    fn a_fork_goes_by_the_name_that_github_gives_and_its_branches_by_its_owner() {
        let created = json!({ "full_name": "bot/app-1", "clone_url": "https://github.com/bot/app-1.git" });
        let host = FakeHost::default()
            .answering("POST https://api.github.com/repos/acme/app/forks", 202, created)
            .answering("GET https://api.github.com/repos/acme/app/pulls?state=open&head=bot:fix%2F1", 200, json!([]));
        let github: GitHub = load(json!({})).unwrap();
        assert_eq!(github.get_or_create_fork(&host, "acme/app").unwrap().repo, "bot/app-1");
        assert_eq!(github.find_open_from(&host, "acme/app", "bot/app-1", "fix/1"), Ok(None));
    }
}
