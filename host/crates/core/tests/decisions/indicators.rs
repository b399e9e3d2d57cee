//! The reaction and the status comment.

use copilotd_core::*;

use crate::publishing::pull_request;
use crate::scenario::*;
use crate::statuses::*;

fn showing(reacts: bool, has_status_comment: bool) -> Policy {
    policy(vec![Rule { reacts, has_status_comment, ..rule("Default") }])
}

fn reaction(emoji: Emoji, id: &str, comment: Option<&str>) -> Reaction {
    Reaction { emoji, anchor: ReactionTarget { id: id.into(), activity: comment.map(String::from) } }
}

fn on_pull_request(text: &str, kind: ActivityKind) -> JudgedActivity {
    let written = judged(Activity { kind, ..comment("maintainer", text) }, TrustVerdict::Allow);
    JudgedActivity { location: CommentLocation::PullRequest("2".into()), ..written }
}

#[test]
fn the_reaction_on_the_description_follows_the_status() {
    use Emoji::{Eyes, Rocket, ThumbsDown, ThumbsUp};
    let cases = [
        (session("1", 0), Some(Eyes)),
        (Scenario::waiting().session, Some(Eyes)),
        (retrying(RetryCause::LaunchFailed), Some(Eyes)),
        (Scenario::running().session, Some(Rocket)),
        (in_state(SessionState::Finishing), Some(Rocket)),
        (at_gate(SessionState::Pending, GateStage::Verify), Some(Rocket)),
        (ended(SessionOutcome::Completed), Some(ThumbsUp)),
        (ended(SessionOutcome::CompletedByAgent), Some(ThumbsUp)),
        (ended(SessionOutcome::Merged), Some(ThumbsUp)),
        (ended(SessionOutcome::Failed), Some(ThumbsDown)),
        (ended(SessionOutcome::ReviewClosed), None),
        (ended(SessionOutcome::Unmatched), None),
        (ended(SessionOutcome::Refused), None),
    ];
    for (it, emoji) in cases {
        assert_eq!(it.wanted_reaction(), emoji.map(|emoji| reaction(emoji, "1", None)), "{:?}", it.state);
    }
}

#[test]
fn the_reaction_is_on_the_comment_that_began_the_round_unless_the_run_has_yet_to_read_another() {
    let mut it = Scenario::waiting();
    it.hear("an answer", TrustVerdict::Allow);
    assert_eq!(it.session.wanted_reaction(), Some(reaction(Emoji::Eyes, "1", Some("an answer"))));
    it.launch();
    assert_eq!(it.session.wanted_reaction(), Some(reaction(Emoji::Rocket, "1", Some("an answer"))));
    it.hear("a correction", TrustVerdict::Allow);
    assert_eq!(it.session.wanted_reaction(), Some(reaction(Emoji::Eyes, "1", Some("a correction"))));
    it.unmatch();
    assert_eq!(it.session.wanted_reaction(), None);
}

#[test]
fn on_a_pull_request_a_comment_gets_the_reaction_before_a_review_if_the_tracker_has_it() {
    let elsewhere = Some(("gitlab".into(), "acme/code".into()));
    for (code_home, id, anchor) in [(None, "2", Some("a comment")), (elsewhere, "1", None)] {
        let mut it = in_review();
        it.session.code_home = code_home;
        let review = on_pull_request("a review", ActivityKind::ChangesRequested);
        it.observe(|seen| seen.activity = vec![on_pull_request("a comment", ActivityKind::Comment), review]);
        assert_eq!(it.session.wanted_reaction(), Some(reaction(Emoji::Eyes, id, anchor)));
    }
}

#[test]
fn an_outsiders_comment_gets_no_reaction_that_could_pass_for_a_maintainers() {
    let mut it = Scenario::waiting();
    let (location, comment) = (CommentLocation::Issue, comment("stranger", "an answer"));
    let admission = Admission { location, comment, by: Some("maintainer".into()) };
    assert_eq!(it.observe(|seen| seen.admissions = Some(vec![admission])), SessionStatus::Pending);
    assert_eq!(it.session.wanted_reaction(), Some(reaction(Emoji::Eyes, "1", None)));
}

#[test]
fn the_old_reaction_goes_before_the_new_one_comes_and_a_refused_one_is_not_tried_again() {
    use ReactionState::{Added, Adding, Nothing, Refused};
    let on_issue = |emoji| reaction(emoji, "1", None);
    let added = |emoji| Added { reaction: on_issue(emoji), handle: "7".into() };
    let add = |emoji| Some(IndicatorChange::AddReaction(on_issue(emoji)));
    let remove = || Some(IndicatorChange::RemoveReaction { anchor: on_issue(Emoji::Eyes).anchor, handle: "7".into() });
    let cases = [
        (true, Nothing, add(Emoji::Rocket)),
        (true, added(Emoji::Rocket), None),
        (true, added(Emoji::Eyes), remove()),
        (true, Refused(on_issue(Emoji::Rocket)), None),
        (true, Refused(on_issue(Emoji::Eyes)), add(Emoji::Rocket)),
        // A crash may have left it on the issue, and only adding it again gives the handle to remove it by.
        (true, Adding(on_issue(Emoji::Eyes)), add(Emoji::Eyes)),
        (false, Nothing, None),
        (false, added(Emoji::Rocket), remove()),
    ];
    for (reacts, shown, change) in cases {
        let mut it = Scenario::running();
        it.apply(Fact::Reacted(shown.clone()));
        assert_eq!(it.session.reaction_change(&showing(reacts, false)), change, "{shown:?}");
    }
}

