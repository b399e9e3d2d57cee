//! The poller, the reader, the scheduler and the fleet member, each driven without the engine.

use std::sync::Arc;
use std::time::Duration;

use copilotd_core::ports::{Clock, Source};
use copilotd_core::{Fact, GracePeriod, Session, SessionId, SessionKey, SessionState, SessionStatus};
use copilotd_daemon::{
    CachedSource, FleetMember, JobResult, LoopContext, LoopOptions, Poller, SavedPositions, Scheduler, SessionResult,
    SubjectReader,
};
use copilotd_store::mailbox::Mailbox;
use copilotd_store::{SessionChange, Store};
use tempfile::TempDir;

use crate::estate::{Asked, Estate, issue};
use crate::setup::{MOST_RUNS, environment, policy, rule, scratch_folder, setup_with};
use crate::world::Shared;

const REPO: &str = "acme/app";

struct Bench {
    cx: LoopContext,
    estate: Arc<Estate>,
    store: Store,
    _folder: TempDir,
}

impl Bench {
    /// The repository has `issues` labelled issues, and the first `queued` of them have a session.
    async fn new(issues: usize, queued: usize) -> Bench {
        let (world, folder) = (Shared::new(), scratch_folder());
        let (store, estate) =
            (Store::open(&folder.path().join("state.db")).await.unwrap(), Arc::new(Estate::new(&world)));
        estate.state().issues = vec![REPO.into(); issues];
        for id in 0..queued {
            let key = SessionKey { source: "estate".into(), repo: REPO.into(), id: id.to_string() };
            let session = Session::new(SessionId(id.to_string()), key, "estate".into(), issue(id), world.now());
            store.commit(&[SessionChange::of(&session, &[], world.now())]).await.unwrap();
        }
        let sources = [("estate".into(), estate.clone() as Arc<dyn Source>)].into();
        let mut policy = policy(vec![rule("estate", vec![REPO.into()])]);
        policy.fleet.grace = GracePeriod(Duration::from_secs(600));
        let setup = setup_with(&world, policy, sources);
        let env = environment(&world, &store, &Mailbox::at(folder.path().join("requests")));
        let cx = LoopContext::load(env, Arc::new(setup), LoopOptions::default()).await.unwrap();
        Bench { cx, estate, store, _folder: folder }
    }

    async fn statuses(&self) -> Vec<SessionStatus> {
        self.store.sessions().await.unwrap().iter().map(Session::status).collect()
    }

    fn reads(&self) -> usize {
        self.estate.state().log.iter().filter(|(_, asked, _)| *asked == Asked::Read).count()
    }
}

#[tokio::test]
async fn the_poller_queues_each_match_once_and_reads_none() {
    let (mut bench, mut poller, mut reader) = (Bench::new(3, 1).await, Poller::default(), SubjectReader::default());
    poller.reset(&mut bench.cx, SavedPositions::default(), |_| true);
    poller.start_due_polls(&mut bench.cx, &mut reader);
    let known = &bench.store.sessions().await.unwrap()[0];
    assert!(!poller.is_healthy(known));

    let Some(JobResult::Poller(result)) = bench.cx.jobs.next().await else { panic!("no poll was started") };
    poller.finish(&mut bench.cx, &mut reader, *result).await.unwrap();
    assert_eq!(
        (bench.statuses().await, bench.reads(), poller.is_healthy(known)),
        (vec![SessionStatus::Pending; 3], 0, true)
    );
}

#[tokio::test]
async fn the_poller_leaves_another_machines_repository_alone() {
    let (mut bench, mut poller) = (Bench::new(3, 0).await, Poller::default());
    poller.reset(&mut bench.cx, SavedPositions::default(), |_| false);
    poller.start_due_polls(&mut bench.cx, &mut SubjectReader::default());
    assert!(bench.cx.jobs.next().await.is_none());
}

