//! What the engine asks of a source, and when.

use copilotd_core::ports::{Clock, Quota};
use copilotd_core::{RetryCause, SessionState, Timestamp};

use crate::estate::{Asked, CAP, MINUTE};
use crate::scene::{HOUR, SECOND, Scene, TICK, repo};

#[tokio::test]
async fn at_every_size_a_label_is_seen_within_a_round_and_no_minute_passes_the_cap() {
    for (repos, sweeps, longest_wait) in [(5, false, 5), (20, false, 15), (120, true, 20), (500, true, 62)] {
        let mut scene = Scene::new(repos, true).await;
        scene.start().await;
        let began = scene.pass((repos as i64 * 3 + 30) * SECOND).await.start;
        let idle = scene.pass(MINUTE).await;
        assert_eq!(scene.count(&idle, Asked::Sweep) > 0, sweeps, "{repos}");
        for number in [0, repos / 2, repos - 1] {
            let waited = scene.time_to_queue(scene.label(number)).await;
            assert!(waited <= longest_wait * SECOND, "{waited} ms among {repos}");
            scene.pass(70 * SECOND).await;
        }
        assert!(scene.busiest_minute(&(began..scene.world.now()), |_| true) <= CAP, "{repos}");
    }
}

#[tokio::test]
async fn a_repository_where_an_answer_is_awaited_is_probed_more_often_for_ten_minutes() {
    let mut scene = Scene::new(20, false).await;
    scene.seed(0, SessionState::WaitingForFeedback { question: None }, 0).await;
    scene.start().await;
    let early = scene.pass(10 * MINUTE).await;
    assert!(scene.probes_of(&early, 0) > 3 * scene.probes_of(&early, 1));
    let late = scene.pass(5 * MINUTE).await;
    assert!(scene.probes_of(&late, 0) <= scene.probes_of(&late, 1) + 2);
}

#[tokio::test]
async fn backstops_keep_to_a_fifth_of_the_cap_and_still_reach_everything() {
    let mut scene = Scene::new(20, true).await;
    for count in 0..80 {
        scene.seed(count % 20, SessionState::WaitingForReview, HOUR).await;
    }
    scene.start().await;
    // The first polls have every session read.
    scene.pass(10 * MINUTE).await;
    let idle = scene.pass(30 * MINUTE).await;
    assert!(scene.busiest_minute(&idle, |asked| asked != Asked::Probe && asked != Asked::Sweep) <= CAP / 5);
    for number in 0..20 {
        let of_repo = |kind| scene.times(&idle, |asked, of| asked == kind && of == repo(number)).len();
        assert!(of_repo(Asked::Listing) > 0 && of_repo(Asked::Read) >= 4 * 3, "{number}");
    }
}

#[tokio::test]
async fn the_last_fifth_of_a_quota_is_left_for_work_until_it_is_refilled() {
    let mut scene = Scene::new(20, false).await;
    scene.seed(0, SessionState::WaitingForFeedback { question: None }, HOUR).await;
    scene.start().await;
    scene.pass(MINUTE).await;
    let resets_at = Timestamp(scene.world.now().0 + 20 * MINUTE);
    scene.estate.state().quotas =
        vec![Quota { pool: "core".into(), remaining: 400, limit: 5000, resets_at, serves_reads: true }];
    let (low, later) = (scene.pass(10 * MINUTE).await, scene.pass(10 * MINUTE).await);
    assert_eq!([Asked::Listing, Asked::Read].map(|kind| scene.count(&(low.start..later.end), kind)), [0, 0]);
    assert!((100..=200).contains(&scene.count(&low, Asked::Probe)), "{}", scene.count(&low, Asked::Probe));
    let refilled = scene.pass(3 * MINUTE).await;
    assert!(scene.count(&refilled, Asked::Probe) > 150 && scene.count(&refilled, Asked::Read) > 0);
}

