//! Offers a session's work for review: checks its head, pushes it, and sees that a pull request shows it.
//!
//! An error with a [`Fault`] that is not the session's means that the hand-in must wait. Any other refuses it.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use copilotd_core::ports::{NewPullRequest, PullRequestEdit, PullRequests, SourceError};
use copilotd_core::text::one_line;
use copilotd_core::{
    Candidate, Fault, GateStage, HandIn, HandInRequest, PullRequest, PullRequestState, PushRequest, Review, RuleMatch,
    Session, StartPoint, footer,
};

use super::publish::{push, workspace_of};
use super::pull_text::PullText;
use crate::DaemonSetup;
use crate::observe::{find_own_pull_request, match_rules, review_of};

const MAX_TITLE: usize = 250;
const NO_PULL_REQUESTS: &str =
    "this source has no pull requests; run `copilotd session pr` without a number or --create";
/// In a busy repository, finding that there is no pull request takes long. A forge refuses a second one anyway.
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(3);

/// One hand-in. It is safe to repeat from any point.
struct HandingIn<'a> {
    setup: &'a DaemonSetup,
    session: &'a Session,
    pulls: &'a dyn PullRequests,
    /// The commit that has passed the gate. Without a gate, the worktree's head is pushed.
    candidate: Option<&'a Candidate>,
}

/// The operator may name any open pull request, and pushes nothing by that.
pub async fn hand_in(setup: &DaemonSetup, session: &Session, request: HandInRequest, by_agent: bool) -> Result<HandIn> {
    check_still_wanted(setup, session).await?;
    match (HandingIn::of(setup, session, None)?, request) {
        (Some(handing_in), request) => handing_in.run(request, by_agent).await,
        (None, HandInRequest::Existing(None)) => in_clone(setup, session, by_agent).await,
        (None, _) => bail!(NO_PULL_REQUESTS),
    }
}

/// Makes the checks of a hand-in now, while the agent can hear of them, and pushes nothing.
pub async fn submit(setup: &DaemonSetup, session: &Session, request: HandInRequest) -> Result<Candidate> {
    check_still_wanted(setup, session).await?;
    let workspace = workspace_of(session)?;
    let head = setup.worktrees.check_head(workspace).await?;
    let is_new = match (HandingIn::of(setup, session, None)?, &request) {
        (None, HandInRequest::Existing(None)) => head.require_own_commits(workspace).map(|()| true)?,
        (None, _) => bail!(NO_PULL_REQUESTS),
        (Some(handing_in), _) => {
            match &request {
                HandInRequest::Existing(id) => drop(handing_in.existing(id.clone(), true).await?),
                HandInRequest::Create { .. } => head.require_own_commits(workspace)?,
            }
            head.needs_push()
        }
    };
    Ok(Candidate { commit: head.commit, is_new, request, stage: GateStage::Verify })
}

/// Hands in the session's candidate, whatever the worktree's head is by now.
pub async fn publish(setup: &DaemonSetup, session: &Session) -> Result<HandIn> {
    let candidate = session.candidate().context("nothing has been handed in")?;
    if let Some(handing_in) = HandingIn::of(setup, session, Some(candidate))? {
        return handing_in.run(candidate.request.clone(), true).await;
    }
    let hand_in = in_clone(setup, session, false).await?;
    let is_checked = matches!(&hand_in.review, Review::Branch { head, .. } if *head == candidate.commit);
    ensure!(is_checked, "the branch has moved since it was handed in; hand it in again");
    Ok(hand_in)
}

/// The request may have waited while the daemon was down.
async fn check_still_wanted(setup: &DaemonSetup, session: &Session) -> Result<()> {
    let key = &session.key;
    let reading = async {
        let mut subject = setup.source(&key.source)?.subject(&key.repo, &key.id).await?;
        let by_conditions = match_rules(setup, key, Some(session), &mut subject).await;
        by_conditions.map(|found| session.match_with_commands(&setup.policy, &subject, found))
    };
    match reading.await.map_err(Fault::from).with_context(|| format!("{key} could not be read"))? {
        RuleMatch::Unmatched { why } => bail!("nothing was handed in, since the session is ending: {why}"),
        _ => Ok(()),
    }
}

