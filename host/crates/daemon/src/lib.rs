//! The daemon's loop: observe the world, decide with `copilotd-core`, store the result, and then act.
//!
//! - [`Engine`] runs the parts in order, once in each turn, and hands each finished job to the part that started it.
//! - Each part owns its state, and names the other parts that it needs in its methods' parameters: [`Poller`],
//!   [`SubjectReader`], [`Scheduler`], `Supervisor`, `TaskRunner`, `Housekeeper`, `RequestHandler`, `Outbox`,
//!   `IndicatorUpdater`, `PullActor`, `MergeWatcher`, `IssueSchedules`, `Notifier` and [`FleetMember`].
//! - [`LoopContext`] is what they share. [`LoopContext::apply`] is the only way to change a session.
//! - Slow work runs in jobs beside the loop, so no transaction is open across a network call or a child process. The jobs
//!   are in `observe/`, which only reads, and `effects/`, which writes.

mod cached_source;
mod context;
mod effects;
mod engine;
mod fleet;
mod housekeeper;
mod indicators;
mod main_loop;
mod merge_watcher;
mod notifier;
mod observe;
mod outbox;
mod pace;
mod poller;
mod preview;
mod pull_actions;
mod reader;
mod requests;
mod retry;
mod scheduler;
mod schedules;
mod setup;
mod supervisor;
mod tasks;

pub use cached_source::CachedSource;
pub use context::{CommandWindows, DaemonEnvironment, JobResult, LoopContext, LoopOptions, SessionResult};
pub use engine::{DaemonCommand, Engine, ExitReport, SessionSnapshot};
pub use fleet::FleetMember;
pub use main_loop::{run, stand_by};
pub use observe::{SubjectReport, TrustedComment, TrustedView, explain, trusted_view};
pub use poller::{Poller, SavedPositions};
pub use preview::{Preview, preview};
pub use reader::SubjectReader;
pub use scheduler::Scheduler;
pub use setup::DaemonSetup;
