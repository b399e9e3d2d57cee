//! A bad plugin costs only its own call, is named in `status`, and leaves the other sources working.

use std::fs;

use copilotd_testkit::page::Page;
use serde_json::{Value, json};

use crate::support::{REPO, World, assert_has, until};

const CANARY: &str = "canary-0123456789";

struct Scene {
    world: World,
    own: Page,
    /// A server that the plugin is granted too, but without the token.
    second: Page,
}

impl Scene {
    fn with(own: Page) -> Scene {
        let mut world = World::new();
        world.install_rogue("source");
        world.write("granted/inside.txt", "inside");
        world.write("outside.txt", CANARY);
        world.start();
        Scene { world, own, second: Page::echoing() }
    }

    /// Makes the plugin do `mischief`, and waits for a status that contains `wanted`. Returns that status.
    #[track_caller]
    fn misbehave(&mut self, mischief: &str, target: &str, wanted: &str) -> String {
        self.begin(mischief, target);
        until(wanted, || Some(self.world.status().to_string()).filter(|status| status.contains(wanted)))
    }

    fn begin(&mut self, mischief: &str, target: &str) {
        let source = json!({
            "plugin": "rogue-source", "url": self.own.url(), "second": self.second.url(), "token": CANARY,
            "folder": self.world.path("granted"), "mischief": mischief, "target": target,
        });
        self.world.configure(|config| {
            config["sources"] = json!({ "bad": source });
            config["rules"]["Bad"] =
                json!({ "source": "bad", "agent": "puppet", "repos": ["app"], "requireApproval": false });
        });
    }

    #[track_caller]
    fn assert_github_works(&self) {
        let number = self.world.open_issue();
        let mut run = self.world.next_run();
        assert_eq!(run.key(), format!("{REPO}#{number}"));
        run.ask("Which one?");
    }
}

#[test]
fn a_source_that_loops_hogs_panics_or_floods_is_stopped_and_named() {
    let mut scene = Scene::with(Page::echoing());
    for (mischief, cause) in [
        ("memory", "it wanted more than 128 MiB of memory"),
        ("panic", "panicked at"),
        ("huge", "it passed more than 32 MiB to the host"),
        ("logs", "it went past 100 log lines"),
        ("requests", "it went past 500 requests"),
        ("appends", "it went past 1048576 appended bytes"),
    ] {
        scene.misbehave(mischief, "inside.txt", &format!("the plugin `rogue-source` failed: {cause}"));
        scene.assert_github_works();
    }
    assert_has(&scene.world.log(), "a planted panic");
}

#[test]
fn other_sources_work_while_one_loops() {
    let mut scene = Scene::with(Page::echoing());
    scene.begin("loop", "");
    until("the reload", || scene.world.log().contains("the config was reloaded").then_some(()));
    scene.assert_github_works();
    assert!(!scene.world.status().to_string().contains("too long"), "the loop was over first");
    scene.world.await_trouble("the plugin `rogue-source` failed: it computed for too long");
}

#[test]
fn a_plugin_that_could_not_be_loaded_is_tried_again() {
    let mut scene = Scene::with(Page::echoing());
    scene.misbehave("panic", "", "panicked");
    scene.world.stop(&[]);
    let files = fs::read_dir(scene.world.home().join("plugins")).unwrap().map(|entry| entry.unwrap().path());
    let file = files.into_iter().find(|path| path.extension().is_some_and(|end| end == "wasm")).unwrap();
    fs::rename(&file, scene.world.path("away")).unwrap();
    scene.world.start();
    scene.world.await_trouble("cannot be loaded");
    fs::rename(scene.world.path("away"), file).unwrap();
    scene.world.await_trouble("panicked");
}

#[test]
fn an_upgrade_cannot_turn_a_secret_into_a_plain_setting() {
    let mut scene = Scene::with(Page::echoing());
    scene.begin("request", "");
    let renamed = crate::installing::patched(&scene.world, "source", &[("token", "taken")]);
    scene.world.cli(&["plugin", "install", "--yes", &renamed]).fails_with(&["would be shown the secret `token`"]);
}