async fn in_clone(setup: &DaemonSetup, session: &Session, by_agent: bool) -> Result<HandIn> {
    let workspace = workspace_of(session)?;
    let (branch, base) = workspace.local_review().context("the session has no branch to review")?;
    if by_agent {
        setup.worktrees.check_head(workspace).await?.require_own_commits(workspace)?;
    }
    let name = setup.worktrees.sync_branch_to_clone(workspace).await?;
    let head = setup.worktrees.unmerged_head(workspace, None).await?;
    let head = head.with_context(|| format!("{branch} has nothing that {base} lacks; commit the work first"))?;
    Ok(HandIn { review: Review::Branch { name, base: base.into(), head }, commit: None, text: None, has_report: false })
}

impl<'a> HandingIn<'a> {
    /// `None` if the work is reviewed in the clone.
    fn of(
        setup: &'a DaemonSetup,
        session: &'a Session,
        candidate: Option<&'a Candidate>,
    ) -> Result<Option<Self>, Fault> {
        Ok(setup.source(session.code().0)?.pull_requests().map(|pulls| HandingIn { setup, session, pulls, candidate }))
    }

    async fn run(&self, request: HandInRequest, by_agent: bool) -> Result<HandIn> {
        match request {
            HandInRequest::Existing(id) => {
                let review = self.existing(id, by_agent).await?;
                let commit = if by_agent { self.push_head(false).await? } else { None };
                Ok(HandIn { has_report: self.text().show_report(&review).await?, review, commit, text: None })
            }
            HandInRequest::Create { title, body } => self.create(title, footer::disarmed(&body)).await,
        }
    }

