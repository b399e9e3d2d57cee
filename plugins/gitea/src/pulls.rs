//! Pull requests.

use copilotd_sdk::source::{
    Host, NewPullRequest, Page, PullRequest, PullRequestEdit, PullRequestEdits, PullRequests, Result, ReviewDecision,
    Source, escape, issue_number,
};
use copilotd_sdk::{Activity, Changes};
use serde_json::{Value, json};

use crate::Gitea;
use crate::api::Repo;
use crate::pull_actions::DRAFT_PREFIX;
use crate::wire::Item;

impl Repo<'_> {
    fn ended_as(&self, new: &NewPullRequest) -> Result<Option<PullRequest>> {
        // This is cheap, unlike a list, but gives only the first pull request that a branch of this name has had.
        let head = new.head_repo().map_or(new.branch.clone(), |fork| format!("{fork}:{}", new.branch));
        let response = self.api.send("GET", &format!("/pulls/{}/{}", escape(&new.base), escape(&head)), None)?;
        if response.status == 404 {
            return Ok(None);
        }
        let first: Item = self.api.successful(response)?.json()?;
        let latest: Vec<Item> = self.page("/pulls?state=closed&sort=recentupdate", 1)?.rows;
        let is_from_branch = |item: &Item| item.head_in_full().is_some_and(|(_, branch)| branch == new.branch);
        for item in latest.into_iter().chain([first]).filter(is_from_branch) {
            // Gitea may show the branch's present commit, even for a pull request that has ended.
            let own_ref = self.api.send("GET", &format!("/git/refs/pull/{}/head", item.number), None)?;
            if own_ref.status == 404 {
                continue;
            }
            let refs: Value = self.api.successful(own_ref)?.json()?;
            let pull = item.with_head_commit(refs[0]["object"]["sha"].as_str().unwrap_or_default()).into();
            if new.has_ended_as(&pull) {
                return Ok(Some(pull));
            }
        }
        Ok(None)
    }
}

impl PullRequests for Gitea {
    fn list_open_pull_requests(&self, host: &dyn Host, repo: &str, page: Option<&str>) -> Result<Page> {
        self.repo(host, repo)?.open_page("/pulls?state=open&sort=oldest", page)
    }

    fn pull_request_changes(&self, host: &dyn Host, repo: &str, cursor: Option<&str>) -> Result<Changes> {
        self.repo(host, repo)?.changes(|_| "/pulls?state=all&sort=recentupdate".into(), cursor)
    }

    fn pull_request(&self, host: &dyn Host, repo: &str, id: &str) -> Result<PullRequest> {
        self.repo(host, repo)?.item("pulls", id).map(PullRequest::from)
    }

    fn find_open(&self, host: &dyn Host, repo: &str, branch: &str) -> Result<Option<PullRequest>> {
        let is_wanted = |item: &Item| item.own_branch() == Some(branch);
        let newest_first = self.repo(host, repo)?.until("/pulls?state=open", is_wanted)?;
        Ok(newest_first.into_iter().find(is_wanted).map(PullRequest::from))
    }

    fn pull_request_activity(&self, host: &dyn Host, repo: &str, id: &str) -> Result<Vec<Activity>> {
        let mut all = self.activity(host, repo, id)?;
        all.extend(self.repo(host, repo)?.review_activity(issue_number(id)?)?);
        all.sort_by_key(|activity| {
            activity.attributes.iter().find(|(name, _)| name == "time").and_then(|(_, time)| time.parse::<u64>().ok())
        });
        Ok(all)
    }

    fn review_decision(&self, host: &dyn Host, repo: &str, id: &str) -> Result<Option<ReviewDecision>> {
        self.repo(host, repo)?.review_decision(issue_number(id)?)
    }

    fn post_on_pull_request(
        &self,
        host: &dyn Host,
        repo: &str,
        id: &str,
        thread: Option<&str>,
        body: &str,
    ) -> Result<()> {
        match thread {
            Some(thread) if self.repo(host, repo)?.reply(issue_number(id)?, thread, &self.account(host)?, body)? => {
                Ok(())
            }
            _ => self.post_comment(host, repo, id, body),
        }
    }

    fn create_pull_request(&self, host: &dyn Host, repo: &str, new: NewPullRequest) -> Result<PullRequest> {
        if let Some(ended) = self.repo(host, repo)?.ended_as(&new)? {
            return Ok(ended);
        }
        let body = new.body_with_closing_line();
        let title = format!("{}{}", if new.is_draft() { DRAFT_PREFIX } else { "" }, new.title);
        let fields = json!({ "head": new.head(), "base": new.base, "title": title, "body": body.trim() });
        self.repo(host, repo)?.api.post::<Item>("/pulls", fields).map(PullRequest::from)
    }
}

impl PullRequestEdits for Gitea {
    fn edit_pull_request(&self, host: &dyn Host, repo: &str, id: &str, mut edit: PullRequestEdit) -> Result<()> {
        if let Some(title) = &mut edit.title
            && self.repo(host, repo)?.item("pulls", id)?.title.starts_with(DRAFT_PREFIX)
        {
            title.insert_str(0, DRAFT_PREFIX);
        }
        let path = format!("/pulls/{}", issue_number(id)?);
        self.repo(host, repo)?.api.call("PATCH", &path, Some(edit.fields())).map(drop)
    }
}
