//! Decides whether an agent's request is allowed, denied or asked. It runs nothing, and reads the disk only to
//! follow symlinks.
//!
//! A [`PermissionRequest`] is broken into the actions that it would take. A [`PermissionPolicy`] judges each action,
//! and the strictest verdict is the [`PermissionDecision`]. A [`Requester`] does the same for an agent that another
//! agent has called.

mod action;
mod built_in;
mod decision;
mod paths;
mod policy;
mod remember;
mod request;
mod requester;
mod rule;
mod shell;
mod tool_selector;
mod url_pattern;

pub use built_in::BUILT_IN_DENIES;
pub use decision::{PermissionDecision, PermissionVerdict};
pub use policy::{PermissionPolicy, PermissionRules};
pub use remember::{AllowOrDeny, RememberedRule, imported_rule};
pub use request::PermissionRequest;
pub use requester::{DelegationGrant, Requester};
pub use rule::PermissionRule;
pub use url_pattern::check_allowed_url;
