use copilotd_sdk::testing::{FakeBranchFacts, load};
use serde_json::json;

use super::*;

#[test]
fn the_name_has_the_id_and_the_titles_plain_words() {
    let strategy: Strategy = load(json!({ "prefix": "bot" })).unwrap();
    let name = |title| strategy.plan(&FakeBranchFacts::issue("PROJ-12", title)).unwrap().branch.unwrap().name;
    assert_eq!(name("Fix the ../login!"), "bot/proj-12-fix-the-login");
    assert_eq!(name(""), "bot/proj-12");
}
