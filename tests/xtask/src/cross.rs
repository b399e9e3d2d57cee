//! Lints for Windows and macOS from Linux. Nothing is linked or run.

use anyhow::Result;

use crate::{target_folder, tools, workspace_root};

/// Each with the packages that differ there from Linux. Elsewhere, code for macOS is chosen by `cfg!`, so Linux compiles it.
const TARGETS: [(&str, &[&str]); 2] = [
    ("x86_64-pc-windows-msvc", &["--package=copilotd", "--bins"]),
    ("aarch64-apple-darwin", &["--package=copilotd-sandbox", "--package=copilotd-system"]),
];

/// `options` are for `cargo clippy`, in place of the packages. `--workspace --tests` lints everything.
pub fn lint(options: &[&str]) -> Result<()> {
    let stub = workspace_root().join("tests/xtask/no-compiler.sh");
    TARGETS.into_iter().try_for_each(|(target, packages)| {
        let mut cargo = tools::pinned_cargo()?;
        cargo.args(["clippy", "--locked", "--keep-going", "--target", target]);
        cargo.args(if options.is_empty() { packages } else { options });
        cargo.arg("--target-dir").arg(target_folder().join("cross"));
        cargo.envs(["CC", "AR"].map(|tool| (format!("{tool}_{}", target.replace('-', "_")), &stub)));
        tools::run(cargo.args(["--", "--deny", "warnings"]))
    })
}