#[test]
fn each_command_is_acknowledged_once_before_the_status_is_shown() {
    let mut it = Scenario { policy: showing(true, false), ..Scenario::waiting() };
    let commands = ["/copilotd status", "/copilotd help"];
    for text in commands {
        it.command(text);
    }
    for text in commands {
        let thumbs_up = reaction(Emoji::ThumbsUp, "1", Some(text));
        assert_eq!(it.session.reaction_change(&it.policy), Some(IndicatorChange::Acknowledge(thumbs_up.clone())));
        it.apply(Fact::Acknowledged(thumbs_up));
    }
    let status = IndicatorChange::AddReaction(reaction(Emoji::Eyes, "1", None));
    assert_eq!(it.session.reaction_change(&it.policy), Some(status));
}

#[test]
fn nothing_is_shown_for_a_session_that_is_pruned_or_has_lost_its_rule() {
    let pruned = ended_and(SessionOutcome::Merged, |it| it.pruned = true);
    let without_rule = Session { rule: "Deleted".into(), ..ended(SessionOutcome::Merged) };
    let policy = showing(true, true);
    for it in [pruned, without_rule] {
        assert_eq!((it.reaction_change(&policy), it.status_comment_change(&policy)), (None, None));
    }
}

#[test]
fn the_status_comment_begins_with_the_first_run_and_is_edited_only_when_it_is_out_of_date() {
    let mut it = Scenario { policy: showing(false, true), ..Scenario::queued() };
    assert_eq!(it.session.status_comment_change(&it.policy), None);
    it.launch();
    assert_eq!(it.session.status_comment_change(&showing(true, false)), None);
    let text = it.session.status_comment_change(&it.policy).unwrap();
    assert_eq!(text, "**Status:** working\n\n**Runs:** 1");
    it.apply(Fact::StatusPosted(StatusComment { id: None, text }));
    assert_eq!(it.session.status_comment_change(&it.policy), None);
    it.sign_off(AgentSignal::Review(pull_request("2")));
    assert_eq!(
        it.session.status_comment_change(&it.policy).unwrap(),
        "**Status:** waiting for a review\n\n**Pull request:** https://forge.test/pull/2\n\n**Runs:** 1"
    );
}

#[test]
fn a_status_comment_is_found_again_by_its_sessions_id() {
    assert_eq!(["1", "2"].map(|id| session(id, 0).status_comment_key()), ["status-1", "status-2"]);
}

#[test]
fn the_status_comment_says_where_the_work_stands_and_gives_no_cause() {
    let (queued, waiting) = (|| in_state(SessionState::Pending), || Scenario::waiting().session);
    let blocker = Blocker { repo: "acme/private".into(), id: "9".into() };
    let cases = [
        (queued(), "queued"),
        (in_state(SessionState::Preparing), "queued"),
        (held(queued()), "taken over by the operator"),
        (unapproved(queued()), "waiting for approval"),
        (with(queued(), |it| it.task.blockers.push(blocker)), "blocked by another issue"),
        (with(queued(), |it| it.progress.since_launch.budget_announced = true), "paused, since its budget is spent"),
        (at_gate(SessionState::Pending, GateStage::Review), "checking its work"),
        (in_state(SessionState::Finishing), "working"),
        (retrying(RetryCause::Outage), "waiting for a retry"),
        (waiting(), "waiting for an answer"),
        (in_state(SessionState::WaitingForPlanApproval), "waiting for its proposal to be approved"),
        (with(waiting(), |it| it.progress.round.limit_announced = true), "paused, at its limit of rounds of feedback"),
        (with(waiting(), |it| it.progress.repairs.checks.is_stuck = true), "needs a person for its failed checks"),
        (ended(SessionOutcome::CompletedByAgent), "done"),
        (ended(SessionOutcome::Merged), "merged"),
        (ended(SessionOutcome::ReviewClosed), "closed without a merge"),
        (ended(SessionOutcome::Unmatched), "ended"),
        (ended(SessionOutcome::Stopped), "stopped"),
        (ended(SessionOutcome::Failed), "failed"),
    ];
    for (it, status) in cases {
        let text = it.status_comment_change(&showing(false, true));
        assert_eq!(text, Some(format!("**Status:** {status}\n\n**Runs:** 1")));
    }
}
