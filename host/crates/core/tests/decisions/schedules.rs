//! When a schedule's turns come.

use copilotd_core::*;

use crate::scenario::*;

fn time(text: &str) -> Timestamp {
    let Ok(Schedule::Once(at)) = Schedule::once(text, "UTC") else { panic!("{text}") };
    at
}

fn assert_turns(pattern: &str, from: &str, expected: &[&str]) {
    let schedule = Schedule::cron(pattern, "Europe/Berlin").unwrap();
    let turns = std::iter::successors(Some(time(from)), |last| schedule.next_turn(*last, *last)).skip(1);
    assert_eq!(Vec::from_iter(turns.take(expected.len())), Vec::from_iter(expected.iter().map(|it| time(it))));
}

#[test]
fn a_nightly_time_has_one_turn_in_the_nights_when_the_clocks_change() {
    // In Berlin, 02:30 is skipped on 28 March 2027, and comes twice on 31 October.
    assert_turns("30 2 * * *", "2027-03-27T00:00", &["2027-03-27T01:30", "2027-03-28T01:00", "2027-03-29T00:30"]);
    assert_turns("30 2 * * *", "2027-10-30T00:00", &["2027-10-30T00:30", "2027-10-31T00:30", "2027-11-01T01:30"]);
    // A turn that is taken late, in the repeated hour, is the same turn.
    assert_turns("30 2 * * *", "2027-10-31T01:10", &["2027-11-01T01:30"]);
    assert_turns("0 * * * *", "2027-10-30T23:30", &["2027-10-31T00:00", "2027-10-31T01:00", "2027-10-31T02:00"]);
}

#[test]
fn a_clock_that_is_set_back_repeats_no_turn_and_one_that_was_years_ahead_blocks_none() {
    let (nightly, now) = (Schedule::cron("@daily", "utc").unwrap(), time("2027-01-01T23:00"));
    assert_eq!(nightly.next_turn(time("2027-01-02T00:00"), now), Some(time("2027-01-03T00:00")));
    assert_eq!(nightly.next_turn(time("2037-01-02T00:00"), now), Some(time("2027-01-02T00:00")));
}

#[test]
fn a_mistake_is_named() {
    for pattern in ["", "nightly", "30 2 * *", "61 2 * * *", "0 0 30 2 *"] {
        assert!(matches!(Schedule::cron(pattern, "UTC"), Err(ScheduleError::Pattern(..))), "{pattern}");
    }
    assert_eq!(Schedule::cron("@daily", "Berlin"), Err(ScheduleError::TimeZone("Berlin".into())));
    assert_eq!(Schedule::once("2027-07-01T09:00", "Europe/Berlin"), Schedule::once("2027-07-01T07:00Z", "Asia/Tokyo"));
}

#[test]
fn a_turn_more_than_a_day_ahead_is_not_believed_and_the_present_minutes_turn_is_taken() {
    let (hourly, now) = (Schedule::cron("@hourly", "UTC").unwrap(), time("2027-01-01T12:00:30"));
    assert_eq!(hourly.next_turn(time("2027-01-02T12:00:30"), now), Some(time("2027-01-02T13:00")));
    assert_eq!(hourly.next_turn(time("2027-01-02T12:00:31"), now), Some(time("2027-01-01T12:00")));
}

#[test]
fn a_single_time_has_one_turn_even_if_it_was_missed() {
    let (at, now) = (time("2027-01-01T09:00"), time("2027-01-05T00:00"));
    let turns = [at - MINUTE, at, at + MINUTE].map(|last| Schedule::Once(at).next_turn(last, now));
    assert_eq!(turns, [Some(at), None, None]);
}

#[test]
fn a_schedule_is_shown_with_its_zone() {
    let (cron, once) =
        (Schedule::cron(" 30 2 * * 1-5", "Europe/Berlin"), Schedule::once("2027-07-01T09:00", "Europe/Berlin"));
    assert_eq!(cron.unwrap().to_string(), "`30 2 * * 1-5` in Europe/Berlin");
    assert_eq!(once.unwrap().to_string(), "once, at 2027-07-01T07:00:00Z");
}

#[test]
fn a_turn_had_nothing_to_do_only_if_its_agent_ended_it_without_an_offer_or_a_proposal() {
    let (mut done, mut closed) = (Scenario::running(), Scenario::running());
    assert!(!done.session.had_nothing_to_do());
    done.sign_off(AgentSignal::Complete);
    done.observe(|_| {});
    assert!(done.session.had_nothing_to_do());
    closed.unmatch();
    let offered = Session { review: Some(Review::PullRequest { id: "90".into(), url: None }), ..done.session.clone() };
    let mut proposed = done.session;
    proposed.conversation.planning.versions = 1;
    assert_eq!([closed.session, offered, proposed].map(|session| session.had_nothing_to_do()), [false; 3]);
}
