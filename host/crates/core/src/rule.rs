//! Which subjects get an agent, and on what terms.

use std::slice::from_ref;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::text::{has_name, same_name};
use crate::{
    Actor, AgentChoice, Budget, PerDefectKind, PullDetails, PullRequestOptions, ReviewDecision, ReviewerOptions, Role,
    SandboxPolicy, ScheduledIssue, Subject, Timestamp, VerifyOptions, WorkflowMoves, WorkspaceHooks,
};

/// A rule with the config's defaults filled in. The config crate has the keys that users write.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rule {
    pub name: String,
    pub source: String,
    pub repos: Vec<String>,
    pub assignee: Option<String>,
    pub labels: Vec<String>,
    pub target: RuleTarget,
    pub authors: AuthorFilter,
    /// True if a request in a comment also starts a session, on any subject of the rule's repositories.
    pub on_command: bool,
    pub wakes_on_commands_only: bool,
    pub trust_level: String,
    pub trusted_bots: Vec<String>,
    /// True if an outsider's subject starts a run without approval.
    pub skips_approval: bool,
    pub limits: RunLimits,
    /// Sessions with a higher priority start first.
    pub priority: i32,
    /// A session begins only on a machine that has all of these tags.
    pub machine_tags: Vec<String>,
    pub max_awaiting_review: Option<u32>,
    pub ignores_blockers: bool,
    pub session_budget: Budget,
    /// The budget of all the rule's sessions together.
    pub daily_budget: Budget,
    /// The most repair runs in one session. With 0, that kind of defect is not looked for.
    pub max_repairs: PerDefectKind<u32>,
    pub hooks: WorkspaceHooks,
    pub sandbox: SandboxPolicy,
    pub has_status_comment: bool,
    pub reacts: bool,
    /// True if each of the rule's sessions has a thread in chat.
    pub notifies: bool,
    pub launch_mode: LaunchMode,
    pub agent: AgentChoice,
    /// In order: the first whose label a subject has takes the place of `agent`.
    pub agents_by_label: Vec<(String, AgentChoice)>,
    pub plans_first: bool,
    pub moves: WorkflowMoves,
    pub schedule: Option<ScheduledIssue>,
    pub verify: Option<VerifyOptions>,
    pub reviewer: Option<ReviewerOptions>,
    pub pull_request: PullRequestOptions,
    pub permissions: AgentPermissions,
    /// The operator's own instructions, in the order they are added to the prompt.
    pub instructions: Vec<String>,
}

/// Whether a rule is for issues or for pull requests, with the options of that kind.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RuleTarget {
    Issues(IssueOptions),
    PullRequests(PullOptions),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct IssueOptions {
    pub milestone: Option<String>,
    pub issue_type: Option<String>,
    pub states: Vec<String>,
    pub start_branch: Option<String>,
    /// An installed plugin, in place of the built-in naming.
    pub branch_strategy: Option<String>,
    /// The source that has the code and the pull requests, and the repository there.
    pub code_host: Option<String>,
    pub code_repo: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PullOptions {
    pub base: Option<String>,
    pub head: Option<String>,
    pub head_repo: Option<String>,
    pub is_draft: Option<bool>,
    pub review_decision: Option<ReviewDecision>,
    pub branch_strategy: String,
}

/// The limits on one run, counted in time that the machine is awake. `None` is no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunLimits {
    /// The longest time without a sign of life.
    pub silence: Option<Duration>,
    pub total: Option<Duration>,
    /// What is left of the session's budgets.
    pub budget: Option<Duration>,
    /// In a fleet, the term of the machine's lease. The run ends when that term does.
    pub lease_term: Option<Timestamp>,
}

/// How the Copilot CLI is run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LaunchMode {
    /// On a pseudo-terminal, where it can be steered from GitHub.
    #[default]
    Remote,
    Headless,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum AuthorFilter {
    #[default]
    Any,
    Listed(Vec<String>),
    WriteAccess,
}

/// What an agent may do without asking.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct AgentPermissions {
    pub all_tools: bool,
    pub all_urls: bool,
    /// Both of the above, and paths outside the worktree.
    pub yolo: bool,
}

/// Whether a subject matches the rules.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RuleMatch {
    Matches {
        rule: String,
    },
    Unmatched {
        why: String,
    },
    /// The answer depends on the author's role, which has not been looked up.
    NeedsAuthorRole,
    NeedsReviewDecision,
    /// The session's rule was deleted. No other rule stands in, since it may grant other permissions.
    RuleDeleted,
}

/// One condition of a rule, and whether a subject meets it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RuleCondition {
    /// `Err` names the lookup that is needed before this condition can be decided.
    pub holds: Result<bool, RuleMatch>,
    /// The finding for the user, such as "it is not a draft".
    pub text: String,
}

