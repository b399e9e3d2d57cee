//! Lints the files that are not Rust.

use std::process::Command;

use anyhow::Result;

use crate::{tools, workspace_root};

const LINTERS: [&str; 2] = ["shellcheck=0.11.0", "actionlint=1.7.12"];

pub fn lint() -> Result<()> {
    let bin = tools::conda(&LINTERS)?.join("bin");
    tools::run(Command::new(bin.join("shellcheck")).arg(".ci/run").current_dir(workspace_root()))?;
    tools::run(Command::new(bin.join("actionlint")).current_dir(workspace_root()))
}
