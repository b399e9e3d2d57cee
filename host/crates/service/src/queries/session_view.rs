//! One session as the command line and the dashboard show it.

use std::path::PathBuf;

use copilotd_config::RuleKind;
use copilotd_core::{
    AdmissionState, FeedbackContent, ListGroup, Policy, QueueObstacle, Review, SelfCommentStatus, Session,
    SessionStage, SessionState, SessionStatus, display_key,
};
use copilotd_runner::{ProxyRefusal, RunReport, ShimRunner};
use schemars::JsonSchema;
use serde::Serialize;

use super::Queries;
use super::usage::SpendView;
use crate::Result;
use crate::clock::{self, JsonTime};
use crate::daemon::instance::DaemonInfo;
use crate::daemon::wiring;

const SELF_COMMENT_DETAIL: &str =
    "your account commented during two runs in a row, so the last comment started no run; comment again";

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SessionView {
    pub key: String,
    #[schemars(with = "String")]
    pub kind: RuleKind,
    #[schemars(with = "String")]
    pub status: SessionStatus,
    #[schemars(with = "Option<String>")]
    pub stage: Option<SessionStage>,
    /// How the session ended, such as `merged` or `rejected`.
    pub outcome: Option<&'static str>,
    /// Why the session ended, is held, or is being retried.
    pub detail: Option<String>,
    pub title: String,
    pub url: Option<String>,
    pub source: String,
    pub rule: String,
    pub approved_by: Option<String>,
    /// The member of the fleet that has the session.
    pub machine: Option<String>,
    pub worktree: Option<PathBuf>,
    pub branch: Option<String>,
    /// A number where the source numbers them, and otherwise a string.
    pub pull_request: Option<serde_json::Value>,
    pub pull_request_url: Option<String>,
    pub conversation_id: Option<String>,
    pub remote_url: Option<String>,
    /// Why the run cannot be steered from GitHub.
    pub note: Option<String>,
    /// What the agent is waiting for permission to do.
    pub dialog: Option<String>,
    /// What the sandbox refused the last run.
    #[schemars(with = "Vec<std::collections::BTreeMap<String, Option<String>>>")]
    pub refused: Vec<ProxyRefusal>,
    pub run_count: u32,
    pub retry_count: u32,
    pub retry_at: Option<JsonTime>,
    pub redispatch_count: u32,
    pub check_fix_count: u32,
    pub conflict_fix_count: u32,
    /// Counted since the last reset. A run's minutes and tokens are added when the run ends.
    pub spent: SpendView,
    pub blockers: Vec<String>,
    pub pending_feedback: usize,
    pub created_at: JsonTime,
    pub updated_at: JsonTime,
}

/// Makes a [`SessionView`] from a stored session, the config and the run's folder.
pub struct SessionViewer {
    pub runner: ShimRunner,
    user: Option<String>,
    /// `None` while the rules are not known.
    pub policy: Option<Policy>,
    pub admission: AdmissionState,
    /// The sessions that count toward `maxAwaitingReview`. They are read only if such a cap is set.
    in_review: Vec<Session>,
}

impl Queries {
    /// A broken config does not keep anyone from seeing their sessions.
    pub async fn viewer(&self) -> Result<SessionViewer> {
        let (home, admission) = (&self.home, self.admission().await?);
        let mut config = copilotd_config::load(home).ok().map(|loaded| loaded.config);
        let info = DaemonInfo::read(home);
        let implicit = info.as_ref().and_then(|info| info.implicit.as_ref());
        config.iter_mut().zip(implicit).for_each(|(config, implicit)| implicit.apply(config));
        let user = config.as_ref().and_then(|config| config.current_user.clone()).filter(|user| !user.is_empty());
        // With no rules and no daemon, the rule depends on where the next one is started.
        let policy = config.map(|config| config.policy());
        let mut in_review = Vec::new();
        let has_cap =
            |it: &Policy| it.rules.iter().any(|rule| rule.max_awaiting_review.or(it.max_awaiting_review).is_some());
        if policy.as_ref().is_some_and(has_cap) {
            in_review = self.query(async |store| store.sessions_in(ListGroup::Active, 0, usize::MAX).await).await?;
            in_review.retain(Session::counts_toward_review_cap);
        }
        Ok(SessionViewer {
            in_review,
            runner: wiring::runner(home)?,
            admission,
            user: user.or(implicit.map(|implicit| implicit.user.clone())),
            policy: policy.filter(|policy| !policy.rules.is_empty() || info.is_some()),
        })
    }
}

impl SessionViewer {
    pub fn remote_url(&self, report: &RunReport) -> Option<String> {
        report.task.as_ref().map(|task| task.url(self.user.as_deref()))
    }

