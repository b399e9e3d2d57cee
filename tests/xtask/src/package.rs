//! Packs the crates for a registry. Some embed files from outside their folders, so this works on a copy that has those
//! inside.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::{target_folder, tools, workspace_root};

/// A crate's folder, and the files from elsewhere that it gets under `bundled/`.
const BUNDLED: [(&str, &[&str]); 3] = [
    ("sdk", &["wit/"]),
    ("host/crates/plugins", &["wit/", "plugins/dist/"]),
    ("host", &["wit/", "sdk/src/", "sdk/examples/", "sdk/Cargo.toml"]),
];
/// A source file, a path in it, and that path in the copy.
const REDIRECTED: [(&str, &str, &str); 6] = [
    ("sdk/src/bindings.rs", "\"../wit\"", "\"bundled/wit\""),
    ("host/crates/plugins/src/bindings.rs", "\"../../../wit\"", "\"bundled/wit\""),
    ("host/crates/plugins/src/catalogue.rs", "\"../../../../", "\"../bundled/"),
    ("host/src/commands/plugin/new.rs", "$CARGO_MANIFEST_DIR/../", "$CARGO_MANIFEST_DIR/bundled/"),
    ("host/src/commands/plugin/new.rs", "\"../../../../", "\"../../../bundled/"),
    ("host/src/commands/plugin/new.rs", "sdk/Cargo.toml\");", "sdk/Cargo.toml.in\");"),
];

/// `options` are for `cargo package`.
pub fn run(options: &[&str]) -> Result<()> {
    let copy = target_folder().join("publishable");
    let _ = fs::remove_dir_all(&copy);
    let listing = tools::output(Command::new("git").args(["ls-files", "-z"]).current_dir(workspace_root()))?;
    let files: Vec<&str> = listing.split_terminator('\0').collect();
    for file in &files {
        place(file, &copy.join(file))?;
        for (folder, _) in BUNDLED.iter().filter(|(_, wanted)| wanted.iter().any(|start| file.starts_with(start))) {
            // Cargo leaves out any folder that has a manifest.
            place(file, &copy.join(folder).join("bundled").join(file.replace("Cargo.toml", "Cargo.toml.in")))?;
        }
    }
    for (file, from, to) in REDIRECTED {
        let text = fs::read_to_string(copy.join(file))?;
        ensure!(text.contains(from), "{file} no longer has {from}; correct {}", file!());
        fs::write(copy.join(file), text.replace(from, to))?;
    }
    let mut cargo = tools::cargo(env!("CARGO"));
    cargo.args(["package", "--locked", "--allow-dirty", "--target-dir"]).arg(target_folder()).args(options);
    for manifest in files.iter().filter(|file| file.ends_with("/Cargo.toml")) {
        let parsed: toml::Table = fs::read_to_string(copy.join(manifest))?.parse()?;
        if parsed["package"].get("publish").is_none() {
            place("LICENSE", &copy.join(manifest).with_file_name("LICENSE"))?;
            cargo.arg("--package").args(parsed["package"]["name"].as_str());
        }
    }
    tools::run(cargo.current_dir(&copy))?;
    println!("To publish them, run `cargo publish --workspace --allow-dirty` in {}", copy.display());
    Ok(())
}

fn place(file: &str, to: &Path) -> Result<()> {
    fs::create_dir_all(to.parent().unwrap_or(to))?;
    fs::copy(workspace_root().join(file), to).map(drop).with_context(|| file.to_owned())
}
