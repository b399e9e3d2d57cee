//! The parts of `state.json` that have a meaning here.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::path::PathBuf;

use copilotd_core::Timestamp;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct StateFile {
    #[serde(default)]
    pub sessions: BTreeMap<String, OldSession>,
    #[serde(default)]
    pub resolved_repo_paths: BTreeMap<String, PathBuf>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OldSession {
    pub subject_kind: Option<Named<Kind>>,
    pub repo: String,
    pub issue_number: u64,
    pub rule_name: String,
    pub issue_author: Option<String>,
    pub subject_title: Option<String>,
    pub dispatch_trigger_id: Option<String>,
    pub dispatch_triggered_by: Option<String>,
    pub approved_issue_title: Option<String>,
    pub approved_issue_body: Option<String>,
    #[serde(default)]
    pub approval_blocked: bool,
    pub approval_blocked_at: Option<Date>,
    /// Made up by the tool. Copilot knows it only if the session has no name.
    #[serde(default)]
    pub copilot_session_id: String,
    pub copilot_session_name: Option<String>,
    pub has_started: Option<bool>,
    pub process_id: Option<u32>,
    pub process_start_time: Option<Date>,
    pub status: Named<OldStatus>,
    pub created_at: Date,
    /// In the year 9999 for a session that waits for approval.
    pub updated_at: String,
    #[serde(default)]
    pub retry_count: u32,
    pub failure_detail: Option<String>,
    #[serde(default)]
    pub completed_by_session: bool,
    pub waiting_since: Option<Date>,
    pub pull_request_number: Option<u64>,
    pub pull_request_base_branch: Option<String>,
    pub pull_request_head_branch: Option<String>,
    pub pull_request_head_repo: Option<String>,
    pub pull_request_head_sha: Option<String>,
    pub pull_request_branch_strategy: Option<Named<Strategy>>,
    #[serde(default)]
    pub redispatch_count: u32,
    pub worktree_path: Option<PathBuf>,
    pub branch_name: Option<String>,
    pub issue_reaction_id: Option<u64>,
    pub reaction_target_comment_id: Option<u64>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Date(pub Timestamp);

/// By its name in any letter case, or by its position.
#[derive(Clone, Copy, PartialEq)]
pub struct Named<T>(pub T);

pub trait Choices: Copy + Debug + 'static {
    const IN_ORDER: &[Self];
}

macro_rules! choices {
    ($name:ident: $($value:ident),+) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum $name { $($value),+ }

        impl Choices for $name {
            const IN_ORDER: &[$name] = &[$($name::$value),+];
        }
    };
}

choices!(Kind: Issue, PullRequest);
choices!(Strategy: SourceBranch, ChildBranch, ReadOnly);
choices!(OldStatus: Pending, Dispatching, Running, Completed, Failed, Orphaned, Joined, WaitingForFeedback,
    WaitingForReview, WaitingForApproval);

impl TryFrom<String> for Date {
    type Error = jiff::Error;

    fn try_from(text: String) -> Result<Date, jiff::Error> {
        text.parse().map(|time: jiff::Timestamp| Date(Timestamp(time.as_millisecond())))
    }
}

impl<'de, T: Choices> Deserialize<'de> for Named<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Named<T>, D::Error> {
        let value = Value::deserialize(deserializer)?;
        let is_meant = |(position, choice): &(usize, &T)| {
            value == *position || value.as_str().is_some_and(|name| name.eq_ignore_ascii_case(&format!("{choice:?}")))
        };
        let found = T::IN_ORDER.iter().enumerate().find(is_meant);
        found
            .map(|(_, choice)| Named(*choice))
            .ok_or_else(|| D::Error::custom(format!("{value} is none of {:?}", T::IN_ORDER)))
    }
}
