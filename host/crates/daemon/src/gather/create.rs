//! Opens a session's pull request, unless it has one.

use std::time::Duration;

use copilotd_core::ports::{NewPullRequest, SourceError, SourceResult};
use copilotd_core::text::one_line;
use copilotd_core::{Review, Session, Start};

use super::review::{find_own, review_of};
use crate::Setup;

const LONGEST_TITLE: usize = 250;
/// In a busy repository, finding none can take all the time there is. A forge refuses a second one anyway.
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(3);

pub async fn create(setup: &Setup, session: &Session, title: Option<String>, body: String) -> SourceResult<Review> {
    let refused = |why: &str| SourceError::Rejected(why.into());
    let (source, repo) = session.code();
    let pulls = setup.source(source)?.pull_requests();
    let pulls =
        pulls.ok_or_else(|| refused("this source has no pull requests; run `copilotd session pr` without --create"))?;
    let workspace = session.checkout.workspace().ok_or_else(|| refused("the session has no branch yet"))?;
    let branch = workspace.push_to().ok_or_else(|| refused("the session's checkout cannot push"))?;
    if let Some(own) = tokio::time::timeout(LOOKUP_TIMEOUT, find_own(pulls, session)).await.unwrap_or(Ok(None))? {
        return Ok(own);
    }
    let base = match (&session.subject.pull, &workspace.start) {
        (Some(pull), _) if pull.head == branch && !pull.is_from_fork => {
            return Ok(Review::PullRequest { id: session.key.id.clone(), url: session.subject.url.clone() });
        }
        (Some(pull), _) => if pull.is_from_fork { &pull.base } else { &pull.head }.clone(),
        (None, Start::Branch(base)) if base != branch => base.clone(),
        (None, _) => setup
            .source(source)?
            .repository(repo)
            .await?
            .default_branch
            .or(workspace.base().map(String::from))
            .unwrap_or_default(),
    };
    let closes = (session.subject.pull.is_none() && session.code_home.is_none()).then(|| session.key.id.clone());
    let link =
        closes.is_none().then(|| format!("For {}", session.subject.url.clone().unwrap_or(session.key.to_string())));
    let body = [body, link.unwrap_or_default()].join("\n\n").trim().to_owned();
    let title = one_line(title.as_ref().unwrap_or(&session.brief.title), LONGEST_TITLE);
    pulls.create(repo, NewPullRequest { branch: branch.into(), base, title, body, closes }).await.map(review_of)
}
