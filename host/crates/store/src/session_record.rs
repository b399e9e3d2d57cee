//! The stored form of a session. It is a type of its own, so that [`Session`] can be regrouped without a migration.
//!
//! The values inside it, such as [`SessionState`] and [`Subject`], are stored as they serialise. They may gain
//! variants. Any other change to them or to the record needs a new [`Version`], and a step in [`upgrade`].

use std::collections::BTreeSet;

use copilotd_core::{
    AgentConversation, Approval, Blocker, Checkout, Conversation, Debounce, ExitingRun, FailureCounts, Feedback,
    FeedbackRound, FleetOwner, MissingApproval, PerDefectKind, ReactionState, ReactionTarget, RepairAttempts, Rescue,
    Review, RunHistory, Session, SessionId, SessionKey, SessionProgress, SessionState, SessionTask, SinceLaunch, Spend,
    StatusComment, StatusIndicators, Subject, TaskText, Timestamp, TrackedHead, WorkspaceHook, WorktreeState,
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{Result, from_json, to_json};

#[derive(Serialize, Deserialize)]
enum Version {
    #[serde(rename = "2")]
    Two,
}

#[derive(Serialize, Deserialize)]
struct SessionRecord {
    version: Version,
    id: SessionId,
    key: SessionKey,
    rule: String,
    subject: Subject,
    state: SessionState,
    hold: Option<String>,
    code_home: Option<(String, String)>,
    checkout: Checkout,
    review: Option<Review>,
    rescues: Vec<Rescue>,
    created_at: Timestamp,
    updated_at: Timestamp,

    brief: TaskText,
    head: Option<TrackedHead>,
    approval: Option<Approval>,
    objection: Option<MissingApproval>,
    blockers: Vec<Blocker>,

    conversation: Option<ConversationRecord>,
    has_moved: bool,
    inbox: Vec<Feedback>,
    gathering: Option<Debounce>,
    judged: BTreeSet<String>,
    history: Vec<String>,
    delivered_before: Option<Timestamp>,
    has_lost_history: bool,

    redispatch_count: u32,
    woken_by: Option<ReactionTarget>,
    is_answering_itself: bool,
    redispatch_limit_announced: bool,
    repairs: PerDefectKind<RepairAttempts>,
    retry_count: u32,
    agent_outages: u32,
    reply_count: u32,
    woken_from: Option<SessionState>,
    budget_announced: bool,
    remote_failures: u32,

    run_count: u32,
    leaving: Option<ExitingRun>,
    ran_until: Option<Timestamp>,
    spent: Spend,

    is_set_up: bool,
    is_lent: bool,
    worktree_news: Vec<String>,
    owed_hooks: Vec<WorkspaceHook>,

    shown: ReactionState,
    status_comment: StatusComment,
    machine: Option<String>,
    is_claimed: bool,
}

#[derive(Serialize, Deserialize)]
struct ConversationRecord {
    id: String,
    begun: bool,
}

pub(crate) fn encode(session: &Session) -> Result<String> {
    let session = session.clone();
    let Session { task, conversation, progress, runs, worktree, .. } = session;
    let SessionProgress { round, repairs, failures, since_launch } = progress;
    to_json(&SessionRecord {
        version: Version::Two,
        id: session.id,
        key: session.key,
        rule: session.rule,
        subject: session.subject,
        state: session.state,
        hold: session.hold,
        code_home: session.code_home,
        checkout: session.checkout,
        review: session.review,
        rescues: session.rescues,
        created_at: session.created_at,
        updated_at: session.updated_at,
        brief: task.text,
        head: task.head,
        approval: task.approval,
        objection: task.missing_approval,
        blockers: task.blockers,
        has_moved: conversation.agent.as_ref().is_some_and(|agent| agent.has_moved),
        conversation: conversation.agent.map(|agent| ConversationRecord { id: agent.id, begun: agent.has_begun }),
        inbox: conversation.inbox,
        gathering: conversation.debounce,
        judged: conversation.judged,
        history: conversation.history,
        delivered_before: conversation.delivered_before,
        has_lost_history: conversation.has_lost_history,
        redispatch_count: round.number,
        woken_by: round.woken_by,
        is_answering_itself: round.is_answering_itself,
        redispatch_limit_announced: round.limit_announced,
        repairs,
        retry_count: failures.retries,
        agent_outages: failures.agent_outages,
        reply_count: since_launch.replies,
        woken_from: since_launch.woken_from,
        budget_announced: since_launch.budget_announced,
        remote_failures: since_launch.remote_failures,
        run_count: runs.count,
        leaving: runs.exiting,
        ran_until: runs.gone_by,
        spent: runs.spent,
        is_set_up: worktree.is_set_up,
        is_lent: worktree.is_lent,
        worktree_news: worktree.news,
        owed_hooks: worktree.owed_hooks,
        shown: session.indicators.reaction,
        status_comment: session.indicators.status_comment,
        machine: session.owner.machine,
        is_claimed: session.owner.is_claimed,
    })
}

pub(crate) fn decode(document: &str) -> Result<Session> {
    let it: SessionRecord = from_json(document)?;
    let agent = |ConversationRecord { id, begun }| AgentConversation { id, has_begun: begun, has_moved: it.has_moved };
    Ok(Session {
        id: it.id,
        key: it.key,
        rule: it.rule,
        subject: it.subject,
        state: it.state,
        hold: it.hold,
        code_home: it.code_home,
        checkout: it.checkout,
        review: it.review,
        rescues: it.rescues,
        created_at: it.created_at,
        updated_at: it.updated_at,
        task: SessionTask {
            text: it.brief,
            head: it.head,
            approval: it.approval,
            missing_approval: it.objection,
            blockers: it.blockers,
        },
        conversation: Conversation {
            agent: it.conversation.map(agent),
            inbox: it.inbox,
            debounce: it.gathering,
            judged: it.judged,
            history: it.history,
            delivered_before: it.delivered_before,
            has_lost_history: it.has_lost_history,
        },
        progress: SessionProgress {
            round: FeedbackRound {
                number: it.redispatch_count,
                woken_by: it.woken_by,
                is_answering_itself: it.is_answering_itself,
                limit_announced: it.redispatch_limit_announced,
            },
            repairs: it.repairs,
            failures: FailureCounts { retries: it.retry_count, agent_outages: it.agent_outages },
            since_launch: SinceLaunch {
                replies: it.reply_count,
                woken_from: it.woken_from,
                budget_announced: it.budget_announced,
                remote_failures: it.remote_failures,
            },
        },
        runs: RunHistory { count: it.run_count, exiting: it.leaving, gone_by: it.ran_until, spent: it.spent },
        worktree: WorktreeState {
            is_set_up: it.is_set_up,
            is_lent: it.is_lent,
            news: it.worktree_news,
            owed_hooks: it.owed_hooks,
        },
        indicators: StatusIndicators { reaction: it.shown, status_comment: it.status_comment },
        owner: FleetOwner { machine: it.machine, is_claimed: it.is_claimed },
    })
}

/// From version 1, which release 0.1.0 wrote without naming a version. `None` for a document that is no JSON object.
pub(crate) fn upgrade(document: &str) -> Option<String> {
    let mut record: Map<String, Value> = from_json(document).ok()?;
    let question = record.remove("question");
    for state in record.iter_mut().filter(|(key, _)| ["state", "woken_from"].contains(&key.as_str())) {
        if state.1 == "WaitingForFeedback" {
            *state.1 = json!({ "WaitingForFeedback": { "question": question } });
        }
    }
    record.entry("is_lent").or_insert(false.into());
    record.insert("version".into(), "2".into());
    to_json(&record).ok()
}
