//! `plugin install`, `list`, `info` and `remove`, and which components are accepted.

use std::fs;

use copilotd_testkit::page::Page;
use serde_json::json;

use crate::support::{REPO, Terminal, World, assert_has, rogue};

/// The fixture with some text replaced by as many other bytes, as if it had been built otherwise.
pub fn patched(world: &World, kind: &str, changes: &[(&str, &str)]) -> String {
    let mut bytes = fs::read(rogue(kind)).unwrap();
    for (from, to) in changes {
        let starts: Vec<usize> =
            (0..bytes.len()).filter(|start| bytes[*start..].starts_with(from.as_bytes())).collect();
        assert!(!starts.is_empty(), "{from}");
        starts.into_iter().for_each(|start| bytes[start..start + from.len()].copy_from_slice(to.as_bytes()));
    }
    fs::write(world.path("patched.wasm"), bytes).unwrap();
    "patched.wasm".into()
}

fn installed(world: &World) -> Vec<String> {
    let all = world.typed("plugin list --json").json();
    all.as_array()
        .unwrap()
        .iter()
        .filter(|plugin| plugin["sha256"].is_string())
        .map(|plugin| plugin["name"].as_str().unwrap().into())
        .collect()
}

#[test]
fn installing_needs_consent_and_an_upgrade_only_if_it_asks_for_more() {
    let world = World::new();
    let unasked = world.cli(&["plugin", "install", &rogue("source")]);
    for part in [
        "the server that you set as `url`, with the secret that you set as `token`",
        "the folder that you set as `folder`",
    ] {
        assert_has(&unasked.stdout, part);
    }
    unasked.fails_with(&["nothing was installed", "--yes"]);
    assert_eq!(installed(&world), [""; 0]);
    let mut terminal = Terminal::open(&world, &["plugin", "install", &rogue("source")]);
    terminal.answer("Install it?", "y\r");
    assert_eq!((terminal.finish(), installed(&world)), (0, vec!["rogue-source".into()]));

    let digest = || world.typed("plugin info rogue-source --json").json()["installed"]["sha256"].clone();
    let first = digest();
    let other_file = patched(&world, "source", &[("A task", "A TASk")]);
    world.cli(&["plugin", "install", &other_file]).fails_with(&["Replace the `rogue-source` that came from"]);
    world.cli(&["plugin", "install", "--yes", &other_file]).ok();
    world.cli(&["plugin", "install", &patched(&world, "source", &[("A task", "A TASK")])]).ok();
    let second = digest();
    world
        .cli(&["plugin", "install", &patched(&world, "source", &[("second", "beyond")])])
        .fails_with(&["asks for more"]);
    assert!(first != second && second == digest());
    assert_eq!(fs::read_dir(world.home().join("plugins")).unwrap().count(), 2);
}

#[test]
fn a_url_needs_the_right_digest() {
    let world = World::new();
    let page = Page::serving(fs::read(rogue("trust")).unwrap());
    let install = |more: &str| world.typed(&format!("plugin install --yes {}/trust.wasm?key=canary{more}", page.url()));
    assert_has(&install("").stderr, "needs --sha256");
    assert_eq!(page.seen().len(), 0);
    install(" --sha256 0123").fails_with(&["another SHA-256"]);
    world.typed("plugin install --yes ftp://127.0.0.1:1/a --sha256 0").fails_with(&["only an https address"]);
    assert_eq!(installed(&world), [""; 0]);
    let digest = copilotd_plugins::sha256(&fs::read(rogue("trust")).unwrap()).to_uppercase();
    install(&format!(" --sha256 {digest}")).ok();
    assert!(!world.typed("plugin info rogue-trust").ok().contains("canary"));
}

#[test]
fn a_running_daemon_obeys_a_new_plugin_and_its_upgrade_and_keeps_it_while_it_is_used() {
    let mut world = World::new();
    world.forge.commit_file(REPO, "main", "TRUSTED", "nobody");
    let mut run = world.first_run();
    run.run("copilotd", &["plugin", "install", "--yes", &rogue("trust")], "").fails_with(&["an agent may not"]);
    // The policy reads the default branch, which an agent's own commit is not on.
    run.commit("TRUSTED", "stranger");
    run.ask("Which one?");
    drop(run);
    world.typed("rules update Default --trust-level rogue-trust").fails_with(&["not a known trustLevel"]);
    world.install_rogue("trust");
    world.typed("config --set plugins.rogue-trust.mischief=file").ok();
    world.typed("rules update Default --trust-level rogue-trust --add-trusted-bot helper").ok();
    world.forge.comment(REPO, 1, "stranger", "Too early.");
    world.await_event(1, "ignored a comment by stranger: is not in TRUSTED");
    world.forge.commit_file(REPO, "main", "TRUSTED", "stranger");
    world.forge.comment(REPO, 1, "stranger", "That one.");
    world.next_run().ask("Really?");
    world.forge.comment(REPO, 1, "helper[bot]", "A finding.");
    world.next_run().ask("Really?");

    world.typed("config --set plugins.rogue-trust.mischief=").ok();
    world.await_trouble("the plugin `rogue-trust` refuses its settings: `mischief` is missing; add it");
    world.cli(&["plugin", "install", &rogue("trust")]).fails_with(&["does not take the settings"]);
    world.typed("config --set plugins.rogue-trust.mischief=file").ok();
    world.cli(&["plugin", "install", "--yes", &patched(&world, "trust", &[("TRUSTED", "FRIENDS")])]).ok();
    world.forge.comment(REPO, 1, "stranger", "Again.");
    world.await_event(1, "is not in FRIENDS");

    world.typed("plugin remove rogue-trust").fails_with(&["used by: rule Default"]);
    world.typed("plugin remove github").fails_with(&["built in"]);
    world.typed("rules update Default --trust-level=").ok();
    world.typed("plugin remove rogue-trust").ok();
    assert_eq!(installed(&world), [""; 0]);
}

