//! Lints for Windows and macOS from Linux. Nothing is linked or run.

use anyhow::Result;

use crate::{target_folder, tools, workspace_root};

const TARGETS: [&str; 2] = ["x86_64-pc-windows-msvc", "aarch64-apple-darwin"];

/// `options` are for `cargo clippy`. `--workspace --tests` adds the tests, at half as much time again.
pub fn lint(options: &[&str]) -> Result<()> {
    let stub = workspace_root().join("tests/xtask/no-compiler.sh");
    let mut cargo = tools::pinned_cargo()?;
    cargo.args(["clippy", "--locked", "--keep-going", "--package", "copilotd", "--bins"]).args(options);
    cargo.arg("--target-dir").arg(target_folder().join("cross"));
    for target in TARGETS {
        cargo.args(["--target", target]);
        cargo.envs(["CC", "AR"].map(|tool| (format!("{tool}_{}", target.replace('-', "_")), &stub)));
    }
    tools::run(cargo.args(["--", "--deny", "warnings"]))
}
