//! Lints the files that are not Rust.

use std::process::Command;

use anyhow::Result;

use crate::real::{BROWSER_TOOLS, PYTHON_TOOLS};
use crate::{tools, workspace_root};

const LINTERS: [&str; 2] = ["shellcheck=0.11.0", "actionlint=1.7.12"];
const SCRIPTS: [&str; 4] = [".ci/run", "copilotd.sh", "install/install.sh", "tests/xtask/no-compiler.sh"];

pub fn lint() -> Result<()> {
    let bin = tools::conda(&LINTERS)?.join("bin");
    tools::run(Command::new(bin.join("shellcheck")).args(SCRIPTS).current_dir(workspace_root()))?;
    tools::run(Command::new(bin.join("actionlint")).current_dir(workspace_root()))?;
    lint_javascript()?;
    ["trust", "branch", "source", "chat"].into_iter().try_for_each(lint_python_example)
}

fn lint_javascript() -> Result<()> {
    let (packages, crates) = (tools::npm(&BROWSER_TOOLS)?, workspace_root().join("host/crates"));
    let run = |program: &str, args: &[&str]| {
        tools::run(Command::new(packages.join(".bin").join(program)).args(args).current_dir(&crates))
    };
    run("biome", &["check", "--error-on-warnings"])?;
    run("tsc", &["--project", "jsconfig.json", "--typeRoots", &packages.join("@types").to_string_lossy()])
}

fn lint_python_example(kind: &str) -> Result<()> {
    let (bin, root) = (tools::pip(&PYTHON_TOOLS)?, workspace_root());
    let (example, bindings) =
        (root.join(format!("sdk/examples/python-{kind}")), root.join(format!("target/python/{kind}")));
    let run = |program: &str, args: &[&str]| {
        tools::run(Command::new(bin.join(program)).args(args).current_dir(&example).env("MYPYPATH", &bindings))
    };
    run("ruff", &["check", "--no-cache"])?;
    run("ruff", &["format", "--check", "--no-cache"])?;
    let _ = std::fs::remove_dir_all(&bindings);
    run(
        "componentize-py",
        &["--quiet", "-d", "../../../wit", "-w", &format!("{kind}-plugin"), "bindings", &bindings.to_string_lossy()],
    )?;
    run("mypy", &["--strict", "--follow-imports=silent", "--cache-dir=/dev/null", "app.py", "logic.py"])
}