#[test]
fn every_compatible_version_loads_and_a_newer_one_is_called_that() {
    let world = World::new();
    let install =
        |changes: &[(&str, &str)]| world.cli(&["plugin", "install", "--yes", &patched(&world, "trust", changes)]);
    install(&[("@0.1.1", "@0.1.7")]).ok();
    assert_eq!(world.typed("plugin info rogue-trust --json").json()["interfaceVersion"], "0.1.7");
    world.cli(&["plugin", "test", "rogue-trust", "--settings", &json!({ "mischief": "file" }).to_string()]).ok();
    install(&[("@0.1.1", "@0.1.7"), ("read-file", "read-mind")])
        .fails_with(&["needs a newer copilotd", "version 0.1.7"]);
    install(&[("@0.1.1", "@0.2.0")]).fails_with(&["needs a newer copilotd", "version 0.2.0"]);
    install(&[("@0.1.1", "@0.0.9")]).fails_with(&["must be built again"]);
    install(&[("plugin/log@", "plugin/dog@")]).fails_with(&["does not provide", "dog"]);
}

#[test]
fn a_file_that_is_no_plugin_is_refused_in_plain_words() {
    let world = World::new();
    let whole = fs::read(rogue("trust")).unwrap();
    for (bytes, message) in [
        (&b"<html>Not found</html>"[..], "is not a WebAssembly component"),
        (b"", "is not a WebAssembly component"),
        (b"\0asm\x01\0\0\0", "is a core module"),
        (b"\0asm\x0d\0\x01\0", "not one for copilotd"),
        (&whole[..whole.len() / 2], "is a damaged component"),
    ] {
        fs::write(world.path("file.wasm"), bytes).unwrap();
        world.typed("plugin install --yes file.wasm").fails_with(&["file.wasm", message]);
    }
    for (name, message) in [("../../../up", "cannot be a plugin's name"), ("as-sign-ees", "something built in")] {
        world
            .cli(&["plugin", "install", "--yes", &patched(&world, "trust", &[("rogue-trust", name)])])
            .fails_with(&[message]);
    }
    assert!(!world.home().join("plugins").exists());
}

#[test]
#[cfg_attr(windows, ignore = "needs true")]
fn building_names_what_is_missing() {
    let mut world = World::new();
    world.typed("plugin build").fails_with(&["no Cargo.toml"]);
    world.typed("plugin new mine --kind trust").ok();
    world.typed("plugin new mine --kind branch").fails_with(&["choose another name"]);
    world.typed("plugin new snake --kind trust --lang python").ok();
    world.env.insert("PATH".into(), world.path("bin").display().to_string());
    world.typed("plugin build mine").fails_with(&["Rust is not on the PATH"]);
    world.typed("plugin build snake").fails_with(&["pip install componentize-py"]);
    // It names no folder of libraries, as a Rust without the target names none that exists.
    world.install("rustc", &which::which("true").unwrap());
    world.typed("plugin build mine").fails_with(&["rustup target add wasm32-wasip2"]);
}

#[test]
fn settings_reach_a_plugin_in_one_spelling_and_with_their_types() {
    let world = World::new();
    world.install_rogue("trust");
    for (typed, stored) in [("true", json!(true)), ("5", json!(5)), ("007", json!("007")), ("\"5\"", json!("5"))] {
        world.cli(&["config", "--set", &format!("plugins.rogue-trust.odd_one={typed}")]).ok();
        assert_eq!(world.typed("config --json").json()["plugins"]["rogue-trust"]["oddOne"], stored);
    }
    let unfinished = world.typed("config --set sources.work.plugin=gitea");
    assert_has(&unfinished.stderr, "will not take the config yet: the source `work`: `url` must be set");
    world.typed("config --set sources.work.token.env=TOKEN").fails_with(&["`sources.work.token` as a whole"]);
    world.cli(&["plugin", "info", &patched(&world, "source", &[("second", "se_ond")])]).fails_with(&["camelCase"]);

    world.typed("config --set plugins.rogue-trust.odd_one=").ok();
    world.typed("config --set plugins.rogue-trust.mischief=file").ok();
    world.typed("plugin test rogue-trust").ok();
    let panicked = world.cli(&["plugin", "test", "rogue-trust", "--settings", r#"{"Mischief": "panic"}"#]);
    assert_has(&panicked.stdout, "panicked at");
}

#[test]
fn installing_the_same_version_again_does_not_claim_a_change() {
    let world = World::new();
    world.install_rogue("trust");
    assert_has(&world.cli(&["plugin", "install", &rogue("trust")]).ok(), "was installed already");
}
