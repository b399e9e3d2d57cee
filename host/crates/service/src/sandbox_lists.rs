//! Opens the sandbox to a host or a model's route, in the config.

use copilotd_config::Home;

use crate::{Failure, Result};

/// `key` is `hosts` or `modelRoutes`. Returns whether the entry is new.
pub fn add(home: &Home, rule: Option<&str>, key: &str, entry: &str) -> Result<bool> {
    copilotd_config::edit(home, |draft| {
        let (mut path, mut sandbox) = (Vec::new(), &draft.config.sandbox);
        if let Some(typed) = rule {
            let (kind, name, rule) = draft.config.find_rule(typed).ok_or_else(|| Failure::no_such_rule(typed))?;
            (path, sandbox) = (vec![kind.section(), name], &rule.sandbox);
        }
        let listed = if key == "hosts" { &sandbox.hosts } else { &sandbox.model_routes };
        let is_new = !listed.iter().any(|known| known.eq_ignore_ascii_case(entry));
        if is_new {
            draft.append(&[&path[..], &["sandbox", key]].concat(), entry)?;
        }
        Ok(is_new)
    })
}
