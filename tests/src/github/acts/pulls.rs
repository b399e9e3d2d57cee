//! Pull requests and their reviews.

use super::{Comment, login_or_ghost};
use crate::github::state::{HeadRepo, Inline, Review, Stamp, new_id};
use crate::github::{GitHub, ReviewState};

/// A pull request to open. The default is by `maintainer`, from `feature` into the default branch.
#[derive(Clone, Copy, Debug)]
pub struct NewPull<'a> {
    /// A login.
    pub author: &'a str,
    /// The title.
    pub title: &'a str,
    /// The description.
    pub body: &'a str,
    /// A pushed branch with at least one commit that the base lacks.
    pub head: &'a str,
    /// `None` for the default branch.
    pub base: Option<&'a str>,
    /// Opens it as a draft.
    pub draft: bool,
}

impl Default for NewPull<'_> {
    fn default() -> Self {
        Self { author: "maintainer", title: "A change", body: "", head: "feature", base: None, draft: false }
    }
}

/// A review's comment on one line.
#[derive(Clone, Copy, Debug)]
pub struct InlineComment<'a> {
    /// The file.
    pub path: &'a str,
    /// The line in the new version of the file.
    pub line: u32,
    /// The text.
    pub body: &'a str,
}

/// Where a pull request stands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PullState {
    /// Neither closed nor merged.
    Open,
    /// Closed without a merge.
    Closed,
    /// Merged.
    Merged,
}

/// A pull request as it is now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PullRequest {
    /// Its number.
    pub number: u64,
    /// A login, or `ghost` once the account is deleted.
    pub author: String,
    /// The title.
    pub title: String,
    /// The description.
    pub body: String,
    /// The branch that it comes from.
    pub head: String,
    /// Its newest commit.
    pub head_sha: String,
    /// The branch that it goes into.
    pub base: String,
    /// Whether it is a draft.
    pub draft: bool,
    /// Their names.
    pub labels: Vec<String>,
    /// A login for each request.
    pub requested_reviewers: Vec<String>,
    /// Open, closed or merged.
    pub state: PullState,
}

impl GitHub {
    /// Opens a pull request and gives its number.
    pub fn open_pull(&self, repo: &str, new: NewPull) -> u64 {
        let mut state = self.state();
        let author = state.account(new.author).id;
        state.repo(repo).open_pull(author, new).unwrap_or_else(|reason| panic!("cannot open a pull request: {reason}"))
    }

    /// Reviews the current head as `login`, and gives the review's id.
    pub fn review(
        &self,
        repo: &str,
        number: u64,
        login: &str,
        verdict: ReviewState,
        body: &str,
        comments: &[InlineComment],
    ) -> u64 {
        let mut state = self.state();
        let (id, author) = (new_id(), state.account(login).id);
        let pull = state.item(repo, number).pull_mut();
        let inline = |comment: &InlineComment| Inline {
            id: new_id(),
            path: comment.path.to_owned(),
            line: comment.line,
            body: comment.body.to_owned(),
            in_reply_to: None,
        };
        let created = Stamp::now();
        let submitted = (verdict != ReviewState::Pending).then_some(created);
        pull.reviews.push(Review {
            id,
            author,
            state: verdict,
            body: body.to_owned(),
            commit: pull.head_sha.clone(),
            comments: comments.iter().map(inline).collect(),
            created,
            submitted,
        });
        if submitted.is_some() && state.reviews_move_issue_row {
            state.item(repo, number).touch();
        }
        id
    }

    /// Submits a pending review. It and its comments keep their ids, and the comments keep their time.
    pub fn submit_review(&self, repo: &str, number: u64, review_id: u64, verdict: ReviewState) {
        assert_ne!(verdict, ReviewState::Pending, "a submitted review needs a verdict");
        let mut state = self.state();
        let reviews = &mut state.item(repo, number).pull_mut().reviews;
        let review = reviews.iter_mut().find(|review| review.id == review_id && review.submitted.is_none());
        let review = review.unwrap_or_else(|| panic!("{repo}#{number} has no pending review {review_id}"));
        (review.state, review.submitted) = (verdict, Some(Stamp::now()));
        if state.reviews_move_issue_row {
            state.item(repo, number).touch();
        }
    }

