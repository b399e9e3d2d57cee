//! What `notifyCommand` and the session's thread in chat hear.

use copilotd_core::*;

use crate::publishing::pull_request;
use crate::scenario::*;
use crate::statuses::in_review;

const ISSUE: &str = "https://forge.test/issues/1";
const PULL: &str = "https://forge.test/pull/2";

fn followed(mut it: Scenario) -> Scenario {
    (it.policy.notify_command, it.policy.rules[0].notifies) = (vec!["notify-send".into()], true);
    it.session.subject.url = Some(ISSUE.into());
    it
}

fn events(step: &Step) -> Vec<(NotificationKind, &str)> {
    step.notifications.iter().map(|it| (it.event, it.url.as_deref().unwrap())).collect()
}

#[test]
fn a_question_goes_to_the_command_and_to_chat_where_each_is_set_up() {
    for (has_command, notifies) in [(false, false), (false, true), (true, false), (true, true)] {
        let mut it = followed(Scenario::running());
        it.policy.notify_command.retain(|_| has_command);
        it.policy.rules[0].notifies = notifies;
        let step = it.signal(AgentSignal::Comment("This,\nor that?".into()));
        let notification = has_command.then(|| Notification {
            event: NotificationKind::NeedsPerson,
            message: "acme/app#1: It asks: This, or that?".into(),
            session: Some("acme/app#1".into()),
            title: Some("Fix the login".into()),
            url: Some(ISSUE.into()),
        });
        assert_eq!(step.notifications, Vec::from_iter(notification));
        assert_eq!(step.notices, Vec::from_iter(notifies.then_some("It asks:\n\nThis,\nor that?")));
    }
}

#[test]
fn a_notification_links_to_the_page_on_which_to_act() {
    let offer = followed(Scenario::running()).signal(AgentSignal::Review(pull_request("2")));
    assert_eq!(events(&offer), [(NotificationKind::NeedsPerson, PULL)]);

    let mut it = in_review();
    it.hear("a wish", TrustVerdict::Allow);
    it.launch();
    let question = followed(it).signal(AgentSignal::Comment("Which one?".into()));
    assert_eq!(events(&question), [(NotificationKind::NeedsPerson, ISSUE)]);

    let merge = followed(in_review()).read(|seen| seen.review = ReviewState::Merged);
    assert_eq!(events(&merge), [(NotificationKind::Merged, PULL)]);
    assert_eq!(merge.notices, ["It has ended: pull request 2 was merged."]);
}

#[test]
fn a_failure_is_told_with_its_cause_once_no_retry_is_left() {
    let mut it = followed(Scenario::queued());
    let [first, second, last] = [(); 3].map(|()| {
        it.wait(30 * MINUTE);
        it.apply(Fact::Admitted);
        it.apply(Fact::LaunchFailed(FaultOwner::Session.fault("a folder is in the way")))
    });
    assert!([first, second].iter().all(|step| step.notifications.is_empty() && step.notices.is_empty()));
    assert_eq!(events(&last), [(NotificationKind::Failed, ISSUE)]);
    assert!(last.notifications[0].message.ends_with("a folder is in the way"));
    assert!(matches!(&last.notices[..], [notice] if notice.contains("a folder is in the way")));
    assert!(!it.session.has_ended_quietly(), "the issue has been told");
}

#[test]
fn an_ordinary_end_is_told_only_in_chat_and_only_if_an_agent_has_run() {
    for (it, notices) in [(Scenario::queued(), vec![]), (Scenario::waiting(), vec!["It has ended: it was deleted."])] {
        let step = followed(it).apply(Fact::SubjectGone { reason: "it was deleted".into() });
        assert_eq!(step.notifications, []);
        assert_eq!(step.notices, notices);
    }
}

#[test]
fn a_message_is_one_line_of_at_most_a_thousand_characters() {
    assert_eq!(Notification::trouble("The login\nhas expired.").message, "The login has expired.");
    let longest = "é".repeat(1000);
    assert_eq!(Notification::trouble(&longest).message, longest);
    assert_eq!(Notification::trouble(&"é".repeat(1001)).message, "é".repeat(999) + "…");
}
