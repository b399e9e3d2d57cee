//! Proposes `afterCreate`. An agent can reach only those package hosts that this hook has used.

use std::path::PathBuf;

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
pub fn proposal(clones: &[PathBuf]) -> String {
    // Windows has no sandbox to open hosts in, and another shell.
    let clones = if cfg!(windows) { &[] } else { clones };
    let step = |choices: &&[(&str, &str)]| {
        let first_in = |clone: &PathBuf| choices.iter().find(|(file, _)| clone.join(file).is_file());
        let needed = choices.iter().filter(|choice| clones.iter().any(|clone| first_in(clone) == Some(choice)));
        let branches: Vec<String> =
            needed.map(|(file, command)| format!("if [ -f {file} ]; then {command}; ")).collect();
        (!branches.is_empty()).then(|| branches.join("el") + "fi")
    };
    INSTALLERS.iter().filter_map(step).collect::<Vec<_>>().join(" && ")
}
