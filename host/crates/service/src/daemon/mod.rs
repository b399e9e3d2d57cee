//! Everything around the loop in `copilotd-daemon`.
//!
//! [`serve`] runs the daemon from its checks to its exit. [`wiring`] builds the loop's plugins and git from the config,
//! and `reload` does so again after an edit. Commands find a running daemon through [`DaemonInfo`].

mod bot_leases;
pub(crate) mod chat;
pub(crate) mod checks;
pub mod control_session;
mod file_watcher;
pub(crate) mod implicit_rule;
pub(crate) mod instance;
pub mod precompile;
mod reload;
mod serve;
mod signals;
pub(crate) mod webhooks;
pub mod wiring;

pub use self::chat::{current_home, start_advice, with_bridge_config};
pub use self::checks::{
    CheckedSetup, DaemonMode, check_agent, check_locally, copilot_missing, require_copilot, require_sandbox,
};
pub use self::implicit_rule::{LABEL, clone_here};
pub use self::instance::{
    DaemonInfo, DaemonLock, is_running, request_stop, require_no_predecessor, wait_for_reload, was_killed,
};
pub use self::serve::{ProcessOptions, check_and_announce, check_before_start, serve, stop_runs};
pub use self::webhooks::NO_SECRETS;
