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
    fn decide(&self, facts: &dyn Facts) -> Verdict {
        let actor = facts.actor();
        if actor.is_bot {
            // A forge's APIs differ on the suffix, and so do the people who type it.
            let name = |login: &str| login.to_lowercase().trim_end_matches("[bot]").to_owned();
            let is_listed = self.trusted_bots.iter().any(|listed| name(listed) == name(&actor.login));
            return only_if(is_listed, "a bot that the rule lists in `trustedBots`");
        }
        let is_actor = |login: &String| login.eq_ignore_ascii_case(&actor.login);
        let is_author = || facts.subject().author.is_some_and(|author| is_actor(&author.login));
        match self.level {
            Level::All => Verdict::Allow("the rule trusts everyone".into()),
            Level::IssueAuthor => only_if(is_author(), "the author"),
            Level::Assignees => only_if(facts.subject().assignees.iter().any(is_actor), "an assignee"),
            Level::IssueAuthorAndCollaborators if is_author() => only_if(true, "the author"),
            Level::IssueAuthorAndCollaborators | Level::Collaborators => if_can_write(facts),
            Level::MatchDispatchRule => match facts.author_filter() {
                AuthorFilter::Listed(logins) => only_if(logins.iter().any(is_actor), "an author that the rule lists"),
                // A rule that takes anyone's issue has not thereby invited everyone to steer it.
                _ => if_can_write(facts),
            },
        }
    }
}

fn only_if(holds: bool, what: &str) -> Verdict {
    if holds { Verdict::Allow(format!("is {what}")) } else { Verdict::Deny(format!("is not {what}")) }
}

fn if_can_write(facts: &dyn Facts) -> Verdict {
    match facts.role() {
        Ok(Role::Write | Role::Admin) => Verdict::Allow("has write access".into()),
        Ok(Role::Read | Role::None) => Verdict::Deny("has no write access".into()),
        Err(Error::Transient(why) | Error::Unauthorised(why) | Error::NotVisible(why)) => Verdict::Unknown(why),
        Err(_) => Verdict::Unknown("the permission lookup failed".into()),
    }
}

copilotd_sdk::export_trust!(Trust);

#[cfg(test)]
mod tests {
    use copilotd_sdk::{Actor, Subject, SubjectKind};

    use super::*;

    struct Commenter(&'static str, AuthorFilter);

    impl Facts for Commenter {
        fn actor(&self) -> Actor {
            Actor { login: self.0.into(), is_bot: self.0.starts_with("robot") }
        }

        fn subject(&self) -> Subject {
            Subject {
                id: "1".into(),
                kind: SubjectKind::Issue,
                open: true,
                title: String::new(),
                body: String::new(),
                url: None,
                author: Some(Actor { login: "Reporter".into(), is_bot: false }),
                labels: Vec::new(),
                assignees: vec!["Assignee".into()],
                attributes: Vec::new(),
            }
        }

        fn role(&self) -> Result<Role, Error> {
            match self.0 {
                "maintainer" | "robot" => Ok(Role::Write),
                "unreachable" => Err(Error::Transient("502".into())),
                _ => Ok(Role::Read),
            }
        }

        fn author_filter(&self) -> AuthorFilter {
            self.1.clone()
        }
    }

    fn allowed(level: Level, filter: AuthorFilter) -> Vec<&'static str> {
        ["maintainer", "reporter", "assignee", "stranger", "robot"]
            .into_iter()
            .filter(|login| {
                matches!(
                    Trust { level, trusted_bots: Vec::new() }.decide(&Commenter(login, filter.clone())),
                    Verdict::Allow(_)
                )
            })
            .collect()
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
        let allows = |login| matches!(trust.decide(&Commenter(login, AuthorFilter::Anyone)), Verdict::Allow(_));
        assert_eq!(
            ["robot", "robot[bot]", "robot2", "robot3[bot]", "stranger"].map(allows),
            [true, true, true, false, false]
        );
    }

    #[test]
    fn a_failed_lookup_is_unknown_rather_than_a_denial() {
        let verdict = Trust { level: Level::Collaborators, trusted_bots: Vec::new() }
            .decide(&Commenter("unreachable", AuthorFilter::Anyone));
        assert_eq!(verdict, Verdict::Unknown("502".into()));
    }
}