#[tokio::test]
async fn a_repository_or_a_source_that_never_answers_delays_no_other() {
    let mut scene = Scene::new(5, false).await;
    scene.estate.state().stuck.insert(repo(0));
    scene.other.state().stuck.insert(repo(0));
    scene.start().await;
    let stuck = scene.pass(MINUTE).await;
    assert_eq!((scene.probes_of(&stuck, 0), scene.other.state().log.len()), (1, 1));
    assert!(scene.time_to_queue(scene.label(1)).await <= 5 * SECOND);
}

#[tokio::test]
async fn probes_stand_in_for_a_sweep_that_fails_and_status_is_told() {
    let mut scene = Scene::new(60, true).await;
    scene.start().await;
    scene.pass(4 * MINUTE).await;
    scene.estate.state().broken.push((Asked::Sweep, String::new()));
    assert!(scene.time_to_queue(scene.label(30)).await <= MINUTE);
    assert_eq!(scene.store.troubles(Timestamp::default()).await.unwrap()[0].about, "sweeping estate");
    scene.estate.state().broken.clear();
    scene.pass(10 * MINUTE).await;
    assert!(scene.store.troubles(Timestamp::default()).await.unwrap().is_empty());
}

#[tokio::test]
async fn a_restart_lists_nothing_again_and_finds_what_changed_meanwhile() {
    for (repos, can_sweep) in [(20, false), (120, true)] {
        let mut scene = Scene::new(repos, can_sweep).await;
        scene.start().await;
        scene.pass(6 * MINUTE).await;
        let (stopped, id) = (scene.world.now(), scene.label(repos - 1));
        scene.start().await;
        assert!(scene.time_to_queue(id).await <= 20 * SECOND);
        let since = stopped..scene.pass(MINUTE).await.end;
        assert_eq!(scene.count(&since, Asked::Listing), 0, "{repos}");
    }
}

#[tokio::test]
async fn pull_requests_are_checked_together_and_less_often_as_they_go_quiet() {
    let mut scene = Scene::new(1, true).await;
    for _ in 0..3 {
        scene.seed(0, SessionState::WaitingForReview, 0).await;
    }
    scene.start().await;
    let early = scene.pass(2 * MINUTE).await;
    assert_eq!(scene.count(&early, Asked::Statuses), 4);
    scene.pass(28 * MINUTE).await;
    let late = scene.pass(12 * MINUTE).await;
    assert!((1..=2).contains(&scene.count(&late, Asked::Statuses)));

    scene.estate.state().pull_stamp = "failing".into();
    let changed = scene.pass(12 * MINUTE).await;
    let checks = scene.times(&changed, |asked, _| asked == Asked::Statuses);
    assert!(checks[1] - checks[0] <= 31 * SECOND);
    assert!(scene.count(&(Timestamp(checks[0])..Timestamp(checks[0] + SECOND)), Asked::Read) >= 3);
}

#[tokio::test]
async fn repositories_that_have_sent_a_webhook_within_a_day_leave_half_of_the_cap_and_are_still_probed() {
    let mut scene = Scene::new(20, false).await;
    scene.start().await;
    scene.pass(2 * MINUTE).await;
    let before = scene.pass(2 * MINUTE).await;
    for number in 0..20 {
        scene.hint(number, scene.label(number)).await;
        scene.pass(10 * SECOND).await;
    }
    scene.pass(2 * MINUTE).await;
    let hinted = scene.pass(3 * MINUTE).await;
    assert!(scene.time_to_queue(scene.label(7)).await <= MINUTE + 5 * SECOND);
    scene.world.lock().now.0 += 24 * HOUR;
    scene.pass(4 * MINUTE).await;
    let after = scene.pass(2 * MINUTE).await;
    let [before, hinted, after] = [before, hinted, after].map(|during| scene.busiest_minute(&during, |_| true));
    assert!(hinted <= CAP / 2 + 5 && before.min(after) >= CAP / 2 + 10, "{before}, {hinted}, {after}");
}

