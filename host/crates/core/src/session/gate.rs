//! The gate between a hand-in and its push: `verify`, and then the reviewer.

use serde::{Deserialize, Serialize};

use crate::text::{fenced, one_line};
use crate::{HandInRequest, Policy, RunId, Session};

const MAX_DISPUTE_BYTES: usize = 10_000;

/// A push replaces this with the default, apart from `passed` and `reviewer_run`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gate {
    pub candidate: Option<Candidate>,
    /// The last request that did not get through. The next may leave its text out.
    pub turned_back: Option<HandInRequest>,
    /// The commit on the server that the agent has asked to overwrite.
    pub replaces: Option<String>,
    pub passed: Option<PassedVerify>,
    /// How often `verify` has sent the work back.
    pub fixes: u32,
    /// True once people have been told that `verify` fails on the base too.
    pub base_announced: bool,
    /// What the reviewer has asked for, each time that it sent the work back.
    pub findings: Vec<String>,
    pub reviewer_run: Option<RunId>,
}

/// A commit that has been handed in, and not yet pushed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Candidate {
    pub commit: String,
    /// False if the server has the commit already, so that there is nothing to check or to push.
    pub is_new: bool,
    pub request: HandInRequest,
    pub stage: GateStage,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum GateStage {
    Verify,
    Review,
    /// With what the reviewer said, if there is one.
    Publish(Option<ReviewResult>),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ReviewResult {
    Approved,
    Disputed(String),
    NoVerdict,
}

/// The reviewer's word on a commit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Verdict {
    Approve,
    Changes(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PassedVerify {
    pub command: String,
    pub commit: String,
    /// The end of what it printed.
    #[serde(default)]
    pub output: String,
}

/// How `verify` ended on one commit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VerifyResult {
    pub command: String,
    pub commit: String,
    pub outcome: CommandOutcome,
    /// The commit that the work started from, if the command fails there too.
    pub failing_base: Option<String>,
}

/// A success has the end of what the command printed.
pub type CommandOutcome = Result<String, CommandFailure>;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CommandFailure {
    /// Such as "exit code 1".
    pub ending: String,
    /// The end of what it printed.
    pub output: String,
}

impl Session {
    /// Whether the agent's commits reach the server only through the gate.
    pub fn is_gated(&self, policy: &Policy) -> bool {
        let has_branch = self.checkout.workspace().is_some_and(|workspace| workspace.branch().is_some());
        has_branch && policy.rule(&self.rule).is_some_and(|rule| rule.has_gate())
    }

    pub fn candidate(&self) -> Option<&Candidate> {
        self.progress.gate.candidate.as_ref()
    }

    /// The candidate, if the next run or the present one is the reviewer's.
    pub fn candidate_in_review(&self) -> Option<&Candidate> {
        self.candidate().filter(|candidate| candidate.stage == GateStage::Review)
    }

    pub fn is_reviewer(&self, run: &RunId) -> bool {
        self.progress.gate.reviewer_run.as_ref() == Some(run)
    }

    /// What people are told of the candidate's way through the gate.
    pub fn gate_report(&self) -> Option<String> {
        let Candidate { commit, stage: GateStage::Publish(review), is_new: true, .. } = self.candidate()? else {
            return None;
        };
        let passed = self.progress.gate.passed.as_ref().filter(|passed| passed.commit == *commit);
        let verified = passed.map(|passed| format!("{} passed on {commit:.10}.", code_span(&passed.command)));
        let reviewed = review.as_ref().map(|review| match review {
            ReviewResult::Approved => format!("A second agent reviewed {commit:.10}, and asked for no change."),
            ReviewResult::NoVerdict => format!("A second agent was to review {commit:.10}, but gave no verdict."),
            ReviewResult::Disputed(findings) => format!(
                "A second agent reviewed {commit:.10}, and still asks for this:\n\n{}",
                fenced(&findings[..findings.floor_char_boundary(MAX_DISPUTE_BYTES)])
            ),
        });
        [verified, reviewed].into_iter().flatten().reduce(|first, second| format!("{first}\n\n{second}"))
    }
}

/// A command as Markdown, on one line.
pub(crate) fn code_span(command: &str) -> String {
    let line = one_line(command, 1000);
    let ticks = "`".repeat(line.split(|c| c != '`').map(str::len).max().unwrap_or(0) + 1);
    if ticks.len() == 1 { format!("`{line}`") } else { format!("{ticks} {line} {ticks}") }
}
