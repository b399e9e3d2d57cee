//! Pull requests.

use copilotd_sdk::source::{
    Host, NewPullRequest, Page, PullRequest, PullRequestEdit, PullRequestEdits, PullRequests, Result, ReviewDecision,
    Source, escape, issue_number,
};
use copilotd_sdk::{Activity, Changes};
use serde_json::{Value, json};

use crate::api::{self, split_repo};
use crate::wire::{Comment, Item, Review};
use crate::{GitHub, comments_path, probe};

impl GitHub {
    /// The open pull request from a branch of `head_repo`.
    pub(crate) fn open_from(&self, host: &dyn Host, repo: &str, head_repo: &str, branch: &str) -> Result<Option<Item>> {
        Ok(self.pulls_from(host, repo, "open", head_repo, branch)?.into_iter().next())
    }

    /// The newest come first.
    fn pulls_from(&self, host: &dyn Host, repo: &str, state: &str, head_repo: &str, branch: &str) -> Result<Vec<Item>> {
        self.repo(host, repo)?.get(&format!(
            "/pulls?state={state}&head={}:{}",
            split_repo(head_repo)?.0,
            escape(branch)
        ))
    }
}

impl PullRequests for GitHub {
    fn list_open_pull_requests(&self, host: &dyn Host, repo: &str, page: Option<&str>) -> Result<Page> {
        self.repo(host, repo)?.open_page("/pulls", page)
    }

    fn pull_request_changes(&self, host: &dyn Host, repo: &str, cursor: Option<&str>) -> Result<Changes> {
        probe::changes(&self.repo(host, repo)?, "/pulls", cursor)
    }

    fn pull_request(&self, host: &dyn Host, repo: &str, id: &str) -> Result<PullRequest> {
        self.repo(host, repo)?.item("/pulls", id).map(PullRequest::from)
    }

    fn find_open(&self, host: &dyn Host, repo: &str, branch: &str) -> Result<Option<PullRequest>> {
        Ok(self.open_from(host, repo, repo, branch)?.map(PullRequest::from))
    }

    fn pull_request_activity(&self, host: &dyn Host, repo: &str, id: &str) -> Result<Vec<Activity>> {
        let (api, pull) = (self.repo(host, repo)?, issue_number(id)?);
        let mut comments: Vec<Comment> = api.get_all(&comments_path(id)?)?;
        let reviews: Vec<Review> = api.get_all(&format!("/pulls/{pull}/reviews"))?;
        // The operator's token also sees the operator's drafts. A review that is not listed yet may be one.
        let submitted_at = |id| reviews.iter().find(|review| review.id == id)?.submitted_at.clone();
        let inline: Vec<Comment> = api.get_all(&format!("/pulls/{pull}/comments"))?;
        comments.extend(inline.into_iter().filter_map(|mut comment| {
            if let Some(review) = comment.pull_request_review_id {
                comment.created_at = comment.created_at.max(submitted_at(review)?);
            }
            Some(comment)
        }));

        let mut timed: Vec<(String, Activity)> = reviews
            .into_iter()
            .filter_map(|review| Some((review.submitted_at.clone()?, review.into_activity()?)))
            .chain(comments.into_iter().map(|comment| (comment.created_at.clone(), comment.into())))
            .collect();
        timed.sort_by(|(a, _), (b, _)| a.cmp(b));
        Ok(timed.into_iter().map(|(_, activity)| activity).collect())
    }

    fn review_decision(&self, host: &dyn Host, repo: &str, id: &str) -> Result<Option<ReviewDecision>> {
        let query = include_str!("queries/review_decision.graphql");
        let pull: Value = self.api(host).query(query, repo, id, "pullRequest")?;
        // Where the branch requires no review, GitHub makes no decision, so the reviews are counted here.
        let reviews = pull["latestOpinionatedReviews"]["nodes"].as_array().into_iter().flatten();
        let states: Vec<&str> = match pull["reviewDecision"].as_str() {
            Some(decision) => vec![decision],
            None => reviews.filter_map(|review| review["state"].as_str()).collect(),
        };
        let by_weight = [
            ("CHANGES_REQUESTED", ReviewDecision::ChangesRequested),
            ("REVIEW_REQUIRED", ReviewDecision::ReviewRequired),
            ("APPROVED", ReviewDecision::Approved),
        ];
        Ok(by_weight.into_iter().find(|(state, _)| states.contains(state)).map(|(_, decision)| decision))
    }

    fn post_on_pull_request(
        &self,
        host: &dyn Host,
        repo: &str,
        id: &str,
        thread: Option<&str>,
        body: &str,
    ) -> Result<()> {
        let Some(thread) = thread else { return self.post_comment(host, repo, id, body) };
        let api = self.repo(host, repo)?;
        let path = format!("/pulls/{}/comments/{}/replies", issue_number(id)?, escape(thread));
        api.call("POST", &path, Some(json!({ "body": body }))).map(drop)
    }

    fn create_pull_request(&self, host: &dyn Host, repo: &str, new: NewPullRequest) -> Result<PullRequest> {
        let closed = self.pulls_from(host, repo, "closed", new.head_repo().unwrap_or(repo), &new.branch)?;
        if let Some(ended) = closed.into_iter().map(PullRequest::from).find(|pull| new.has_ended_as(pull)) {
            return Ok(ended);
        }
        let body = new.body_with_closing_line();
        let fields = json!({ "head": new.head(), "base": new.base, "title": new.title, "body": body.trim_start(), "draft": new.is_draft() });
        api::parse::<Item>(&self.repo(host, repo)?.call("POST", "/pulls", Some(fields))?).map(PullRequest::from)
    }
}

impl PullRequestEdits for GitHub {
    fn edit_pull_request(&self, host: &dyn Host, repo: &str, id: &str, edit: PullRequestEdit) -> Result<()> {
        self.repo(host, repo)?.call("PATCH", &format!("/pulls/{}", issue_number(id)?), Some(edit.fields())).map(drop)
    }
}
