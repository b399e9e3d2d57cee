//! Lints for Windows and macOS from Linux. Nothing is linked or run.

use std::process::Command;

use anyhow::{Context, Result};

use crate::{tools, workspace_root};

const TARGETS: [&str; 2] = ["x86_64-pc-windows-msvc", "aarch64-apple-darwin"];

pub fn lint() -> Result<()> {
    // Only the standard libraries are fetched, so that the macros and build scripts already built here serve again.
    let said = tools::output(Command::new("rustc").arg("--version"))?;
    let version = said.split(' ').nth(1).context("rustc names no version")?;
    let stub = workspace_root().join("tests/xtask/no-compiler.sh");
    let mut cargo = tools::cargo(env!("CARGO"));
    cargo.args(["clippy", "--locked", "--workspace", "--tests", "--bins", "--examples"]);
    for target in TARGETS {
        let sysroot = tools::conda_alone(&format!("rust-std-{target}={version}"))?;
        let flags = format!("target.{target}.rustflags=['--sysroot={}']", sysroot.display());
        cargo.args(["--target", target, "--config", &flags]);
        cargo.envs(["CC", "AR"].map(|tool| (format!("{tool}_{}", target.replace('-', "_")), &stub)));
    }
    tools::run(cargo.args(["--", "--deny", "warnings"]))
}
