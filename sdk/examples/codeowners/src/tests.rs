use copilotd_sdk::testing::FakeTrustFacts;

use super::*;

const FILE: &str = "# @retired\r\n@types/ @Owner @acme/team # and @helper\r\n";

#[test]
fn only_an_owner_in_the_first_file_is_allowed() {
    let is_allowed = |login| {
        let facts =
            FakeTrustFacts::about(login).with_file("CODEOWNERS", FILE).with_file("docs/CODEOWNERS", "* @writer");
        matches!(CodeOwners {}.decide(&facts), Ok(Verdict::Allow(_)))
    };
    assert_eq!(
        ["owner", "retired", "helper", "types/", "acme", "writer"].map(is_allowed),
        [true, false, false, false, false, false]
    );
}

#[test]
fn a_file_that_cannot_be_read_is_not_passed_over() {
    let mut facts = FakeTrustFacts::about("owner").with_file("CODEOWNERS", FILE);
    facts.files.insert(PLACES[0].into(), Err(Error::Transient("the fetch failed".into())));
    assert!(CodeOwners {}.decide(&facts).is_err());
}

#[test]
fn an_owners_namesake_on_a_tracker_is_denied() {
    let facts =
        FakeTrustFacts { is_on_code_host: false, ..FakeTrustFacts::about("owner").with_file("CODEOWNERS", FILE) };
    assert!(matches!(CodeOwners {}.decide(&facts), Ok(Verdict::Deny(_))));
}
