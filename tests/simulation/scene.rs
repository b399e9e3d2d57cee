//! An engine that polls an estate, by a clock that the test moves. With no slot, nothing is launched.

use std::ops::Range;
use std::sync::Arc;

use copilotd_core::ports::{Clock, Source, WebhookHint};
use copilotd_core::{
    FleetPolicy, GracePeriod, Policy, Review, Session, SessionId, SessionKey, SessionState, Timestamp,
};
use copilotd_daemon::{DaemonCommand, Engine, LoopOptions};
use copilotd_store::mailbox::Mailbox;
use copilotd_store::{SessionChange, Store};
use tempfile::TempDir;

use crate::estate::{Asked, Estate, MINUTE, issue};
use crate::setup::{GRACE, environment, let_jobs_run, policy, rule, scratch_folder, setup_with};
use crate::world::Shared;

pub const SECOND: i64 = 1000;
pub const TICK: i64 = 500;
pub const HOUR: i64 = 60 * MINUTE;

pub struct Scene {
    pub world: Shared,
    pub estate: Arc<Estate>,
    /// A second source, with one repository.
    pub other: Arc<Estate>,
    repos: usize,
    /// Its name in a fleet.
    pub machine: Option<String>,
    pub store: Store,
    daemon: Option<Engine>,
    folder: TempDir,
}

pub fn repo(number: usize) -> String {
    format!("acme/app-{number:03}")
}

impl Scene {
    pub async fn new(repos: usize, can_sweep: bool) -> Scene {
        let (world, folder) = (Shared::new(), scratch_folder());
        let store = Store::open(&folder.path().join("state.db")).await.unwrap();
        let (estate, other) = (Arc::new(Estate::new(&world)), Arc::new(Estate::new(&world)));
        estate.state().can_sweep = can_sweep;
        Scene { world, estate, other, repos, machine: None, store, daemon: None, folder }
    }

    /// Adds an issue whose session has been in this state for that long.
    pub async fn seed(&self, number: usize, state: SessionState, age: i64) {
        self.seed_issue(self.label(number), state, age).await;
    }

    pub async fn seed_issue(&self, id: usize, state: SessionState, age: i64) {
        let (repo, at) = (self.estate.state().issues[id].clone(), Timestamp(self.world.now().0 - age));
        let key = SessionKey { source: "estate".into(), repo, id: id.to_string() };
        let mut session = Session::new(SessionId(format!("seeded{id}")), key, "estate".into(), issue(id), at);
        let pull = Review::PullRequest { id: (10_000 + id).to_string(), url: None };
        (session.review, session.runs.count) = ((state == SessionState::WaitingForReview).then_some(pull), 1);
        (session.state, session.owner.machine) = (state, self.machine.clone());
        let change = SessionChange::of(&session, &[], at);
        self.store.commit(&[change]).await.unwrap();
    }

    pub async fn start(&mut self) {
        let rules = vec![rule("estate", (0..self.repos).map(repo).collect()), rule("other", vec![repo(0)])];
        let sources = [("estate", &self.estate), ("other", &self.other)];
        let sources = sources.map(|(name, source)| (name.into(), source.clone() as Arc<dyn Source>)).into();
        let mut policy = Policy { max_instances: 0, ..policy(rules) };
        policy.fleet = FleetPolicy { name: self.machine.clone(), tags: Vec::new(), grace: GracePeriod(GRACE) };
        let setup = setup_with(&self.world, policy, sources);
        let env = environment(&self.world, &self.store, &Mailbox::at(self.folder.path().join("requests")));
        self.daemon = Some(Engine::load(env, setup, LoopOptions::default()).await.unwrap());
    }

    /// Returns the time that has passed.
    pub async fn pass(&mut self, millis: i64) -> Range<Timestamp> {
        let (began, daemon) = (self.world.now(), self.daemon.as_mut().unwrap());
        for _ in 0..millis / TICK {
            for _ in 0..2 {
                // A turn comes only when the real loop would wake, so that a missing wake-up shows.
                let finished = daemon.finished_job();
                if finished.is_some() || daemon.time_to_next_turn().is_zero() {
                    daemon.turn(None, finished).await.unwrap();
                }
                let_jobs_run().await;
            }
            self.world.lock().now.0 += TICK;
        }
        began..self.world.now()
    }

    pub fn label(&self, number: usize) -> usize {
        let issues = &mut self.estate.state().issues;
        issues.push(repo(number));
        issues.len() - 1
    }

    pub async fn time_to_queue(&mut self, id: usize) -> i64 {
        let began = self.world.now();
        while !self.store.sessions().await.unwrap().iter().any(|session| session.key.id == id.to_string()) {
            assert!(self.pass(TICK).await.end.0 < began.0 + HOUR, "issue {id} was never queued");
        }
        self.world.now().0 - began.0
    }

    pub async fn hint(&mut self, number: usize, id: usize) {
        let hint = WebhookHint { repo: repo(number).to_uppercase(), id: Some(id.to_string()) };
        self.daemon.as_mut().unwrap().handle_command(DaemonCommand::Hint("estate".into(), hint)).await.unwrap();
    }

    /// Labels an issue in a way that only a listing shows.
    pub fn label_quietly(&self, number: usize) -> usize {
        let id = self.label(number);
        self.estate.state().unannounced.insert(id);
        id
    }

    pub fn times(&self, during: &Range<Timestamp>, wanted: impl Fn(Asked, &str) -> bool) -> Vec<i64> {
        let log = &self.estate.state().log;
        log.iter()
            .filter(|(at, asked, repo)| during.contains(at) && wanted(*asked, repo))
            .map(|(at, ..)| at.0)
            .collect()
    }

    pub fn count(&self, during: &Range<Timestamp>, kind: Asked) -> usize {
        self.times(during, |asked, _| asked == kind).len()
    }

    pub fn probes_of(&self, during: &Range<Timestamp>, number: usize) -> usize {
        self.times(during, |asked, of| asked == Asked::Probe && of == repo(number)).len()
    }

    pub fn busiest_minute(&self, during: &Range<Timestamp>, wanted: impl Fn(Asked) -> bool) -> usize {
        let times = self.times(during, |asked, _| wanted(asked));
        (0..times.len())
            .map(|first| times[first..].partition_point(|at| *at < times[first] + MINUTE))
            .max()
            .unwrap_or(0)
    }
}
