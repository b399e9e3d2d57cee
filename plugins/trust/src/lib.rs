//! The built-in trust levels.

use copilotd_sdk::trust::{AuthorFilter, Facts, TrustPolicy, Verdict};
use copilotd_sdk::{Error, Plugin, Role};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Trust {
    level: Level,
    #[serde(default)]
    trusted_bots: Vec<String>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Level {
    Collaborators,
    All,
    IssueAuthor,
    Assignees,
    IssueAuthorAndCollaborators,
    MatchDispatchRule,
}

impl Plugin for Trust {
    const NAME: &'static str = "trust";
    const SETTINGS_SCHEMA: &'static str = r#"{"type": "object", "required": ["level"], "properties": {"level": {"enum":
        ["collaborators", "all", "issueAuthor", "assignees", "issueAuthorAndCollaborators", "matchDispatchRule"]},
        "trustedBots": {"type": "array", "items": {"type": "string"}}}}"#;
}

impl TrustPolicy for Trust {
    fn decide(&self, facts: &dyn Facts) -> Result<Verdict, Error> {
        let actor = facts.actor();
        if actor.is_bot {
            // A forge's APIs differ on the suffix, and so do the people who type it.
            let name = |login: &str| match login.to_lowercase().trim_end_matches("[bot]") {
                // Copilot's reviewer writes a review under this login, and its inline comments under the other.
                "copilot-pull-request-reviewer" => "copilot".to_owned(),
                name => name.to_owned(),
            };
            let is_listed = self.trusted_bots.iter().any(|listed| name(listed) == name(&actor.login));
            return Ok(Verdict::allow_if(is_listed, "a bot that the rule lists in `trustedBots`"));
        }
        let is_among = |logins: &[String]| logins.iter().any(|login| actor.is(login));
        let is_author = || facts.subject().author.is_some_and(|author| actor.is(&author.login));
        Ok(match self.level {
            Level::All => Verdict::Allow("the rule trusts everyone".into()),
            Level::IssueAuthor => Verdict::allow_if(is_author(), "the author"),
            Level::Assignees => Verdict::allow_if(is_among(&facts.subject().assignees), "an assignee"),
            Level::IssueAuthorAndCollaborators if is_author() => Verdict::allow_if(true, "the author"),
            Level::IssueAuthorAndCollaborators | Level::Collaborators => by_role(facts.role()?),
            Level::MatchDispatchRule => match facts.author_filter() {
                AuthorFilter::Listed(logins) => Verdict::allow_if(is_among(&logins), "an author that the rule lists"),
                // A rule that takes anyone's issue has not thereby invited everyone to steer it.
                _ => by_role(facts.role()?),
            },
        })
    }
}

fn by_role(role: Role) -> Verdict {
    match role {
        Role::Write | Role::Admin => Verdict::Allow("has write access".into()),
        Role::Read | Role::None => Verdict::Deny("has no write access".into()),
    }
}

copilotd_sdk::export_trust!(Trust);

#[cfg(test)]
mod tests {
    use copilotd_sdk::testing::FakeTrustFacts;

    use super::*;

    fn commenter(login: &str, author_filter: AuthorFilter) -> FakeTrustFacts {
        let mut facts = FakeTrustFacts { author_filter, ..FakeTrustFacts::about(login) };
        facts.actor.is_bot = login.starts_with("robot");
        facts.subject.assignees = vec!["Assignee".into()];
        if matches!(login, "maintainer" | "robot") {
            facts.role = Ok(Role::Write);
        }
        facts
    }

    fn allowed(level: Level, filter: AuthorFilter) -> Vec<&'static str> {
        let trust = Trust { level, trusted_bots: Vec::new() };
        let is_allowed =
            |login: &&str| matches!(trust.decide(&commenter(login, filter.clone())), Ok(Verdict::Allow(_)));
        ["maintainer", "reporter", "assignee", "stranger", "robot"].into_iter().filter(is_allowed).collect()
    }

    #[test]
    fn each_level_allows_its_own_people_and_no_bot() {
        let anyone = || AuthorFilter::Anyone;
        assert_eq!(allowed(Level::Collaborators, anyone()), ["maintainer"]);
        assert_eq!(allowed(Level::All, anyone()), ["maintainer", "reporter", "assignee", "stranger"]);
        assert_eq!(allowed(Level::IssueAuthor, anyone()), ["reporter"]);
        assert_eq!(allowed(Level::Assignees, anyone()), ["assignee"]);
        assert_eq!(allowed(Level::IssueAuthorAndCollaborators, anyone()), ["maintainer", "reporter"]);
        assert_eq!(allowed(Level::MatchDispatchRule, anyone()), ["maintainer"]);
        assert_eq!(allowed(Level::MatchDispatchRule, AuthorFilter::Listed(vec!["Reporter".into()])), ["reporter"]);
    }

    #[test]
    fn a_listed_bot_is_trusted_with_or_without_its_suffix_but_a_person_of_that_name_is_not() {
        let trusted_bots = ["Robot", "robot2[bot]", "stranger[bot]"].map(String::from).into();
        let trust = Trust { level: Level::Collaborators, trusted_bots };
        let allows = |login| matches!(trust.decide(&commenter(login, AuthorFilter::Anyone)), Ok(Verdict::Allow(_)));
        assert_eq!(
            ["robot", "robot[bot]", "robot2", "robot3[bot]", "stranger"].map(allows),
            [true, true, true, false, false]
        );
    }

    #[test]
    fn a_role_that_cannot_be_had_is_no_denial() {
        let facts = FakeTrustFacts { role: Err(Error::Transient("502".into())), ..FakeTrustFacts::about("maintainer") };
        assert!(Trust { level: Level::Collaborators, trusted_bots: Vec::new() }.decide(&facts).is_err());
    }
}
