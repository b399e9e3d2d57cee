//! Admitting an outsider's comment with a 👍, and approving a merge.

use copilotd_core::*;

use crate::evidence::*;
use crate::scenario::{actor, comment, judged, subject};

const NOBODY: [&str; 0] = [];

fn admissions(read: &Read, all: &[(CommentLocation, Activity)]) -> Vec<Admission> {
    read.decide(|check| check.admissions(all, &check.new_comments(all)?))
}

fn hint(changed_in: Option<i64>) -> Activity {
    let details = ActivityDetails { changed_at: changed_in.map(at), ..ActivityDetails::default() };
    Activity { details, ..comment("stranger", "Try this") }
}

/// The 👍 came in second 10.
fn liked_by(by: Option<Actor>) -> Read {
    Read { thumbs_up: Vec::from_iter(by.map(|by| ThumbsUp { by, at: at(10) })), ..Read::plain() }
}

fn admitter(read: &Read, comment: Activity) -> Option<String> {
    admissions(read, &on_issue([comment])).remove(0).by
}

#[test]
fn only_comments_that_an_untrusted_person_wrote_are_watched() {
    let all = on_issue([
        comment("friend", "Trusted"),
        comment("stranger", "First"),
        Activity { author: bot("stranger"), ..comment("", "A bot's") },
        Activity { author: None, ..comment("", "A deleted account's") },
        Activity { kind: ActivityKind::Approval, ..comment("stranger", "A review") },
        comment("stranger", "Second"),
    ]);
    let watched = admissions(&Read::plain(), &all).into_iter().map(|it| it.comment.body);
    assert_eq!(Vec::from_iter(watched), ["First", "Second"]);
}

#[test]
fn a_verdict_is_not_taken_for_that_of_a_comment_with_the_same_id_elsewhere() {
    let all = [(CommentLocation::Issue, hint(None)), (pull_request(), hint(None))];
    let denied = [judged(hint(None), TrustVerdict::Deny)];
    let watched = Read::plain().decide(|check| check.admissions(&all, &denied));
    assert_eq!(Vec::from_iter(watched.into_iter().map(|it| it.location)), [CommentLocation::Issue]);
}

#[test]
fn the_ten_newest_are_watched_besides_those_already_admitted() {
    let all = on_issue((1..=13).map(|number| comment("stranger", &number.to_string())));
    let mut read = Read::plain();
    for (_, admitted) in [&all[0], &all[12]] {
        remember_outsider(&mut read.session, admitted, Some("maintainer"));
    }
    let watched = Vec::from_iter(admissions(&read, &all).into_iter().map(|it| it.comment.body));
    assert_eq!(watched.join(" "), "1 3 4 5 6 7 8 9 10 11 12 13");
}

#[test]
fn a_thumbs_up_admits_only_from_a_person_with_write_access_and_after_the_last_edit() {
    for (by, changed_in, expected) in [
        (actor("maintainer"), None, Some("maintainer")),
        (actor("distrusted"), Some(9), Some("distrusted")),
        (actor("maintainer"), Some(10), None),
        (actor("maintainer"), Some(11), None),
        (actor("friend"), None, None),
        (bot("maintainer"), None, None),
    ] {
        assert_eq!(admitter(&liked_by(by), hint(changed_in)).as_deref(), expected, "changed in {changed_in:?}");
    }
}

#[test]
fn a_comment_that_is_known_to_have_no_thumbs_up_costs_no_lookup() {
    let lookups = |thumbs_up| {
        let all = on_issue([Activity { details: ActivityDetails { thumbs_up, ..Default::default() }, ..hint(None) }]);
        let denied = [judged(hint(None), TrustVerdict::Deny)];
        Read::plain().decide_counting(|check| check.admissions(&all, &denied)).1
    };
    assert_eq!([Some(0), Some(1), None].map(lookups), [0, 1, 1]);
}

#[test]
fn a_reaction_that_the_forge_dates_as_a_change_is_no_edit_of_a_text_that_was_read_before() {
    let is_admitted = |admitted_by, now| {
        let mut read = liked_by(actor("maintainer"));
        remember_outsider(&mut read.session, &hint(Some(5)), admitted_by);
        admitter(&read, now).is_some()
    };
    assert_eq!([10, 11, 12].map(|second| is_admitted(None, hint(Some(second)))), [true, true, false]);
    assert!(is_admitted(Some("maintainer"), hint(Some(50))));
    assert!(!is_admitted(Some("maintainer"), Activity { body: "Try that".into(), ..hint(Some(10)) }));
}

