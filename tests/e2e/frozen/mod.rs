//! What each release has stored or built still opens. Its files in `tests/fixtures/releases/` never change.

// The files have Unix's paths in them.
#![cfg(unix)]

mod freezer;

use std::fs;
use std::path::{Path, PathBuf};

use copilotd_testkit::chat::Platform;
use copilotd_testkit::github::{Fault, NewPull, On};
use serde_json::{Value, json};

use crate::chat::Scene;
use crate::support::{REPO, World, assert_has, sql};

const RELEASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/fixtures/releases");
/// Stands for the user's home folder.
const ROOT: &str = "/frozen";

fn releases() -> Vec<PathBuf> {
    freezer::freeze_if_asked();
    let releases: Vec<_> = fs::read_dir(RELEASES).unwrap().map(|release| release.unwrap().path()).collect();
    assert!(!releases.is_empty());
    releases
}

fn root(world: &World) -> String {
    world.home().parent().unwrap().display().to_string()
}

fn thawed(file: &Path, world: &World) -> String {
    fs::read_to_string(file).unwrap().replace(ROOT, &root(world))
}

fn scene() -> Scene {
    let mut scene = Scene::new(Platform::Mattermost);
    scene.world.configure(|config| {
        // Ten thousand days, so that nothing is pruned for its age.
        (config["pruneAfterDays"], config["keepRescuesDays"]) = (json!(10_000), json!(0));
        config["plugins"] = json!({ "rogue-trust": { "mischief": "hasty" }, "rogue-branch": { "mischief": "chosen" } });
        let rule = &mut config["rules"]["Default"];
        (rule["trustLevel"], rule["notify"]) = (json!("rogue-trust"), json!({ "channel": "work" }));
    });
    scene
}

/// Copies files, and in the text ones puts `to` for `from`.
fn copy(source: &Path, target: &Path, [from, to]: [&str; 2]) {
    fs::create_dir_all(target).unwrap();
    for entry in fs::read_dir(source).unwrap().map(Result::unwrap) {
        let (kind, target) = (entry.file_type().unwrap(), target.join(entry.file_name()));
        if kind.is_dir() {
            copy(&entry.path(), &target, [from, to]);
        } else if kind.is_file() {
            let content = String::from_utf8(fs::read(entry.path()).unwrap());
            fs::write(target, content.map_or_else(|bad| bad.into_bytes(), |text| text.replace(from, to).into()))
                .unwrap();
        }
    }
}

fn printed(world: &World, command: &str) -> Value {
    serde_json::Deserializer::from_str(&world.typed(command).ok()).into_iter::<Value>().map(Result::unwrap).collect()
}

/// `file` has commands, and what each printed then. Fields may have been added since.
fn assert_shows(world: &World, file: &Path) {
    fn compare(then: &Value, now: &Value, place: &str) {
        match (then, now) {
            (Value::Object(then), Value::Object(now)) => then.iter().for_each(|(key, value)| {
                compare(
                    value,
                    now.get(key).unwrap_or_else(|| panic!("{place} has lost {key}")),
                    &format!("{place}.{key}"),
                )
            }),
            (Value::Array(then), Value::Array(now)) if then.len() == now.len() => {
                then.iter().zip(now).for_each(|(then, now)| compare(then, now, &format!("{place}[]")))
            }
            _ => assert_eq!(then, now, "{place}"),
        }
    }
    let shown: serde_json::Map<String, Value> = serde_json::from_str(&thawed(file, world)).unwrap();
    shown.iter().for_each(|(command, then)| compare(then, &printed(world, command), command));
}

#[test]
fn its_config_means_the_same() {
    for release in releases() {
        let world = World::new();
        world.write(".copilotd/config.json", &thawed(&release.join("config.json"), &world));
        assert_eq!(world.typed("config").stderr, "");
        assert_shows(&world, &release.join("config-shown.json"));
    }
}

#[test]
fn its_database_runs_requests_and_installed_plugins_open_and_the_work_goes_on() {
    for release in releases() {
        let mut scene = scene();
        let world = &scene.world;
        copy(&release.join("home"), &world.home(), [ROOT, &root(world)]);
        sql(&world.home().join("state.db"), thawed(&release.join("state.sql"), world).leak());
        assert_shows(world, &release.join("home-shown.json"));

        // This forge does not have those issues, and an outage ends no session.
        world.forge.fail(On::api(), Fault::Status(503));
        // The ids that it makes next are then new to the database.
        (0..100).for_each(|number| drop(scene.server.add_user(&format!("user{number}"))));
        scene.start();
        let info = scene.world.await_status(freezer::UNHEARD_ISSUE, "WaitingForFeedback");
        assert_has(&info["unpostedComments"].to_string(), "Asked while the daemon was down");
        scene.world.await_info(freezer::UNHEARD_ISSUE, "its usage", |info| info["spent"]["tokens"] == 100);
        assert_has(&scene.command("!status", "erbose").to_lowercase(), "verbose: on");
        for plugin in ["rogue-trust", "rogue-branch"] {
            assert_has(&scene.world.cli(&["plugin", "test", "--json", plugin]).stdout, "passed");
        }
    }
}

#[test]
fn its_components_keep_their_contracts() {
    for release in releases() {
        let scene = Scene::new(Platform::Mattermost);
        let world = &scene.world;
        world.open_issue();
        world.forge.commit_file(REPO, "feature", "feature.txt", "");
        world.forge.open_pull(REPO, NewPull::default());
        let site = json!({ "url": world.env["GH_HOST"], "token": { "env": "GH_TOKEN" } });
        let mut bot = scene.server.settings();
        bot.as_object_mut().unwrap().extend(scene.server.add_bot("tested").as_object().unwrap().clone());
        for (component, args) in [
            ("github", &["--settings", &site.to_string(), "--repo", REPO, "--write-on", "1"][..]),
            ("trust", &["--settings", r#"{"level": "collaborators"}"#]),
            ("branch", &[]),
            ("mattermost", &["--settings", &bot.to_string(), "--write-on", &scene.channel]),
        ] {
            let file = release.join(format!("components/{component}.wasm")).display().to_string();
            let tested = world.cli(&[&["plugin", "test", "--json", &file], args].concat());
            let checks: Vec<Value> = serde_json::from_str(&tested.stdout).unwrap();
            // They were built in, so their names are taken.
            let is_kept = |check: &Value| {
                check["outcome"] == "passed" || check["detail"].to_string().contains("something built in")
            };
            assert!(checks.len() >= 7 && checks.iter().all(is_kept), "{tested:#?}");
        }
    }
}