impl Default for RuleTarget {
    fn default() -> RuleTarget {
        RuleTarget::Issues(IssueOptions::default())
    }
}

impl Rule {
    pub fn watches(&self, source: &str, repo: &str) -> bool {
        self.source == source && has_name(&self.repos, repo)
    }

    /// The source and the repository that have the code for a subject in `repo`.
    pub fn code_of<'a>(&'a self, repo: &'a str) -> (&'a str, &'a str) {
        let RuleTarget::Issues(terms) = &self.target else { return (&self.source, repo) };
        (terms.code_host.as_ref().unwrap_or(&self.source), terms.code_repo.as_deref().unwrap_or(repo))
    }

    pub fn branch_strategy(&self) -> Option<&str> {
        match &self.target {
            RuleTarget::Issues(terms) => terms.branch_strategy.as_deref(),
            RuleTarget::PullRequests(terms) => Some(&terms.branch_strategy),
        }
    }

    pub fn is_for_pull_requests(&self) -> bool {
        matches!(self.target, RuleTarget::PullRequests(_))
    }

    /// Without `onCommand`, a rule that has no condition takes every open subject.
    pub fn takes_only_commands(&self) -> bool {
        self.on_command && self.requirements().is_empty() && self.authors == AuthorFilter::Any
    }

    /// `issue` with this rule's labels and assignee.
    fn triggered(&self, issue: Subject) -> Subject {
        Subject { labels: self.labels.clone(), assignees: self.assignee.iter().cloned().collect(), ..issue }
    }

    /// Why this rule would not take an issue that `author` has opened and given its labels and assignee.
    pub fn objection_to_own_issue(&self, author: Option<Actor>) -> Option<String> {
        if matches!(&self.target, RuleTarget::Issues(terms) if !terms.states.is_empty()) {
            return Some("the rule has `states`, and the state of a new issue cannot be chosen".into());
        }
        let issue = self.triggered(Subject { open: true, author, ..Subject::default() });
        let unmet = self.conditions(&issue, Some(Role::Write)).into_iter().find(|it| it.holds == Ok(false));
        unmet.map(|condition| condition.text)
    }

    /// Whether this rule matches every subject that `other` matches.
    pub fn covers(&self, other: &Rule) -> bool {
        let (own, others) = (self.requirements(), other.requirements());
        let is_shared = |(key, value): &(&str, String)| others.iter().any(|it| it.0 == *key && same_name(&it.1, value));
        let has_authors = match (&self.authors, &other.authors) {
            (AuthorFilter::Listed(own), AuthorFilter::Listed(others)) => {
                others.iter().all(|login| has_name(own, login))
            }
            (own, others) => *own == AuthorFilter::Any || own == others,
        };
        self.is_for_pull_requests() == other.is_for_pull_requests()
            && !self.takes_only_commands()
            && own.iter().all(is_shared)
            && has_authors
    }

    /// The conditions other than that on the author, each as a name and a value.
    fn requirements(&self) -> Vec<(&'static str, String)> {
        let of_kind = match self.target.clone() {
            RuleTarget::Issues(terms) => {
                let states = Some(terms.states.join(", ")).filter(|all| !all.is_empty());
                vec![("milestone", terms.milestone), ("type", terms.issue_type), ("states", states)]
            }
            RuleTarget::PullRequests(terms) => vec![
                ("base", terms.base),
                ("head", terms.head),
                ("headRepo", terms.head_repo),
                ("draft", terms.is_draft.map(|is_draft| is_draft.to_string())),
                ("reviewDecision", terms.review_decision.map(|decision| format!("{decision:?}"))),
            ],
        };
        let labels = self.labels.iter().map(|label| ("label", Some(label.clone())));
        let all = of_kind.into_iter().chain(labels).chain([("assignee", self.assignee.clone())]);
        all.filter_map(|(name, value)| Some((name, value?))).collect()
    }

    /// The rule as it plans the branch of a subject that it has only by a request, and that may be of the other kind.
    /// A fork's code goes to no branch here unless the rule says so, since CI would run it with the repository's secrets.
    pub fn for_request(mut self, subject: &Subject) -> Rule {
        let own =
            if let RuleTarget::PullRequests(terms) = &self.target { &terms.branch_strategy } else { "sourceBranch" };
        self.target = match &subject.pull {
            Some(pull) => {
                let branch_strategy = if pull.is_from_fork && own == "sourceBranch" { "readOnly" } else { own }.into();
                RuleTarget::PullRequests(PullOptions { branch_strategy, ..PullOptions::default() })
            }
            None if self.is_for_pull_requests() => RuleTarget::default(),
            None => return self,
        };
        self
    }

    /// A lookup is asked for only if every other condition holds.
    pub(crate) fn match_subject(&self, subject: &Subject, author_role: Option<Role>) -> RuleMatch {
        let conditions = self.conditions(subject, author_role);
        if let Some(unmet) = conditions.iter().find(|condition| condition.holds == Ok(false)) {
            return RuleMatch::Unmatched { why: unmet.text.clone() };
        }
        let lookup = conditions.into_iter().find_map(|condition| condition.holds.err());
        lookup.unwrap_or_else(|| RuleMatch::Matches { rule: self.name.clone() })
    }

    pub fn conditions(&self, subject: &Subject, author_role: Option<Role>) -> Vec<RuleCondition> {
        let mut all = vec![either(subject.open, "it is open", "it is closed")];
        all.extend(self.labels.iter().filter_map(|label| named("labelled", Some(label), &subject.labels)));
        all.extend(named("assigned to", self.assignee.as_ref(), &subject.assignees));
        match (&self.target, &subject.pull) {
            (RuleTarget::Issues(terms), None) => {
                all.extend(named("in the milestone", terms.milestone.as_ref(), subject.milestone.as_slice()));
                all.extend(named("of the type", terms.issue_type.as_ref(), subject.issue_type.as_slice()));
                all.extend((!terms.states.is_empty()).then(|| in_state(&terms.states, subject)));
            }
            (RuleTarget::PullRequests(terms), Some(pull)) => all.extend(terms.conditions(pull).into_iter().flatten()),
            (RuleTarget::Issues(_), Some(_)) => return vec![it_is(false, "an issue")],
            (RuleTarget::PullRequests(_), None) => return vec![it_is(false, "a pull request")],
        }
        all.extend(self.authors.condition(subject, author_role));
        all.extend(
            self.takes_only_commands().then(|| either(false, "", "the rule takes only what is asked for in a comment")),
        );
        all
    }
}

