//! Times and days.

use std::time::{Duration, UNIX_EPOCH};

use copilotd_core::*;

/// The midnight with which 2027 begins.
const NEW_YEAR: Timestamp = Timestamp(1_798_761_600_000);

#[test]
fn a_time_is_shown_to_the_second_and_one_out_of_range_as_the_nearest_that_can_be() {
    assert_eq!(
        [NEW_YEAR + Duration::from_millis(61_999), Timestamp(-1), Timestamp(i64::MAX)].map(|time| time.to_string()),
        ["2027-01-01T00:01:01Z", "1970-01-01T00:00:00Z", "9999-12-31T23:59:59Z"]
    );
}

#[test]
fn the_systems_time_is_kept_to_the_millisecond() {
    assert_eq!(Timestamp::from(UNIX_EPOCH + Duration::from_micros(1_234_567)), Timestamp(1234));
}

#[test]
fn a_day_begins_at_midnight_utc() {
    assert_eq!(Day::of(NEW_YEAR).start(), NEW_YEAR);
    assert_eq!(Day::of(NEW_YEAR - Duration::from_millis(1)).start().to_string(), "2026-12-31T00:00:00Z");
}

#[test]
fn the_last_days_include_today() {
    let first = |count| Day::of(NEW_YEAR).first_of_last(count).start().to_string();
    assert_eq!([first(1), first(30)], ["2027-01-01T00:00:00Z", "2026-12-03T00:00:00Z"]);
}
