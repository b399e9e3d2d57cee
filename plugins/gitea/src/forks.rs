//! The account's own forks.

use copilotd_sdk::Error;
use copilotd_sdk::source::{Fork, Forks, Host, Result, Source};
use serde_json::json;

use crate::Gitea;
use crate::wire::{Item, Repository};

impl Forks for Gitea {
    fn get_or_create_fork(&self, host: &dyn Host, repo: &str) -> Result<Fork> {
        let (account, upstream) = (self.account(host)?, self.repo(host, repo)?);
        let is_own = |fork: &Repository| fork.full_name.split('/').next().is_some_and(|owner| account.is(owner));
        let fork = match upstream.until("/forks?", is_own)?.into_iter().find(is_own) {
            Some(fork) => fork,
            None => upstream.api.post("/forks", json!({})).map_err(|error| match error {
                Error::Rejected(why) => Error::Transient(format!("{why}; fork {repo} by hand, as {}", account.login)),
                other => other,
            })?,
        };
        Ok(Fork { clone_url: format!("{}/{}.git", self.site(), fork.full_name), repo: fork.full_name })
    }

    fn find_open_from(&self, host: &dyn Host, repo: &str, fork: &str, branch: &str) -> Result<Option<String>> {
        let is_wanted =
            |item: &Item| item.head_in_full().is_some_and(|(at, name)| at.eq_ignore_ascii_case(fork) && name == branch);
        let newest_first = self.repo(host, repo)?.until("/pulls?state=open", is_wanted)?;
        Ok(newest_first.into_iter().find(is_wanted).map(|item| item.number.to_string()))
    }
}
