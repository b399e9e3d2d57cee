//! What copilotd decides, as pure functions. Nothing here does I/O or reads a clock.
//!
//! [`step`] moves one session on one [`Fact`]; [`admit`] hands out the free slots. [`ports`] declares what the
//! daemon needs from the world to gather those facts and act on the results.

mod admit;
mod fact;
mod key;
pub mod marker;
mod policy;
pub mod ports;
mod prompt;
mod rule;
mod session;
mod step;
mod subject;
mod template;
pub mod text;
mod time;

pub use admit::{admit, holder_of};
pub use fact::{Fact, HandIn, Judged, Observation, ReviewState, RunEnd, Signal, Verdict};
pub use key::{KeyError, SessionKey, display_key, find_session};
pub use policy::{Agent, MAX_RETRIES, Policy};
pub use rule::{AuthorFilter, Fit, Permissions, Rule};
pub use session::{
    Brief, Checkout, Conversation, Duty, Ending, Feedback, LeavingRun, Message, Outcome, Place, Rescue, RetryCause,
    Review, RunId, Session, SessionId, State, Status, Workspace,
};
pub use step::{Launch, Step, step};
pub use subject::{Activity, ActivityKind, Actor, PullRequest, PullRequestState, Role, Subject, SubjectKind};
pub use time::Timestamp;
