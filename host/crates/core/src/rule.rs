//! Which subjects get an agent, and on what terms.

use crate::text::same_name;
use crate::{Role, Subject, SubjectKind};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rule {
    pub name: String,
    pub source: String,
    pub repos: Vec<String>,
    pub assignee: Option<String>,
    pub labels: Vec<String>,
    pub milestone: Option<String>,
    pub issue_type: Option<String>,
    pub authors: AuthorFilter,
    pub trust_level: String,
    pub agent: String,
    pub model: Option<String>,
    pub permissions: Permissions,
    /// The operator's own instructions, in the order they are added to the prompt.
    pub instructions: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum AuthorFilter {
    #[default]
    Any,
    Listed(Vec<String>),
    WriteAccess,
}

/// What the Copilot CLI may do without asking.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Permissions {
    pub all_tools: bool,
    pub all_urls: bool,
    /// Both of the above, and paths outside the worktree.
    pub yolo: bool,
}

/// How a subject stands to the rules.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fit {
    Matches {
        rule: String,
    },
    Unmatched {
        why: String,
    },
    /// The answer hangs on the author's role, which is not known.
    NeedsAuthorRole,
    /// The session's rule was deleted. No other rule stands in, since it may grant other permissions.
    RuleDeleted,
}

impl Rule {
    pub fn watches(&self, source: &str, repo: &str) -> bool {
        self.source == source && contains(&self.repos, repo)
    }

    pub(crate) fn fit(&self, subject: &Subject, author_role: Option<Role>) -> Fit {
        let unmatched = |why: String| Fit::Unmatched { why };
        if let Some(why) = self.unmet_condition(subject) {
            return unmatched(why);
        }
        let login = subject.author.as_ref().map(|author| author.login.as_str());
        match (&self.authors, login, author_role) {
            (AuthorFilter::Any, ..) => {}
            (_, None, _) => return unmatched("its author's account was deleted".into()),
            (AuthorFilter::Listed(allowed), Some(login), _) if contains(allowed, login) => {}
            (AuthorFilter::Listed(_), Some(login), _) => return unmatched(format!("{login} is not a listed author")),
            (AuthorFilter::WriteAccess, _, None) => return Fit::NeedsAuthorRole,
            (AuthorFilter::WriteAccess, _, Some(role)) if role >= Role::Write => {}
            (AuthorFilter::WriteAccess, Some(login), _) => return unmatched(format!("{login} has no write access")),
        }
        Fit::Matches { rule: self.name.clone() }
    }

    fn unmet_condition(&self, subject: &Subject) -> Option<String> {
        if subject.kind != SubjectKind::Issue {
            return Some("it is not an issue".into());
        }
        if !subject.open {
            return Some("it is closed".into());
        }
        if let Some(label) = self.labels.iter().find(|label| !contains(&subject.labels, label)) {
            return Some(format!("it is not labelled `{label}`"));
        }
        [
            (&self.assignee, subject.assignees.as_slice(), "assigned to"),
            (&self.milestone, subject.milestone.as_slice(), "in the milestone"),
            (&self.issue_type, subject.issue_type.as_slice(), "of the type"),
        ]
        .into_iter()
        .find_map(|(wanted, actual, relation)| {
            let missing = wanted.as_ref().filter(|wanted| !contains(actual, wanted))?;
            Some(format!("it is not {relation} `{missing}`"))
        })
    }
}

fn contains(names: &[String], wanted: &str) -> bool {
    names.iter().any(|name| same_name(name, wanted))
}
