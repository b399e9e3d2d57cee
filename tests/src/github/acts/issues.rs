//! Issues. Labels, edits, comments, closing and reopening work on pull requests too.

use std::time::Duration;

use serde_json::json;

use super::login_or_ghost;
use crate::github::GitHub;
use crate::github::state::{Gone, Item, Reaction, Repo, Stamp, new_id};

/// An issue to open. The default is by `maintainer`, with a title and nothing else.
#[derive(Clone, Copy, Debug)]
pub struct NewIssue<'a> {
    /// A login.
    pub author: &'a str,
    /// The title.
    pub title: &'a str,
    /// REST shows an empty body as null.
    pub body: &'a str,
    /// Label names. They count as added by the author, as an issue template does it.
    pub labels: &'a [&'a str],
    /// Logins.
    pub assignees: &'a [&'a str],
    /// A milestone's title.
    pub milestone: Option<&'a str>,
    /// The name of a type, such as `Bug`.
    pub issue_type: Option<&'a str>,
}

impl Default for NewIssue<'_> {
    fn default() -> Self {
        Self {
            author: "maintainer",
            title: "An issue",
            body: "",
            labels: &[],
            assignees: &[],
            milestone: None,
            issue_type: None,
        }
    }
}

/// A comment on an issue, or in a pull request's conversation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Comment {
    /// The id that REST shows.
    pub id: u64,
    /// A login, or `ghost` once the account is deleted.
    pub author: String,
    /// The text.
    pub body: String,
}

impl GitHub {
    /// Opens an issue and gives its number.
    pub fn open_issue(&self, repo: &str, new: NewIssue) -> u64 {
        let mut state = self.state();
        let mut item = Item {
            assignees: new.assignees.iter().map(|login| state.account(login).id).collect(),
            milestone: new.milestone.map(str::to_owned),
            issue_type: new.issue_type.map(str::to_owned),
            ..Item::new(state.account(new.author).id, new.title, new.body)
        };
        new.labels.iter().for_each(|label| item.add_label(item.author, label));
        state.repo(repo).add(item)
    }

    /// Adds a label as `maintainer`, unless it is there.
    pub fn label(&self, repo: &str, number: u64, label: &str) {
        let actor = self.state().account("maintainer").id;
        self.change(repo, number, |item| item.add_label(actor, label));
    }

    /// Removes a label.
    pub fn unlabel(&self, repo: &str, number: u64, label: &str) {
        self.change(repo, number, |item| item.labels.retain(|name| !name.eq_ignore_ascii_case(label)));
    }

    /// Replaces the assignees.
    pub fn assign(&self, repo: &str, number: u64, logins: &[&str]) {
        let assignees = logins.iter().map(|login| self.state().account(login).id).collect();
        self.change(repo, number, |item| item.assignees = assignees);
    }

    /// Replaces the issues that block one. As on GitHub, no time of update moves.
    pub fn set_blockers(&self, repo: &str, number: u64, blockers: &[u64]) {
        self.state().item(repo, number).blockers = blockers.into();
    }

    /// Deletes a comment.
    pub fn delete_comment(&self, repo: &str, number: u64, id: u64) {
        self.state().item(repo, number).comments.retain(|comment| comment.id != id);
    }

    /// Replaces a comment's text.
    pub fn edit_comment(&self, repo: &str, number: u64, id: u64, body: &str) {
        self.change(repo, number, |item| item.comments.iter_mut().find(|it| it.id == id).unwrap().edit(body));
    }

    /// Moves the time of the last change, as GitHub sometimes does a moment after a label.
    pub fn touch(&self, repo: &str, number: u64) {
        self.change(repo, number, |_| {});
    }

    /// Every reaction in the repository, oldest first, as in `eyes on issues/1`.
    pub fn reactions(&self, repo: &str) -> Vec<String> {
        self.state()
            .repo(repo)
            .reactions
            .iter()
            .map(|reaction| format!("{} on {}", reaction.content, reaction.on))
            .collect()
    }

    /// Gives a comment a 👍 as `login`. As on GitHub, no time of update moves.
    pub fn thumbs_up(&self, repo: &str, comment: u64, login: &str) {
        let (on, user) = (format!("issues/comments/{comment}"), self.state().account(login).id);
        let reaction = Reaction { id: new_id(), on, user, content: "+1".into(), created: Stamp::now() };
        self.state().repo(repo).reactions.push(reaction);
    }

