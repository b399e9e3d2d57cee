//! The daemon's loop: gather facts, decide with the core, store the result, and then act.
//!
//! One task owns every session. All slow work runs in jobs beside it and comes back as facts, so no transaction is ever
//! open across a network call or a child process.

mod backoff;
mod connection;
mod engine;
mod explain;
mod gather;
mod preview;
mod setup;

pub use engine::{Command, Machine, Options, Parting, Stepped, run, stand_by};
pub use explain::{Standing, explain};
pub use gather::{Reading, Remark, read};
pub use preview::{Preview, preview};
pub use setup::{Setup, describe};