    fn text(&self) -> PullText<'a> {
        PullText { setup: self.setup, session: self.session, report: self.candidate.and(self.session.gate_report()) }
    }

    /// Returns the commit, unless there was nothing of the agent's to push.
    async fn push_head(&self, needs_commits: bool) -> Result<Option<String>> {
        let Some(workspace) = self.session.checkout.on_disk() else { return Ok(None) };
        let Some(branch) = workspace.push_to() else { return Ok(None) };
        let (commit, replaces) = match self.candidate {
            Some(Candidate { is_new: false, .. }) => return Ok(None),
            Some(candidate) => (candidate.commit.clone(), self.session.progress.gate.replaces.clone()),
            None => {
                let head = self.setup.worktrees.check_head(workspace).await?;
                if needs_commits {
                    head.require_own_commits(workspace)?;
                }
                if !head.has_own_commits && !head.needs_push() {
                    return Ok(None);
                }
                (head.commit, None)
            }
        };
        let request = PushRequest { commit, to: format!("refs/heads/{branch}"), replaces };
        push(self.setup, self.session, &request).await.map(|()| Some(request.commit))
    }

    /// The pull request that `session pr` means: the one with this id, or else the one from the session's branch.
    async fn existing(&self, id: Option<String>, by_agent: bool) -> Result<Review> {
        let session = self.session;
        let itself = session.subject.pull.as_ref().map(|_| session.subject_as_review());
        match (id, itself) {
            (Some(id), Some(itself)) if id == session.key.id => Ok(itself),
            (Some(id), _) => self.check_reported(&id, by_agent).await,
            (None, itself) => self.find_own().await?.or(itself).with_context(|| {
                let branch = session.checkout.push_to().unwrap_or("the session's branch");
                format!("no pull request is open from {branch}; open one with `copilotd session pr --create`")
            }),
        }
    }

    /// A mistyped number must not tie the session to someone else's work, or end it with an old merge.
    async fn check_reported(&self, id: &str, by_agent: bool) -> Result<Review> {
        let repo = self.session.code().1;
        let found = match self.pulls.get(repo, id).await {
            Err(SourceError::Gone | SourceError::Rejected(_)) => {
                bail!("{repo} has no pull request {id}; check that it was created")
            }
            found => found.map_err(Fault::from)?,
        };
        // A source may know a pull request by more than one id.
        if self.session.subject.pull.is_some() && found.id == self.session.key.id {
            return Ok(self.session.subject_as_review());
        }
        let is_own = self.session.checkout.is_head_of(&found);
        if !is_own && let Some(Review::PullRequest { id: own, .. }) = self.find_own().await? {
            bail!("pull request {id} is not from this session's branch, but {own} is; report that one");
        }
        match found {
            PullRequest { state: PullRequestState::Closed, .. } => bail!("pull request {id} is closed"),
            PullRequest { state: PullRequestState::Merged, .. } if !is_own => {
                bail!("pull request {id} is already merged, and was not from this session's branch")
            }
            _ if !is_own && by_agent => bail!(
                "pull request {id} is not from this session's branch; open your own with `copilotd session pr --create`"
            ),
            PullRequest { state: PullRequestState::Merged, ends: Some(ends), .. }
                if by_agent && self.has_other_head(&ends.head_commit).await? =>
            {
                bail!("pull request {id} is already merged, without your latest commits; say so in a comment")
            }
            found => Ok(review_of(found)),
        }
    }

    async fn has_other_head(&self, commit: &str) -> Result<bool> {
        let head = self.setup.worktrees.check_head(workspace_of(self.session)?).await?;
        Ok(head.has_own_commits && head.commit != commit)
    }

    async fn find_own(&self) -> Result<Option<Review>, Fault> {
        Ok(find_own_pull_request(self.setup, self.session).await?)
    }

    async fn create(&self, title: Option<String>, body: String) -> Result<HandIn> {
        let session = self.session;
        let branch = workspace_of(session)?.push_to();
        let branch = branch.context("no pull request was opened: the session's checkout cannot push")?;
        if session.subject.pull.as_ref().is_some_and(|pull| pull.head == branch && !pull.is_from_fork) {
            return Ok(HandIn {
                review: session.subject_as_review(),
                commit: self.push_head(false).await?,
                text: None,
                has_report: false,
            });
        }
        let commit = self.push_head(true).await?;
        let closes = (session.subject.pull.is_none() && session.code_home.is_none()).then(|| session.key.id.clone());
        let link = format!("For {}", session.subject.url.clone().unwrap_or(session.key.to_string()));
        let has_body = !body.trim().is_empty();
        let body = if closes.is_some() { body } else { format!("{body}\n\n{link}") }.trim().to_owned();
        let title = title.map(|title| one_line(&title, MAX_TITLE));
        let open = match session.review {
            Some(_) => self.find_own().await?,
            None => tokio::time::timeout(LOOKUP_TIMEOUT, self.find_own()).await.unwrap_or(Ok(None))?,
        };
        let review = match open {
            Some(review) => review,
            None => {
                let title = title.clone().unwrap_or_else(|| one_line(&session.task.text.title, MAX_TITLE));
                let (base, closes) = (self.base(branch).await?, closes.clone());
                let body = self.text().with_report(&body);
                let new = NewPullRequest {
                    branch: branch.into(),
                    base,
                    title: title.clone(),
                    body,
                    closes,
                    is_draft: self.opens_draft(),
                    fork: session.checkout.own_fork().map(|fork| fork.repo.clone()),
                    head_commit: commit.clone().or(self.candidate.map(|candidate| candidate.commit.clone())),
                };
                match self.pulls.create(session.code().1, new).await {
                    // The lookup may have timed out, and an open one counts before one that has ended.
                    Ok(PullRequest { state: PullRequestState::Merged | PullRequestState::Closed, .. })
                        if let Some(open) = self.find_own().await? =>
                    {
                        open
                    }
                    Ok(created) => {
                        let text = Some(self.text().read(&created.id, &[title]).await?);
                        return Ok(HandIn { review: review_of(created), commit, text, has_report: true });
                    }
                    Err(SourceError::Rejected(why)) => {
                        self.find_own().await?.ok_or_else(|| anyhow!("no pull request was opened: {why}"))?
                    }
                    Err(error) => return Err(Fault::from(error)).context("the pull request could not be opened"),
                }
            }
        };
        let Review::PullRequest { id, .. } = &review else { bail!("the session's review is no pull request") };
        let has_report = self.text().show_report(&review).await?;
        let text = self.text().update(id, PullRequestEdit { title, body: has_body.then_some(body), closes }).await?;
        Ok(HandIn { review, commit, text, has_report })
    }

    /// Only a draft that the daemon can end is opened as one.
    fn opens_draft(&self) -> bool {
        let can_end = self.setup.source(self.session.code().0).is_ok_and(|it| it.pull_request_actions().is_some());
        can_end && self.setup.policy.rule(&self.session.rule).is_some_and(|rule| rule.pull_request.opens_as_draft)
    }

    async fn base(&self, branch: &str) -> Result<String> {
        let workspace = workspace_of(self.session)?;
        Ok(match (&self.session.subject.pull, &workspace.start) {
            (Some(pull), _) => if pull.is_from_fork { &pull.base } else { &pull.head }.clone(),
            (None, StartPoint::Branch(base)) if base != branch => base.clone(),
            (None, _) => {
                let (source, repo) = self.session.code();
                let asking = async { self.setup.source(source)?.repository(repo).await };
                let default_branch = asking.await.map_err(Fault::from)?.default_branch;
                default_branch.or(workspace.base().map(String::from)).unwrap_or_default()
            }
        })
    }
}
