//! What a confined agent can and cannot do. Those tests that need bubblewrap count among the ones with real programs.

// They use bubblewrap, `/proc` and a Unix shell.
#![cfg(target_os = "linux")]

mod commands;
mod hostile;
mod logins;
mod network;
mod packages;
mod presets;
mod repository;
mod upgrade;

use crate::support::{Output, Run};

fn sh(run: &mut Run, line: &str) -> Output {
    run.run("sh", &["-c", line], "")
}