impl PullOptions {
    fn conditions(&self, pull: &PullDetails) -> [Option<RuleCondition>; 5] {
        let draft = |wanted| RuleCondition { holds: Ok(pull.is_draft == wanted), ..it_is(pull.is_draft, "a draft") };
        let decision = |wanted| match pull.review_decision {
            Some(actual) if actual == wanted => either(true, format!("its review decision is {actual:?}"), ""),
            Some(actual) => either(false, "", format!("its review decision is {actual:?}, not {wanted:?}")),
            None => RuleCondition {
                holds: Err(RuleMatch::NeedsReviewDecision),
                text: format!("its review decision must be {wanted:?}"),
            },
        };
        [
            named("against the branch", self.base.as_ref(), from_ref(&pull.base)),
            named("from the branch", self.head.as_ref(), from_ref(&pull.head)),
            named("from the repository", self.head_repo.as_ref(), pull.head_repo.as_slice()),
            self.is_draft.map(draft),
            self.review_decision.map(decision),
        ]
    }
}

impl AuthorFilter {
    pub(crate) fn condition(&self, subject: &Subject, role: Option<Role>) -> Option<RuleCondition> {
        let login = subject.author.as_ref().map(|author| author.login.as_str());
        Some(match (self, login, role) {
            (AuthorFilter::Any, ..) => return None,
            (_, None, _) => either(false, "", "its author's account was deleted"),
            (AuthorFilter::Listed(allowed), Some(login), _) => either(
                // `gh` writes the bot `name[bot]` as `app/name`, so a list may have either.
                has_name(allowed, login)
                    || login.strip_suffix("[bot]").is_some_and(|name| has_name(allowed, &format!("app/{name}"))),
                format!("{login} is a listed author"),
                format!("{login} is not a listed author"),
            ),
            (AuthorFilter::WriteAccess, Some(login), Some(role)) => {
                either(role >= Role::Write, format!("{login} has write access"), format!("{login} has no write access"))
            }
            (AuthorFilter::WriteAccess, Some(login), None) => RuleCondition {
                holds: Err(RuleMatch::NeedsAuthorRole),
                text: format!("{login} must have write access"),
            },
        })
    }
}

fn either(holds: bool, if_so: impl Into<String>, if_not: impl Into<String>) -> RuleCondition {
    RuleCondition { holds: Ok(holds), text: if holds { if_so.into() } else { if_not.into() } }
}

fn it_is(holds: bool, what: &str) -> RuleCondition {
    either(holds, format!("it is {what}"), format!("it is not {what}"))
}

fn in_state(wanted: &[String], subject: &Subject) -> RuleCondition {
    let Some(state) = &subject.state else { return either(false, "", "its source has no workflow states") };
    let found = format!("its state is `{}`", state.name);
    either(has_name(wanted, &state.name), &found, format!("{found}, not `{}`", wanted.join("` or `")))
}

fn named(relation: &str, wanted: Option<&String>, actual: &[String]) -> Option<RuleCondition> {
    wanted.map(|wanted| it_is(has_name(actual, wanted), &format!("{relation} `{wanted}`")))
}
