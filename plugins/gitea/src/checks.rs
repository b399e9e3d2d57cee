//! Checks. Gitea has only commit statuses, and a status from its own Actions links to a job with a log.

use copilotd_sdk::source::{Check, CheckState, Checks, Host, Request, Result, escape, without_timestamp};
use copilotd_sdk::{Error, attributes};
use serde::Deserialize;

use crate::Gitea;
use crate::api::Repo;

const LOG_BYTES: u32 = 64 << 10;
const MAX_PAGES: u32 = 20;

#[derive(Deserialize)]
struct Status {
    id: u64,
    context: String,
    status: String,
    target_url: String,
    description: String,
}

#[derive(Deserialize)]
struct RunsOrJobs {
    #[serde(alias = "workflow_runs")]
    jobs: Vec<RunOrJob>,
}

#[derive(Deserialize)]
struct RunOrJob {
    id: u64,
    html_url: String,
}

impl Status {
    /// Gitea reports a cancelled job as a failure, in words that vary with its version.
    fn is_of_cancelled_job(&self) -> bool {
        self.target_url.contains("/actions/runs/") && self.description.to_lowercase().contains("cancel")
    }
}

impl Checks for Gitea {
    fn checks(&self, host: &dyn Host, repo: &str, commit: &str) -> Result<Vec<Check>> {
        let mut statuses = self.repo(host, repo)?.statuses(commit)?;
        statuses.sort_by(|a, b| a.context.cmp(&b.context).then(b.id.cmp(&a.id)));
        statuses.dedup_by(|older, newer| older.context == newer.context);
        let filled = |text: String| Some(text).filter(|text| !text.is_empty());
        let check = |status: Status| Check {
            id: status.id.to_string(),
            state: match status.status.as_str() {
                "pending" => CheckState::Pending,
                "success" => CheckState::Passed,
                "failure" if status.is_of_cancelled_job() => CheckState::Other("cancelled".into()),
                "failure" | "error" => CheckState::Failed,
                _ => CheckState::Other(status.status),
            },
            name: status.context,
            url: filled(status.target_url),
            attributes: attributes([("summary", filled(status.description))]),
        };
        Ok(statuses.into_iter().map(check).collect())
    }

    fn check_log(&self, host: &dyn Host, repo: &str, commit: &str, id: &str) -> Result<Option<String>> {
        let repo = self.repo(host, repo)?;
        let status = repo.statuses(commit)?.into_iter().find(|status| status.id.to_string() == id);
        let page =
            status.as_ref().and_then(|status| Some(&status.target_url[status.target_url.find("/actions/runs/")?..]));
        let Some(page) = page.filter(|page| page.contains("/jobs/")) else { return Ok(None) };
        let log = match repo.job_log(commit, page) {
            // Gitea 1.25 lists runs only to the owner.
            Err(Error::NotVisible(why)) => Some(repo.public_log(page)?.ok_or(Error::NotVisible(why))?),
            log => log?,
        };
        let untimed = |line| without_timestamp(line, |word| word.parse::<jiff::Timestamp>().is_ok());
        Ok(log.as_deref().map(|log| log.lines().map(untimed).collect::<Vec<_>>().join("\n")))
    }
}

impl Repo<'_> {
    fn statuses(&self, commit: &str) -> Result<Vec<Status>> {
        self.all(&format!("/commits/{}/statuses?", escape(commit)))
    }

    /// Looks up the job's id through its run, since the numbers in a job's web address are not the API's ids.
    fn job_log(&self, commit: &str, page: &str) -> Result<Option<String>> {
        let run_page = page.split("/jobs/").next().unwrap_or(page);
        let Some(run) = self.id_of(&format!("/actions/runs?head_sha={}", escape(commit)), run_page)? else {
            return Ok(None);
        };
        let job = self.id_of(&format!("/actions/runs/{run}/jobs?"), page)?;
        job.map(|job| self.api.end_of(&format!("/actions/jobs/{job}/logs"), LOG_BYTES)).transpose()
    }

    /// Reads the log from the job's web page. Web pages take no token, so a private repository answers with a 404 or
    /// the login page.
    fn public_log(&self, page: &str) -> Result<Option<String>> {
        let url = format!("{}{page}/logs", self.api.base.replacen("/api/v1/repos/", "/", 1));
        let request = Request { method: "GET".into(), url, headers: Vec::new(), body: Vec::new(), credential: None };
        let response = self.api.host.download_end(&request, LOG_BYTES)?;
        let is_log = response.status == 200
            && response.header("content-type").is_some_and(|kind| kind.starts_with("text/plain"));
        Ok(is_log.then(|| String::from_utf8_lossy(&response.body).into()))
    }

    fn id_of(&self, list: &str, web_page: &str) -> Result<Option<u64>> {
        for page in 1..=MAX_PAGES {
            let RunsOrJobs { jobs } = self.api.get(&format!("{list}&limit=50&page={page}"))?;
            let found = jobs.iter().find(|row| row.html_url.ends_with(web_page));
            if found.is_some() || jobs.is_empty() {
                return Ok(found.map(|row| row.id));
            }
        }
        Ok(None)
    }
}
