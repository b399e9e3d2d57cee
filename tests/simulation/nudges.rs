//! A machine of a fleet reads a session's subject when another machine has seen a change there.

use copilotd_core::{SessionId, SessionState};

use crate::estate::{Asked, MINUTE};
use crate::scene::{Scene, repo};

async fn with_a_queued_session() -> Scene {
    let mut scene = Scene::new(1, false).await;
    scene.machine = Some("desk".into());
    // Nothing else reads a queued session.
    scene.seed(0, SessionState::Pending, 0).await;
    scene.start().await;
    scene.pass(2 * MINUTE).await;
    scene
}

#[tokio::test]
async fn a_nudge_is_followed_by_a_read_even_if_the_daemon_dies_on_taking_it() {
    let mut scene = with_a_queued_session().await;
    for is_nudged in [false, true] {
        if is_nudged {
            scene.store.nudge(&SessionId("seeded0".into()), "first").await.unwrap();
        }
        scene.start().await;
        scene.start().await;
        let minute = scene.pass(MINUTE).await;
        assert_eq!(scene.count(&minute, Asked::Read) > 0, is_nudged);
        assert_eq!(scene.store.nudges().await.unwrap(), [].into());
    }
}

#[tokio::test]
async fn a_nudge_is_kept_for_as_long_as_its_read_fails() {
    let mut scene = with_a_queued_session().await;
    scene.estate.state().broken.push((Asked::Read, repo(0)));
    scene.store.nudge(&SessionId("seeded0".into()), "first").await.unwrap();
    for kept in [1, 0] {
        scene.pass(5 * MINUTE).await;
        assert_eq!(scene.store.nudges().await.unwrap().len(), kept);
        scene.estate.state().broken.clear();
    }
}
