//! Polling a source that can list changes across repositories.

use copilotd_core::SessionState;
use copilotd_core::ports::{Clock, Quota};

use crate::estate::{Asked, CAP, MINUTE};
use crate::scene::{HOUR, SECOND, Scene, TICK, repo};

async fn settled(repos: usize, can_sweep: bool) -> Scene {
    let mut scene = Scene::new(repos, can_sweep).await;
    scene.estate.state().has_feed = true;
    scene.start().await;
    scene.pass((repos as i64 * 3 + 90) * SECOND).await;
    scene
}

#[tokio::test]
async fn a_label_is_seen_within_seconds_at_any_size_and_sweeps_slow_to_a_quarter() {
    for (repos, most_sweeps) in [(30, 4), (500, 10)] {
        let mut scene = settled(repos, true).await;
        let idle = scene.pass(4 * MINUTE).await;
        assert_eq!((scene.count(&idle, Asked::Sweep), scene.count(&idle, Asked::Probe)), (most_sweeps, 0), "{repos}");
        for number in [0, repos / 2, repos - 1] {
            let waited = scene.time_to_queue(scene.label(number)).await;
            assert!(waited <= 6 * SECOND, "{waited} ms among {repos}");
            scene.pass(7 * SECOND).await;
        }
        assert!(scene.busiest_minute(&(idle.start..scene.world.now()), |_| true) <= CAP / 2, "{repos}");
    }
}

#[tokio::test]
async fn one_idle_repository_with_a_review_costs_at_most_fifteen_requests_a_minute() {
    let mut scene = Scene::new(1, false).await;
    scene.estate.state().has_feed = true;
    scene.seed(0, SessionState::WaitingForReview, HOUR).await;
    scene.start().await;
    scene.pass(2 * MINUTE).await;
    let idle = scene.pass(30 * MINUTE).await;
    assert!(scene.times(&idle, |_, _| true).len() <= 30 * 15);
    assert!(scene.count(&idle, Asked::Probe) > 0, "nothing checks the feed");
    assert!(scene.time_to_queue(scene.label(0)).await <= 6 * SECOND);
}

#[tokio::test]
async fn a_few_repositories_of_a_source_that_can_sweep_are_only_probed() {
    let scene = settled(5, true).await;
    assert!(scene.estate.state().log.iter().all(|(_, asked, _)| *asked != Asked::Feed));
}

#[tokio::test]
async fn a_feed_that_misses_a_change_is_not_relied_on_for_an_hour_nor_until_it_names_that_repository() {
    let mut scene = settled(30, true).await;
    scene.pass(4 * MINUTE).await;
    let missed = scene.label(7);
    scene.estate.state().unfed.insert(missed);
    assert!(scene.time_to_queue(missed).await <= 62 * SECOND);
    scene.pass(2 * MINUTE).await;
    let distrusted = scene.pass(2 * MINUTE).await;
    scene.pass(HOUR).await;
    let overlooked = scene.pass(2 * MINUTE).await;
    scene.time_to_queue(scene.label(7)).await;
    scene.pass(2 * MINUTE).await;
    let named = scene.pass(2 * MINUTE).await;
    assert_eq!([distrusted, overlooked, named].map(|during| scene.count(&during, Asked::Sweep)), [8, 8, 2]);
}

#[tokio::test]
async fn probes_take_over_from_a_feed_that_fails() {
    let mut scene = settled(2, false).await;
    scene.estate.state().broken.push((Asked::Feed, "acme".into()));
    scene.pass(15 * SECOND).await;
    assert!(scene.time_to_queue(scene.label(1)).await <= 5 * SECOND);
}

#[tokio::test]
async fn what_changed_while_no_daemon_ran_is_found_although_the_feed_begins_later() {
    for (repos, can_sweep) in [(20, false), (120, true)] {
        let mut scene = settled(repos, can_sweep).await;
        let id = scene.label(repos - 1);
        scene.start().await;
        assert!(scene.time_to_queue(id).await <= 20 * SECOND, "{repos}");
    }
}

#[tokio::test]
async fn changes_in_repositories_that_are_not_watched_cost_no_more_of_a_quota_than_sweeps() {
    let mut scene = settled(30, true).await;
    let resets_at = scene.world.now() + std::time::Duration::from_secs(3600);
    scene.estate.state().quotas =
        vec![Quota { pool: "core".into(), remaining: 5000, limit: 5000, resets_at, serves_reads: true }];
    let began = scene.world.now();
    for second in 0..120 {
        // An answer can also change without naming anything.
        let id = scene.label(999);
        scene.estate.state().unfed.extend(Some(id).filter(|_| second >= 60));
        scene.pass(SECOND).await;
    }
    assert!(scene.count(&(began..scene.world.now()), Asked::Feed) <= 9);
}

#[tokio::test]
async fn a_change_that_the_list_shows_later_than_another_of_the_same_answer_is_found_at_once() {
    let mut scene = settled(2, false).await;
    scene.time_to_queue(scene.label(1)).await;
    let late = scene.label(1);
    scene.estate.state().unfed.insert(late);
    assert!(scene.time_to_queue(late).await <= 5 * SECOND);
}

