//! What differs between operating systems. `unix` and `windows` have the same items, and `unix` says what each is for.

mod ending;
mod launcher;
mod lock;
pub mod processes;
mod socket;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

pub use ending::Ending;
pub use launcher::{command, is_batch_file};
pub use lock::Held;
pub use socket::{bind_socket, connect_socket};
#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;
