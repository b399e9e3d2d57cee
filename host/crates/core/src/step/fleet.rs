//! A session's way from one machine to another.

use super::Machine;
use crate::{Checkout, State, prompt};

const MOST_HISTORY_BYTES: usize = 60_000;

impl Machine<'_> {
    pub(super) fn claimed(&mut self) {
        if self.session.is_up_for_claim() {
            if let Some(name) = self.policy.fleet.name.as_ref().filter(|_| !self.session.is_here(self.policy)) {
                self.because(format!("taken from the queue by {name}"));
            }
            (self.session.machine, self.session.is_claimed) = (self.policy.fleet.name.clone(), true);
        }
    }

    /// Its run is known to be over, since its shim's lease has run out or it has none.
    pub(super) fn moved(&mut self, why: String, new_conversation: String) {
        let session = &mut *self.session;
        let has_traces = session.checkout.on_disk().is_some() || session.live_run().is_some();
        self.step.left_behind = has_traces.then(|| Box::new(session.clone()));
        let from = std::mem::replace(&mut session.machine, self.policy.fleet.name.clone());
        session.checkout = match std::mem::replace(&mut session.checkout, Checkout::None) {
            Checkout::None | Checkout::Discarded { reuse_branch: false, .. } => Checkout::None,
            Checkout::InUse(workspace)
            | Checkout::Discarded { workspace, .. }
            | Checkout::Removed(workspace)
            | Checkout::Elsewhere(workspace) => Checkout::Elsewhere(workspace),
        };
        if matches!(session.state, State::Preparing | State::Starting(_) | State::Running(_)) {
            session.state = State::Pending;
        }
        if let Some(conversation) = &mut session.conversation {
            (conversation.id, session.has_moved) = (new_conversation, true);
        }
        (session.leaving, session.is_claimed, session.is_set_up, session.is_lent) = (None, false, false, false);
        (session.owed_hooks, session.worktree_news) = Default::default();
        let (rescues, from) = (std::mem::take(&mut session.rescues), from.unwrap_or("its machine".into()));
        let to = self.policy.fleet.name.as_deref().unwrap_or("this machine");
        self.because(format!("moved from {from} to {to}, since {from} {why}"));
        for rescue in rescues {
            self.because(format!("{} stays in {} on {from}", rescue.reference, rescue.clone.display()));
        }
    }

    /// Keeps what a run was told and what it answered, for a conversation on another machine.
    pub(super) fn remember_round(&mut self, answer: Option<String>) {
        self.session.has_moved = false;
        if self.policy.fleet.name.is_none() {
            return;
        }
        let round = prompt::round(&self.session.inbox, answer);
        let history = &mut self.session.history;
        history.extend(round);
        while history.iter().map(String::len).sum::<usize>() > MOST_HISTORY_BYTES {
            history.remove(0);
        }
    }
}
