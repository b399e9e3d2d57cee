//! When a schedule's turns come.

use copilotd_core::*;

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
