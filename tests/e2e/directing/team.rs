//! People and a daemon on either forge.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use copilotd_testkit::gitea::{self, Repo};
use copilotd_testkit::github::{InlineComment, NewIssue, NewPull, ReviewState};
use serde_json::{Value, json};

use crate::support::{REPO, World, until};

#[derive(Clone, Copy)]
pub enum Forge {
    GitHub,
    Gitea,
}

pub struct Team {
    pub world: World,
    gitea: Option<Repo>,
}

/// Forges give times in whole seconds, and the order of two events in one second is unknown.
pub fn await_later_second() {
    let began = Instant::now();
    until("the clock to move on", || (began.elapsed() > Duration::from_millis(1100)).then_some(()));
}

impl Team {
    /// With `onCommand` and these settings in the rule. No daemon runs yet.
    pub fn new(forge: Forge, settings: Value) -> Team {
        let mut team = match forge {
            Forge::GitHub => Team { world: World::new(), gitea: None },
            Forge::Gitea => {
                let (world, repo) = crate::gitea::world_with("rules", json!({}));
                Team { world, gitea: Some(repo) }
            }
        };
        team.change_rule(json!({ "onCommand": true }));
        team.change_rule(settings);
        team
    }

    pub fn change_rule(&mut self, settings: Value) {
        let name = if self.gitea.is_some() { "Forge" } else { "Default" };
        let settings = settings.as_object().unwrap().clone();
        self.world.configure(|config| config["rules"][name].as_object_mut().unwrap().extend(settings));
    }

    pub fn repo(&self) -> &str {
        self.gitea.as_ref().map_or(REPO, |repo| &repo.name)
    }

    pub fn key(&self, number: u64) -> String {
        format!("{}#{number}", self.repo())
    }

    pub fn make_clone(&self) -> PathBuf {
        let url = self.gitea.as_ref().map(|repo| format!("{}/{}.git", gitea::url(), repo.name));
        self.world.git(&self.world.path(""), &["clone", &url.unwrap_or(self.world.forge.clone_url(REPO)), "mine"]);
        self.world.path("mine")
    }

    pub fn open_issue(&self, author: &str) -> u64 {
        match &self.gitea {
            Some(repo) => repo.open_issue(author, "Fix the login"),
            None => {
                self.world.forge.open_issue(REPO, NewIssue { author, title: "Fix the login", ..NewIssue::default() })
            }
        }
    }

    pub fn labelled_issue(&self) -> u64 {
        let number = self.open_issue("maintainer");
        match &self.gitea {
            Some(repo) => repo.label(number),
            None => self.world.forge.label(REPO, number, "copilotd"),
        }
        number
    }

    /// The maintainer's, from the branch `topic`, with a file of that name.
    pub fn open_pull(&self) -> u64 {
        let Some(repo) = &self.gitea else {
            self.world.forge.commit_file(REPO, "topic", "topic", "first\n");
            return self
                .world
                .forge
                .open_pull(REPO, NewPull { author: "maintainer", head: "topic", ..NewPull::default() });
        };
        repo.open_pull("topic")
    }

    pub fn topic_head(&self) -> String {
        match &self.gitea {
            Some(repo) => repo.get("/branches/topic")["commit"]["id"].as_str().unwrap().into(),
            None => self.world.forge.branch_sha(REPO, "topic").unwrap(),
        }
    }

    pub fn merge(&self, pull: u64) {
        match &self.gitea {
            Some(repo) => repo.merge(pull),
            None => drop(self.world.forge.merge(REPO, pull)),
        }
    }

    pub fn close_pull(&self, pull: u64) {
        match &self.gitea {
            Some(repo) => drop(repo.call("maintainer", &format!("PATCH /pulls/{pull}"), json!({ "state": "closed" }))),
            None => self.world.forge.close(REPO, pull),
        }
    }

