//! Proposes `afterCreate` and `verify` from the files in the clones.

use std::fs;
use std::path::{Path, PathBuf};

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
const TESTS: [&[Choice]; 5] = [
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

/// A file, a text that it must have, and the command for it.
type Choice = (&'static str, &'static str, &'static str);

/// An agent can reach only those package hosts that this hook has used. Empty if no clone has a lock file.
pub fn after_create(clones: &[PathBuf]) -> String {
    let steps = INSTALLERS.iter().map(|choices| choices.iter().map(|&(file, command)| (file, "", command)).collect());
    script(usable(clones), steps)
}

/// The line is for every rule's repositories, and must not pass by running nothing. So it is empty unless each clone
/// has tests of a kind that is known.
pub fn verify(clones: &[PathBuf]) -> String {
    let tests_of = |clone: &PathBuf| -> Vec<Choice> {
        let has_packages = INSTALLERS[1].iter().any(|(file, _)| clone.join(file).exists());
        let found = TESTS.iter().filter_map(|choices| first_in(clone, choices));
        found.filter(|(file, ..)| has_packages || *file != "package.json").collect()
    };
    let all: Vec<Vec<Choice>> = usable(clones).iter().map(tests_of).collect();
    match &all[..] {
        _ if all.is_empty() || all.iter().any(Vec::is_empty) => String::new(),
        [first, rest @ ..] if rest.iter().all(|other| other == first) => {
            first.iter().map(|(.., command)| *command).collect::<Vec<_>>().join(" && ")
        }
        _ => {
            let is_used = |choice: &Choice| all.iter().any(|tests| tests.contains(choice));
            let steps = TESTS.iter().map(|choices| choices.iter().copied().filter(is_used).collect::<Vec<_>>());
            let files: Vec<String> = steps.clone().flatten().map(|(file, ..)| format!("[ -f {file} ]")).collect();
            format!("({}) && {}", files.join(" || "), script(clones, steps))
        }
    }
}

/// Windows has no sandbox to open hosts in, and another shell.
fn usable(clones: &[PathBuf]) -> &[PathBuf] {
    if cfg!(windows) { &[] } else { clones }
}

fn first_in(clone: &Path, choices: &[Choice]) -> Option<Choice> {
    choices.iter().copied().find(|(file, wanted, _)| {
        let text = fs::read(clone.join(file)).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        text.is_ok_and(|text| text.contains(wanted) && !text.contains(NO_TESTS))
    })
}

/// Each step looks for its file, since the line is for every rule's repositories.
fn script(clones: &[PathBuf], steps: impl Iterator<Item = Vec<Choice>>) -> String {
    let step = |choices: Vec<Choice>| {
        let needed =
            choices.iter().filter(|choice| clones.iter().any(|clone| first_in(clone, &choices) == Some(**choice)));
        let branches: Vec<String> =
            needed.map(|(file, _, command)| format!("if [ -f {file} ]; then {command}; ")).collect();
        (!branches.is_empty()).then(|| branches.join("el") + "fi")
    };
    steps.filter_map(step).collect::<Vec<_>>().join(" && ")
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn the_proposed_verify_cannot_pass_by_running_nothing() {
        let root = tempfile::tempdir().unwrap();
        let [rust, node, unlocked] =
            [&["Cargo.toml"][..], &["package.json", "yarn.lock"], &["package.json"]].map(|files| {
                let clone = root.path().join(files.concat());
                fs::create_dir(&clone).unwrap();
                files.iter().for_each(|file| fs::write(clone.join(file), r#""test": "jest""#).unwrap());
                clone
            });
        assert_eq!(verify(&[rust.clone(), rust.clone()]), "cargo test --workspace");
        assert_eq!(verify(&[rust.clone(), unlocked]), "");
        let mixed = verify(&[rust, node]);
        assert!(mixed.contains("cargo test") && mixed.contains("npm test"), "{mixed}");
        let elsewhere = std::process::Command::new("sh").args(["-c", &mixed]).current_dir(&root).status();
        assert!(!elsewhere.unwrap().success());
    }
}
