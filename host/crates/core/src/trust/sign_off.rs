//! What only a person with write access can do: admit an outsider's comment, and approve a merge.

use std::collections::BTreeMap;

use super::{FORGE_TIME_STEP, Thread, TrustCheck, TrustLookup, TrustResult, find};
use crate::{
    Activity, ActivityKind, Actor, Admission, CommentLocation, JudgedActivity, ThumbsUp, TrustVerdict, marker,
};

/// Each may cost a request in every read, and anyone can add one.
const MAX_OUTSIDERS_WATCHED: usize = 10;

impl TrustCheck<'_> {
    /// The newest untrusted comments and those admitted before, each with who admits it now. `judged` is from this read.
    pub fn admissions(&self, all: &Thread, judged: &[JudgedActivity]) -> TrustResult<Vec<Admission>> {
        let conversation = &self.session.conversation;
        let (mut admissions, mut room) = (Vec::new(), MAX_OUTSIDERS_WATCHED);
        for (location, comment) in all.iter().rev() {
            let tag = location.tag(comment);
            let is_denied = match judged.iter().find(|it| it.location == *location && it.activity.id == comment.id) {
                Some(judged) => matches!(judged.verdict, TrustVerdict::Deny(_)),
                None => conversation.outsiders.contains_key(&tag),
            };
            let is_written = comment.author.as_ref().is_some_and(|author| !author.is_bot)
                && matches!(comment.kind, ActivityKind::Comment | ActivityKind::InlineComment(_));
            let was_admitted = conversation.outsiders.get(&tag).is_some_and(|known| known.is_admitted);
            if is_denied && is_written && (was_admitted || room > 0) {
                room -= usize::from(!was_admitted);
                let by = self.admitter(location, comment)?;
                admissions.insert(0, Admission { location: location.clone(), comment: comment.clone(), by });
            }
        }
        Ok(admissions)
    }

    /// A 👍 counts if it is later than the last edit. A forge may date a reaction as a change, so one in the same second
    /// counts too, if the comment was read with this text before.
    pub(super) fn admitter(&self, location: &CommentLocation, comment: &Activity) -> TrustResult<Option<String>> {
        if comment.details.thumbs_up == Some(0) {
            return Ok(None);
        }
        let key = (location.clone(), comment.id.clone());
        let all = find(&self.evidence.thumbs_up, &key, || TrustLookup::ThumbsUp(key.0.clone(), key.1.clone()))?;
        let (changed_at, known) = (comment.details.changed_at, self.session.conversation.outsider(location, comment));
        // An outsider's own 👍 must not explain the change, since they could hide an edit behind it.
        let mut is_by_reaction = false;
        for it in all.iter().filter(|it| changed_at.is_some_and(|at| it.at <= at && at <= it.at + FORGE_TIME_STEP)) {
            is_by_reaction = is_by_reaction || self.is_maintainer(Some(&it.by), location)?;
        }
        let since = match known {
            Some(known) if known.is_admitted || is_by_reaction => known.since,
            _ => changed_at,
        };
        for ThumbsUp { by, .. } in all.iter().filter(|it| Some(it.at) > since) {
            if self.is_maintainer(Some(by), location)? {
                return Ok(Some(by.login.clone()));
            }
        }
        Ok(None)
    }

    /// Whether the subject's author would answer a question in vain.
    pub fn author_needs_admission(&self, is_approved: bool) -> TrustResult<bool> {
        let author = self.subject.author.as_ref().filter(|author| !author.is_bot);
        if author.is_none() || !(is_approved || self.rule.skips_approval) {
            return Ok(false);
        }
        Ok(matches!(self.verdict(author, &CommentLocation::Issue)?, TrustVerdict::Deny(_)))
    }

    /// The maintainers who approve `head`. There are none while anyone who counts requests changes, or has written
    /// since the last of those approvals.
    pub fn merge_approvers(&self, all: &Thread, pull: &CommentLocation, head: &str) -> TrustResult<Vec<String>> {
        let is_verdict = |it: &Activity| matches!(it.kind, ActivityKind::Approval | ActivityKind::ChangesRequested);
        let mut latest = BTreeMap::new();
        for (_, review) in all.iter().filter(|(at, it)| at == pull && is_verdict(it)) {
            latest.extend(review.author.as_ref().map(|author| (author.login.to_lowercase(), (author, review))));
        }
        let counts = |author: Option<&Actor>, at| {
            let is_trusted = !matches!(self.verdict(author, at)?, TrustVerdict::Deny(_));
            Ok(is_trusted || self.is_maintainer(author, at)?)
        };
        let (mut approvers, mut approved_at) = (Vec::new(), None);
        for (author, review) in latest.into_values().filter(|(_, review)| !review.details.is_dismissed) {
            match review.kind {
                ActivityKind::ChangesRequested if counts(Some(author), pull)? => return Ok(Vec::new()),
                ActivityKind::Approval
                    if review.details.commit.as_deref() == Some(head) && self.is_maintainer(Some(author), pull)? =>
                {
                    approvers.push(author.login.clone());
                    approved_at = approved_at.max(review.published_at);
                }
                _ => {}
            }
        }
        let is_later = |it: &Activity| {
            let written_at = it.published_at.zip(approved_at);
            written_at.is_none_or(|(written, approved)| written > approved)
                && !is_verdict(it)
                && !it.body.trim().is_empty()
        };
        for (at, comment) in
            all.iter().filter(|(_, it)| !approvers.is_empty() && is_later(it) && !marker::is_own(&it.body))
        {
            let is_admitted = self.session.conversation.outsider(at, comment).is_some_and(|it| it.is_admitted);
            if is_admitted || counts(comment.author.as_ref(), at)? {
                return Ok(Vec::new());
            }
        }
        Ok(approvers)
    }

    pub(super) fn is_maintainer(&self, actor: Option<&Actor>, location: &CommentLocation) -> TrustResult<bool> {
        self.can_write_at(actor.filter(|actor| !actor.is_bot), location)
    }
}
