//! What differs between operating systems. `unix` and `windows` have the same items, and `unix` says what each is for.

mod launcher;
mod lock;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

pub use launcher::{command, is_batch_file};
pub use lock::Held;
#[cfg(unix)]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;
