//! A new project is one of the SDK's examples under another name, with its own copy of the SDK or the WIT.

use std::fs;
use std::path::{Path, PathBuf};

use copilotd_config::check_plugin_name;
use copilotd_service::{Context, Failure, Result};
use include_dir::{Dir, include_dir};

use crate::output::say;

static SDK: Dir = include_dir!("$CARGO_MANIFEST_DIR/../sdk/src");
static WIT: Dir = include_dir!("$CARGO_MANIFEST_DIR/../wit");
const SDK_MANIFEST: &str = include_str!("../../../../sdk/Cargo.toml");

macro_rules! example {
    ($name:literal, $($file:literal),+) => {
        ($name, &[$(($file, include_str!(concat!("../../../../sdk/examples/", $name, "/", $file)))),+])
    };
}

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// The plugin's name, which is also its new folder's
    name: String,
    /// What it does
    #[arg(long, ignore_case = true)]
    kind: KindFlag,
    /// What it is written in
    #[arg(long, ignore_case = true, default_value = "rust")]
    lang: Language,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum KindFlag {
    Source,
    Trust,
    Branch,
    Chat,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Language {
    Rust,
    Python,
}

pub fn execute(Args { name, kind, lang }: Args) -> Result {
    check_plugin_name(&name).map_err(Failure::usage)?;
    let (example, sources) = example(kind, lang);
    let renamed =
        |text: &str| text.replace(&format!("\"{example}\""), &format!("\"{name}\"")).replace("../../../wit", "wit");
    let mut files: Vec<(PathBuf, String)> = sources.iter().map(|(path, text)| (path.into(), renamed(text))).collect();
    let (tests, ignored) = match lang {
        Language::Rust => {
            files.push(("Cargo.toml".into(), cargo_manifest(&name)));
            files.push(("vendor/copilotd-sdk/Cargo.toml".into(), sdk_manifest()));
            copy(&SDK, Path::new("vendor/copilotd-sdk/src"), &mut files);
            copy(&WIT, Path::new("vendor/wit"), &mut files);
            ("cargo test", "/target\n")
        }
        Language::Python => {
            copy(&WIT, Path::new("wit"), &mut files);
            ("python3 -m unittest", "__pycache__/\n")
        }
    };
    let settings = r#" --settings '{"url": "ADDRESS", "token": {"env": "TOKEN"}}'"#;
    let sample = match kind {
        KindFlag::Source => format!(" --repo PROJECT{settings}"),
        KindFlag::Chat => settings.into(),
        KindFlag::Trust | KindFlag::Branch => String::new(),
    };
    let steps = format!(
        "{tests}\ncopilotd plugin build\ncopilotd plugin test {name}.wasm{sample}\ncopilotd plugin install {name}.wasm"
    );
    files.push((".gitignore".into(), format!("{ignored}/*.wasm\n")));
    files.push(("README.md".into(), format!("# {name}\n\nA plugin for copilotd.\n\n```sh\n{steps}\n```\n")));

    let folder = Path::new(&name);
    fs::create_dir(folder).context(format!("the folder {name} cannot be made")).or_hint("choose another name")?;
    for (path, text) in files.into_iter().map(|(path, text)| (folder.join(path), text)) {
        fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| fs::write(&path, text))
            .context(path.display())?;
    }
    let ((first_file, _), steps) = (sources[0], steps.replace('\n', "\n  "));
    say(format!("Made {name}. Start at {name}/{first_file}, and then:\n\n  cd {name}\n  {steps}"));
    Ok(())
}

fn example(kind: KindFlag, language: Language) -> (&'static str, &'static [(&'static str, &'static str)]) {
    use KindFlag::{Branch, Chat, Source, Trust};
    use Language::{Python, Rust};
    match (language, kind) {
        (Rust, Source) => example!("tracker", "src/lib.rs", "src/tests.rs"),
        (Rust, Trust) => example!("team", "src/lib.rs", "src/tests.rs"),
        (Rust, Branch) => example!("branch-names", "src/lib.rs", "src/tests.rs"),
        (Rust, Chat) => example!("plain-chat", "src/lib.rs", "src/tests.rs"),
        (Python, Chat) => example!("python-chat", "app.py", "logic.py", "test_logic.py", "pyproject.toml"),
        (Python, Source) => example!("python-source", "app.py", "logic.py", "test_logic.py", "pyproject.toml"),
        (Python, Trust) => example!("python-trust", "logic.py", "app.py", "test_logic.py", "pyproject.toml"),
        (Python, Branch) => example!("python-branch", "logic.py", "app.py", "test_logic.py", "pyproject.toml"),
    }
}

fn copy(folder: &Dir, to: &Path, files: &mut Vec<(PathBuf, String)>) {
    files.extend(folder.files().filter_map(|file| Some((to.join(file.path()), file.contents_utf8()?.into()))));
    folder.dirs().for_each(|inner| copy(inner, to, files));
}

/// The new project is a workspace of its own, so it also builds inside someone else's.
fn cargo_manifest(name: &str) -> String {
    format!(
        r#"[package]
name = "{name}"
version = "0.1.0"
edition = "2024"

[lib]
crate-type = ["cdylib"]

[dependencies]
copilotd-sdk = {{ path = "vendor/copilotd-sdk" }}
serde = {{ version = "1", features = ["derive"] }}
serde_json = "1"

[workspace]

[profile.release]
opt-level = "s"
lto = true
strip = true
"#
    )
}

/// The SDK's manifest, with what it inherits from this workspace written out.
fn sdk_manifest() -> String {
    let inherited = [
        ("edition.workspace = true", r#"edition = "2024""#.to_owned()),
        ("rust-version.workspace = true", format!(r#"rust-version = "{}""#, env!("CARGO_PKG_RUST_VERSION"))),
        ("license.workspace = true", format!(r#"license = "{}""#, env!("CARGO_PKG_LICENSE"))),
        ("serde.workspace = true", r#"serde = { version = "1", features = ["derive"] }"#.into()),
        ("serde_json.workspace = true", r#"serde_json = "1""#.into()),
        ("[lints]\nworkspace = true\n", String::new()),
    ];
    inherited.iter().fold(SDK_MANIFEST.into(), |text, (from, to)| text.replace(from, to))
}