    /// Merges with a merge commit and gives its sha. The head branch stays.
    ///
    /// A merge into the default branch closes each issue that the body names as in `Closes #1`.
    pub fn merge(&self, repo: &str, number: u64) -> String {
        self.state().repo(repo).merge(number).unwrap_or_else(|why| panic!("{repo}#{number}: {why}"))
    }

    /// Makes every merge by the API go through a queue, and gives the pull requests that are in it.
    pub fn merge_queue(&self, repo: &str) -> Vec<u64> {
        self.state().repo(repo).merge_queue.get_or_insert_default().clone()
    }

    /// Moves a pull request's head to the fork `owner/name`, and deletes its branch here.
    pub fn move_head_to_fork(&self, repo: &str, number: u64, fork: &str) {
        let head = self.change(repo, number, |item| {
            item.pull_mut().head_repo = HeadRepo::Fork(fork.to_owned());
            item.pull_mut().head.clone()
        });
        self.state().repo(repo).bare.delete_branch(&head);
    }

    /// Pushes a commit that writes one file to a pull request whose head is in a fork, and gives its sha.
    pub fn push_to_fork(&self, repo: &str, number: u64, path: &str, text: &str) -> String {
        let bare = self.state().repo(repo).bare.clone();
        self.change(repo, number, |item| {
            let pull = item.pull_mut();
            pull.head_sha = bare.commit_file(Some(&pull.head_sha), path, text);
            bare.set_pull_head(number, &pull.head_sha);
            pull.head_sha.clone()
        })
    }

    /// Makes a pull request a draft, or ready for review.
    pub fn set_draft(&self, repo: &str, number: u64, draft: bool) {
        self.change(repo, number, |item| item.pull_mut().draft = draft);
    }

    /// Answers as `login` in the thread that begins with the comment `thread`, and gives the new comment's id.
    pub fn reply(&self, repo: &str, number: u64, login: &str, thread: u64, body: &str) -> u64 {
        let mut state = self.state();
        let author = state.account(login).id;
        state.item(repo, number).pull_mut().reply(author, thread, body).expect("the thread exists")
    }

    /// The inline comments, oldest first, each with the first comment of its thread.
    pub fn inline_comments(&self, repo: &str, number: u64) -> Vec<(u64, Comment)> {
        let state = self.state();
        let index = state.find_repo(repo).unwrap_or_else(|| panic!("there is no repository {repo}"));
        let reviews = state.repos[index].items[&number].pull.iter().flat_map(|pull| &pull.reviews);
        let comments = reviews.flat_map(|review| review.comments.iter().map(|inline| (review.author, inline)));
        let shown = |(author, inline): (_, &Inline)| {
            let comment = Comment { id: inline.id, author: login_or_ghost(&state, author), body: inline.body.clone() };
            (inline.in_reply_to.unwrap_or(inline.id), comment)
        };
        comments.map(shown).collect()
    }

    /// Makes a pull request look as if it came from a fork since deleted: `head.repo`, `user` and `label` are null.
    pub fn delete_head_repo(&self, repo: &str, number: u64) {
        self.change(repo, number, |item| item.pull_mut().head_repo = HeadRepo::Deleted);
    }

    /// Every pull request, oldest first.
    pub fn pull_requests(&self, repo: &str) -> Vec<PullRequest> {
        let state = self.state();
        let index = state.find_repo(repo).unwrap_or_else(|| panic!("there is no repository {repo}"));
        state.repos[index]
            .pulls()
            .map(|(item, pull)| PullRequest {
                number: item.number,
                author: login_or_ghost(&state, item.author),
                title: item.title.clone(),
                body: item.body.clone(),
                head: pull.head.clone(),
                head_sha: pull.head_sha.clone(),
                base: pull.base.clone(),
                draft: pull.draft,
                labels: item.labels.clone(),
                requested_reviewers: pull.requested_reviewers.clone(),
                state: match (&pull.merged, item.closed) {
                    (Some(_), _) => PullState::Merged,
                    (None, Some(_)) => PullState::Closed,
                    (None, None) => PullState::Open,
                },
            })
            .collect()
    }
}
