//! `$(token)` replacement in the operator's prompts and in a command agent's arguments.

use crate::Session;
use crate::text::one_line;

pub(crate) struct Tokens(Vec<(&'static str, String)>);

impl Tokens {
    /// Identifiers only. An argument may reach a shell, so text that others wrote never goes into one.
    pub(crate) fn for_arguments(session: &Session) -> Tokens {
        let key = &session.key;
        let (org, repo) = key.repo.rsplit_once('/').unwrap_or(("", &key.repo));
        let conversation = session.conversation.as_ref().map_or("", |conversation| &conversation.id);
        let values = [
            ("session_id", conversation),
            ("org", org),
            ("repo", repo),
            ("issue.repo", &key.repo),
            ("issue.id", &key.id),
            ("issue_id", &key.id),
            ("subject.id", &key.id),
        ];
        Tokens(values.into_iter().map(|(name, value)| (name, value.to_owned())).collect())
    }

    pub(crate) fn for_prompt(session: &Session) -> Tokens {
        let Tokens(mut values) = Tokens::for_arguments(session);
        let subject = &session.subject;
        let more = [
            ("subject.title", session.brief.title.as_str()),
            ("issue.type", subject.issue_type.as_deref().unwrap_or("issue")),
            ("issue.milestone", subject.milestone.as_deref().unwrap_or("none")),
            ("pr.id", session.pull_request_id().unwrap_or("")),
        ];
        values.extend(more.map(|(name, value)| (name, one_line(value, usize::MAX))));
        Tokens(values)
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
