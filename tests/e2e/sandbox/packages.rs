//! Real package managers and toolchains, with the test's own package server and nothing configured but `afterCreate`.

use std::path::{Path, PathBuf};
use std::{env, fs};

use copilotd_testkit::internet::{Answer, Internet};
use copilotd_testkit::real;
use serde_json::json;

use super::{outside, sh};
use crate::support::{REPO, World, assert_has};

const SERVER: &str = "https://packages.invalid";

/// It serves the folder `served`. `programs` is put on the daemon's PATH.
fn world_with(programs: &Path, project: &[(&str, &str)]) -> (World, Internet) {
    let mut world = World::new();
    let served = world.path("served");
    let internet = Internet::start(move |seen| {
        let file = served.join(seen.route.trim_start_matches("GET packages.invalid/"));
        fs::read(file.join("index.html")).or(fs::read(file)).map_or(Answer::Status(404), Answer::File)
    });
    world.env.extend(internet.env(&world.path("company.pem")));
    world.env.insert("PATH".into(), format!("{}:{}", programs.display(), world.env["PATH"]));
    for (path, text) in project {
        world.forge.commit_file(REPO, "main", path, text);
    }
    (world, internet)
}

fn installs_and_passes(mut world: World, after_create: &str, test: &str, passed: &str) {
    world.configure(|config| config["workspaceHooks"] = json!({ "afterCreate": after_create }));
    let mut run = world.first_run();
    assert_has(&sh(&mut run, test).ok(), passed);
    assert_eq!(world.info(1)["refused"], json!([]));
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn a_rust_project_builds_with_rustup_and_the_next_session_finds_its_crates() {
    let in_home = |variable, usual| env::var_os(variable).map_or(env::home_dir().unwrap().join(usual), PathBuf::from);
    let project = [
        (
            "Cargo.toml",
            "[package]\nname = 'app'\nedition = '2021'\n[dependencies]\ngreet = { version = '1', registry = 'own' }",
        ),
        (".cargo/config.toml", &format!("[registries.own]\nindex = 'sparse+{SERVER}/'")),
        ("src/lib.rs", "#[test]\nfn greets() { assert_eq!(greet::WORD, 7) }"),
    ];
    let (mut world, internet) = world_with(&in_home("CARGO_HOME", ".cargo").join("bin"), &project);
    world.env.insert("RUSTUP_HOME".into(), in_home("RUSTUP_HOME", ".rustup").display().to_string());
    let toolchain = env::var("RUSTUP_TOOLCHAIN").unwrap();
    world.forge.commit_file(REPO, "main", "rust-toolchain", &toolchain);
    world.write("greet-1.0.0/Cargo.toml", "[package]\nname = 'greet'\nversion = '1.0.0'");
    world.write("greet-1.0.0/src/lib.rs", "pub const WORD: u8 = 7;");
    world.write("served/config.json", &json!({ "dl": format!("{SERVER}/{{crate}}.crate") }).to_string());
    let checksum =
        outside(&world, "tar czf served/greet.crate greet-1.0.0 && sha256sum served/greet.crate | cut -c-64");
    let entry =
        json!({ "name": "greet", "vers": "1.0.0", "deps": [], "features": {}, "cksum": checksum, "yanked": false });
    world.write("served/gr/ee/greet", &entry.to_string());
    world.configure(|config| config["workspaceHooks"] = json!({ "afterCreate": "cargo fetch" }));
    let mut first = world.first_run();
    assert_has(&sh(&mut first, "cargo test").ok(), "greets ... ok");

    world.open_issue();
    assert_has(&sh(&mut world.next_run(), "cargo test").ok(), "greets ... ok");
    assert_eq!(internet.seen().iter().filter(|seen| seen.route.ends_with(".crate")).count(), 1);
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn a_node_project_installs_and_passes_its_tests() {
    let manifest = json!({ "dependencies": { "greet": "1" }, "scripts": { "test": "node test.js" } }).to_string();
    let project = [
        ("package.json", &*manifest),
        (".npmrc", &format!("registry={SERVER}/\naudit=false")),
        ("test.js", "console.log(require('greet'))"),
    ];
    let (world, _internet) = world_with(which::which("node").unwrap().parent().unwrap(), &project);
    world.write("package/package.json", r#"{"name": "greet", "version": "1.0.0"}"#);
    world.write("package/index.js", "module.exports = 'It greets.'");
    let version = json!({ "name": "greet", "version": "1.0.0", "dist": { "tarball": format!("{SERVER}/greet.tgz") } });
    world.write("served/greet", &json!({ "name": "greet", "versions": { "1.0.0": version } }).to_string());
    outside(&world, "tar czf served/greet.tgz package");
    installs_and_passes(world, "npm install", "npm test", "It greets.");
}

#[test]
#[ignore = "needs real programs: run `cargo xtask test-real`"]
fn a_python_project_installs_and_passes_its_tests() {
    let test =
        "import greet, unittest\nclass Test(unittest.TestCase):\n  def test(self): self.assertEqual(greet.WORD, 7)";
    let project = [("requirements.txt", &*format!("--index-url {SERVER}/\ngreet")), ("test_app.py", test)];
    let (world, _internet) = world_with(&real::python_bin(), &project);
    let wheel = "greet-1.0-py3-none-any.whl";
    world.write("greet.py", "WORD = 7");
    world.write("greet-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: greet\nVersion: 1.0\n");
    world.write("greet-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n");
    world.write("greet-1.0.dist-info/RECORD", "");
    world.write("served/greet/index.html", &format!("<!DOCTYPE html><a href='/{wheel}'>{wheel}</a>"));
    outside(&world, &format!("python3 -m zipfile -c served/{wheel} greet.py greet-1.0.dist-info"));
    let after_create = "python3 -m venv ~/venv && ~/venv/bin/pip install -r requirements.txt";
    installs_and_passes(world, after_create, "~/venv/bin/python -m unittest 2>&1", "Ran 1 test");
}
