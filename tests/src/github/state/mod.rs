//! What the stand-in remembers, and the changes that both the API and a test can make.

mod check;
mod item;
mod repo;
mod stamp;

use std::sync::atomic::{AtomicU64, Ordering};

pub(super) use self::check::{Check, WorkflowRun};
pub use self::check::{CheckKind, CheckResult};
pub use self::item::ReviewState;
pub(super) use self::item::{HeadRepo, Inline, IssueComment, Item, Pull, Review};
pub use self::repo::Permission;
pub(super) use self::repo::{Gone, Reaction, Repo};
pub(super) use self::stamp::Stamp;
use super::app::{APP_BOT, App};
use super::limits::Budgets;

pub(super) type UserId = u64;

/// An id that nothing else has. It is past 32 bits, as GitHub's are.
pub(super) fn new_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(5_000_000_000);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

#[derive(Default)]
pub(super) struct State {
    pub users: Vec<User>,
    pub repos: Vec<Repo>,
    pub app: Option<App>,
    pub budgets: Budgets,
    pub quotas_off: bool,
    pub offset_paging: bool,
    pub reviews_move_issue_row: bool,
}

#[derive(Clone)]
pub(super) struct User {
    pub id: UserId,
    pub login: String,
    pub token: String,
    pub created: Stamp,
}

impl User {
    /// Shaped like the token of `gh auth login`. The Copilot CLI will not start with a `ghp_` one in `GH_TOKEN`.
    pub fn new_token() -> String {
        format!("gho_{:0>36}", new_id())
    }

    /// `None` for a person.
    pub fn bot_name(&self) -> Option<&str> {
        self.login.strip_suffix("[bot]")
    }
}

impl State {
    /// `None` once the account is deleted.
    pub fn user(&self, id: UserId) -> Option<&User> {
        self.users.iter().find(|user| user.id == id)
    }

    pub fn user_named(&self, login: &str) -> Option<&User> {
        self.users.iter().find(|user| user.login.eq_ignore_ascii_case(login))
    }

    pub fn user_with_token(&self, token: &str) -> Option<&User> {
        let is_apps = self.app.as_ref().is_some_and(|app| app.has_token(token));
        self.users.iter().find(|user| user.token == token || (is_apps && user.login == APP_BOT))
    }

    /// The account with this login, created if need be.
    pub fn account(&mut self, login: &str) -> &mut User {
        let index = self.users.iter().position(|user| user.login.eq_ignore_ascii_case(login)).unwrap_or_else(|| {
            let user = User { id: new_id(), login: login.to_owned(), token: User::new_token(), created: Stamp::now() };
            self.users.push(user);
            self.users.len() - 1
        });
        &mut self.users[index]
    }

    /// The index of a repository. A current name wins over another repository's former one.
    pub fn find_repo(&self, full_name: &str) -> Option<usize> {
        let had_name = |repo: &Repo| repo.former_names.iter().any(|name| name.eq_ignore_ascii_case(full_name));
        self.repos.iter().position(|repo| repo.is_named(full_name)).or_else(|| self.repos.iter().position(had_name))
    }

    pub fn repo(&mut self, full_name: &str) -> &mut Repo {
        let index = self.find_repo(full_name).unwrap_or_else(|| panic!("there is no repository {full_name}"));
        &mut self.repos[index]
    }

    pub fn item(&mut self, repo: &str, number: u64) -> &mut Item {
        self.repo(repo).items.get_mut(&number).unwrap_or_else(|| panic!("there is no {repo}#{number}"))
    }
}
