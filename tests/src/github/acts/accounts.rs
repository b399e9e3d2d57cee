//! Accounts, their tokens and their roles.

use crate::github::state::User;
use crate::github::{GitHub, Permission};

impl GitHub {
    /// The account's current token.
    pub fn token(&self, login: &str) -> String {
        self.state().account(login).token.clone()
    }

    /// Revokes the account's token and gives its new one.
    pub fn replace_token(&self, login: &str) -> String {
        let token = User::new_token();
        self.state().account(login).token = token.clone();
        token
    }

    /// Sets the account's role in a repository.
    pub fn set_permission(&self, repo: &str, login: &str, permission: Permission) {
        let mut state = self.state();
        let user = state.account(login).id;
        state.repo(repo).roles.insert(user, permission);
    }

    /// Deletes the account. What it wrote stays, with a null `user`.
    pub fn delete_user(&self, login: &str) {
        let mut state = self.state();
        let id = state.account(login).id;
        state.users.retain(|user| user.id != id);
    }
}