    pub fn view<'a>(&self, session: &Session, others: impl IntoIterator<Item = &'a Session>) -> SessionView {
        let (pull_request, pull_request_url) = match &session.review {
            Some(Review::PullRequest { id, url }) => {
                (Some(id.parse::<u64>().map_or_else(|_| id.as_str().into(), Into::into)), url.clone())
            }
            _ => (None, None),
        };
        let retry_at = if let SessionState::Retrying { at, .. } = session.state { Some(JsonTime(at)) } else { None };
        let report = session.latest_run().and_then(|run| self.runner.report(&run));
        let working = report.as_ref().filter(|_| session.working_run().is_some());
        let approval = session.task.approval.as_ref().filter(|_| session.task.missing_approval.is_none());
        let pending = session.conversation.inbox.iter().filter(|feedback| !feedback.is_in_prompt);
        SessionView {
            key: display_key(&session.key, others),
            kind: if session.subject.pull.is_some() { RuleKind::PullRequest } else { RuleKind::Issue },
            status: session.status(),
            stage: session.stage(),
            outcome: session.ending().map(|ending| ending.outcome.name()),
            detail: self.detail(session),
            title: if session.task.text.title.is_empty() { &session.subject.title } else { &session.task.text.title }
                .clone(),
            url: session.subject.url.clone(),
            source: session.key.source.clone(),
            rule: session.rule.clone(),
            approved_by: approval.map(|approval| approval.by.clone()),
            machine: session.owner.machine.clone(),
            worktree: session.checkout.on_disk().map(|workspace| workspace.path.clone()),
            branch: session.checkout.workspace().and_then(|workspace| workspace.branch()).map(String::from),
            pull_request,
            pull_request_url,
            conversation_id: session.conversation.agent.as_ref().map(|conversation| conversation.id.clone()),
            remote_url: report.as_ref().and_then(|report| self.remote_url(report)),
            note: working.and_then(|report| report.note.clone()),
            dialog: working.and_then(|report| report.dialog.clone()),
            refused: report.iter().flat_map(|report| report.refused.clone()).collect(),
            run_count: session.runs.count,
            retry_count: session.progress.failures.retries,
            retry_at: retry_at.filter(|_| session.hold.is_none()),
            redispatch_count: session.progress.round.number,
            check_fix_count: session.progress.repairs.checks.runs,
            conflict_fix_count: session.progress.repairs.conflict.runs,
            spent: SpendView(session.runs.spent),
            blockers: session.task.blockers.iter().map(ToString::to_string).collect(),
            pending_feedback: pending.filter(|feedback| !matches!(feedback.message, FeedbackContent::Note(_))).count(),
            created_at: JsonTime(session.created_at),
            updated_at: JsonTime(session.updated_at),
        }
    }

    pub fn detail(&self, session: &Session) -> Option<String> {
        let key = session.key.for_shell();
        let has_self_comment =
            session.conversation.inbox.iter().any(|feedback| feedback.self_comment == SelfCommentStatus::Repeated);
        Some(match (&session.hold, &session.state) {
            (Some(why), _) => format!("{why}; `copilotd session release {key}` hands it back"),
            (_, SessionState::Ended(ending)) => ending.reason.clone(),
            _ if self.policy.as_ref().is_some_and(|policy| policy.rule(&session.rule).is_none()) => format!(
                "its rule `{}` was deleted, so no run starts; restore the rule, or run `copilotd session reset {key}`",
                session.rule
            ),
            (_, SessionState::Pending) if let Some(missing) = &session.task.missing_approval => {
                format!("{}; `copilotd session approve {key}` shows it, and asks", missing.why)
            }
            (_, SessionState::WaitingForPlanApproval) if let Some(proposal) = session.proposal() => {
                format!(
                    "it proposes a {}; `copilotd session approve {key}` shows it, and asks",
                    proposal.content.noun()
                )
            }
            (_, SessionState::Running(_) | SessionState::Performing(_)) => {
                format!("it is {}", session.stage()?.in_words())
            }
            (_, SessionState::WaitingForReview)
                if let Some(why) = session.offer.merge.as_ref().and_then(|it| it.refusal.as_ref()) =>
            {
                format!("its last merge was refused: {why}")
            }
            (_, SessionState::Pending) if let Some(policy) = &self.policy => {
                let blocked = (!session.task.blockers.is_empty()).then_some(QueueObstacle::Blocked);
                blocked
                    .or(session.exhausted_budget(policy, &self.admission.spend_today).map(QueueObstacle::Budget))
                    .or_else(|| session.reached_review_cap(policy, &self.in_review).map(QueueObstacle::ReviewsFull))?
                    .in_words(session, policy)
            }
            _ if let Some(repair) = session.stuck_repair() => {
                format!("its pull request has {}, and it has reached `{}`", repair.problem(), repair.setting())
            }
            (_, SessionState::Retrying { detail, .. }) => detail.clone(),
            (_, SessionState::WaitingForFeedback { .. } | SessionState::WaitingForReview) if has_self_comment => {
                SELF_COMMENT_DETAIL.into()
            }
            _ if session.progress.round.limit_announced => "it has reached `maxRedispatches`".into(),
            _ => return None,
        })
    }
}

impl SessionView {
    pub fn explanation(&self) -> Option<String> {
        let retry = self.retry_at.map(|JsonTime(at)| format!(" (retry {})", clock::due(at))).unwrap_or_default();
        self.detail.as_ref().map(|detail| format!("{detail}{retry}"))
    }

    pub fn counts(&self) -> String {
        let repairs = [("check fixes", self.check_fix_count), ("conflict fixes", self.conflict_fix_count)];
        let repairs: String =
            repairs.iter().filter(|(_, count)| *count > 0).map(|(name, count)| format!(", {name} {count}")).collect();
        format!("{}; retries {}, feedback rounds {}{repairs}", self.run_count, self.retry_count, self.redispatch_count)
    }

    pub fn pull_request_name(&self) -> Option<String> {
        self.pull_request.as_ref().map(|id| id.as_str().map_or_else(|| id.to_string(), String::from))
    }
}