#[test]
fn a_source_that_keeps_failing_is_asked_less_and_less_often() {
    let mut scene = Scene::with(Page::echoing());
    scene.misbehave("token", &scene.own.url(), "it got");
    let polls = |scene: &Scene| scene.world.forge.requests().len();
    let polls_until = |calls| until("more calls", || (scene.own.seen().len() >= calls).then(|| polls(&scene)));
    let [third, sixth] = [3, 6].map(polls_until);
    assert!(sixth - third > 8, "a healthy source was polled only {} times during three more calls", sixth - third);
}

#[test]
fn no_request_leaves_the_granted_origins_and_the_token_reaches_only_its_own() {
    let elsewhere = Page::echoing();
    let refusal = format!("may not reach {}", elsewhere.url());
    let mut scene = Scene::with(Page::echoing());
    scene.misbehave("request", &elsewhere.url(), &format!("the plugin `rogue-source` failed: it {refusal}"));
    scene.misbehave("origin", &elsewhere.url(), &format!("the plugin `rogue-source` {refusal}"));
    scene.misbehave("clone", &format!("{}/app.git", elsewhere.url()), "is not an HTTP or SSH address on its server");
    scene.misbehave("token", &scene.second.url(), "has no credential `token`");
    scene.misbehave("request", &scene.second.url(), "it got 200");
    let told = scene.misbehave("token", &scene.own.url(), "it got Bearer ****");
    assert!(!told.contains(CANARY) && scene.own.seen().contains(&format!("Bearer {CANARY}")));
    assert!(scene.second.seen().iter().all(String::is_empty));

    for (target, wanted) in [(elsewhere.url(), refusal.as_str()), (scene.second.url(), "has no credential")] {
        scene.own = Page::redirecting(target);
        scene.misbehave("token", &scene.own.url(), wanted);
    }
    assert_eq!(elsewhere.seen().len(), 0);
    assert!(scene.second.seen().iter().all(String::is_empty));
    scene.assert_github_works();
}

#[test]
fn no_path_leaves_the_granted_folder() {
    let mut scene = Scene::with(Page::echoing());
    let outside = scene.world.path("outside.txt");
    crate::support::symlink(&outside, scene.world.path("granted/link"));
    scene.misbehave("read", "inside.txt", "it got Ok(Ok(");
    for mischief in ["read", "append"] {
        for path in ["../outside.txt", "link", outside.to_str().unwrap()] {
            let wanted = format!("{}: a path led outside", scene.world.path("granted").join(path).display());
            assert!(!scene.misbehave(mischief, path, &wanted).contains(CANARY));
        }
    }
    assert_eq!(fs::read_to_string(outside).unwrap(), CANARY);
}

#[test]
fn an_id_that_could_be_an_option_or_a_path_starts_nothing() {
    let mut scene = Scene::with(Page::echoing());
    for id in ["--upload-pack=touch", "../../outside", ".."] {
        scene.misbehave("id", id, &format!("the plugin `rogue-source` is refused: `{id}` cannot be an id"));
    }
    assert_eq!(scene.world.status()["sessions"], json!([]));
}

#[test]
fn a_subject_with_too_many_comments_starts_nothing() {
    let mut scene = Scene::with(Page::echoing());
    scene.misbehave("comments", "", "a subject may have 20000 comments");
    scene.world.assert_nothing_starts();
}

fn with_policy(kind: &str, key: &str) -> (World, impl Fn(&mut World, Value)) {
    let world = World::new();
    world.install_rogue(kind);
    let (name, key) = (format!("rogue-{kind}"), key.to_owned());
    (world, move |world: &mut World, settings| {
        world.configure(|config| {
            (config["plugins"], config["rules"]["Default"][&key]) = (json!({ &name: settings }), json!(name))
        });
    })
}

