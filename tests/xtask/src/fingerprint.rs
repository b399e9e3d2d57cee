//! A hash of all that goes into the components, so that a plain test can tell when they are out of date.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};
use toml::{Table, Value};

use crate::components;
use crate::tools::TOOLCHAIN;
use crate::workspace_root;

pub fn of_sources() -> Result<String> {
    let root = workspace_root();
    let mut hash = Sha256::new();
    hash.update(TOOLCHAIN.join(" "));
    hash.update(read_toml("Cargo.toml")?["profile"]["plugin"].to_string());
    add_files(&mut hash, &root.join("wit"))?;
    add_files(&mut hash, &root.join("tests/rogues/mischief.rs"))?;
    for package in
        &components::all().map(|one| format!("{}/{}", one.folder, one.name)).chain(["sdk".into()]).collect::<Vec<_>>()
    {
        add_files(&mut hash, &root.join(package).join("Cargo.toml"))?;
        add_files(&mut hash, &root.join(package).join("src"))?;
    }
    for package in locked_dependencies(&components::all().map(|component| component.package).collect::<Vec<_>>())? {
        hash.update(package);
    }
    Ok(format!("{:x}", hash.finalize()))
}

fn add_files(hash: &mut Sha256, path: &Path) -> Result<()> {
    if path.is_file() {
        hash.update(path.file_name().unwrap_or_default().as_encoded_bytes());
        hash.update(fs::read_to_string(path)?.replace("\r\n", "\n"));
        return Ok(());
    }
    let entries = fs::read_dir(path)?.map(|entry| Ok(entry?.file_name())).collect::<Result<BTreeSet<_>>>()?;
    let mut visible = entries.iter().filter(|name| !name.as_encoded_bytes().starts_with(b"."));
    visible.try_for_each(|name| add_files(hash, &path.join(name)))
}

fn read_toml(name: &str) -> Result<Table> {
    Ok(fs::read_to_string(workspace_root().join(name))?.parse()?)
}

/// `name version` of the roots, and of all that the lockfile says they depend on.
fn locked_dependencies(roots: &[String]) -> Result<BTreeSet<String>> {
    let lockfile = read_toml("Cargo.lock")?;
    let packages = lockfile["package"].as_array().context("the lockfile lists no packages")?;
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let full_name = |package: &Value| format!("{} {}", text(&package["name"]), text(&package["version"]));
    let (mut found, mut wanted) = (BTreeSet::new(), roots.to_vec());
    while let Some(name) = wanted.pop() {
        let package = packages.iter().find(|package| text(&package["name"]) == name || full_name(package) == name);
        let package = package.with_context(|| format!("{name} is not in the lockfile"))?;
        if found.insert(full_name(package)) {
            wanted.extend(package.get("dependencies").and_then(Value::as_array).into_iter().flatten().map(text));
        }
    }
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn depends_on(root: &str, dependency: &str) -> bool {
        let all = locked_dependencies(&[root.to_owned()]).unwrap();
        all.iter().any(|package| package.split(' ').next() == Some(dependency))
    }

    #[test]
    fn plugins_are_run_by_wasmtime_and_never_loaded_as_libraries() {
        assert!(depends_on("copilotd", "wasmtime"));
        assert!(!depends_on("copilotd", "libloading"));
    }

    #[test]
    fn the_layers_keep_their_distance() {
        for (layer, forbidden) in [("copilotd-core", "tokio"), ("copilotd-daemon", "wasmtime")] {
            assert!(!depends_on(layer, forbidden), "{layer} must not depend on {forbidden}");
        }
    }
}
