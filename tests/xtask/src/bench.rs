//! Builds the release binary, and hands it and the real `gh` and Gitea to the benchmark in `tests/bench/daemon`.

use std::env;
use std::path::PathBuf;

use anyhow::Result;

use crate::real::{self, GH, GITEA};
use crate::tools;

/// Also set by a caller, to measure a binary that is already built.
const BINARY_VARIABLE: &str = "COPILOTD_BENCH_BINARY";

pub fn run(scenarios: &[&str]) -> Result<()> {
    let binary = match env::var_os(BINARY_VARIABLE) {
        Some(binary) => std::path::absolute(binary)?,
        None => build()?,
    };
    tools::run(
        tools::cargo(env!("CARGO"))
            .args(["bench", "--locked", "--package", "copilotd-bench", "--"])
            .args(scenarios)
            .env(BINARY_VARIABLE, binary)
            .env("COPILOTD_TEST_GH", tools::conda(&GH)?.join("bin/gh"))
            .env("COPILOTD_TEST_GITEA", tools::conda(&GITEA)?.join("bin/gitea")),
    )
}

fn build() -> Result<PathBuf> {
    tools::run(tools::cargo(env!("CARGO")).args(["build", "--locked", "--release", "--package", "copilotd"]))?;
    // This program is in `debug/examples`, wherever cargo's settings put the target folder.
    let mut binary = env::current_exe()?;
    binary.pop();
    binary.pop();
    Ok(binary.with_file_name("release").join("copilotd"))
}

/// The real daemons are the tests' build, since their agents only sleep. A hundred loops in one thread need a release build.
pub fn fleet() -> Result<()> {
    let cargo = |args: &str, daemons: &str| {
        let sizes = [("DAEMONS", daemons), ("AGENT_SECONDS", "20"), ("IDLE_SECONDS", "30")];
        tools::run(tools::cargo(env!("CARGO")).args(args.split(' ')).envs(real::install()?).envs(sizes))
    };
    cargo("test --locked --workspace --no-run", "")?;
    cargo("test --locked --workspace --bench fleet", "")?;
    let simulation = "test --locked --release --package copilotd-daemon --test simulation -- --ignored --nocapture";
    ["1", "8", "100"].into_iter().try_for_each(|daemons| cargo(simulation, daemons))
}
