//! What a test does as a person using GitHub, and what it reads back.

mod accounts;
mod checks;
mod issues;
mod pulls;
mod repos;

pub use self::checks::NewWorkflowRun;
pub use self::issues::{Comment, NewIssue};
pub use self::pulls::{InlineComment, NewPull, PullRequest, PullState};
pub use self::repos::NewRepo;
use super::state::{State, UserId};

fn login_or_ghost(state: &State, user: UserId) -> String {
    state.user(user).map_or("ghost", |user| &user.login).to_owned()
}
