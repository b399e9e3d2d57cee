//! The jobs that write: to worktrees, to git's server and to the tracker. Each is safe to repeat after a crash, and
//! changes no session. Its outcome comes back to the loop as a fact.

mod cleanup;
mod comments;
mod hand_in;
mod hooks;
mod indicators;
mod prepare;
mod publish;
mod stray;

pub use self::cleanup::{clean_up, delete_rescues};
pub use self::comments::{delete_duplicates, post_comment};
pub use self::hand_in::hand_in;
use self::hooks::run_hook;
pub use self::indicators::update_indicator;
pub use self::prepare::prepare_launch;
pub use self::publish::push;
pub use self::stray::clean_up_stray;
