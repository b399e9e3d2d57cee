//! Failed checks and merge conflicts as feedback.

use std::mem;

use super::Transition;
use crate::text::one_line;
use crate::{Defect, DefectKind, DefectStatus, Feedback, FeedbackContent, NotificationKind};

impl Transition<'_> {
    pub(super) fn take_finding(&mut self, repair: DefectKind, finding: &DefectStatus) {
        let limit = self.policy.rule(&self.session.rule).map(|rule| *rule.max_repairs.of(repair));
        let finding = if limit == Some(0) { &DefectStatus::Absent } else { finding };
        match finding {
            DefectStatus::Present(defect) if let Some(limit) = limit => self.take_defect(defect, limit),
            DefectStatus::Awaited | DefectStatus::AwaitedAfterFailure(_) | DefectStatus::Absent => {
                let attempts = self.session.progress.repairs.of_mut(repair);
                attempts.is_stuck &= *finding != DefectStatus::Absent;
                if let DefectStatus::AwaitedAfterFailure(head) = finding {
                    attempts.awaited.take_if(|(commit, _)| commit != head);
                    attempts.awaited.get_or_insert((head.clone(), self.now));
                }
                if self.withdraw(repair) {
                    self.log(format!("the {} are no longer current", repair.problem()));
                    self.go_back_to_waiting();
                }
            }
            DefectStatus::Present(_) | DefectStatus::NotAsked | DefectStatus::Unreadable(_) => {}
        }
    }

    /// Counts a launch whose prompt has `defect`. A retry of that run is not another attempt.
    pub(super) fn count_attempt(&mut self, defect: &Defect) {
        let attempts = self.session.progress.repairs.of_mut(defect.repair());
        if attempts.answered.replace(defect.fingerprint()) != Some(defect.fingerprint()) {
            (attempts.runs, attempts.limit_announced) = (attempts.runs + 1, false);
        }
    }

    fn take_defect(&mut self, defect: &Defect, limit: u32) {
        if self.session.knows_defect(defect) {
            return;
        }
        let repair = defect.repair();
        let attempts = self.session.progress.repairs.of_mut(repair);
        attempts.is_stuck = attempts.runs >= limit;
        if !attempts.is_stuck {
            self.withdraw(repair);
            self.log(describe(defect));
            self.tell_agent(FeedbackContent::Defect(defect.clone()));
        } else if !mem::replace(&mut attempts.limit_announced, true) {
            let problem = repair.problem();
            self.log(format!("not woken for {problem}: `{}` is {limit}", repair.setting()));
            let plea = format!(
                "The pull request has {problem} again, and I have reached my limit of tries for that ({limit})."
            );
            self.call_for(
                NotificationKind::NeedsPerson,
                format!("Its pull request has {problem} again, and needs a person."),
            );
            self.comment(format!("{plea} Please take a look. To have me try something, write `/copilotd` and what."));
        }
    }

    /// Takes this kind of defect out of the inbox. Returns whether the inbox had one.
    fn withdraw(&mut self, repair: DefectKind) -> bool {
        let is_it = |feedback: &mut Feedback| feedback.message.defect().is_some_and(|defect| defect.repair() == repair);
        let withdrawn: Vec<Feedback> = self.session.conversation.inbox.extract_if(.., is_it).collect();
        // A run that failed has not answered its prompt, so the same defect is news if it comes back.
        if withdrawn.iter().any(|feedback| feedback.is_in_prompt) {
            self.session.progress.repairs.of_mut(repair).answered = None;
        }
        !withdrawn.is_empty()
    }
}

fn describe(defect: &Defect) -> String {
    match defect {
        Defect::FailedChecks { head, checks } => {
            let names: Vec<&str> = checks.iter().map(|check| check.name.as_str()).collect();
            format!("checks failed on {head:.10}: {}", one_line(&names.join(", "), 200))
        }
        Defect::Conflict(conflict) => {
            format!("it conflicts with {} in {}", conflict.base, one_line(&conflict.files.join(", "), 200))
        }
    }
}
