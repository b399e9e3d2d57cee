//! Merge requests.

use copilotd_sdk::source::{
    Host, NewPullRequest, Page, PullRequest, PullRequestEdit, PullRequestEdits, PullRequests, Result, ReviewDecision,
    escape,
};
use copilotd_sdk::{Activity, Changes};
use serde_json::json;

use crate::GitLab;
use crate::actions::DRAFT_PREFIX;
use crate::api::{ItemId, Kind, Project};
use crate::notes::Reviewer;
use crate::quick_actions::disarmed;
use crate::wire::{Item, MergeDetails};

impl Project<'_> {
    /// The open merge request from a branch of this name. Each fork can have such a branch, so `is_wanted` chooses.
    pub fn open_from(&self, branch: &str, is_wanted: impl Fn(&MergeDetails) -> bool) -> Result<Option<Item>> {
        let all: Vec<Item> = self.all(&format!("/merge_requests?state=opened&source_branch={}", escape(branch)))?;
        Ok(all
            .into_iter()
            .find(|item| item.merge.as_ref().is_some_and(|it| it.source_branch == branch && is_wanted(it))))
    }

    fn ended_as(&self, new: &NewPullRequest) -> Result<Option<PullRequest>> {
        for item in self.all::<Item>(&format!("/merge_requests?state=all&source_branch={}", escape(&new.branch)))? {
            let pull = self.pull_request(item)?;
            if new.has_ended_as(&pull) {
                return Ok(Some(pull));
            }
        }
        Ok(None)
    }
}

impl PullRequests for GitLab {
    fn list_open_pull_requests(&self, host: &dyn Host, repo: &str, page: Option<&str>) -> Result<Page> {
        self.project(host, repo).open_page(Kind::MergeRequest, page)
    }

    fn pull_request_changes(&self, host: &dyn Host, repo: &str, cursor: Option<&str>) -> Result<Changes> {
        self.project(host, repo).changes(Kind::MergeRequest, cursor)
    }

    fn pull_request(&self, host: &dyn Host, repo: &str, id: &str) -> Result<PullRequest> {
        let project = self.project(host, repo);
        project.pull_request(project.item(ItemId::of_merge_request(id)?)?)
    }

    fn find_open(&self, host: &dyn Host, repo: &str, branch: &str) -> Result<Option<PullRequest>> {
        let project = self.project(host, repo);
        project.open_from(branch, MergeDetails::is_same_project)?.map(|item| project.pull_request(item)).transpose()
    }

    fn pull_request_activity(&self, host: &dyn Host, repo: &str, id: &str) -> Result<Vec<Activity>> {
        self.project(host, repo).activity(ItemId::of_merge_request(id)?)
    }

    fn review_decision(&self, host: &dyn Host, repo: &str, id: &str) -> Result<Option<ReviewDecision>> {
        let (project, id) = (self.project(host, repo), ItemId::of_merge_request(id)?);
        let status = project.item(id)?.merge.and_then(|merge| merge.detailed_merge_status);
        if status.as_deref() == Some("requested_changes") || project.reviewers(id)?.iter().any(Reviewer::wants_changes)
        {
            return Ok(Some(ReviewDecision::ChangesRequested));
        }
        let approvals = project.approvals(id)?;
        Ok(match approvals.approvals_left {
            Some(1..) => Some(ReviewDecision::ReviewRequired),
            _ => (!approvals.approved_by.is_empty()).then_some(ReviewDecision::Approved),
        })
    }

    fn post_on_pull_request(
        &self,
        host: &dyn Host,
        repo: &str,
        id: &str,
        thread: Option<&str>,
        body: &str,
    ) -> Result<()> {
        let thread = thread.map(|thread| format!("/discussions/{}", escape(thread))).unwrap_or_default();
        let path = format!("{}{thread}/notes", ItemId::of_merge_request(id)?.path());
        self.project(host, repo).write_note("POST", &path, body)
    }

    /// A merge request is opened through the project that has its branch.
    fn create_pull_request(&self, host: &dyn Host, repo: &str, new: NewPullRequest) -> Result<PullRequest> {
        let project = self.project(host, repo);
        if let Some(ended) = project.ended_as(&new)? {
            return Ok(ended);
        }
        let mut fields = json!({
            "source_branch": new.branch,
            "target_branch": new.base,
            "title": format!("{}{}", if new.is_draft() { DRAFT_PREFIX } else { "" }, new.title),
            "description": disarmed(new.body_with_closing_line().trim()),
        });
        if new.head_repo().is_some() {
            (fields["target_project_id"], fields["allow_collaboration"]) = (project.details()?.id.into(), true.into());
        }
        project.pull_request(project.other(new.head_repo().unwrap_or(repo)).api.post("/merge_requests", fields)?)
    }
}

impl PullRequestEdits for GitLab {
    fn edit_pull_request(&self, host: &dyn Host, repo: &str, id: &str, mut edit: PullRequestEdit) -> Result<()> {
        let (project, id) = (self.project(host, repo), ItemId::of_merge_request(id)?);
        if let Some(title) = &mut edit.title
            && project.item(id)?.merge.is_some_and(|merge| merge.draft)
        {
            title.insert_str(0, DRAFT_PREFIX);
        }
        let mut fields = edit.fields();
        if let Some(body) = fields.as_object_mut().and_then(|fields| fields.remove("body")) {
            fields["description"] = disarmed(body.as_str().unwrap_or_default()).into();
        }
        project.update(id, fields)
    }
}