#[tokio::test]
async fn the_scheduler_gives_out_only_the_free_slots_and_only_after_a_read() {
    let (mut bench, mut reader, mut scheduler) =
        (Bench::new(5, 5).await, SubjectReader::default(), Scheduler::default());
    scheduler.fill_slots(&mut bench.cx, &mut reader, None, |_| true).await.unwrap();
    assert_eq!(bench.statuses().await, [SessionStatus::Pending; 5]);

    reader.start_due_reads(&mut bench.cx);
    let mut read = Vec::new();
    while let Some(finished) = bench.cx.jobs.next().await {
        let JobResult::Session(id, _, result) = finished else { continue };
        let SessionResult::Read(result) = *result else { panic!("only reads were started") };
        reader.finish(&mut bench.cx, &id, result).await.unwrap();
        read.push(id.0);
    }
    assert_eq!((read, MOST_RUNS), (vec!["0".into(), "1".into()], 2));

    scheduler.fill_slots(&mut bench.cx, &mut reader, None, |session| session.key.id != "1").await.unwrap();
    assert_eq!(
        bench.statuses().await[..3],
        [SessionStatus::Dispatching, SessionStatus::Pending, SessionStatus::Pending]
    );
}

#[tokio::test]
async fn the_reader_drops_a_read_that_began_before_its_session_changed() {
    let (mut bench, mut reader, id) = (Bench::new(1, 1).await, SubjectReader::default(), SessionId("0".into()));
    reader.want(&mut bench.cx, &id);
    reader.start_due_reads(&mut bench.cx);
    bench.cx.apply(&id, Fact::Held).await.unwrap();

    let Some(JobResult::Session(.., result)) = bench.cx.jobs.next().await else { panic!("no read was started") };
    let SessionResult::Read(Ok(mut read)) = *result else { panic!("the read failed") };
    read.fact = Fact::SubjectGone { reason: "it was deleted".into() };
    assert!(reader.finish(&mut bench.cx, &id, Ok(read)).await.unwrap().is_none());
    assert_eq!(bench.store.sessions().await.unwrap()[0].state, SessionState::Pending);
    reader.start_due_reads(&mut bench.cx);
    assert!(bench.cx.jobs.next().await.is_some());
}

#[tokio::test]
async fn a_fleet_member_gets_a_repository_only_once_its_holder_has_left() {
    let (mut bench, mut poller, mut reader) = (Bench::new(1, 0).await, Poller::default(), SubjectReader::default());
    poller.reset(&mut bench.cx, SavedPositions::default(), |_| false);
    let [mut desk, mut lab] = ["desk", "lab"].map(|name| FleetMember::new(name.into(), name.into()));
    assert!(desk.sync(&mut bench.cx, &mut reader, &poller, false).await.unwrap().polls_other_repos);
    assert!(!lab.sync(&mut bench.cx, &mut reader, &poller, false).await.unwrap().polls_other_repos);
    assert_eq!(lab.size(), 2);

    desk.leave(&bench.cx, &poller).await.unwrap();
    lab.renew_leases_now();
    lab.sync_now();
    assert!(lab.sync(&mut bench.cx, &mut reader, &poller, false).await.unwrap().polls_other_repos);
    assert_eq!(lab.size(), 1);
}

#[tokio::test]
async fn a_source_that_showed_no_account_is_asked_again_after_five_minutes() {
    let world = Shared::new();
    let estate = Arc::new(Estate::new(&world));
    let cached = CachedSource::new(estate.clone(), Arc::new(world.clone()));
    for (is_hidden, seconds, login) in
        [(true, 0, ""), (false, 299, ""), (false, 1, "operator"), (true, 900, "operator")]
    {
        estate.state().hides_account = is_hidden;
        world.lock().now.0 += seconds * 1000;
        assert_eq!(cached.login().await.unwrap(), login);
    }
}

#[tokio::test]
async fn a_fleet_member_learns_that_it_drains_with_its_next_heartbeat() {
    let (mut bench, poller, mut reader) = (Bench::new(0, 0).await, Poller::default(), SubjectReader::default());
    let mut desk = FleetMember::new("desk".into(), "desk".into());
    for is_draining in [false, true, false] {
        bench.store.set_draining("desk", is_draining).await.unwrap();
        desk.sync(&mut bench.cx, &mut reader, &poller, false).await.unwrap();
        assert_eq!(desk.is_draining(), is_draining);
    }
}
