//! Failed checks and merge conflicts as feedback.

use std::mem;

use super::Transition;
use crate::text::one_line;
use crate::{Defect, Feedback, Finding, Message, Repair};

impl Transition<'_> {
    pub(super) fn take_finding(&mut self, repair: Repair, finding: &Finding) {
        let is_off = self.policy.rule(&self.session.rule).is_some_and(|rule| *rule.most_repairs.of(repair) == 0);
        let finding = if is_off { &Finding::Absent } else { finding };
        match finding {
            Finding::Present(defect) if !self.session.knows(defect) => self.take_defect(defect),
            Finding::Awaited | Finding::Absent => {
                self.session.progress.repairs.of_mut(repair).is_stuck &= *finding == Finding::Awaited;
                if self.withdraw(repair) {
                    self.log(format!("the {} are no longer current", repair.problem()));
                    self.go_back_to_waiting();
                }
            }
            Finding::Present(_) | Finding::NotAsked | Finding::Unreadable(_) => {}
        }
    }

    /// Counts a launch whose prompt has `defect`. A retry of that run is not another attempt.
    pub(super) fn count_attempt(&mut self, defect: &Defect) {
        let attempts = self.session.progress.repairs.of_mut(defect.repair());
        if attempts.answered.replace(defect.fingerprint()) != Some(defect.fingerprint()) {
            (attempts.runs, attempts.limit_announced) = (attempts.runs + 1, false);
        }
    }

    fn take_defect(&mut self, defect: &Defect) {
        let repair = defect.repair();
        let Some(limit) = self.policy.rule(&self.session.rule).map(|rule| *rule.most_repairs.of(repair)) else {
            return;
        };
        let attempts = self.session.progress.repairs.of_mut(repair);
        attempts.is_stuck = attempts.runs >= limit;
        if !attempts.is_stuck {
            self.withdraw(repair);
            self.log(describe(defect));
            self.tell_agent(Message::Defect(defect.clone()));
        } else if !mem::replace(&mut attempts.limit_announced, true) {
            let problem = repair.problem();
            self.log(format!("not woken for {problem}: `{}` is {limit}", repair.setting()));
            let plea = format!(
                "The pull request has {problem} again, and I have reached my limit of tries for that ({limit})."
            );
            self.notify(format!("Its pull request has {problem} again, and needs a person."));
            self.comment(format!("{plea} Please take a look. If you want me to try something, tell me in a comment."));
        }
    }

    /// Takes this kind of defect out of the inbox. Returns whether the inbox had one.
    fn withdraw(&mut self, repair: Repair) -> bool {
        let is_it = |feedback: &mut Feedback| feedback.message.defect().is_some_and(|defect| defect.repair() == repair);
        self.session.conversation.inbox.extract_if(.., is_it).count() > 0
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
