//! Builds the first-party components. They are committed, so that installing copilotd needs no WebAssembly toolchain.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::{fingerprint, tools, workspace_root};

/// Each is in `FOLDER/NAME`, is the package `copilotd-plugin-PREFIXNAME`, and is built into `FOLDER/dist`.
const GROUPS: [(&str, &str, &[&str]); 2] = [
    (
        "plugins",
        "",
        &["branch", "gitea", "github", "gitlab", "jira", "linear", "local", "mattermost", "slack", "trust"],
    ),
    ("tests/rogues", "rogue-", &["branch", "source", "trust"]),
];
const TARGET: &str = "wasm32-unknown-unknown";
const FINGERPRINT_FILE: &str = "sources.sha256";

pub(crate) struct Component {
    pub folder: &'static str,
    pub name: &'static str,
    pub package: String,
}

pub(crate) fn all() -> impl Iterator<Item = Component> {
    GROUPS.into_iter().flat_map(|(folder, prefix, names)| {
        names.iter().map(move |name| Component { folder, name, package: format!("copilotd-plugin-{prefix}{name}") })
    })
}

pub fn rebuild() -> Result<()> {
    for (file, component) in build()? {
        println!("{file}: {} bytes", component.len());
        fs::write(workspace_root().join(file), component)?;
    }
    Ok(fs::write(dist().join(FINGERPRINT_FILE), fingerprint::of_sources()? + "\n")?)
}

pub fn compare() -> Result<()> {
    for (file, component) in build()? {
        let committed = fs::read(workspace_root().join(&file))?;
        ensure!(committed == component, "{file} differs from its sources; run `cargo xtask plugins`");
        println!("{file}: identical");
    }
    Ok(())
}

pub fn lint() -> Result<()> {
    tools::run(guest_cargo("clippy")?.args(["--package", "copilotd-sdk", "--", "--deny", "warnings"]))
}

fn dist() -> PathBuf {
    workspace_root().join("plugins/dist")
}

fn target_dir() -> PathBuf {
    workspace_root().join("target/components")
}

fn build() -> Result<Vec<(String, Vec<u8>)>> {
    tools::run(&mut guest_cargo("build")?)?;
    let encode = |Component { folder, name, package }| {
        let module = fs::read(target_dir().join(format!("{TARGET}/plugin/{}.wasm", package.replace('-', "_"))))?;
        let component = wit_component::ComponentEncoder::default().module(&module)?.validate(true).encode()?;
        Ok((format!("{folder}/dist/{name}.wasm"), component))
    };
    all().map(encode).collect()
}

fn guest_cargo(subcommand: &str) -> Result<Command> {
    let mut cargo = tools::pinned_cargo()?;
    cargo
        .args([subcommand, "--locked", "--profile", "plugin", "--target", TARGET, "--target-dir"])
        .arg(target_dir())
        .args(all().map(|component| format!("--package={}", component.package)))
        // An incremental build gives other bytes.
        .env("CARGO_INCREMENTAL", "0")
        .env("CARGO_ENCODED_RUSTFLAGS", path_remappings()?.join("\x1f"));
    Ok(cargo)
}

/// Panic messages hold source paths, which must not depend on the machine.
fn path_remappings() -> Result<Vec<String>> {
    let mut flags = vec![format!("--remap-path-prefix={}=/src", workspace_root().display())];
    for registry in tools::registry_folders()? {
        flags.push(format!("--remap-path-prefix={}=/deps", registry.display()));
    }
    Ok(flags)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_committed_components_were_built_from_these_sources() {
        let recorded = fs::read_to_string(dist().join(FINGERPRINT_FILE)).unwrap();
        assert_eq!(recorded.trim(), fingerprint::of_sources().unwrap(), "run `cargo xtask plugins`");
    }
}
