//! Decides whether an agent's request is allowed, denied or asked. It runs nothing, and reads the disk only to
//! follow symlinks.
//!
//! A [`Request`] is broken into the actions that it would take. A [`Standing`] judges each one, and the strictest
//! ruling is the [`Decision`]. An [`Authority`] does the same for an agent that another agent has called.

mod action;
mod authority;
mod built_in;
mod decision;
mod imported;
mod paths;
mod remember;
mod request;
mod rule;
mod shell;
mod site;
mod standing;
mod tools;

pub use authority::{Authority, Grant};
pub use built_in::BUILT_IN_DENIES;
pub use decision::{Decision, Verdict};
pub use imported::imported_rule;
pub use remember::{Answer, Remembered};
pub use request::Request;
pub use rule::Rule;
pub use site::check_allowed_url;
pub use standing::{Rules, Standing};
