//! Proposes `afterCreate` and `verify` from the files in the clones.

use std::fs;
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

/// Likewise for its tests. Each has a text that the file must have, since a manifest alone does not mean that there are any.
const TESTS: [&[(&str, &str, &str)]; 5] = [
    &[("Cargo.toml", "", "cargo test --workspace")],
    &[("package.json", r#""test""#, "npm test")],
    &[
        ("uv.lock", "pytest", "uv run pytest"),
        ("poetry.lock", "pytest", "poetry run pytest"),
        ("requirements.txt", "pytest", ".venv/bin/python -m pytest"),
    ],
    &[("go.mod", "", "go test ./...")],
    &[("Gemfile.lock", "rspec", "bundle exec rspec")],
];
/// What `npm init` writes in the place of tests.
const NO_TESTS: &str = "no test specified";

/// An agent can reach only those package hosts that this hook has used. Empty if no clone has a lock file.
pub fn after_create(clones: &[PathBuf]) -> String {
    let steps = INSTALLERS.iter().map(|choices| choices.iter().map(|&(file, command)| (file, "", command)).collect());
    script(clones, steps)
}

/// Empty if no clone has tests of a kind that is known.
pub fn verify(clones: &[PathBuf]) -> String {
    script(clones, TESTS.iter().map(|choices| choices.to_vec()))
}

/// Each step looks for its file, since the line is for every rule's repositories.
fn script<'a>(clones: &[PathBuf], steps: impl Iterator<Item = Vec<(&'a str, &'a str, &'a str)>>) -> String {
    // Windows has no sandbox to open hosts in, and another shell.
    let clones = if cfg!(windows) { &[] } else { clones };
    let step = |choices: Vec<(&str, &str, &str)>| {
        let has = |clone: &PathBuf, (file, wanted, _): &(&str, &str, &str)| {
            fs::read_to_string(clone.join(file)).is_ok_and(|text| text.contains(wanted) && !text.contains(NO_TESTS))
        };
        let first_in = |clone| choices.iter().find(|choice| has(clone, choice));
        let needed = choices.iter().filter(|choice| clones.iter().any(|clone| first_in(clone) == Some(choice)));
        let branches: Vec<String> =
            needed.map(|(file, _, command)| format!("if [ -f {file} ]; then {command}; ")).collect();
        (!branches.is_empty()).then(|| branches.join("el") + "fi")
    };
    steps.filter_map(step).collect::<Vec<_>>().join(" && ")
}
