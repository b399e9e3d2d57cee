//! Gaining and losing the approval that an outsider's subject needs.

use super::Machine;
use crate::{Approval, Clearance};

impl Machine<'_> {
    pub(super) fn take_clearance(&mut self, clearance: Clearance) {
        let before = self.session.objection.take();
        match clearance {
            Clearance::NoObjection => {}
            Clearance::Approved(approval) => self.take_approval(approval),
            Clearance::Objected(objection) => {
                self.interrupted();
                if before.as_ref() != Some(&objection) {
                    self.because(format!("needs approval: {}", objection.why));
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
                self.session.objection = Some(objection);
            }
        }
    }

    /// It is for what the operator was shown. The read before the launch finds any change since.
    pub(super) fn approved_by_operator(&mut self, approval: Approval) {
        if self.session.ending().is_some() {
            self.step.refusal = Some("the session has already ended".into());
        } else if !approval.covers(&self.session.subject) {
            self.step.refusal = Some("it has changed since it was shown; look at it again".into());
        } else {
            self.session.objection = None;
            self.take_approval(approval);
        }
    }

    fn take_approval(&mut self, approval: Approval) {
        if self.session.approval.as_ref() != Some(&approval) {
            self.because(format!("approved by {}", approval.by));
        }
        self.session.brief = approval.text.clone();
        self.session.approval = Some(approval);
    }
}
