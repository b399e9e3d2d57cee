//! Requests of an agent that was called with `ask_agent`. Nobody can be asked, and a caller can pass on only what it
//! has.

use std::iter::successors;

use crate::action::Action;
use crate::built_in::Surroundings;
use crate::decision::{Outcome, Ruling, quoted};
use crate::standing::denial;
use crate::tools::Tools;
use crate::{Decision, Request, Standing, Verdict};

/// The parameters of one `ask_agent` call. A model chooses them.
#[derive(Clone, Debug, Default)]
pub struct Grant {
    pub autopilot: bool,
    pub deny_tools: Vec<String>,
    pub grant_tools: Vec<String>,
}

/// Who a request is judged for.
#[derive(Clone, Debug)]
pub enum Authority {
    Own(Standing),
    Delegated { target: Standing, caller: Box<Authority>, grant: Grant },
}

impl Authority {
    /// `Delegated` never answers [`Verdict::Ask`].
    pub fn decide(&self, request: &Request) -> Decision {
        let callers: Vec<_> = self.chain().skip(1).map(Self::standing).collect();
        let actions = Action::all_of(request, &Surroundings::of(self.standing(), &callers));
        let decision = Decision::strictest(&self.rulings(&actions, matches!(request, Request::Shell(_))));
        match (self, decision.verdict) {
            (Self::Delegated { .. }, Verdict::Ask) => Decision {
                verdict: Verdict::Deny,
                reason: format!("blocked, since nobody can be asked during ask_agent: {}", decision.reason),
            },
            _ => decision,
        }
    }

    /// Whether some `denyTools` in the chain names the tool that Copilot calls `tool`.
    pub fn denies_tool(&self, tool: &str) -> bool {
        self.denied_tools().any(|(tools, _)| tools.include(tool))
    }

    fn rulings(&self, actions: &[Action], is_shell: bool) -> Vec<Ruling> {
        let (target, caller, grant) = match self {
            Self::Own(standing) => return standing.rulings(actions),
            Self::Delegated { target, caller, grant } => (target, caller, grant),
        };
        let denied: Vec<_> = self.denied_tools().collect();
        let granted: Vec<_> = grant.grant_tools.iter().map(|entry| Tools::named(entry)).collect();
        let for_caller = caller.rulings(actions, is_shell);
        let caller_may_do_all = Decision::strictest(&for_caller).verdict == Verdict::Allow;
        let grants_all = grant.autopilot || (is_shell && granted.iter().any(|tools| tools.include("bash")));

        let ruling = |(action, for_caller): (&Action, &Ruling)| {
            let mut own = target.by_rules(action);
            for refusal in denied.iter().filter_map(|(tools, owner)| by_denied_tools(tools, owner, action)) {
                if refusal.outcome > own.outcome {
                    own = refusal;
                }
            }
            if own.outcome != Outcome::Open {
                own
            } else if for_caller.outcome == Outcome::Allowed && caller.remembers_approving(action) {
                Outcome::Allowed.because(format!("the caller has a remembered approval for {action}"))
            } else if !grants_all && !granted.iter().any(|tools| tools.grant(action, target)) {
                own
            } else if caller_may_do_all {
                Outcome::Allowed.because(format!("the caller grants {action}, which it may do itself"))
            } else {
                Outcome::Open.because(format!("{}, and the caller cannot grant what it may not do itself", own.reason))
            }
        };
        actions.iter().zip(&for_caller).map(ruling).collect()
    }

    fn remembers_approving(&self, action: &Action) -> bool {
        self.chain()
            .filter_map(|link| link.standing().by_memory(action))
            .any(|ruling| ruling.outcome == Outcome::Allowed)
    }

    /// Each with the agent that it was written for.
    fn denied_tools(&self) -> impl Iterator<Item = (Tools<'_>, &Standing)> {
        self.chain().flat_map(|link| {
            let entries = match link {
                Self::Own(_) => &[][..],
                Self::Delegated { grant, .. } => &grant.deny_tools,
            };
            entries.iter().map(move |entry| (Tools::named(entry), link.standing()))
        })
    }

    /// From this agent back to the one that a person talks to.
    fn chain(&self) -> impl Iterator<Item = &Self> {
        successors(Some(self), |link| match link {
            Self::Own(_) => None,
            Self::Delegated { caller, .. } => Some(caller),
        })
    }

    fn standing(&self) -> &Standing {
        let (Self::Own(standing) | Self::Delegated { target: standing, .. }) = self;
        standing
    }
}

fn by_denied_tools(tools: &Tools, owner: &Standing, action: &Action) -> Option<Ruling> {
    match tools.mistake() {
        // Skipping it would allow what the caller meant to deny.
        Some(mistake) => Some(Outcome::Denied.because(format!("denyTools cannot be read: {mistake}"))),
        None => denial(tools.deny(action, owner), || format!("the denyTools entry {}", quoted(tools.entry)), action),
    }
}
