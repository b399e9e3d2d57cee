//! A direct read of one session's subject, with its review and a trust verdict on every new comment.

use copilotd_core::ports::{Roles, SourceError, SourceResult};
use copilotd_core::{
    Activity, ApprovalStatus, Blocker, CommentLocation, Fact, Observation, PerDefectKind, Review, ReviewState,
    RuleMatch, Session, SessionState, TrustCheck, TrustEvidence,
};

use super::defects::find_defects;
use super::review::review_state;
use super::trust::decide;
use super::{comments, duplicates, match_rules};
use crate::DaemonSetup;

pub struct SubjectRead {
    pub fact: Fact,
    pub has_duplicate_comments: bool,
}

pub async fn read_subject(setup: &DaemonSetup, session: &Session) -> SourceResult<SubjectRead> {
    let (key, cached) = (&session.key, setup.cached(&session.key.source)?);
    let _permit = cached.read_permit(&key.repo).await;
    let (subject, prefetched, blockers) =
        tokio::join!(cached.source.subject(&key.repo, &key.id), prefetch(setup, session), blockers(setup, session));
    let mut subject = match subject {
        Err(gone @ (SourceError::Gone | SourceError::Moved(_))) => {
            let fact = Fact::SubjectGone { reason: format!("ended because {gone}") };
            return Ok(SubjectRead { fact, has_duplicate_comments: false });
        }
        found => found?,
    };
    let current_rule = session.ending().is_none().then_some(session.rule.as_str());
    let rule_match = match_rules(setup, key, current_rule, &mut subject).await?;
    let rule = if let RuleMatch::Matches { rule } = &rule_match { setup.policy.rule(rule) } else { None };
    let mut seen = Observation {
        subject,
        rule_match,
        task_text: session.task.text.clone(),
        approval: ApprovalStatus::NotNeeded,
        review: ReviewState::NotOpened,
        activity: Vec::new(),
        own_commits: None,
        defects: PerDefectKind::default(),
        blockers: if rule.is_some() { blockers? } else { Vec::new() },
    };
    let mut has_duplicate_comments = false;
    if session.ending().is_none() || (rule.is_some() && session.may_start_again(&seen.subject)) {
        let reported;
        (seen.review, reported) = review_state(setup, session).await?;
        if let Some(rule) = rule {
            let check = &mut TrustCheck { session, rule, subject: &seen.subject, evidence: TrustEvidence::default() };
            seen.approval = decide(setup, check, TrustCheck::approval).await?;
            seen.task_text = decide(setup, check, |check| check.task_text(&seen.approval)).await?;
            let judging = async {
                let all;
                (all, has_duplicate_comments) = all_comments(setup, session, &seen.review, prefetched).await?;
                decide(setup, check, |check| check.new_comments(&all)).await
            };
            let (judged, findings) = tokio::join!(judging, find_defects(setup, session, rule, reported));
            (seen.activity, seen.defects) = (judged?, findings);
        }
    }
    // This comes after the subject, so that a head which the agent made is already in the worktree's history.
    if let Some((head, workspace)) = session.task.head.as_ref().zip(session.checkout.on_disk()) {
        seen.own_commits = setup.worktrees.head_history(workspace, &head.commit).await?;
    }
    Ok(SubjectRead { fact: Fact::Observed(Box::new(seen)), has_duplicate_comments })
}

async fn blockers(setup: &DaemonSetup, session: &Session) -> SourceResult<Vec<Blocker>> {
    match setup.source(&session.key.source)?.blockers().filter(|_| session.heeds_blockers(&setup.policy)) {
        Some(source) => source.open_blockers(&session.key.repo, &session.key.id).await,
        None => Ok(Vec::new()),
    }
}

/// Before a launch, fetches the comments, the author's role and the repository in parallel with the subject, which
/// saves round trips. Returns the comments. The other answers are cached.
async fn prefetch(setup: &DaemonSetup, session: &Session) -> Option<Vec<Activity>> {
    let is_to_launch = session.state == SessionState::Pending && session.task.missing_approval.is_none();
    let rule = setup.policy.rule(&session.rule).filter(|_| is_to_launch)?;
    let role = async {
        let author = session.subject.author.as_ref().filter(|_| session.needs_approval(rule, &session.subject))?;
        setup.cached(&session.key.source).ok()?.role(&session.key.repo, author).await.ok()
    };
    let location = session.comment_location();
    tokio::join!(comments(setup, session, &location), role, setup.code_repository(session)).0.ok()
}

/// The comments on the subject and on its open pull request, and whether the daemon has posted any of them twice.
async fn all_comments(
    setup: &DaemonSetup,
    session: &Session,
    review: &ReviewState,
    mut prefetched: Option<Vec<Activity>>,
) -> SourceResult<(Vec<(CommentLocation, Activity)>, bool)> {
    let pull = if let ReviewState::Open(Review::PullRequest { id, .. }) = review { Some(id.as_str()) } else { None };
    let (mut all, mut has_duplicates) = (Vec::new(), false);
    for location in session.comment_locations(pull) {
        let here = match prefetched.take() {
            Some(prefetched) => prefetched,
            None => comments(setup, session, &location).await?,
        };
        has_duplicates |=
            duplicates(setup, session.address_of(&location).0, &here).await.is_ok_and(|ids| !ids.is_empty());
        all.extend(here.into_iter().map(|comment| (location.clone(), comment)));
    }
    Ok((all, has_duplicates))
}
