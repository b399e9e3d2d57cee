//! Gaining and losing the approval that an outsider's subject needs.

use super::Transition;
use crate::{Approval, ApprovalStatus, NotificationKind};

impl Transition<'_> {
    pub(super) fn take_approval_check(&mut self, approval: ApprovalStatus) {
        let before = self.session.task.missing_approval.take();
        match approval {
            ApprovalStatus::NotNeeded => {}
            ApprovalStatus::Approved(approval) => self.take_approval(approval),
            ApprovalStatus::Missing(missing) => {
                self.interrupted();
                if before.as_ref().is_none_or(|before| before.why != missing.why) {
                    self.log(format!("needs approval: {}", missing.why));
                }
                if before.is_none() {
                    self.alert(NotificationKind::NeedsPerson, format!("It needs approval, since {}.", missing.why));
                }
                // A push to someone else's pull request asks for no run.
                let is_wanted = !self.session.is_guest() || !self.session.state.is_waiting();
                if is_wanted
                    && missing.spoiled_trigger.is_some()
                    && missing.spoiled_trigger != before.and_then(|before| before.spoiled_trigger)
                {
                    self.comment(format!(
                        "I will not start on this yet, since {}. Someone with write access can approve it as it is \
                         now, with `/copilotd approve`.",
                        missing.why
                    ));
                }
                self.session.task.missing_approval = Some(missing);
            }
        }
    }

    /// The approval is for the text that the operator was shown. The read before the launch finds any later change.
    pub(super) fn approved_by_operator(&mut self, approval: Approval) {
        if self.session.ending().is_some() {
            self.refuse("the session has already ended".into());
        } else if !approval.covers(&self.session.subject) {
            self.refuse("it has changed since it was shown; look at it again".into());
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
