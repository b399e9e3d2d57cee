//! Proposes `afterCreate`. An agent can reach only those package hosts that this hook has used.

use copilotd_config::Config;

use crate::daemon::wiring;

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

/// Empty if no clone of these has a lock file.
pub async fn proposal(config: &Config, repos: &[String]) -> String {
    let (worktrees, mut found) = (wiring::worktrees(config, None, None), Vec::new());
    for repo in repos {
        let clone = worktrees.likely_clone(repo).await;
        found.push(INSTALLERS.map(|choices| choices.iter().find(|(file, _)| clone.join(file).is_file())));
    }
    let steps = INSTALLERS.iter().copied().flatten().filter_map(|installer @ (file, command)| {
        match found.iter().filter(|of_repo| of_repo.contains(&Some(installer))).count() {
            0 => None,
            count if count == repos.len() => Some(command.to_string()),
            _ => Some(format!("if [ -f {file} ]; then {command}; fi")),
        }
    });
    steps.collect::<Vec<_>>().join(" && ")
}
