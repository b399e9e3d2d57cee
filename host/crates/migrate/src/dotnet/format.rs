//! The parts of `state.json` that have a meaning here.

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::path::PathBuf;

use anyhow::anyhow;
use copilotd_core::Timestamp;
use copilotd_core::text::one_line;
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_path_to_error::Segment;

/// An error names the line and the field, and none of serde's Rust types.
pub fn parse(text: &str) -> anyhow::Result<StateFile> {
    let whole: Value = serde_json::from_str(text)
        .map_err(|error| anyhow!("line {}, column {}: this is not valid JSON", error.line(), error.column()))?;
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(text)).map_err(|error| {
        let (path, message) = (error.path(), error.inner().to_string());
        let found = path.iter().fold(&whole, |value, segment| match segment {
            Segment::Map { key } => &value[key],
            _ => value,
        });
        let place = if path.iter().next().is_some() { format!("`{path}`") } else { "the file".into() };
        // serde has no other way to name the field.
        let problem = match message.strip_prefix("missing field `").and_then(|rest| rest.split_once('`')) {
            Some((field, _)) => format!("has no `{field}`"),
            None => format!("cannot be {}", one_line(&found.to_string(), 100)),
        };
        anyhow!("line {}: {place} {problem}", error.inner().line())
    })
}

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
    pub subject_kind: Option<OldSubjectKind>,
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
    pub approval_blocked_at: Option<IsoDate>,
    /// Made up by the .NET tool. Copilot knows this id only if the session has no name.
    #[serde(default)]
    pub copilot_session_id: String,
    pub copilot_session_name: Option<String>,
    pub has_started: Option<bool>,
    pub process_id: Option<u32>,
    pub process_start_time: Option<IsoDate>,
    pub status: OldStatus,
    pub created_at: IsoDate,
    /// In the year 9999 for a session that waits for approval.
    pub updated_at: String,
    #[serde(default)]
    pub retry_count: u32,
    pub failure_detail: Option<String>,
    #[serde(default)]
    pub completed_by_session: bool,
    pub waiting_since: Option<IsoDate>,
    pub pull_request_number: Option<u64>,
    pub pull_request_base_branch: Option<String>,
    pub pull_request_head_branch: Option<String>,
    pub pull_request_head_repo: Option<String>,
    pub pull_request_head_sha: Option<String>,
    pub pull_request_branch_strategy: Option<OldBranchStrategy>,
    #[serde(default)]
    pub redispatch_count: u32,
    pub worktree_path: Option<PathBuf>,
    pub branch_name: Option<String>,
    pub issue_reaction_id: Option<u64>,
    pub reaction_target_comment_id: Option<u64>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct IsoDate(pub Timestamp);

macro_rules! dotnet_enum {
    ($name:ident: $($value:ident),+) => {
        #[derive(Clone, Copy, Debug, PartialEq)]
        pub enum $name { $($value),+ }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<$name, D::Error> {
                variant(&Value::deserialize(deserializer)?, &[$($name::$value),+])
            }
        }
    };
}

dotnet_enum!(OldSubjectKind: Issue, PullRequest);
dotnet_enum!(OldBranchStrategy: SourceBranch, ChildBranch, ReadOnly);
dotnet_enum!(OldStatus: Pending, Dispatching, Running, Completed, Failed, Orphaned, Joined, WaitingForFeedback,
    WaitingForReview, WaitingForApproval);

impl TryFrom<String> for IsoDate {
    type Error = chrono::ParseError;

    fn try_from(text: String) -> Result<IsoDate, Self::Error> {
        chrono::DateTime::parse_from_rfc3339(&text).map(|time| IsoDate(Timestamp(time.timestamp_millis())))
    }
}

/// .NET writes an enum as its name in any letter case, or as its number.
fn variant<T: Copy + Debug, E: Error>(value: &Value, in_order: &[T]) -> Result<T, E> {
    let is_named = |choice: &T| value.as_str().is_some_and(|name| name.eq_ignore_ascii_case(&format!("{choice:?}")));
    let found = in_order.iter().enumerate().find(|(position, choice)| *value == *position || is_named(choice));
    found.map(|(_, choice)| *choice).ok_or_else(|| E::custom(format!("{value} is none of {in_order:?}")))
}
