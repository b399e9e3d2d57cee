//! Writes this version's fixtures: `COPILOTD_FREEZE=1 cargo test --workspace frozen::`.

use std::path::Path;
use std::sync::Once;
use std::{env, fs};

use serde_json::{Value, json};

use super::{RELEASES, ROOT, copy, printed, root, scene, thawed};
use crate::support::{BINARY, REPO, World, sql, until};

/// Its run has ended, and asked its question, with no daemon to hear it.
pub const UNHEARD_ISSUE: u64 = 5;

pub fn freeze_if_asked() {
    static ONCE: Once = Once::new();
    if env::var_os("COPILOTD_FREEZE").is_some() {
        ONCE.call_once(|| freeze(&Path::new(RELEASES).join(env!("CARGO_PKG_VERSION"))));
    }
}

fn freeze(release: &Path) {
    assert!(!release.join("home").exists(), "this version is frozen already");
    assert!(release.join("config.json").exists(), "first write a config with every section in {release:?}");
    let world = World::new();
    world.write(".copilotd/config.json", &thawed(&release.join("config.json"), &world));
    save_shown(&world, &["config --json".into()], &release.join("config-shown.json"));

    fs::create_dir_all(release.join("components")).unwrap();
    for name in ["github.wasm", "trust.wasm", "branch.wasm", "mattermost.wasm"] {
        let built = Path::new(env!("CARGO_MANIFEST_DIR")).join("../plugins/dist").join(name);
        fs::copy(built, release.join("components").join(name)).unwrap();
    }

    let mut scene = scene();
    scene.world.configure(|config| config["agents"]["puppet"]["command"][0] = json!("puppet"));
    scene.world.install("puppet", &Path::new(BINARY).with_file_name("examples").join("puppet"));
    for kind in ["trust", "branch"] {
        fs::copy(crate::support::rogue(kind), scene.world.path("plugin.wasm")).unwrap();
        scene.world.typed("plugin install --yes plugin.wasm").ok();
    }
    scene.start();
    scene.command("!verbose on", "on");
    fill(&mut scene.world);
    let world = &scene.world;
    for folder in ["plugins", "requests", "runs"] {
        copy(&world.home().join(folder), &release.join("home").join(folder), [&root(world), ROOT]);
    }
    for run in fs::read_dir(release.join("home/runs")).unwrap().map(|run| run.unwrap().path()) {
        // Git keeps no empty folder.
        fs::write(run.join("given/.gitkeep"), "").unwrap();
        let spec = fs::read_to_string(run.join("spec.json")).unwrap();
        fs::write(run.join("spec.json"), spec.replace(BINARY, &format!("{ROOT}/bin/copilotd"))).unwrap();
    }
    fs::write(release.join("state.sql"), dump(&world.home().join("state.db")).replace(&root(world), ROOT)).unwrap();
    let of_each = [1, 2, 4, UNHEARD_ISSUE, 6, 8, 9]
        .into_iter()
        .flat_map(|issue| ["info", "logs"].map(|what| format!("session {what} {REPO}#{issue} --json")));
    let commands: Vec<_> = of_each.chain(["plugin info rogue-trust --json".into()]).collect();
    save_shown(world, &commands, &release.join("home-shown.json"));
}

/// Leaves a session that waits for an answer, one in review, one that has ended with rescued work, and one in a run.
fn fill(world: &mut World) {
    world.open_issue();
    world.next_run().ask("Which one?");
    world.forge.comment(REPO, 1, "maintainer", "That one.");
    world.next_run().ask("Which shade?");
    world.await_status(1, "WaitingForFeedback");

    world.open_issue();
    let mut run = world.next_run();
    run.commit("fix.txt", "first");
    run.create_pull(&[]);
    drop(run);

    let closed = world.open_issue();
    let mut run = world.next_run();
    run.leave_unsaved_work();
    world.forge.close(REPO, closed);
    world.await_end(closed);

    assert_eq!(world.open_issue(), UNHEARD_ISSUE);
    let mut run = world.next_run();
    world.await_status(UNHEARD_ISSUE, "Running");
    fill_stages(world);
    world.stop(&["--keep-runs"]);
    run.order(json!({ "do": "print", "text": "Looking at the login." }));
    let usage = run.given.env["COPILOTD_USAGE_FILE"].clone();
    run.write(&usage, &json!({ "tokens": 100 }).to_string());
    run.ask("Asked while the daemon was down");
    drop(run);
    until("the run to end", || Path::new(&usage).parent()?.with_file_name("exit.json").exists().then_some(()));
}

/// Leaves a merged session, one with a plan and one whose commit waits for `verify`, in a paused daemon. A schedule has its
/// record, and notifications are queued.
fn fill_stages(world: &mut World) {
    let merged = world.open_issue();
    let mut run = world.next_run();
    run.commit("other.txt", "done");
    run.create_pull(&[]);
    drop(run);
    world.forge.merge(REPO, merged + 1);
    world.await_end(merged);

    let schedule = json!({ "cron": "0 0 29 2 *", "timeZone": "UTC", "title": "A chore" });
    let chores = json!({ "agent": "puppet", "repos": [REPO], "labels": ["chore"], "schedule": schedule });
    world.configure(|config| (config["rules"]["Chores"], config["notifyCommand"]) = (chores, json!(["false"])));
    world.typed("config --set verify=true").ok();
    let planned = world.open_issue();
    world.next_run().ask("How?");
    world.cli(&["session", "say", &format!("{REPO}#{planned}"), "Plan it first."]).ok();
    world.next_run().signal(&["plan", "--message", "Two steps."]).ok();
    world.await_run_end(planned);

    let checked = world.open_issue();
    let mut run = world.next_run();
    run.commit("third.txt", "unchecked");
    world.typed("pause").ok();
    run.create_pull(&["--title", "Mend it", "--body", "Like so."]);
    drop(run);
    world.await_run_end(checked);
}

fn save_shown(world: &World, commands: &[String], file: &Path) {
    let shown: Value = commands.iter().map(|command| (command, printed(world, command))).collect();
    fs::write(file, format!("{shown:#}\n").replace(&root(world), ROOT)).unwrap();
}

/// As text, so that its paths can be replaced.
fn dump(database: &Path) -> String {
    let ask = |statement: String| sql(database, statement.leak());
    let mut statements = ask("SELECT sql FROM sqlite_master WHERE sql IS NOT NULL".into());
    for table in ask("SELECT name FROM sqlite_master WHERE type = 'table'".into()) {
        let values = ask(format!("SELECT 'quote(' || name || ')' FROM pragma_table_info('{table}')"));
        let values = values.join(" || ', ' || ");
        statements.extend(ask(format!("SELECT 'INSERT INTO {table} VALUES (' || {values} || ')' FROM {table}")));
    }
    statements.join(";\n") + ";\n"
}
