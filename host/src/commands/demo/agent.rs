//! The demo's scripted agent. It is an ordinary command agent: it reads its prompt, runs git, and signals.

use std::path::Path;
use std::process::Command;
use std::{fs, io};

use copilotd_service::{Context, Result};

use super::folder::{git, run};

pub const SUBCOMMAND: &str = "demo-agent";
pub const TASK: &str = "greet.sh should greet the person whose name it is given.\n\
    Before you change anything, ask me what it should do when there is no name.";
/// The repository's test, which the agent's first commit breaks.
pub const TEST: &str = "greeting=$(. ./greet.sh)\n\
    case $greeting in *!) echo ok ;; *) echo \"FAIL: '$greeting' must end in an exclamation mark\"; exit 1 ;; esac\n";
/// Windows has no `sh` to run the test with.
pub const VERIFY: &str = if cfg!(windows) { "git grep --quiet ! greet.sh" } else { "/bin/sh test.sh" };
pub const ANSWER: &str = "Without a name, greet the world.";
pub const REVIEW: &str = "Nearly there. Please describe the new argument in the README.";

pub fn execute() -> Result {
    let prompt = io::read_to_string(io::stdin()).context("the prompt")?;
    if prompt.contains(REVIEW) {
        let readme = "# app\n\n`sh greet.sh [NAME]` greets NAME, or else the world.\n";
        commit("README.md", readme, "Describe the name argument")?;
    } else if prompt.contains("was not pushed, since") {
        commit("greet.sh", "echo \"Hello, ${1:-world}!\"\n", "Keep the exclamation mark")?;
    } else if prompt.contains(ANSWER) {
        commit("greet.sh", "echo \"Hello, ${1:-world}\"\n", "Greet by name")?;
    } else {
        return signal(&["comment", "--message", "What should greet.sh do when it is given no name?"]);
    }
    signal(&["pr"])
}

fn commit(file: &str, content: &str, message: &str) -> Result {
    fs::write(file, content).context(file)?;
    git(Path::new("."), &["commit", "--all", "--message", message]).map(drop)
}

fn signal(args: &[&str]) -> Result {
    run(Command::new("copilotd").arg("session").args(args)).map(drop)
}
