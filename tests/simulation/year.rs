//! A year without faults, with a restart each day. `SESSIONS_A_DAY=28` makes it more than 10,000 sessions.

use std::time::Duration;

use copilotd_core::{Day, RunEnd};
use copilotd_daemon::{Engine, LoopOptions};
use copilotd_store::mailbox::{Mailbox, RequestAction};
use copilotd_store::{SPENDING_DAYS, Store};
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{AssertSqlSafe, Connection, SqliteConnection};

use crate::people;
use crate::setup::{environment, let_jobs_run, scratch_folder, setup};
use crate::world::{Shared, World};

const DAY: i64 = 24 * 60 * 60 * 1000;
/// By then the longest-lived rows, the verdicts, have begun to expire.
const STEADY_FROM: i64 = 100;
const YEAR: i64 = 365;
/// `spending` has a row a day for `copilotd usage`, and by then the year's have expired.
const MUCH_LATER: i64 = YEAR + SPENDING_DAYS as i64;
const MOST_TURNS_A_DAY: usize = 10_000;

/// Each agent says that it is done, and exits.
fn complete_runs(world: &mut World, mailbox: &Mailbox) {
    for position in 0..world.runs.len() {
        if world.runs[position].end.replace(RunEnd::Exited { detail: "exit 0".into() }).is_none() {
            let run = world.runs[position].launch.run.clone();
            people::ask(world, &run.session(), Some(&run), RequestAction::Complete, mailbox);
        }
    }
}

async fn rows(database: &mut SqliteConnection) -> Vec<(String, i64)> {
    let tables = "SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY name";
    let mut counts = Vec::new();
    for table in sqlx::query_scalar::<_, String>(tables).fetch_all(&mut *database).await.unwrap() {
        let counting = sqlx::query_scalar(AssertSqlSafe(format!("SELECT COUNT(*) FROM {table}")));
        counts.push((table, counting.fetch_one(&mut *database).await.unwrap()));
    }
    counts
}

#[tokio::test]
async fn rows_and_run_folders_stop_growing_the_figures_stay_and_no_ended_issue_starts_again() {
    let per_day: usize = std::env::var("SESSIONS_A_DAY").map_or(1, |typed| typed.parse().unwrap());
    let (world, folder) = (Shared::new(), scratch_folder());
    let (file, mailbox) = (folder.path().join("state.db"), Mailbox::at(folder.path().join("requests")));
    let store = Store::open(&file).await.unwrap();
    let mut database = SqliteConnection::connect_with(&SqliteConnectOptions::new().filename(file)).await.unwrap();
    world.lock().has_faults = false;
    world.lock().forge.issues.clear();
    let (began, mut steady) = (world.lock().now, Vec::new());

    for day in (0..YEAR).chain([MUCH_LATER]) {
        {
            let mut world = world.lock();
            (world.now.0, world.forge.revision) = (began.0 + day * DAY, began.0 + day * DAY);
            // The first day's issues stay open and labelled for ever.
            for number in (per_day..world.forge.issues.len()).rev().take(per_day) {
                world.forge.issues[number].subject.open = false;
                world.forge.touch(&number.to_string());
            }
            (0..per_day).for_each(|_| people::open_issue(&mut world));
            world.runs.clear();
        }
        let env = environment(&world, &store, &mailbox);
        let mut daemon =
            Engine::load(env, setup(&world), LoopOptions { interval: Some(Duration::from_secs(1)), once: false })
                .await
                .unwrap();
        let mut quiet_turns = 0;
        for turn in 0.. {
            assert!(turn < MOST_TURNS_A_DAY, "day {day} never ends");
            daemon.look_for_requests();
            daemon.turn(None, None).await.unwrap();
            for _ in 0..8 {
                let_jobs_run().await;
                std::mem::take(&mut world.lock().in_flight).into_iter().for_each(|(_, call)| _ = call.send(()));
            }
            let mut world = world.lock();
            world.now.0 += 1000;
            complete_runs(&mut world, &mailbox);
            quiet_turns += usize::from(world.runs.len() >= per_day && world.worktrees.is_empty());
            if quiet_turns == 5 {
                break;
            }
        }
        assert_eq!(world.lock().broken, None);
        assert_eq!(world.lock().runs.len(), per_day, "day {day}");
        let counts = rows(&mut database).await;
        for ((table, then), (_, now)) in steady.iter().zip(&counts).filter(|_| day >= YEAR - 1) {
            let is_filling = table == "spending" && day < MUCH_LATER;
            assert!(is_filling || *now <= then + then / 20, "{table} has grown from {then} to {now} rows");
        }
        if day == STEADY_FROM {
            steady = counts;
        }
    }

    let spending = store.spending_since(Day::default()).await.unwrap();
    assert_eq!(spending.iter().map(|row| row.spend.runs).sum::<u64>(), 366 * per_day as u64);
    assert!(world.lock().purged.len() >= (365 - 8) * per_day);
}
