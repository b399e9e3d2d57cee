//! A source, with the daemon's caches and limits for it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use copilotd_core::ports::{Clock, Repository, Roles, Source, SourceError, SourceResult};
use copilotd_core::{Actor, Role, Timestamp};
use tokio::sync::{Mutex, OnceCell, OwnedSemaphorePermit, Semaphore};

const ROLE_TTL: Duration = Duration::from_secs(15 * 60);
/// A role below write access is cached for less time: a denial is final for the comment, and people are given access so
/// that they can comment.
const LOW_ROLE_TTL: Duration = Duration::from_secs(60);
/// This limit is for each repository, so that a slow one holds up no other.
const MAX_READS_AT_ONCE: usize = 4;
const NO_ACCOUNT_TTL: Duration = Duration::from_secs(5 * 60);
const REPOSITORY_TTL: Duration = Duration::from_secs(10);

pub struct CachedSource {
    pub source: Arc<dyn Source>,
    reads: Mutex<HashMap<String, Arc<Semaphore>>>,
    repositories: Mutex<HashMap<String, (Repository, Timestamp)>>,
    clock: Arc<dyn Clock>,
    account: OnceCell<Actor>,
    /// When the source last said that it has no account.
    no_account_at: Mutex<Option<Timestamp>>,
    roles: Mutex<HashMap<(String, String), (Role, Timestamp)>>,
}

impl CachedSource {
    pub fn new(source: Arc<dyn Source>, clock: Arc<dyn Clock>) -> CachedSource {
        let (reads, repositories, no_account_at, roles) = Default::default();
        CachedSource { source, reads, repositories, clock, account: OnceCell::new(), no_account_at, roles }
    }

    pub async fn read_permit(&self, repo: &str) -> Option<OwnedSemaphorePermit> {
        let new = || Arc::new(Semaphore::new(MAX_READS_AT_ONCE));
        let permits = self.reads.lock().await.entry(repo.to_lowercase()).or_insert_with(new).clone();
        permits.acquire_owned().await.ok()
    }

    /// The answer is cached for a few seconds, or until a launch has used it.
    pub async fn repository(&self, repo: &str) -> SourceResult<Repository> {
        let (known, now) = (self.repositories.lock().await.get(&repo.to_lowercase()).cloned(), self.clock.now());
        if let Some((known, _)) = known.filter(|(_, asked)| (*asked..*asked + REPOSITORY_TTL).contains(&now)) {
            return Ok(known);
        }
        let found = self.source.repository(repo).await?;
        self.repositories.lock().await.insert(repo.to_lowercase(), (found.clone(), now));
        Ok(found)
    }

    /// The last answer, however old.
    pub async fn known_repository(&self, repo: &str) -> Option<Repository> {
        self.repositories.lock().await.get(&repo.to_lowercase()).map(|(known, _)| known.clone())
    }

    pub async fn expire_repository(&self, repo: &str) {
        self.repositories
            .lock()
            .await
            .entry(repo.to_lowercase())
            .and_modify(|(_, asked)| *asked = Timestamp::default());
    }

    /// The daemon's own account. A token such as an app's has none. That answer expires, since a server that is being
    /// restarted can give it too.
    pub async fn account(&self) -> SourceResult<Option<&Actor>> {
        let (mut no_account_at, now) = (self.no_account_at.lock().await, self.clock.now());
        if no_account_at.is_some_and(|at| (at..at + NO_ACCOUNT_TTL).contains(&now)) {
            return Ok(None);
        }
        match self.account.get_or_try_init(|| self.source.account()).await {
            Err(SourceError::NotVisible(_)) => {
                *no_account_at = Some(now);
                Ok(None)
            }
            account => account.map(Some),
        }
    }

    /// Empty without an account.
    pub async fn login(&self) -> SourceResult<String> {
        Ok(self.account().await?.map(|account| account.login.clone()).unwrap_or_default())
    }
}

#[async_trait]
impl Roles for CachedSource {
    /// A failed lookup is not remembered.
    async fn role(&self, repo: &str, actor: &Actor) -> SourceResult<Role> {
        let key = (repo.to_lowercase(), actor.login.to_lowercase());
        let now = self.clock.now();
        let mut roles = self.roles.lock().await;
        roles.retain(|_, (role, checked)| is_current(*role, *checked, now));
        if let Some((role, _)) = roles.get(&key) {
            return Ok(*role);
        }
        drop(roles);
        let role = self.source.role(repo, actor).await?;
        self.roles.lock().await.insert(key, (role, now));
        Ok(role)
    }
}

fn is_current(role: Role, checked: Timestamp, now: Timestamp) -> bool {
    now >= checked && now.since(checked) < if role >= Role::Write { ROLE_TTL } else { LOW_ROLE_TTL }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn write_access_is_remembered_for_fifteen_minutes_and_the_lack_of_it_for_one() {
        let after = |role, seconds: i64| is_current(role, Timestamp(0), Timestamp(seconds * 1000));
        assert_eq!([-1, 899, 900].map(|seconds| after(Role::Write, seconds)), [false, true, false]);
        assert_eq!([59, 60].map(|seconds| after(Role::Read, seconds)), [true, false]);
    }
}
