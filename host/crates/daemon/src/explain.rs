//! How one subject stands to every rule, from a direct read.

use copilotd_core::ports::SourceResult;
use copilotd_core::{Condition, Fit, SessionKey, Subject};

use crate::Setup;
use crate::gather::look_up;

pub struct Standing {
    pub subject: Subject,
    /// Each rule that watches its repository, in order.
    pub rules: Vec<(String, Vec<Condition>)>,
    pub fit: Fit,
}

/// Unlike a poll, this makes every lookup, also for a rule that fails for another reason.
pub async fn explain(setup: &Setup, key: &SessionKey, current_rule: Option<&str>) -> SourceResult<Standing> {
    let mut subject = setup.source(&key.source)?.subject(&key.repo, &key.id).await?;
    let (mut role, mut rules) = (None, Vec::new());
    for rule in setup.policy.rules.iter().filter(|rule| rule.watches(&key.source, &key.repo)) {
        for need in rule.conditions(&subject, role).into_iter().filter_map(|condition| condition.holds.err()) {
            // A lookup that fails shows as a condition without an answer.
            let _ = look_up(setup, key, &need, &mut subject, &mut role).await;
        }
        rules.push((rule.name.clone(), rule.conditions(&subject, role)));
    }
    Ok(Standing { fit: setup.policy.fit(key, current_rule, &subject, role), subject, rules })
}
