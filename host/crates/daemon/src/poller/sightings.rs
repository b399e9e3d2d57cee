//! What follows from seeing subjects in a poll, a listing or a webhook: direct reads, and new sessions.

use std::collections::BTreeSet;

use copilotd_core::{Blocker, RuleMatch, Session, SessionId};
use copilotd_store::Result;

use super::repository::PolledRepo;
use crate::SubjectReader;
use crate::context::{LoopContext, RepoKey};
use crate::observe::{PollFindings, Sighting};
use crate::reader::is_followed;

impl PolledRepo {
    pub async fn take_findings(
        &mut self,
        cx: &mut LoopContext,
        reader: &mut SubjectReader,
        key: &RepoKey,
        mut found: PollFindings,
    ) -> Result<()> {
        let (index, policy) = (&cx.sessions.index, &cx.setup.policy);
        let named = found.changed.iter().chain(found.sightings.keys()).filter_map(|id| index.by_subject(key, id));
        let concerned: BTreeSet<&SessionId> =
            if found.is_complete || found.changes_were_missed { index.all_in(key).collect() } else { named.collect() };
        let mut unread = BTreeSet::new();
        for session in concerned.into_iter().map(|id| &cx.sessions[id]) {
            let sighting = found.sightings.get(&session.key.id.to_lowercase());
            if needs_read(session, sighting, &found, is_followed(session, policy)) {
                unread.insert(session.id.clone());
            }
        }
        let changed_pulls = index.pulls_in(key).filter(|(pull, _)| found.may_have_changed(pull));
        // Where the pull request is the subject, `needs_read` has decided.
        let opened = changed_pulls
            .filter(|(pull, id)| index.by_subject(key, pull) != Some(id) || is_followed(&cx.sessions[id], policy));
        unread.extend(opened.map(|(_, id)| id.clone()));
        unread.extend(blocked_by(cx, key, |id| found.changed.contains(id)));
        self.plan_searches(cx, key, &found, &unread);
        found.sightings.retain(|id, _| index.by_subject(key, id).is_none());
        self.call_for_reads(cx, reader, unread);
        self.queue_matches(cx, reader, found.sightings.into_values()).await
    }

    pub fn call_for_reads(&mut self, cx: &mut LoopContext, reader: &mut SubjectReader, ids: BTreeSet<SessionId>) {
        ids.iter().for_each(|id| reader.note_change(cx, id));
        self.unread.extend(ids);
    }

    async fn queue_matches(
        &mut self,
        cx: &mut LoopContext,
        reader: &mut SubjectReader,
        sightings: impl Iterator<Item = Sighting>,
    ) -> Result<()> {
        let mut new = Vec::new();
        for Sighting { key, subject, rule_match } in sightings.filter(|it| !cx.sessions.is_damaged(&it.key)) {
            let RuleMatch::Matches { rule } = rule_match else { continue };
            let reason = format!("queued: it matches the rule `{rule}`");
            let mut session = Session::new(SessionId((cx.env.new_id)()), key, rule, subject, cx.now);
            session.owner.machine = cx.setup.policy.fleet.name.clone();
            new.push((session, reason));
        }
        if !new.is_empty() && !cx.store_with_reasons(&new).await? {
            // Another machine has queued one of these subjects, and the others must be listed again.
            self.list_again();
            return Ok(());
        }
        for (session, _) in new {
            // A trigger can only be judged while nothing else has happened since, so this read cannot wait for a slot.
            let has_timeline = cx.setup.source(&session.key.source).is_ok_and(|source| source.timeline().is_some());
            let rule = cx.setup.policy.rule(&session.rule);
            if has_timeline && rule.is_some_and(|rule| session.needs_approval(rule, &session.subject)) {
                reader.want(cx, &session.id);
            }
        }
        Ok(())
    }
}

/// The sessions that wait for certain subjects of a repository. Closing a blocker changes nothing on the subject that
/// it blocks. `is_meant` gets a blocker's id in lower case.
pub fn blocked_by(cx: &LoopContext, key: &RepoKey, is_meant: impl Fn(&str) -> bool) -> Vec<SessionId> {
    let is_one = |blocker: &Blocker| blocker.repo.to_lowercase() == key.repo && is_meant(&blocker.id.to_lowercase());
    let is_blocked = |session: &Session| session.key.source == key.source && session.task.blockers.iter().any(is_one);
    cx.sessions.index.blocked.iter().filter(|id| is_blocked(&cx.sessions[id])).cloned().collect()
}

/// A list is only a hint: what it shows, or leaves out, is confirmed by a direct read.
fn needs_read(session: &Session, sighting: Option<&Sighting>, found: &PollFindings, is_followed: bool) -> bool {
    if sighting.is_none() && found.is_complete {
        return would_miss(session);
    }
    if let Some(ending) = session.ending() {
        // A trigger may have been undone and redone since the last poll, or someone may have commented.
        let has_changed =
            found.changed.contains(&session.key.id.to_lowercase()) || (found.changes_were_missed && !ending.pruned);
        return match sighting.map(|sighting| (&sighting.rule_match, &sighting.subject)) {
            Some((RuleMatch::Matches { .. }, subject)) => has_changed || session.may_start_again(subject),
            Some((RuleMatch::Unmatched { .. }, _)) => !ending.released,
            _ => false,
        };
    }
    let differs = |sighting: &Sighting| {
        let has_its_rule = match &sighting.rule_match {
            RuleMatch::Matches { rule } => *rule == session.rule && !session.commands.is_only_match,
            _ => session.commands.is_only_match,
        };
        sighting.subject != session.subject || (is_followed && !has_its_rule)
    };
    sighting.is_some_and(differs) || (is_followed && found.may_have_changed(&session.key.id.to_lowercase()))
}

/// Whether it would be news to the session that its subject is not open.
pub fn would_miss(session: &Session) -> bool {
    session.ending().is_none_or(|ending| !ending.released)
}