    pub fn is_open(&self, number: u64) -> bool {
        match &self.gitea {
            Some(repo) => repo.get(&format!("/issues/{number}"))["state"] == "open",
            None => self.world.forge.is_open(REPO, number),
        }
    }

    /// The number of the newest issue, or 0.
    pub fn last_issue(&self) -> u64 {
        match &self.gitea {
            Some(repo) => repo.get("/issues?state=all&type=issues")[0]["number"].as_u64().unwrap_or(0),
            None => self.world.forge.issues(REPO).len() as u64,
        }
    }

    /// Returns the comment's id.
    pub fn comment(&self, number: u64, login: &str, text: &str) -> u64 {
        match &self.gitea {
            Some(repo) => repo.comment(number, login, text),
            None => self.world.forge.comment(REPO, number, login, text),
        }
    }

    /// As the maintainer.
    pub fn say(&self, number: u64, text: &str) -> u64 {
        self.comment(number, "maintainer", text)
    }

    pub fn say_inline(&self, pull: u64, path: &str, body: &str) {
        match &self.gitea {
            Some(repo) => {
                let review =
                    json!({ "event": "COMMENT", "comments": [{ "path": path, "new_position": 1, "body": body }] });
                repo.call("maintainer", &format!("POST /pulls/{pull}/reviews"), review);
            }
            None => {
                let inline = [InlineComment { path, line: 1, body }];
                self.world.forge.review(REPO, pull, "maintainer", ReviewState::Commented, "", &inline);
            }
        }
    }

    pub fn edit_comment(&self, number: u64, id: u64, text: &str) {
        match &self.gitea {
            Some(repo) => {
                drop(repo.call("maintainer", &format!("PATCH /issues/comments/{id}"), json!({ "body": text })))
            }
            None => self.world.forge.edit_comment(REPO, number, id, text),
        }
    }

    pub fn edit_body(&self, number: u64, login: &str, body: &str) {
        match &self.gitea {
            Some(repo) => drop(repo.call(login, &format!("PATCH /issues/{number}"), json!({ "body": body }))),
            None => self.world.forge.edit_body(REPO, number, login, body),
        }
    }

    /// The daemon's comments.
    pub fn posts(&self, number: u64) -> Vec<String> {
        let all: Vec<String> = match &self.gitea {
            Some(repo) => {
                let comments = repo.get(&format!("/issues/{number}/comments"));
                comments.as_array().unwrap().iter().map(|it| it["body"].as_str().unwrap().into()).collect()
            }
            None => self.world.forge.comments(REPO, number).into_iter().map(|it| it.body).collect(),
        };
        all.into_iter().filter(|body| body.contains("posted by copilotd")).collect()
    }

    #[track_caller]
    pub fn await_post(&self, number: u64, part: &str) -> String {
        until(&format!("a post with `{part}`"), || self.posts(number).into_iter().find(|post| post.contains(part)))
    }

    pub fn has_reaction(&self, comment: u64, emoji: &str) -> bool {
        match &self.gitea {
            Some(repo) => {
                repo.get(&format!("/issues/comments/{comment}/reactions")).to_string().contains(&format!("\"{emoji}\""))
            }
            None => self.world.forge.reactions(REPO).contains(&format!("{emoji} on issues/comments/{comment}")),
        }
    }

    #[track_caller]
    pub fn await_reaction(&self, comment: u64, emoji: &str) {
        until(emoji, || self.has_reaction(comment, emoji).then_some(()));
    }

    /// Has the daemon answer a later command on another issue, and asserts that no agent started meanwhile.
    #[track_caller]
    pub fn assert_nothing_starts(&self) {
        let other = self.open_issue("maintainer");
        self.say(other, "/copilotd help");
        self.await_post(other, "/copilotd retry");
        self.world.assert_nothing_starts();
    }

    /// How many entries of the session's timeline have this text.
    pub fn count_events(&self, number: u64, part: &str) -> usize {
        self.world.info(self.key(number))["timeline"].to_string().matches(part).count()
    }
}
