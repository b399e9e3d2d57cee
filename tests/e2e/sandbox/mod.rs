//! What a confined agent can and cannot do. Those tests that need bubblewrap count among the ones with real programs.

// They use bubblewrap, `/proc` and a Unix shell.
#![cfg(target_os = "linux")]

mod commands;
mod custody;
mod hostile;
mod logins;
pub mod network;
mod packages;
mod packing;
mod presets;
mod repository;
mod upgrade;

use crate::support::{Output, Run, World};

pub fn sh(run: &mut Run, line: &str) -> Output {
    run.run("sh", &["-c", line], "")
}

/// As the operator, in their home folder.
#[track_caller]
fn outside(world: &World, lines: &str) -> String {
    Output::of(world.command("sh").args(["-ec", lines])).ok()
}
