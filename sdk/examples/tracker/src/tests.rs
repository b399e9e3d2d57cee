use copilotd_sdk::testing::{FakeHost, load};

use super::*;

const PROJECT: &str = "https://tracker.test/api/projects/PROJ";

fn tracker() -> Tracker {
    load(json!({ "url": "https://tracker.test" })).unwrap()
}

#[test]
fn only_a_deleted_ticket_is_gone() {
    let host = FakeHost::default().answering(&format!("GET {PROJECT}/tickets/PROJ-1"), 410, json!({}));
    assert_eq!(tracker().subject(&host, "PROJ", "PROJ-1"), Err(Error::Gone));
    assert!(matches!(tracker().subject(&host, "PROJ", "PROJ-2"), Err(Error::NotVisible(_))));
}

#[test]
fn an_idle_project_costs_one_request_which_names_the_token() {
    let host = FakeHost::default().answering(&format!("GET {PROJECT}"), 200, json!({ "members": [], "revision": 7 }));
    let changes = tracker().changes(&host, "PROJ", Some("7")).unwrap();
    assert_eq!((changes.cursor.as_str(), changes.incomplete), ("7", false));
    let credentials: Vec<_> = host.requests.take().into_iter().map(|request| request.credential).collect();
    assert_eq!(credentials, [Some("token".to_owned())]);
}
