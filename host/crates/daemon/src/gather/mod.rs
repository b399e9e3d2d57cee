//! The jobs. Each asks the world something or does one repeatable thing, and changes no session.

mod deliver;
mod launch;
mod observe;
mod poll;
mod review;

use copilotd_core::ports::{Roles, SourceResult};
use copilotd_core::{Fit, SessionKey, Subject};
pub use deliver::deliver;
pub use launch::{plan, prepare};
pub use observe::observe;
pub use poll::{PollRequest, Polled, Sighting, poll};
pub use review::check_review;

use crate::Setup;

/// Asks for the author's role only if a rule hangs on it.
async fn fit(setup: &Setup, key: &SessionKey, current_rule: Option<&str>, subject: &Subject) -> SourceResult<Fit> {
    let fit = |role| setup.policy.fit(key, current_rule, subject, role);
    match (fit(None), &subject.author) {
        (Fit::NeedsAuthorRole, Some(author)) => {
            Ok(fit(Some(setup.connection(&key.source)?.role(&key.repo, author).await?)))
        }
        (decided, _) => Ok(decided),
    }
}