#[tokio::test]
async fn a_change_to_every_repository_holds_up_no_later_label_and_is_all_found() {
    let mut scene = settled(120, true).await;
    let bulk: Vec<usize> = (0..119).map(|number| scene.label(number)).collect();
    scene.pass(10 * SECOND).await;
    assert!(scene.time_to_queue(scene.label(119)).await <= 8 * SECOND);
    scene.pass(5 * MINUTE).await;
    assert_eq!(scene.store.sessions().await.unwrap().len(), bulk.len() + 1);
}

#[tokio::test]
async fn the_first_probes_of_many_repositories_leave_room_for_the_feed_during_other_work() {
    let mut scene = Scene::new(500, true).await;
    scene.estate.state().has_feed = true;
    scene.start().await;
    let began = scene.pass(2 * MINUTE).await.end;
    for number in 490..499 {
        let waited = scene.time_to_queue(scene.label(number)).await;
        assert!(waited <= 6 * SECOND, "{waited} ms for {number}");
        // About as many requests as a session's start and end take.
        scene.estate.state().log.extend(vec![(scene.world.now(), Asked::Read, repo(number)); 18]);
        scene.pass(15 * SECOND).await;
    }
    let feeds = scene.times(&(began..scene.world.now()), |asked, _| asked == Asked::Feed);
    let longest = feeds.windows(2).map(|pair| pair[1] - pair[0]).max();
    assert!(longest.is_some_and(|gap| gap <= 12 * SECOND), "the feed has waited for {longest:?} ms");
    let calm = scene.pass(2 * MINUTE).await;
    assert!(scene.count(&calm, Asked::Listing) >= 20, "the first probes have not gone on");
}

#[tokio::test]
async fn every_repository_that_a_feed_names_is_probed_although_other_work_takes_most_of_the_cap() {
    let mut scene = settled(20, false).await;
    let bulk: Vec<usize> = (0..8).map(|number| scene.label(number)).collect();
    scene.estate.state().log.extend(vec![(scene.world.now(), Asked::Read, repo(0)); CAP * 2 / 3]);
    scene.pass(25 * SECOND).await;
    assert_eq!(scene.store.sessions().await.unwrap().len(), bulk.len());
}

#[tokio::test]
async fn a_named_repository_whose_probe_fails_is_tried_again_although_other_work_takes_most_of_the_cap() {
    let mut scene = settled(20, false).await;
    let bulk: Vec<usize> = (0..12).map(|number| scene.label(number)).collect();
    scene.estate.state().broken.extend((0..12).map(|number| (Asked::Probe, repo(number))));
    scene.pass(15 * SECOND).await;
    scene.estate.state().broken.clear();
    scene.crowd(2 * MINUTE).await;
    assert_eq!(scene.store.sessions().await.unwrap().len(), bulk.len());
}

#[tokio::test]
async fn a_repository_that_the_feed_overlooks_is_probed_although_other_work_takes_most_of_the_cap() {
    let mut scene = settled(2, false).await;
    for pause in [2 * HOUR, 0] {
        scene.crowd(5 * SECOND).await;
        let missed = scene.label(1);
        scene.estate.state().unfed.insert(missed);
        scene.pass(pause).await;
    }
    scene.crowd(30 * SECOND).await;
    assert_eq!(scene.store.sessions().await.unwrap().len(), 2);
}

#[tokio::test]
async fn a_repository_is_listed_again_after_a_conflict_although_other_work_takes_most_of_the_cap() {
    let mut scene = Scene::new(12, false).await;
    (scene.machine, scene.estate.state().has_feed) = (Some("desk".into()), true);
    scene.start().await;
    scene.pass(2 * MINUTE).await;
    let began = scene.world.now();
    let rounds: Vec<Vec<usize>> = (0..31).map(|_| (0..12).map(|number| scene.label(number)).collect()).collect();
    for round in &rounds[1..] {
        // As if another machine had just queued them.
        let known = scene.store.sessions().await.unwrap();
        for id in round.iter().filter(|id| known.iter().all(|session| session.key.id != id.to_string())) {
            scene.seed_issue(*id, SessionState::Pending, 0).await;
        }
        scene.crowd(TICK).await;
    }
    scene.crowd(3 * MINUTE).await;
    assert_eq!(scene.store.sessions().await.unwrap().len(), scene.estate.state().issues.len());
    assert!(scene.count(&(began..scene.world.now()), Asked::Listing) > 0, "there was no conflict");
}

impl Scene {
    /// Other work keeps four fifths of the cap in use for that long.
    async fn crowd(&mut self, millis: i64) {
        for _ in 0..millis / TICK {
            let now = self.world.now();
            let recent = self.times(&(now - std::time::Duration::from_secs(58)..now), |_, _| true).len();
            self.estate.state().log.extend(vec![(now, Asked::Read, repo(0)); (CAP * 4 / 5).saturating_sub(recent)]);
            self.pass(TICK).await;
        }
    }
}