#[tokio::test]
async fn steady_webhooks_put_off_the_probe_that_finds_a_lost_one_by_two_minutes_at_most() {
    let mut scene = Scene::new(20, false).await;
    scene.start().await;
    scene.pass(2 * MINUTE).await;
    let began = scene.world.now();
    for _ in 0..30 {
        scene.hint(7, scene.label(7)).await;
        scene.pass(10 * SECOND).await;
    }
    let during = began..scene.world.now();
    assert!((3..=5).contains(&scene.probes_of(&during, 7)) && scene.probes_of(&during, 8) > 15);
}

#[tokio::test]
async fn a_hint_is_followed_at_once_and_a_flood_of_them_stays_within_the_cap() {
    let mut scene = Scene::new(60, false).await;
    scene.start().await;
    scene.pass(4 * MINUTE).await;
    let id = scene.label(7);
    scene.hint(7, id).await;
    assert!(scene.time_to_queue(id).await <= TICK);

    let began = scene.world.now();
    for count in 0..600 {
        let id = scene.label(count % 3);
        scene.hint(count % 3, id).await;
        scene.pass(TICK * i64::from(count % 5 == 0)).await;
    }
    let flood = began..scene.pass(MINUTE).await.end;
    assert!(scene.busiest_minute(&flood, |_| true) <= CAP);
    assert_eq!(scene.store.sessions().await.unwrap().len(), 601);
}

#[tokio::test]
async fn a_flood_of_hints_about_one_session_leaves_the_other_repositories_their_probes() {
    let mut scene = Scene::new(5, false).await;
    scene.seed(0, SessionState::WaitingForReview, HOUR).await;
    scene.start().await;
    let began = scene.pass(MINUTE).await.end;
    for _ in 0..3 * MINUTE / TICK {
        scene.hint(0, 0).await;
        scene.pass(TICK).await;
    }
    let flood = began..scene.world.now();
    assert!(scene.busiest_minute(&flood, |_| true) <= CAP);
    let probes = scene.times(&flood, |asked, of| asked == Asked::Probe && of == repo(4));
    assert!(probes.len() >= 20, "{probes:?}");
}

#[tokio::test]
async fn a_large_repository_is_listed_within_the_backstops_share_and_probed_meanwhile() {
    let mut scene = Scene::new(5, false).await;
    scene.start().await;
    scene.pass(MINUTE).await;
    scene.estate.state().padding.insert(repo(0), 200);
    let (quiet, began) = (scene.label_quietly(0), scene.pass(16 * MINUTE).await.start);
    let listing = scene.pass(MINUTE).await;
    assert!(scene.count(&listing, Asked::Listing) >= 10 && scene.probes_of(&listing, 0) >= 14);
    assert!(scene.time_to_queue(quiet).await <= 15 * MINUTE);
    assert!(scene.busiest_minute(&(began..scene.world.now()), |asked| asked != Asked::Probe) <= CAP / 5);
}

#[tokio::test]
async fn a_listing_that_fails_or_hangs_holds_up_no_other_backstop() {
    let mut scene = Scene::new(5, false).await;
    scene.start().await;
    scene.pass(MINUTE).await;
    scene.estate.state().broken.push((Asked::Listing, repo(0)));
    scene.estate.state().stuck.insert(repo(1));
    for _ in 0..2 {
        assert!(scene.time_to_queue(scene.label_quietly(4)).await <= 16 * MINUTE);
    }
    assert_eq!(
        scene.store.troubles(Timestamp::default()).await.unwrap()[0].about,
        format!("listing estate:{}", repo(0))
    );
    scene.estate.state().broken.clear();
    assert!(scene.time_to_queue(scene.label_quietly(0)).await <= 16 * MINUTE);
    assert!(scene.store.troubles(Timestamp::default()).await.unwrap().is_empty());
}

