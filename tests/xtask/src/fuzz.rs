//! Runs the targets in `tests/fuzz` under libFuzzer, which needs a C++ compiler and no nightly Rust.

use std::{env, fs};

use anyhow::{Result, ensure};

use crate::{target_folder, tools};

const TARGETS: [&str; 7] =
    ["agent-events", "comment-commands", "hidden-text", "proxy-requests", "shell-lines", "socket-calls", "task-files"];
const RUST_FLAGS: &str = "--cfg fuzzing -Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=4 \
    -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table \
    -Cllvm-args=-sanitizer-coverage-trace-compares";
const USUAL_SECONDS: &str = "600";

/// With no `names`, runs every target. Each keeps its corpus for the next time.
pub fn run(names: &[&str]) -> Result<()> {
    ensure!(names.iter().all(|name| TARGETS.contains(name)), "the targets are {}", TARGETS.join(", "));
    // With a named target, the flags stay away from build scripts and macros.
    let host = tools::output(std::process::Command::new("rustc").args(["--print", "host-tuple"]))?;
    let mut cargo = tools::cargo(env!("CARGO"));
    cargo.args(["build", "--locked", "--profile=fuzz", "--package=copilotd-fuzz", "--example=fuzz"]);
    tools::run(cargo.args(["--target", host.trim()]).env("RUSTFLAGS", RUST_FLAGS))?;

    let folder = target_folder().join(host.trim()).join("fuzz");
    let seconds = env::var("FUZZ_SECONDS").unwrap_or(USUAL_SECONDS.into());
    for name in TARGETS.into_iter().filter(|name| names.is_empty() || names.contains(name)) {
        let corpus = folder.join("corpus").join(name);
        fs::create_dir_all(&corpus)?;
        let mut fuzzer = std::process::Command::new(folder.join("examples/fuzz"));
        fuzzer.args([".", "-timeout=10", "-max_len=2048", &format!("-max_total_time={seconds}")]);
        fuzzer.arg(format!("-artifact_prefix={}-", folder.join(name).display()));
        tools::run(fuzzer.current_dir(corpus).env("FUZZ_TARGET", name))?;
    }
    Ok(())
}
