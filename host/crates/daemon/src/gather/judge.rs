//! Asks a rule's trust policy about what people wrote.

use std::sync::Arc;

use copilotd_core::ports::{SourceError, SourceResult, TrustQuestion};
use copilotd_core::{
    Activity, Actor, AuthorFilter, Brief, Checkout, EventKind, Judged, Place, Review, ReviewState, Rule, Session,
    State, Subject, Verdict, marker,
};

use super::default_branch::Files;
use crate::Setup;
use crate::connection::Connection;

pub struct Judge<'a> {
    setup: &'a Setup,
    connection: &'a Arc<Connection>,
    session: &'a Session,
    subject: &'a Subject,
    rule: &'a Rule,
    /// One verdict for each person in a read, so that their comments stay in order.
    verdicts: Vec<(Actor, bool, Verdict)>,
}

impl<'a> Judge<'a> {
    pub fn new(
        setup: &'a Setup,
        connection: &'a Arc<Connection>,
        session: &'a Session,
        subject: &'a Subject,
        rule: &'a Rule,
    ) -> Judge<'a> {
        Judge { setup, connection, session, subject, rule, verdicts: Vec::new() }
    }

    pub async fn verdict(&mut self, actor: Option<&Actor>, place: &Place) -> SourceResult<Verdict> {
        let Some(actor) = actor else { return Ok(Verdict::Deny("the account was deleted".into())) };
        let session = self.session;
        let is_elsewhere = session.code_home.is_some() && *place != Place::Issue;
        if let Some((.., verdict)) = self.verdicts.iter().find(|known| (&known.0, known.1) == (actor, is_elsewhere)) {
            return Ok(verdict.clone());
        }
        let (source, repo) =
            if session.checkout == Checkout::None { self.rule.code_of(&session.key.repo) } else { session.code() };
        let is_on_code_host = is_elsewhere || source == session.key.source;
        let (source, worktrees) = (self.setup.connection(source)?.source.clone(), self.setup.worktrees.clone());
        let mut question = TrustQuestion {
            actor: actor.clone(),
            is_on_code_host,
            repo: session.key.repo.clone(),
            subject: self.subject.clone(),
            rule: self.rule.clone(),
            roles: self.connection.clone(),
            files: Arc::new(Files { source, worktrees, repo: repo.into(), commit: Default::default() }),
        };
        if is_elsewhere {
            (question.roles, question.repo) =
                (self.setup.connection(session.code().0)?.clone(), session.code().1.into());
        }
        // The same login may be someone else on another source.
        if is_elsewhere && session.code().0 != session.key.source {
            (question.subject.author, question.subject.assignees) = (None, Vec::new());
            question.rule.authors = AuthorFilter::WriteAccess;
        }
        let verdict = self.setup.trust.decide(question).await;
        self.verdicts.push((actor.clone(), is_elsewhere, verdict.clone()));
        Ok(verdict)
    }

    async fn trusts(&mut self, actor: Option<&Actor>) -> SourceResult<bool> {
        match self.verdict(actor, &Place::Issue).await? {
            Verdict::Allow(_) => Ok(true),
            Verdict::Deny(_) => Ok(false),
            Verdict::Unknown(why) => Err(SourceError::Transient(format!("an edit could not be checked: {why}"))),
        }
    }

    /// Only its author and those with write access can edit a subject, so a trusted author vouches for every edit.
    pub async fn trusted_text(&mut self) -> SourceResult<Brief> {
        let (mut brief, current) = (self.session.brief.clone(), Brief::of(self.subject));
        if current == brief || brief == Brief::default() || self.trusts(self.subject.author.as_ref()).await? {
            return Ok(current);
        }
        let Some(history) = self.connection.source.edit_history() else { return Ok(brief) };
        let edits = match history.last_edits(&self.session.key.repo, &self.session.key.id).await {
            Err(SourceError::NotVisible(_)) => return Ok(brief),
            edits => edits?,
        };
        if edits.title != brief.title && self.trusts(edits.title_editor.as_ref()).await? {
            brief.title = edits.title;
        }
        if edits.body != brief.body
            && self.trusts(edits.body_editor.as_ref()).await?
            && self.are_all_edits_trusted().await?
        {
            brief.body = edits.body;
        }
        Ok(brief)
    }

    /// Since a trusted trigger. A maintainer who ticks a box does not vouch for what someone else wrote before.
    async fn are_all_edits_trusted(&mut self) -> SourceResult<bool> {
        let Some(timeline) = self.connection.source.timeline() else { return Ok(true) };
        let history = timeline.history(&self.session.key.repo, &self.session.key.id).await?;
        let triggers = self.rule.triggers(&history);
        for event in history.events.iter().rev() {
            let is_trigger = triggers.iter().any(|trigger| trigger.id == event.id);
            if is_trigger || event.kind == EventKind::Edited {
                match (is_trigger, self.trusts(event.actor.as_ref()).await?) {
                    (true, true) => break,
                    (false, false) => return Ok(false),
                    _ => {}
                }
            }
        }
        Ok(true)
    }

    async fn judge_all(&mut self, items: Vec<(Place, Activity)>) -> SourceResult<Vec<Judged>> {
        let mut judged = Vec::new();
        for (place, activity) in items {
            let verdict = self.verdict(activity.author.as_ref(), &place).await?;
            let source = if place == Place::Issue { &self.session.key.source } else { self.session.code().0 };
            let is_by_own_account = match (&verdict, &activity.author) {
                (Verdict::Allow(_), Some(author)) => {
                    author.login.eq_ignore_ascii_case(&self.setup.connection(source)?.login().await?)
                }
                _ => false,
            };
            judged.push(Judged { verdict, place, activity, is_by_own_account });
        }
        Ok(judged)
    }

    pub async fn new_activity(
        &mut self,
        review: &ReviewState,
        mut own: Option<Vec<Activity>>,
    ) -> SourceResult<Vec<Judged>> {
        let session = self.session;
        let mut places = vec![session.place()];
        if let ReviewState::Open(Review::PullRequest { id, .. }) = review {
            places.push(Place::PullRequest(id.clone()));
            places.dedup();
        }
        let is_old =
            |item: &Activity| item.published_at.zip(session.delivered_before).is_some_and(|(at, cutoff)| at < cutoff);
        let mut unjudged = Vec::new();
        for place in places {
            let all = match own.take() {
                Some(own) => own,
                None => super::activity(self.setup, session, &place).await?,
            };
            super::repeats::remove_repeats(self.setup, session, &place, &all).await;
            let fresh = all
                .into_iter()
                .filter(|item| !marker::is_own(&item.body) && !session.judged.contains(&place.tag(item)));
            unjudged.extend(fresh.map(|item| (place.clone(), item)));
        }
        let (old, new): (Vec<_>, Vec<_>) = unjudged.into_iter().partition(|(_, item)| is_old(item));
        let mut judged = self.judge_all(new).await?;
        // Lost history rides along with a run, and must not start one.
        let is_woken =
            session.state == State::Pending || judged.iter().any(|item| matches!(item.verdict, Verdict::Allow(_)));
        if session.has_lost_history && is_woken {
            judged.splice(..0, self.judge_all(old).await?);
        }
        Ok(judged)
    }
}
