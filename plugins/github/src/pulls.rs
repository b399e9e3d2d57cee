use copilotd_sdk::source::{Host, PullRequest, PullRequests, Result};
use copilotd_sdk::{Activity, Changes};

use crate::api::{escape, number, split_repo};
use crate::wire::{Comment, Item, Review};
use crate::{GitHub, comments_url, probe, read_item};

impl PullRequests for GitHub {
    fn pull_request_changes(&self, host: &dyn Host, repo: &str, cursor: Option<&str>) -> Result<Changes> {
        let api = self.api(host);
        probe::changes(&api, &format!("{}/pulls", api.repo_url(repo)?), cursor)
    }

    fn pull_request(&self, host: &dyn Host, repo: &str, id: &str) -> Result<PullRequest> {
        read_item(&self.api(host), repo, "pulls", id).map(PullRequest::from)
    }

    fn find_open(&self, host: &dyn Host, repo: &str, branch: &str) -> Result<Option<PullRequest>> {
        let api = self.api(host);
        let (owner, _) = split_repo(repo)?;
        let url = format!("{}/pulls?state=open&head={owner}:{}", api.repo_url(repo)?, escape(branch));
        Ok(api.get::<Vec<Item>>(&url)?.into_iter().next().map(PullRequest::from))
    }

    fn pull_request_activity(&self, host: &dyn Host, repo: &str, id: &str) -> Result<Vec<Activity>> {
        let api = self.api(host);
        let pull_url = format!("{}/pulls/{}", api.repo_url(repo)?, number(id)?);
        let mut comments: Vec<Comment> = api.get_all(&comments_url(&api, repo, id)?)?;
        let reviews: Vec<Review> = api.get_all(&format!("{pull_url}/reviews"))?;
        // The operator's token also sees the operator's drafts. A review that is not listed yet may be one.
        let is_submitted = |id| reviews.iter().any(|review| review.id == id && !review.is_pending());
        let inline: Vec<Comment> = api.get_all(&format!("{pull_url}/comments"))?;
        comments.extend(inline.into_iter().filter(|comment| comment.pull_request_review_id.is_none_or(is_submitted)));

        let mut timed: Vec<(String, Activity)> = reviews
            .into_iter()
            .filter_map(|review| Some((review.submitted_at.clone()?, review.into_activity()?)))
            .chain(comments.into_iter().map(|comment| (comment.created_at.clone(), comment.into())))
            .collect();
        timed.sort_by(|(a, _), (b, _)| a.cmp(b));
        Ok(timed.into_iter().map(|(_, activity)| activity).collect())
    }

    fn how_to_open(&self, _repo: &str, subject_id: &str, base: &str) -> Result<String> {
        Ok(format!(
            "Open a pull request against `{base}` with `gh pr create`, with \"Closes #{subject_id}\" in its description."
        ))
    }
}
