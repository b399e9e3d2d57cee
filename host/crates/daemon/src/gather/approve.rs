//! Looks up what an approval depends on: the author's role, the subject's history, and the roles of those in it.

use copilotd_core::ports::{Roles, SourceResult};
use copilotd_core::{Actor, Clearance, Objection, Role, Rule, Session, Subject};

use crate::connection::Connection;

pub async fn clearance(
    connection: &Connection,
    session: &Session,
    rule: &Rule,
    subject: &Subject,
) -> SourceResult<Clearance> {
    if !session.needs_clearance(rule, subject) {
        return Ok(Clearance::NoObjection);
    }
    if let Some(approval) = session.approval.as_ref().filter(|approval| approval.covers(subject)) {
        return Ok(Clearance::Approved(approval.clone()));
    }
    let repo = &session.key.repo;
    if can_write(connection, repo, subject.author.as_ref()).await? {
        return Ok(Clearance::NoObjection);
    }
    let Some(timeline) = connection.source.timeline() else {
        return Ok(Objection::untriggered(
            "its author has no write access, and the source cannot tell who triggered it",
        ));
    };
    // After the subject, so that it has every edit that is in the subject's text.
    let history = timeline.history(repo, &subject.id).await?;
    for trigger in rule.triggers(&history) {
        if can_write(connection, repo, trigger.actor.as_ref()).await? {
            let mut was_edited_by_outsider = false;
            for edit in history.edits_since(trigger) {
                was_edited_by_outsider =
                    was_edited_by_outsider || !can_write(connection, repo, edit.actor.as_ref()).await?;
            }
            return Ok(history.clearance(subject, trigger, was_edited_by_outsider, session.approval.as_ref()));
        }
    }
    Ok(Objection::untriggered("its author has no write access, and nobody who has it has triggered it"))
}

async fn can_write(connection: &Connection, repo: &str, actor: Option<&Actor>) -> SourceResult<bool> {
    let Some(actor) = actor else { return Ok(false) };
    Ok(connection.role(repo, actor).await? >= Role::Write)
}
