//! Moving a session from one machine of a fleet to another.

use super::Transition;
use crate::{Checkout, FleetOwner, SessionState, WorktreeState};

impl Transition<'_> {
    pub(super) fn claimed(&mut self) {
        if self.session.is_up_for_claim() {
            if let Some(name) = self.policy.fleet.name.as_ref().filter(|_| !self.session.is_here(self.policy)) {
                self.log(format!("taken from the queue by {name}"));
            }
            self.session.owner = FleetOwner { machine: self.policy.fleet.name.clone(), is_claimed: true };
        }
    }

    /// Any run on the old machine is over by now, since that machine's lease has run out.
    pub(super) fn moved(&mut self, why: String, new_conversation: String) {
        // The commit is only on the old machine.
        self.session.progress.gate.candidate = None;
        let session = &mut *self.session;
        let has_traces = session.checkout.on_disk().is_some() || session.live_run().is_some();
        self.step.left_behind = has_traces.then(|| Box::new(session.clone()));
        let owner = FleetOwner { machine: self.policy.fleet.name.clone(), is_claimed: false };
        let from = std::mem::replace(&mut session.owner, owner).machine;
        session.checkout = match std::mem::take(&mut session.checkout) {
            Checkout::None | Checkout::Discarded { reuse_branch: false, .. } => Checkout::None,
            Checkout::InUse(it) | Checkout::Removed(it) | Checkout::Elsewhere(it) => Checkout::Elsewhere(it),
            Checkout::Discarded { workspace, .. } => Checkout::Elsewhere(workspace),
        };
        if session.holds_slot() && session.runs.exiting.is_none() {
            session.state = SessionState::Pending;
        }
        if let Some(conversation) = &mut session.conversation.agent {
            (conversation.id, conversation.is_replacement) = (new_conversation, true);
        }
        (session.runs.exiting, session.worktree) = (None, WorktreeState::default());
        let note = "Your earlier runs were on another machine, and whatever they did not push is not here.";
        session.worktree.news.extend(session.has_begun().then(|| note.into()));
        let (rescues, from) = (std::mem::take(&mut session.rescues), from.unwrap_or("its machine".into()));
        let to = self.policy.fleet.name.as_deref().unwrap_or("this machine");
        self.log(format!("moved from {from} to {to}, since {from} {why}"));
        for rescue in rescues {
            self.log(format!("{} stays in {} on {from}", rescue.reference, rescue.clone.display()));
        }
    }
}
