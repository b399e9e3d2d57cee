//! Requests of an agent that was called with `ask_agent`. Nobody can be asked, and a caller can pass on only what it
//! has.

use std::iter::successors;

use crate::action::AgentAction;
use crate::built_in::PathContext;
use crate::decision::{ActionDecision, ActionVerdict};
use crate::tool_selector::ToolSelector;
use crate::{PermissionDecision, PermissionPolicy, PermissionRequest, PermissionVerdict};

/// The parameters of one `ask_agent` call. A model chooses them.
#[derive(Clone, Debug, Default)]
pub struct DelegationGrant {
    pub autopilot: bool,
    pub deny_tools: Vec<String>,
    pub grant_tools: Vec<String>,
}

/// The agent that a request is judged for, with the chain of agents that called it.
#[derive(Clone, Debug)]
pub enum Requester {
    Direct(PermissionPolicy),
    Delegated { target: PermissionPolicy, caller: Box<Requester>, grant: DelegationGrant },
}

impl Requester {
    /// `Delegated` never answers [`PermissionVerdict::Ask`].
    pub fn decide(&self, request: &PermissionRequest) -> PermissionDecision {
        let callers: Vec<_> = self.chain().skip(1).map(Self::policy).collect();
        let actions = AgentAction::all_of(request, &PathContext::of(self.policy(), &callers));
        let is_shell = matches!(request, PermissionRequest::Shell(_));
        let mut decision = PermissionDecision::strictest(&self.decisions(&actions, is_shell));
        if matches!(self, Self::Delegated { .. }) && decision.verdict == PermissionVerdict::Ask {
            decision.verdict = PermissionVerdict::Deny;
            decision.reason = format!("blocked, since nobody can be asked during ask_agent: {}", decision.reason);
        }
        decision
    }

    /// Whether some `denyTools` in the chain names the tool that Copilot calls `tool`.
    pub fn denies_tool(&self, tool: &str) -> bool {
        self.denied_tools().any(|(tools, _)| tools.selects_tool(tool))
    }

    fn decisions(&self, actions: &[AgentAction], is_shell: bool) -> Vec<ActionDecision> {
        let (target, caller, grant) = match self {
            Self::Direct(policy) => return policy.decisions(actions),
            Self::Delegated { target, caller, grant } => (target, caller, grant),
        };
        let denied: Vec<_> = self.denied_tools().collect();
        let granted: Vec<_> = grant.grant_tools.iter().map(|entry| ToolSelector::new(entry)).collect();
        let for_caller = caller.decisions(actions, is_shell);
        let caller_may_do_all = PermissionDecision::strictest(&for_caller).verdict == PermissionVerdict::Allow;
        let grants_all = grant.autopilot || (is_shell && granted.iter().any(|tools| tools.selects_tool("bash")));

        let decision = |(action, for_caller): (&AgentAction, &ActionDecision)| {
            let refusals = denied.iter().filter_map(|(tools, owner)| tools.denial(action, owner));
            let stricter = |a: ActionDecision, b: ActionDecision| if b.verdict > a.verdict { b } else { a };
            let own = refusals.fold(target.by_rules(action), stricter);
            if own.verdict != ActionVerdict::Unmatched {
                own
            } else if for_caller.verdict == ActionVerdict::Allowed && caller.remembers_approving(action) {
                ActionVerdict::Allowed.because(format!("the caller has a remembered approval for {action}"))
            } else if !grants_all && !granted.iter().any(|tools| tools.grants(action, target)) {
                own
            } else if caller_may_do_all {
                ActionVerdict::Allowed.because(format!("the caller grants {action}, which it may do itself"))
            } else {
                ActionVerdict::Unmatched
                    .because(format!("{}, and the caller cannot grant what it may not do itself", own.reason))
            }
        };
        actions.iter().zip(&for_caller).map(decision).collect()
    }

    fn remembers_approving(&self, action: &AgentAction) -> bool {
        let mut decisions = self.chain().filter_map(|link| link.policy().by_remembered(action));
        decisions.any(|decision| decision.verdict == ActionVerdict::Allowed)
    }

    /// Every `denyTools` entry in the chain, with the policy of the agent that it was written for.
    fn denied_tools(&self) -> impl Iterator<Item = (ToolSelector<'_>, &PermissionPolicy)> {
        self.chain().flat_map(|link| {
            let entries = match link {
                Self::Direct(_) => &[][..],
                Self::Delegated { grant, .. } => &grant.deny_tools,
            };
            entries.iter().map(move |entry| (ToolSelector::new(entry), link.policy()))
        })
    }

    /// The agents from this one back to the agent that a person talks to.
    fn chain(&self) -> impl Iterator<Item = &Self> {
        successors(Some(self), |link| match link {
            Self::Direct(_) => None,
            Self::Delegated { caller, .. } => Some(caller),
        })
    }

    fn policy(&self) -> &PermissionPolicy {
        let (Self::Direct(policy) | Self::Delegated { target: policy, .. }) = self;
        policy
    }
}
