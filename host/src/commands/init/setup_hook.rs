//! Proposes `afterCreate`. An agent can reach only those package hosts that this hook has used.

use std::path::PathBuf;

use copilotd_config::Config;
use copilotd_service::daemon::wiring;

/// For each language, the files that say how its packages are installed. The first that is there counts.
const INSTALLERS: [&[(&str, &str)]; 6] = [
    &[("Cargo.lock", "cargo fetch --locked")],
    &[
        ("pnpm-lock.yaml", "pnpm install --frozen-lockfile"),
        ("yarn.lock", "yarn install --frozen-lockfile"),
        ("bun.lock", "bun install --frozen-lockfile"),
        ("package-lock.json", "npm ci"),
    ],
    &[
        ("uv.lock", "uv sync --locked"),
        ("poetry.lock", "poetry install"),
        (
            "requirements.txt",
            "python3 -m venv .venv && echo '*' > .venv/.gitignore && .venv/bin/pip install -r requirements.txt",
        ),
    ],
    &[("go.sum", "go mod download")],
    &[("Gemfile.lock", "bundle config set --global path ~/gems && bundle install")],
    &[("composer.lock", "composer install")],
];

/// Empty if none of the repositories' clones has a lock file. Each step looks for its file, since the hook is for every rule's repositories.
pub async fn proposal(config: &Config, repos: &[String]) -> String {
    let (worktrees, mut clones) = (wiring::worktrees(config, None, None), Vec::new());
    // Windows has no sandbox to open hosts in, and another shell.
    for repo in repos.iter().filter(|_| !cfg!(windows)) {
        clones.push(worktrees.likely_clone(repo).await);
    }
    let step = |choices: &&[(&str, &str)]| {
        let first_in = |clone: &PathBuf| choices.iter().find(|(file, _)| clone.join(file).is_file());
        let needed = choices.iter().filter(|choice| clones.iter().any(|clone| first_in(clone) == Some(choice)));
        let branches: Vec<String> =
            needed.map(|(file, command)| format!("if [ -f {file} ]; then {command}; ")).collect();
        (!branches.is_empty()).then(|| branches.join("el") + "fi")
    };
    INSTALLERS.iter().filter_map(step).collect::<Vec<_>>().join(" && ")
}
