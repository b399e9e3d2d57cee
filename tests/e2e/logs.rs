use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use crate::support::{World, assert_has, logged_in};

#[test]
fn each_daemon_has_a_folder_and_commands_log_beside_them_without_their_arguments() {
    let mut world = World::new();
    let logs = world.home().join("logs");
    assert_eq!([world.typed("logs").ok(), world.typed("log").ok()], [logs.to_str().unwrap(); 2]);
    let folders = [(); 2].map(|()| {
        world.start();
        let folder = world.typed("logs --json").json()["daemonFolder"].as_str().unwrap().to_owned();
        assert_has(&world.typed("status").ok(), &folder);
        world.stop(&[]);
        assert_has(&world.log(), &format!("Logs: {folder}"));
        assert_has(&logged_in(&folder), "watching github:acme/app");
        folder
    });
    assert!(folders[0] != folders[1] && folders[0].contains("logs/daemon_"));
    world.typed("config --set sources.github.token=canary").ok();
    assert_has(&logged_in(&logs), "copilotd config: done");
    assert!(!logged_in(&logs).contains("canary"));
}

#[test]
fn clearing_asks_first_or_goes_by_age_and_spares_the_file_in_use() {
    let mut world = World::new();
    world.start();
    let files = [
        ("daemon_old/copilotd-2001-01-01.log", 10),
        ("copilotd-2001-01-08.log", 2),
        ("copilotd.log.1", 2),
        ("notes.txt", 10),
    ];
    let [old, recent, rotated, other] = files.map(|(name, days)| {
        let path = world.home().join("logs").join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        File::create(&path).unwrap().set_modified(SystemTime::now() - Duration::from_secs(days * 86_400)).unwrap();
        path
    });
    assert_has(&world.typed("logs clear").ok(), "Nothing was deleted");
    assert_eq!(world.typed("logs clear --days 0").code, Some(2));
    world.typed("logs clear --days 3").ok();
    assert_eq!([old.parent().unwrap().exists(), recent.exists()], [false, true]);
    world.typed("logs clear --yes").ok();
    assert_eq!([recent.exists(), rotated.exists(), other.exists()], [false, false, true]);
    assert_has(&logged_in(world.status()["logFolder"].as_str().unwrap()), "watching");
}

#[test]
fn the_level_decides_what_is_logged_and_status_names_the_machine() {
    let world = World::new();
    let logs_at = |level: &str| world.typed(&format!("run --once --disable-self-updates --log-level {level}")).stderr;
    assert_eq!(
        ["debug", "info", "warning", "error"].map(|level| logs_at(level).contains("watching")),
        [true, true, false, false]
    );
    let id = fs::read_to_string(world.path(".local/share/copilotd/machine.id")).unwrap();
    let name = crate::support::Output::of(world.command("uname").arg("-n")).ok();
    assert_has(&world.typed("status").ok(), &format!("{name}, {id}"));
}

#[test]
fn a_start_deletes_logs_and_package_caches_that_are_a_month_old() {
    let mut world = World::new();
    let age = |name: &str, days: u64| {
        world.write(name, "");
        let then = std::time::SystemTime::now() - std::time::Duration::from_secs(days * 24 * 60 * 60);
        std::fs::File::options().write(true).open(world.path(name)).unwrap().set_modified(then).unwrap();
    };
    for (name, days) in [("old", 31), ("recent", 29)] {
        age(&format!(".copilotd/logs/daemon_{name}/copilotd.log"), days);
        age(&format!(".copilotd/sandboxes/repositories/{name}/caches-since"), days);
        age(&format!(".copilotd/sandboxes/repositories/{name}/caches/.npm/package"), 1);
    }
    world.start();
    let entries = |name| std::fs::read_dir(world.home().join("sandboxes/repositories").join(name)).unwrap().count();
    crate::support::until("the caches to go", || (entries("old") == 1).then_some(()));
    assert_eq!(entries("recent"), 2);
    assert_eq!(["old", "recent"].map(|it| world.home().join(format!("logs/daemon_{it}")).exists()), [false, true]);
}
