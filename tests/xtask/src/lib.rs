//! The tasks behind `cargo xtask`.

pub mod bench;
pub mod components;
pub mod cross;
pub mod dist;
mod fingerprint;
pub mod fuzz;
pub mod package;
pub mod real;
pub mod scripts;
mod tools;

use std::path::{Path, PathBuf};

fn workspace_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("this crate is two folders below the root")
}

fn target_folder() -> PathBuf {
    workspace_root().join(std::env::var_os("CARGO_TARGET_DIR").unwrap_or("target".into()))
}