    /// The title and the blockers of each issue, oldest first.
    pub fn issues(&self, repo: &str) -> Vec<(String, Vec<u64>)> {
        let mut state = self.state();
        let issues = state.repo(repo).items.values().filter(|item| item.pull.is_none());
        issues.map(|item| (item.title.clone(), item.blockers.clone())).collect()
    }

    /// Changes the title as `login`.
    pub fn edit_title(&self, repo: &str, number: u64, login: &str, title: &str) {
        let editor = self.state().account(login).id;
        self.change(repo, number, |item| {
            (item.title, item.title_editor) = (title.to_owned(), Some(editor));
            item.note(editor, json!({ "__typename": "RenamedTitleEvent" }));
        });
    }

    /// Changes the body as `login`.
    pub fn edit_body(&self, repo: &str, number: u64, login: &str, body: &str) {
        let editor = self.state().account(login).id;
        self.change(repo, number, |item| {
            (item.body, item.body_editor) = (body.to_owned(), Some(editor));
            item.note(editor, json!({}));
        });
    }

    /// Closes an issue, or a pull request without merging it.
    pub fn close(&self, repo: &str, number: u64) {
        self.state().item(repo, number).close();
    }

    /// Reopens an issue, or a pull request that was not merged, as `maintainer`.
    pub fn reopen(&self, repo: &str, number: u64) {
        let actor = self.state().account("maintainer").id;
        self.change(repo, number, |item| {
            assert!(item.pull.as_ref().is_none_or(|pull| pull.merged.is_none()), "#{number} is merged");
            item.closed = None;
            item.note(actor, json!({ "__typename": "ReopenedEvent" }));
        });
        self.state().repo(repo).follow_pushes();
    }

    /// Deletes an issue. It leaves the list, and asking for it gives 410.
    pub fn delete_issue(&self, repo: &str, number: u64) {
        take_issue(self.state().repo(repo), number);
    }

    /// Moves an issue to another repository and gives its number there. Asking for the old one gives 301.
    pub fn transfer_issue(&self, repo: &str, number: u64, to_repo: &str) -> u64 {
        let mut state = self.state();
        let target = state.find_repo(to_repo).unwrap_or_else(|| panic!("there is no repository {to_repo}"));
        let mut item = Item { id: new_id(), ..take_issue(state.repo(repo), number) };
        item.touch();
        let new_number = state.repos[target].add(item);
        state.repo(repo).gone.insert(number, Gone::Transferred { repo: target, number: new_number });
        new_number
    }

    /// Comments as `login`, and gives the comment's id.
    pub fn comment(&self, repo: &str, number: u64, login: &str, body: &str) -> u64 {
        let mut state = self.state();
        let author = state.account(login).id;
        state.item(repo, number).add_comment(author, body).unwrap_or_else(|reason| panic!("cannot comment: {reason}"))
    }

    /// The comments, oldest first.
    pub fn comments(&self, repo: &str, number: u64) -> Vec<Comment> {
        let mut state = self.state();
        let comments = state.item(repo, number).comments.clone();
        comments
            .into_iter()
            .map(|comment| Comment {
                id: comment.id,
                author: login_or_ghost(&state, comment.author),
                body: comment.body,
            })
            .collect()
    }

    /// Moves everything that has happened to an issue or a pull request into the past.
    pub fn backdate(&self, repo: &str, number: u64, by: Duration) {
        self.state().item(repo, number).backdate(by);
    }

    /// Whether an issue or a pull request is open.
    pub fn is_open(&self, repo: &str, number: u64) -> bool {
        self.state().item(repo, number).closed.is_none()
    }

    pub(super) fn change<T>(&self, repo: &str, number: u64, edit: impl FnOnce(&mut Item) -> T) -> T {
        let mut state = self.state();
        let item = state.item(repo, number);
        item.touch();
        edit(item)
    }
}

fn take_issue(repo: &mut Repo, number: u64) -> Item {
    let item = repo.items.remove(&number).filter(|item| item.pull.is_none());
    repo.gone.insert(number, Gone::Deleted);
    item.unwrap_or_else(|| panic!("there is no issue {}#{number}", repo.full_name()))
}
