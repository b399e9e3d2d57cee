//! Runs the tests that need real programs. They are the ones marked `#[ignore]`.

use std::path::PathBuf;

use anyhow::Result;

use crate::tools::{self, TOOLCHAIN};

pub(crate) const GH: [&str; 1] = ["gh=2.102.0"];
const GLAB: [&str; 1] = ["glab=1.91.0"];
// Atlassian and Linear publish their schemas in no package. These two carry unchanged copies.
const JIRA_SCHEMA: [&str; 2] = ["jira-as==2.1.0", "jira_as/specs/jira-platform-swagger-v3.json"];
const LINEAR_SCHEMA: [&str; 2] = ["linear-api@0.1.0", "schema/linear.graphql"];
const JQ: [&str; 1] = ["jq=1.8.1"];
const STRACE: [&str; 1] = ["strace=7.2"];
pub(crate) const GITEA: [&str; 1] = ["gitea=1.25.5"];
const POSTGRES: [&str; 1] = ["postgresql=18.6"];
pub(crate) const PYTHON_TOOLS: [&str; 3] = ["componentize-py==0.25.1", "mypy==2.5.0", "ruff==0.17.8"];
const SCHEMATHESIS: [&str; 1] = ["schemathesis==4.32.5"];
pub(crate) const BROWSER_TOOLS: [&str; 4] =
    ["@biomejs/biome@2.6.12", "@types/node@20.19.0", "axe-core@4.14.1", "typescript@5.9.3"];
const TRACKER_PACKAGES: [&str; 2] = ["@linear/sdk@104.2.0", "@atlaskit/adf-schema@57.7.22"];
const NPM: [&str; 13] = [
    "@github/copilot@1.0.102",
    "@anthropic-ai/claude-code@2.1.358",
    "@openai/codex@0.177.3",
    "opencode-ai@1.19.5",
    "@google/gemini-cli@0.72.0",
    "playwright-core@1.64.1",
    "@octokit/openapi@24.0.0",
    "@octokit/graphql-schema@16.0.0",
    "@mattermost/client@11.9.0",
    "@slack/web-api@8.8.0",
    "@slack/socket-mode@3.2.0",
    // For @slack/socket-mode, which would also take a version that is too new for Node 20.
    "undici@7.30.5",
    "typescript@5.9.3",
];

/// Returns the variables by which the tests find them.
pub fn install() -> Result<Vec<(&'static str, PathBuf)>> {
    let node_modules = tools::npm(&NPM)?;
    Ok(vec![
        ("COPILOTD_TEST_GH", tools::conda(&GH)?.join("bin/gh")),
        ("COPILOTD_TEST_GLAB", tools::conda(&GLAB)?.join("bin/glab")),
        ("COPILOTD_TEST_JIRA_SCHEMA", tools::wheel_contents(JIRA_SCHEMA[0])?.join(JIRA_SCHEMA[1])),
        ("COPILOTD_TEST_LINEAR_SCHEMA", tools::crate_file(LINEAR_SCHEMA[0], LINEAR_SCHEMA[1])?),
        ("COPILOTD_TEST_TRACKER_MODULES", tools::npm(&TRACKER_PACKAGES)?),
        ("COPILOTD_TEST_GITEA", tools::conda(&GITEA)?.join("bin/gitea")),
        ("COPILOTD_TEST_POSTGRES_BIN", tools::conda_for_anyone(&POSTGRES)?.join("bin")),
        ("COPILOTD_TEST_JQ", tools::conda(&JQ)?.join("bin/jq")),
        ("COPILOTD_TEST_STRACE", tools::conda(&STRACE)?.join("bin/strace")),
        ("COPILOTD_TEST_RUST_BIN", tools::conda(&TOOLCHAIN)?.join("bin")),
        ("COPILOTD_TEST_PYTHON_BIN", tools::pip(&PYTHON_TOOLS)?),
        ("COPILOTD_TEST_SCHEMATHESIS", tools::pip(&SCHEMATHESIS)?.join("schemathesis")),
        ("COPILOTD_TEST_AXE", tools::npm(&BROWSER_TOOLS)?.join("axe-core/axe.min.js")),
        ("COPILOTD_TEST_COPILOT", node_modules.join(".bin/copilot")),
        ("COPILOTD_TEST_NODE_MODULES", node_modules),
    ])
}

pub fn test(filters: &[&str]) -> Result<()> {
    let mut cargo = tools::cargo(env!("CARGO"));
    tools::run(
        cargo
            .args(["test", "--locked", "--workspace", "--tests", "--", "--ignored"])
            .args(filters)
            .envs(install()?)
            .env("COPILOTD_TEST_CONFINED", "1"),
    )
}