#[test]
fn an_untrusted_author_whose_issue_may_run_needs_admission_to_answer() {
    for (author, is_approved, skips_approval, expected) in [
        (actor("reporter"), true, false, true),
        (actor("reporter"), false, true, true),
        (actor("reporter"), false, false, false),
        (actor("friend"), true, false, false),
        (bot("reporter"), true, false, false),
        (None, true, false, false),
    ] {
        let mut read = Read::of(&Subject { author, ..subject() }, &[]);
        read.rule.skips_approval = skips_approval;
        let needs = read.decide(|check| check.author_needs_admission(is_approved));
        assert_eq!(needs, expected, "{:?} {is_approved} {skips_approval}", read.subject.author);
    }
}

fn approval(by: &str, second: i64) -> Activity {
    let details = ActivityDetails { commit: Some("head".into()), ..ActivityDetails::default() };
    Activity { kind: ActivityKind::Approval, details, ..written(by, "Good", second) }
}

fn objection(by: &str, second: i64) -> Activity {
    Activity { kind: ActivityKind::ChangesRequested, ..written(by, "Not yet", second) }
}

fn dismissed(mut review: Activity) -> Activity {
    review.details.is_dismissed = true;
    review
}

fn approvers(activity: &[Activity]) -> Vec<String> {
    let all = Vec::from_iter(activity.iter().map(|it| (pull_request(), it.clone())));
    Read::plain().decide(|check| check.merge_approvers(&all, &pull_request(), "head"))
}

#[test]
fn a_merge_is_approved_by_each_person_with_write_access_whose_last_review_approves_that_commit() {
    let all = [objection("maintainer", 1), approval("maintainer", 2), approval("distrusted", 3)];
    assert_eq!(approvers(&all), ["distrusted", "maintainer"]);
    let mut stale = approval("maintainer", 1);
    stale.details.commit = Some("older".into());
    let by_bot = Activity { author: bot("maintainer"), ..approval("", 1) };
    for review in [stale, by_bot, approval("friend", 1), dismissed(approval("maintainer", 1))] {
        assert_eq!(approvers(std::slice::from_ref(&review)), NOBODY, "{review:?}");
    }
    let elsewhere = [(CommentLocation::PullRequest("8".into()), approval("maintainer", 1))];
    assert_eq!(Read::plain().decide(|check| check.merge_approvers(&elsewhere, &pull_request(), "head")), NOBODY);
}

#[test]
fn an_open_request_for_changes_or_a_later_comment_holds_a_merge_up_if_its_writer_counts() {
    for (other, holds_up) in [
        (objection("friend", 1), true),
        (objection("distrusted", 1), true),
        (objection("stranger", 1), false),
        (dismissed(objection("friend", 1)), false),
        (written("friend", "Wait", 11), true),
        (written("distrusted", "Wait", 11), true),
        (comment("friend", "Without a time"), true),
        (written("friend", "Sent with the review", 10), false),
        (written("maintainer", "Earlier", 9), false),
        (written("stranger", "Wait", 11), false),
        (written("friend", " \n", 11), false),
        (written("daemon", &marked("Done"), 11), false),
        (approval("friend", 11), false),
    ] {
        assert_eq!(approvers(&[approval("maintainer", 10), other.clone()]).is_empty(), holds_up, "{other:?}");
    }
}

#[test]
fn an_admitted_comment_holds_a_merge_up_until_someone_approves_again() {
    let (mut read, wait) = (Read::plain(), written("stranger", "Wait", 11));
    remember_outsider(&mut read.session, &wait, Some("maintainer"));
    let mut all = vec![(pull_request(), approval("maintainer", 10)), (CommentLocation::Issue, wait)];
    assert_eq!(read.decide(|check| check.merge_approvers(&all, &pull_request(), "head")), NOBODY);
    all.push((pull_request(), approval("colleague", 12)));
    assert_eq!(read.decide(|check| check.merge_approvers(&all, &pull_request(), "head")), ["colleague", "maintainer"]);
}

#[test]
fn an_outsider_cannot_hide_an_edit_behind_a_thumbs_up_of_their_own() {
    let mut read = liked_by(actor("maintainer"));
    remember_outsider(&mut read.session, &hint(None), None);
    read.thumbs_up.push(ThumbsUp { by: actor("stranger").unwrap(), at: at(40) });
    assert_eq!(admitter(&read, hint(Some(40))), None);
}

#[test]
fn an_admission_does_not_cover_a_text_that_was_crafted_to_have_the_same_checksum() {
    let [admitted, crafted] = ["Try qomsomqw", "Try himktuqw"];
    assert_eq!(text::checksum(admitted), text::checksum(crafted));
    let changed = |body: &str, second| Activity { body: body.into(), ..hint(Some(second)) };
    let mut read = liked_by(actor("maintainer"));
    remember_outsider(&mut read.session, &changed(admitted, 5), Some("maintainer"));
    assert_eq!([admitted, crafted].map(|body| admitter(&read, changed(body, 40)).is_some()), [true, false]);
}
