//! A hand-in's way through the gate. Each stage queues for a slot, so each begins with a fresh read.

use std::mem;

use super::Transition;
use crate::session::code_span;
use crate::text::{fenced, one_line};
use crate::{
    Candidate, FailureCounts, Fault, FaultOwner, FeedbackContent, Gate, GateStage, HandIn, HostTask, Objection,
    PassedVerify, ReviewResult, RunId, SessionState, Timestamp, Verdict, VerifyResult,
};

/// How much of the output of `verify` people are shown.
const LINES_FOR_PEOPLE: usize = 30;

impl Transition<'_> {
    pub(super) fn submitted(&mut self, from: Option<&RunId>, candidate: Candidate, sent_at: Timestamp) {
        if let Some(refusal) = self.refusal_to_publish(from) {
            return self.refuse(refusal);
        }
        self.drop_candidate();
        self.close_run(from, candidate.request.as_history(), sent_at);
        self.log(format!("handed in {:.10}", candidate.commit));
        let stage = if candidate.is_new { GateStage::Verify } else { GateStage::Publish(None) };
        self.session.progress.gate.candidate = Some(Candidate { stage, ..candidate });
        self.session.conversation.planning.proposal = None;
        self.skip_stages_switched_off();
        self.session.state = SessionState::Pending;
    }

    /// Also skips `verify` for a commit that has passed it.
    pub(super) fn skip_stages_switched_off(&mut self) {
        let Gate { candidate: Some(Candidate { commit, stage, .. }), passed, .. } = &mut self.session.progress.gate
        else {
            return;
        };
        let Some(rule) = self.policy.rule(&self.session.rule) else { return };
        let has_passed =
            |command: &String| passed.as_ref().is_some_and(|it| it.commit == *commit && it.command == *command);
        if *stage == GateStage::Verify && rule.verify.as_ref().is_none_or(|verify| has_passed(&verify.command)) {
            *stage = GateStage::Review;
        }
        if *stage == GateStage::Review && rule.reviewer.is_none() {
            *stage = GateStage::Publish(None);
        }
    }

    pub(super) fn verified(&mut self, VerifyResult { command, commit, outcome, failing_base }: VerifyResult) {
        let is_awaited = self.session.candidate().is_some_and(|candidate| candidate.commit == commit);
        if self.session.state != SessionState::Performing(HostTask::Verify) || !is_awaited {
            return;
        }
        self.session.progress.failures = FailureCounts::default();
        let failure = match outcome {
            Err(failure) => failure,
            Ok(output) => {
                self.enter(SessionState::Pending, format!("`verify` passed on {commit:.10}"));
                self.session.progress.gate.passed = Some(PassedVerify { command, commit, output: last_lines(&output) });
                return self.skip_stages_switched_off();
            }
        };
        let last_line = one_line(failure.output.lines().last().unwrap_or_default(), 200);
        self.log(format!("`verify` failed on {commit:.10} ({}): {last_line}", failure.ending));
        let limit =
            self.policy.rule(&self.session.rule).and_then(|rule| rule.verify.as_ref()).map_or(0, |it| it.max_fixes);
        let (gate, shown) = (&mut self.session.progress.gate, code_span(&command));
        let plea = match &failing_base {
            Some(base) if !mem::replace(&mut gate.base_announced, true) => Some(format!(
                "{shown} fails on my commit, but also without my change, at {base:.10}. So I have pushed nothing. Tell \
                 me in a comment when that is put right, or that I should fix it too."
            )),
            _ if gate.fixes >= limit => Some(format!(
                "{shown} still fails on my commit, and I have reached my limit of tries for that ({limit}). So I have \
                 pushed nothing. Tell me in a comment how to go on."
            )),
            _ => None,
        };
        let output = match last_lines(&failure.output) {
            blank if blank.trim().is_empty() => format!("It printed nothing ({}).", failure.ending),
            end => fenced(&end),
        };
        gate.fixes += u32::from(plea.is_none());
        self.turn_back(Objection::Verify { command, commit, failure, failing_base });
        plea.into_iter().for_each(|plea| self.ask(format!("{plea}\n\n{output}")));
    }

    pub(super) fn verdict_given(&mut self, from: Option<&RunId>, verdict: Verdict) {
        let is_reviewer = from.is_some_and(|run| self.session.is_reviewer(run));
        let Some(Candidate { commit, .. }) = self.session.candidate_in_review().filter(|_| is_reviewer).cloned() else {
            return self.refuse("only the reviewer that copilotd has started may give a verdict".into());
        };
        self.sign_off(false);
        self.session.runs.exiting.iter_mut().for_each(|exiting| exiting.may_signal = false);
        let Verdict::Changes(findings) = verdict else {
            self.log(format!("the reviewer asks for no change to {commit:.10}"));
            return self.reviewed(ReviewResult::Approved);
        };
        self.log(format!("the reviewer asks for changes to {commit:.10}: {}", one_line(&findings, 200)));
        let reviewer = self.policy.rule(&self.session.rule).and_then(|rule| rule.reviewer.as_ref());
        if self.session.progress.gate.findings.len() >= reviewer.map_or(0, |it| it.max_rounds) as usize {
            return self.reviewed(ReviewResult::Disputed(findings));
        }
        self.session.progress.failures = FailureCounts::default();
        self.session.progress.gate.findings.push(findings.clone());
        self.turn_back(Objection::Reviewer { commit, findings });
    }

    pub(super) fn reviewed(&mut self, result: ReviewResult) {
        self.session
            .progress
            .gate
            .candidate
            .iter_mut()
            .for_each(|it| it.stage = GateStage::Publish(Some(result.clone())));
        (self.session.state, self.session.progress.failures) = (SessionState::Pending, FailureCounts::default());
    }

    fn turn_back(&mut self, objection: Objection) {
        self.session.state = SessionState::Pending;
        self.drop_candidate();
        self.tell_agent(FeedbackContent::TurnedBack(objection));
    }

    pub(super) fn published(&mut self, hand_in: HandIn) {
        if self.session.state != SessionState::Performing(HostTask::Publish) {
            return;
        }
        let report = self.session.gate_report().filter(|_| !hand_in.has_report);
        let Gate { passed, reviewer_run, .. } = mem::take(&mut self.session.progress.gate);
        self.session.progress.gate = Gate { passed, reviewer_run, ..Gate::default() };
        self.session.progress.failures = FailureCounts::default();
        hand_in.commit.iter().for_each(|commit| self.log(format!("pushed {commit:.10}")));
        self.note_hand_in(&hand_in);
        self.await_review(hand_in.review, report);
    }

    /// A refusal goes to the agent, as it would have at once without a gate. It costs a round, which bounds it.
    pub(super) fn task_failed(&mut self, task: HostTask, fault: Fault) {
        if self.session.state != SessionState::Performing(task) {
            return;
        }
        if fault.owner != FaultOwner::Session {
            return self.wait_out(fault);
        }
        let what = match task {
            HostTask::Verify => "Your commit could not be checked out for `verify`",
            HostTask::Publish => "Your hand-in was refused after your run had ended",
            HostTask::Split => "The issues of your split could not all be opened",
        };
        self.session.progress.failures = FailureCounts::default();
        self.enter(SessionState::WaitingForFeedback { question: None }, format!("refused: {fault}"));
        self.tell_agent(FeedbackContent::Notice(format!("{what}: {fault}")));
    }

    /// Ends whatever is being done with the candidate. The request's text is kept for the next hand-in.
    pub(super) fn drop_candidate(&mut self) {
        let Some(candidate) = self.session.progress.gate.candidate.take() else { return };
        self.session.progress.gate.turned_back = Some(candidate.request);
        if self.session.holds_slot() && self.session.runs.exiting.is_none() {
            self.dismiss_run();
            self.session.state = SessionState::Pending;
        }
    }
}

fn last_lines(output: &str) -> String {
    let lines: Vec<&str> = output.lines().collect();
    lines[lines.len().saturating_sub(LINES_FOR_PEOPLE)..].join("\n")
}
