use copilotd_sdk::testing::{FakeTrustFacts, load};
use serde_json::json;

use super::*;

fn decide(login: &str, role: Result<Role, Error>) -> Result<Verdict, Error> {
    let policy: Policy = load(json!({ "members": ["Tester"] })).unwrap();
    policy.decide(&FakeTrustFacts { role, ..FakeTrustFacts::about(login) })
}

#[test]
fn members_and_writers_are_allowed_and_nobody_else() {
    assert!(matches!(decide("tester", Ok(Role::Read)), Ok(Verdict::Allow(_))));
    assert!(matches!(decide("maintainer", Ok(Role::Write)), Ok(Verdict::Allow(_))));
    assert!(matches!(decide("stranger", Ok(Role::Read)), Ok(Verdict::Deny(_))));
}

#[test]
fn an_outage_denies_nobody() {
    assert!(decide("maintainer", Err(Error::Transient("502".into()))).is_err());
}
