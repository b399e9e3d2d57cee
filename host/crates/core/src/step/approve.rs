//! Gaining and losing the approval that an outsider's subject needs.

use super::Transition;
use crate::{Approval, Clearance};

impl Transition<'_> {
    pub(super) fn take_approval_check(&mut self, clearance: Clearance) {
        let before = self.session.task.missing_approval.take();
        match clearance {
            Clearance::NotNeeded => {}
            Clearance::Approved(approval) => self.take_approval(approval),
            Clearance::Missing(objection) => {
                self.interrupted();
                if before.as_ref() != Some(&objection) {
                    self.log(format!("needs approval: {}", objection.why));
                }
                if objection.spoiled_trigger.is_some()
                    && objection.spoiled_trigger != before.and_then(|before| before.spoiled_trigger)
                {
                    let key = self.session.key.for_shell();
                    self.comment(format!(
                        "I will not start on this yet, since {}. Someone with write access can approve it as it is now: remove \
                         the label or the assignment and add it again, or run `copilotd session approve {key}`.",
                        objection.why
                    ));
                }
                self.session.task.missing_approval = Some(objection);
            }
        }
    }

    /// The approval is for the text that the operator was shown. The read before the launch finds any later change.
    pub(super) fn approved_by_operator(&mut self, approval: Approval) {
        if self.session.ending().is_some() {
            self.step.refusal = Some("the session has already ended".into());
        } else if !approval.covers(&self.session.subject) {
            self.step.refusal = Some("it has changed since it was shown; look at it again".into());
        } else {
            self.session.task.missing_approval = None;
            self.take_approval(approval);
        }
    }

    fn take_approval(&mut self, approval: Approval) {
        if self.session.task.approval.as_ref() != Some(&approval) {
            self.log(format!("approved by {}", approval.by));
        }
        self.session.task.text = approval.text.clone();
        self.session.task.approval = Some(approval);
    }
}