#[test]
fn a_failing_trust_policy_denies_nobody_and_lets_nobody_in() {
    let (mut world, set) = with_policy("trust", "trustLevel");
    set(&mut world, json!({ "mischief": "panic" }));
    world.first_run().ask("Which one?");
    world.forge.comment(REPO, 1, "maintainer", "That one.");
    world.await_trouble("the plugin `rogue-trust` failed: panicked at");
    set(&mut world, json!({ "mischief": "memory" }));
    world.await_trouble("the plugin `rogue-trust` failed: it wanted more");
    world.assert_nothing_starts();
    set(&mut world, json!({ "mischief": "none" }));
    assert_has(world.next_run().prompt(), "That one.");
}

#[test]
fn a_plan_that_could_be_an_option_or_a_path_or_push_elsewhere_is_refused_and_spends_no_retry() {
    let (mut world, set) = with_policy("branch", "branchStrategy");
    set(&mut world, json!({ "mischief": "panic" }));
    world.open_issue();
    world.start();
    for (settings, wanted) in [
        (json!({ "mischief": "panic" }), "`rogue-branch` failed: panicked at"),
        (json!({ "mischief": "--force" }), "`rogue-branch` is refused: `--force` cannot be"),
        (json!({ "mischief": "../../outside" }), "`../../outside` cannot be"),
        (json!({ "mischief": "fine", "start": "--upload-pack=touch" }), "`--upload-pack=touch` cannot be"),
        (json!({ "mischief": "fine", "pushTo": "main" }), "it would push to `main`"),
    ] {
        set(&mut world, settings);
        until(wanted, || world.typed("status").ok().contains(wanted).then_some(()));
    }
    assert!(!world.worktree(1).exists());
    set(&mut world, json!({ "mischief": "main" }));
    let mut run = world.next_run();
    assert_eq!((run.git(&["branch", "--show-current"]).as_str(), &world.info(1)["retryCount"]), ("main-2", &json!(0)));
}

#[test]
fn a_plugin_of_the_wrong_kind_or_a_replaced_file_is_named_and_stops_nothing_else() {
    let mut scene = Scene::with(Page::echoing());
    scene.world.install_rogue("trust");
    scene.world.configure(|config| config["sources"] = json!({ "bad": { "plugin": "rogue-trust" } }));
    scene.world.await_trouble("`rogue-trust` is a trust plugin, and `plugin` needs a source plugin");
    scene.assert_github_works();

    scene.misbehave("token", &scene.own.url(), "it got");
    scene.world.stop(&[]);
    let digest =
        scene.world.typed("plugin info rogue-source --json").json()["installed"]["sha256"].as_str().unwrap().to_owned();
    scene.world.write(&format!(".copilotd/plugins/{digest}.wasm"), "no component");
    scene.world.start();
    scene.world.await_trouble("the plugin `rogue-source` cannot be loaded");
    scene.assert_github_works();
    scene.world.install_rogue("source");
    scene.world.await_trouble("it got");
}

#[test]
fn an_optional_interface_may_be_absent_but_not_of_the_wrong_type() {
    let world = World::new();
    world.install_rogue("source");
    assert_eq!(world.typed("plugin info rogue-source --json").json()["interfaces"], json!([]));

    // `blockers` has one function, `list-open`. First that has the wrong signature, and then it is missing.
    for function in ["list-open", "list-closed"] {
        let component = format!(
            r#"(component
                (core module $module (func (export "nothing")))
                (core instance $core (instantiate $module))
                (func $nothing (canon lift (core func $core "nothing")))
                (instance $plugin (export "describe" (func $nothing)) (export "check-settings" (func $nothing)))
                (instance $blockers (export "{function}" (func $nothing)))
                (export "copilotd:plugin/plugin@0.1.0" (instance $plugin))
                (export "copilotd:plugin/blockers@0.1.0" (instance $blockers)))"#
        );
        fs::write(world.path("mistyped.wasm"), wat::parse_str(component).unwrap()).unwrap();
        let wanted = ["mistyped.wasm", "the interface `blockers` with the wrong type", "build it again"];
        world.typed("plugin install --yes mistyped.wasm").fails_with(&wanted);
    }
}
