//! What differs between operating systems. `unix` and `windows` have the same items, which `unix` documents.

mod launcher;
mod lock;
pub mod memory;
pub mod processes;
mod socket;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

pub use launcher::{command, is_batch_file, output_within};
pub use lock::FileLock;
pub use processes::ProcessExit;
pub use socket::{bind_socket, connect_socket};
#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;

/// A process and all its descendants, which are killed together.
pub type ProcessGroup = Box<dyn process_wrap::tokio::ChildWrapper>;
