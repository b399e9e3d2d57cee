//! The jobs. Each asks the world something or does one repeatable thing, and changes no session.

mod approve;
mod default_branch;
mod defects;
mod deliver;
mod hooks;
mod judge;
mod launch;
mod listing;
mod observe;
mod poll;
mod publish;
mod read;
mod repeats;
mod review;
mod signals;
mod status_comment;
mod stray;

use copilotd_core::ports::{Roles, SourceError, SourceResult};
use copilotd_core::{Activity, Fit, Place, Role, Session, SessionKey, Subject};
pub use deliver::{deliver, react};
pub use hooks::run_hook;
pub use launch::{plan, prepare};
pub use listing::{Bookmark, list_page};
pub use observe::observe;
pub use poll::{PollRequest, Polled, Sighting, look_at, poll};
pub use publish::publish;
pub use read::{Reading, Remark, read};
pub use repeats::look_for_repeats;
pub use signals::{Unchecked, check_signal};
pub use status_comment::show_status;
pub use stray::{Cleared, clear_away};

use crate::Setup;

/// Makes only the lookups that a rule hangs on. A review decision is kept in `subject`.
async fn fit(setup: &Setup, key: &SessionKey, current_rule: Option<&str>, subject: &mut Subject) -> SourceResult<Fit> {
    let mut role = None;
    loop {
        let fit = setup.policy.fit(key, current_rule, subject, role);
        if !look_up(setup, key, &fit, subject, &mut role).await? {
            return Ok(fit);
        }
    }
}

/// Returns whether `need` named something that has now been looked up.
pub async fn look_up(
    setup: &Setup,
    key: &SessionKey,
    need: &Fit,
    subject: &mut Subject,
    role: &mut Option<Role>,
) -> SourceResult<bool> {
    match (need, &subject.author, &mut subject.pull) {
        (Fit::NeedsAuthorRole, Some(author), _) => {
            *role = Some(setup.connection(&key.source)?.role(&key.repo, author).await?)
        }
        (Fit::NeedsReviewDecision, _, Some(pull)) => {
            pull.review_decision = Some(setup.pull_requests(&key.source)?.review_decision(&key.repo, &key.id).await?);
        }
        _ => return Ok(false),
    }
    Ok(true)
}

async fn activity(setup: &Setup, session: &Session, place: &Place) -> SourceResult<Vec<Activity>> {
    let (key, (source, repo)) = (&session.key, session.code());
    match place {
        Place::Issue => setup.source(&key.source)?.activity(&key.repo, &key.id).await,
        Place::PullRequest(id) => setup.pull_requests(source)?.activity(repo, id).await,
    }
}

/// Anyone can copy a marker, so the author counts too. An app's token has no login, and writes as a bot.
fn is_by(item: &Activity, login: &str) -> bool {
    item.author.as_ref().is_some_and(|by| by.login.eq_ignore_ascii_case(login) || (login.is_empty() && by.is_bot))
}

/// Asking again cannot help.
pub fn is_final(error: &SourceError) -> bool {
    matches!(error, SourceError::Gone | SourceError::Moved(_) | SourceError::Rejected(_))
}