#[tokio::test]
async fn a_queued_session_is_read_only_when_a_listing_leaves_it_out() {
    let mut scene = Scene::new(2, false).await;
    scene.start().await;
    let (_, left_out) = (scene.label(0), scene.label(1));
    scene.pass(MINUTE).await;
    scene.estate.state().unlisted.insert(left_out);
    let round = scene.pass(16 * MINUTE).await;
    let was_read = |number| !scene.times(&round, |asked, of| asked == Asked::Read && of == repo(number)).is_empty();
    assert_eq!([0, 1].map(was_read), [false, true]);
}

#[tokio::test]
async fn a_session_that_is_queued_while_its_backstop_fails_is_read_again() {
    let mut scene = Scene::new(1, false).await;
    let at = Timestamp(scene.world.now().0 + 6 * MINUTE);
    scene.seed(0, SessionState::Retrying { at, cause: RetryCause::Orphaned, detail: "it died".into() }, 0).await;
    scene.start().await;
    scene.pass(MINUTE).await;
    scene.estate.state().broken.push((Asked::Read, repo(0)));
    scene.pass(6 * MINUTE).await;
    assert_eq!(scene.store.sessions().await.unwrap()[0].state, SessionState::Pending);
    assert_eq!(scene.store.troubles(Timestamp::default()).await.unwrap().len(), 1);
    scene.estate.state().broken.clear();
    scene.pass(3 * MINUTE).await;
    assert!(scene.store.troubles(Timestamp::default()).await.unwrap().is_empty());
}

#[tokio::test]
async fn status_checks_go_on_after_the_clock_is_set_back() {
    let mut scene = Scene::new(1, true).await;
    scene.seed(0, SessionState::WaitingForReview, 0).await;
    scene.start().await;
    scene.pass(MINUTE).await;
    scene.estate.state().log.clear();
    scene.world.lock().now.0 -= HOUR;
    let after = scene.pass(2 * MINUTE).await;
    assert!(scene.count(&after, Asked::Statuses) > 0);
}

#[tokio::test]
async fn a_restart_just_after_a_change_probes_that_repository_whatever_its_stamp() {
    let mut scene = Scene::new(120, true).await;
    scene.start().await;
    scene.pass(6 * MINUTE).await;
    scene.time_to_queue(scene.label(7)).await;
    scene.pass(10 * SECOND).await;
    scene.start().await;
    let after = scene.pass(30 * SECOND).await;
    assert_eq!([7, 8].map(|number| scene.probes_of(&after, number) > 0), [true, false]);
}

#[tokio::test]
async fn on_a_first_start_a_repository_that_changes_does_not_wait_for_the_hundreds_before_it() {
    let mut scene = Scene::new(500, true).await;
    scene.start().await;
    scene.pass(MINUTE).await;
    assert!(scene.time_to_queue(scene.label(499)).await <= 70 * SECOND);
}

#[tokio::test]
async fn a_job_that_panics_fails_alone_and_is_tried_again() {
    let mut scene = Scene::new(3, false).await;
    scene.seed(1, SessionState::WaitingForReview, 0).await;
    scene.estate.state().panicking = vec![(Asked::Probe, repo(0)), (Asked::Read, repo(1))];
    scene.start().await;
    let (stuck, unharmed) = (scene.label(0), scene.label(2));
    assert!(scene.time_to_queue(unharmed).await < 10 * SECOND);
    let troubles = scene.store.troubles(Timestamp::default()).await.unwrap();
    let mut failing: Vec<&str> = troubles.iter().map(|trouble| trouble.about.as_str()).collect();
    failing.sort();
    assert_eq!(failing, ["polling estate:acme/app-000", "reading acme/app-001#0"]);
    assert!(troubles.iter().all(|trouble| trouble.message == "a bug in copilotd, please report it: planted"));

    scene.estate.state().panicking.clear();
    assert!(scene.time_to_queue(stuck).await < MINUTE);
    scene.pass(MINUTE).await;
    assert_eq!(scene.store.troubles(Timestamp::default()).await.unwrap(), []);
}
