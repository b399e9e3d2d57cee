//! Many real loops on a real PostgreSQL, in real time. Only the forge, git and the agents are simulated, and the promises
//! are checked as in a seed. `cargo xtask bench-fleet` runs it with `DAEMONS=100 AGENT_SECONDS=20 IDLE_SECONDS=30`.

use std::time::{Duration, Instant};

use copilotd_core::{GracePeriod, ListGroup, RunEnd};
use copilotd_daemon::{DaemonCommand, LoopOptions};
use copilotd_store::mailbox::{Mailbox, RequestAction};
use copilotd_store::{DatabaseLocation, Store};
use copilotd_testkit::fleet_load::{ISSUES_PER_DAEMON, Reading};
use copilotd_testkit::postgres::Postgres;
use futures_util::future::select_all;
use tokio::sync::mpsc::{UnboundedSender, unbounded_channel};
use tokio::time::sleep;

use crate::people;
use crate::scenario::Scenario;
use crate::setup::{environment, scratch_folder, setup};
use crate::world::{BEGINNING, Shared};

/// A call to the forge or to git takes two of these.
const TICK: Duration = Duration::from_millis(5);
const GRACE: Duration = Duration::from_secs(600);
const DEADLINE: Duration = Duration::from_secs(300);

type Machine = (Mailbox, UnboundedSender<DaemonCommand>);

fn setting(name: &str, usual: u64) -> u64 {
    std::env::var(name).map_or(usual, |typed| typed.parse().unwrap())
}

/// Moves the clock and the calls, and has each agent complete its session when it has run for `run_time`.
async fn drive(world: &Shared, machines: &[Machine], run_time: Duration) {
    let (began, mut starts) = (Instant::now(), Vec::new());
    loop {
        sleep(TICK).await;
        let mut world = world.lock();
        assert_eq!(world.broken, None);
        assert!(began.elapsed() < DEADLINE, "they do not finish");
        world.now = BEGINNING + began.elapsed();
        std::mem::take(&mut world.in_flight).into_iter().for_each(|(_, call)| _ = call.send(()));
        starts.resize(world.runs.len(), Instant::now());
        for position in (0..starts.len()).filter(|position| starts[*position].elapsed() >= run_time) {
            let run = &mut world.runs[position];
            if run.end.replace(RunEnd::Exited { detail: "exit 0".into() }).is_none() {
                let (id, (mailbox, commands)) = (run.launch.run.clone(), &machines[run.machine]);
                people::ask(&mut world, &id.session(), Some(&id), RequestAction::Complete, mailbox);
                commands.send(DaemonCommand::Wake).unwrap();
            }
        }
    }
}

async fn await_count(store: &Store, is_reached: impl Fn(ListGroup, usize) -> bool) {
    while !store.count_by_group().await.unwrap().into_iter().any(|(group, count)| is_reached(group, count)) {
        sleep(TICK * 40).await;
    }
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn a_large_fleet_runs_each_issue_once_and_gives_each_machine_work() {
    let daemons = setting("DAEMONS", 4) as usize;
    let [run_time, idle] = [setting("AGENT_SECONDS", 3), setting("IDLE_SECONDS", 0)].map(Duration::from_secs);
    let (server, folder, issues) = (Postgres::start(), scratch_folder(), daemons * ISSUES_PER_DAEMON);
    let world = Shared::with(0, Scenario { is_fleet: true, ..Scenario::default() });
    world.lock().has_faults = false;
    world.lock().forge.issues.clear();
    (0..issues).for_each(|_| people::open_issue(&mut world.lock()));
    let location = DatabaseLocation::Postgres(server.url());
    let store = Store::open_at(&location).await.unwrap();
    store.set_paused(true, BEGINNING).await.unwrap();

    let (mut machines, mut loops) = (Vec::new(), Vec::new());
    for (number, seen) in (0..daemons).map(|number| (number, world.from(number))) {
        let (mailbox, (commands, received)) =
            (Mailbox::at(folder.path().join(number.to_string())), unbounded_channel());
        let (env, mut setup) = (environment(&seen, &Store::open_at(&location).await.unwrap(), &mailbox), setup(&seen));
        (setup.policy.max_instances, setup.policy.fleet.grace) = (1, GracePeriod(GRACE));
        machines.push((mailbox, commands));
        loops.push(Box::pin(async move {
            // Real daemons do not start in step.
            sleep(Duration::from_secs(1) * number as u32 / daemons as u32).await;
            copilotd_daemon::run(env, setup, LoopOptions::default(), received).await
        }));
    }
    let measure = async {
        await_count(&store, |_, count| count == issues).await;
        let reading = Reading::of(&server);
        store.set_paused(false, BEGINNING).await.unwrap();
        await_count(&store, |group, count| group == ListGroup::Completed && count == issues).await;
        println!("{daemons} simulated, busy: {}", reading.until_now(&server, daemons));
        if !idle.is_zero() {
            // The server adds up its figures a little later.
            sleep(idle / 3).await;
            let reading = Reading::of(&server);
            sleep(idle).await;
            println!("{daemons} simulated, idle: {}", reading.until_now(&server, daemons));
        }
    };
    tokio::select! {
        () = measure => {}
        () = drive(&world, &machines, run_time) => {}
        (outcome, machine, _) = select_all(loops) => panic!("machine {machine} stops: {:?}", outcome.err()),
    }
    let world = world.lock();
    assert_eq!(world.runs.len(), issues);
    assert!((0..daemons).all(|machine| world.runs.iter().any(|run| run.machine == machine)));
}
