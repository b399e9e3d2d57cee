//! A direct read of one session's subject, with its review and a trust verdict on everything new.

use std::sync::Arc;

use copilotd_core::ports::{Roles, SourceError, SourceResult};
use copilotd_core::{
    Activity, Blocker, ByRepair, Clearance, Fact, Fit, Observation, ReviewState, Session, State, Subject,
};

use super::judge::Judge;
use super::review::review_state;
use crate::Setup;
use crate::connection::Connection;

pub async fn observe(setup: &Setup, session: &Session) -> SourceResult<Fact> {
    let connection = setup.connection(&session.key.source)?;
    let _turn = connection.turn_to_read(&session.key.repo).await;
    let (subject, ahead, blockers) = tokio::join!(
        connection.source.subject(&session.key.repo, &session.key.id),
        read_ahead(setup, connection, session),
        blockers(setup, connection, session)
    );
    conclude(setup, connection, session, subject, ahead, blockers).await
}

async fn blockers(setup: &Setup, connection: &Connection, session: &Session) -> SourceResult<Vec<Blocker>> {
    match connection.source.blockers().filter(|_| session.heeds_blockers(&setup.policy)) {
        Some(source) => source.open_blockers(&session.key.repo, &session.key.id).await,
        None => Ok(Vec::new()),
    }
}

/// Before a launch, asks beside the subject for what would otherwise be asked for after it, one request at a time.
/// Returns the subject's activity.
async fn read_ahead(setup: &Setup, connection: &Connection, session: &Session) -> Option<Vec<Activity>> {
    let is_to_launch = session.state == State::Pending && session.objection.is_none();
    let rule = setup.policy.rule(&session.rule).filter(|_| is_to_launch)?;
    let (code_source, code_repo) = session.code();
    let role = async {
        let author = session.subject.author.as_ref().filter(|_| session.needs_clearance(rule, &session.subject))?;
        connection.role(&session.key.repo, author).await.ok()
    };
    let repository = async { setup.connection(code_source)?.repository(code_repo).await };
    let place = session.place();
    tokio::join!(super::activity(setup, session, &place), role, repository).0.ok()
}

async fn conclude(
    setup: &Setup,
    connection: &Arc<Connection>,
    session: &Session,
    subject: SourceResult<Subject>,
    own_activity: Option<Vec<Activity>>,
    blockers: SourceResult<Vec<Blocker>>,
) -> SourceResult<Fact> {
    let key = &session.key;
    let mut subject = match subject {
        Err(gone @ (SourceError::Gone | SourceError::Moved(_))) => {
            return Ok(Fact::SubjectGone { reason: format!("ended because {gone}") });
        }
        found => found?,
    };
    let current_rule = session.ending().is_none().then_some(session.rule.as_str());
    let fit = super::fit(setup, key, current_rule, &mut subject).await?;
    let rule = match &fit {
        Fit::Matches { rule } => setup.policy.rule(rule),
        _ => None,
    };
    let (mut brief, mut review, mut activity) = (session.brief.clone(), ReviewState::NotOpened, Vec::new());
    let mut clearance = Clearance::NoObjection;
    let mut findings = ByRepair::default();
    let blockers = if rule.is_some() { blockers? } else { Vec::new() };
    if session.ending().is_none() || (rule.is_some() && session.may_start_again(&subject)) {
        let reported;
        (review, reported) = review_state(setup, session).await?;
        if let Some(rule) = rule {
            let mut judge = Judge::new(setup, connection, session, &subject, rule);
            clearance = super::approve::clearance(connection, session, rule, &subject).await?;
            brief = match &clearance {
                Clearance::NoObjection => judge.trusted_text().await?,
                Clearance::Approved(approval) => approval.text.clone(),
                Clearance::Objected(_) => brief,
            };
            let new;
            (new, findings) = tokio::join!(
                judge.new_activity(&review, own_activity),
                super::defects::findings(setup, session, rule, reported)
            );
            activity = new?;
        }
    }
    // After the subject, so that whatever head it showed is already in the worktree's history if the agent made it.
    let own_commits = match session.head.as_ref().zip(session.checkout.on_disk()) {
        Some((head, workspace)) => {
            setup.worktrees.visited(workspace, &head.commit).await.map_err(SourceError::Transient)?
        }
        None => None,
    };
    Ok(Fact::Observed(Box::new(Observation {
        subject,
        fit,
        brief,
        clearance,
        review,
        activity,
        own_commits,
        findings,
        blockers,
    })))
}
