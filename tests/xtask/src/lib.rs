//! The tasks behind `cargo xtask`.

pub mod bench;
pub mod components;
mod fingerprint;
pub mod real;
pub mod scripts;
mod tools;

use std::path::Path;

fn workspace_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("this crate is two folders below the root")
}
