//! `$(token)` replacement in the operator's prompts, in session names and in a command agent's arguments.

use crate::text::one_line;
use crate::{MachineIdentity, PullDetails, Session};

pub(crate) struct TemplateValues(Vec<(&'static str, String)>);

impl TemplateValues {
    /// Identifiers only. An argument may reach a shell, so text that others wrote never goes into one.
    pub(crate) fn for_arguments(
        session: &Session,
        conversation: &str,
        machine: &MachineIdentity,
        user: &str,
    ) -> TemplateValues {
        let key = &session.key;
        let (org, repo) = key.repo.rsplit_once('/').unwrap_or(("", &key.repo));
        let pull = session.subject.pull.as_ref();
        let values = [
            ("session_id", conversation),
            ("org", org),
            ("repo", repo),
            ("issue.repo", &key.repo),
            ("issue.id", &key.id),
            ("issue_id", &key.id),
            ("subject.id", &key.id),
            ("subject.kind", if pull.is_some() { "pullrequest" } else { "issue" }),
            ("pr.id", if pull.is_some() { &key.id } else { session.pull_request_id().unwrap_or("") }),
            ("pr.head_sha", pull.map_or("", |pull| &pull.head_commit)),
            ("machine_id", &machine.id),
            ("machine_identifier", &machine.id),
            ("machine_name", &machine.name),
            ("gh_user", user),
            ("copilotd.command", "copilotd"),
        ];
        TemplateValues(values.into_iter().map(|(name, value)| (name, value.to_owned())).collect())
    }

    pub(crate) fn with_text(&self, session: &Session) -> TemplateValues {
        let (subject, title) = (&session.subject, session.task.text.title.as_str());
        let of_pull = |field: fn(&PullDetails) -> &str| subject.pull.as_ref().map_or("", field);
        let more = [
            ("subject.title", title),
            ("issue.type", subject.issue_type.as_deref().unwrap_or("issue")),
            ("issue.milestone", subject.milestone.as_deref().unwrap_or("none")),
            ("pr.title", if subject.pull.is_some() { title } else { "" }),
            ("pr.base", of_pull(|pull| &pull.base)),
            ("pr.head", of_pull(|pull| &pull.head)),
            ("pr.head_repo", of_pull(|pull| pull.head_repo.as_deref().unwrap_or(""))),
        ];
        TemplateValues(
            self.0.iter().cloned().chain(more.map(|(name, value)| (name, one_line(value, usize::MAX)))).collect(),
        )
    }

    /// One pass: a value is never searched for tokens, and an unknown token stays as it is.
    pub(crate) fn expand(&self, template: &str) -> String {
        let mut pieces = template.split("$(");
        let mut expanded = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let known = piece.split_once(')').and_then(|(name, rest)| {
                self.0.iter().find(|(token, _)| *token == name).map(|(_, value)| [value.as_str(), rest])
            });
            expanded.extend(known.unwrap_or(["$(", piece]));
        }
        expanded
    }
}
