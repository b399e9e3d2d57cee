//! Reads Codex's errors about its account. They have no kind, only a message.

use chrono::{Local, NaiveDate, NaiveDateTime, NaiveTime};
use copilotd_core::Timestamp;

const SIGNS: [&str; 11] = [
    "401 unauthorized",
    "402 payment",
    "429 too many",
    "usage limit",
    "rate limit exceeded",
    "quota exceeded",
    "out of credits",
    "spend cap",
    "spend limit",
    "upgrade to plus",
    "sign in again",
];

pub fn is_about_account(message: &str) -> bool {
    SIGNS.iter().any(|sign| message.to_lowercase().contains(sign))
}

/// When the message says to try again. Codex writes local time, cut to the minute.
pub fn reset_in(message: &str) -> Option<Timestamp> {
    let time = local_reset(message, Local::now().date_naive())?.and_local_timezone(Local).latest()?;
    Some(Timestamp(time.timestamp_millis() + 60_000))
}

fn local_reset(message: &str, today: NaiveDate) -> Option<NaiveDateTime> {
    let time = message.rsplit_once("ry again at ")?.1.trim_end_matches('.');
    let Some((day, rest)) = time.split_once(", ") else {
        return NaiveTime::parse_from_str(time, "%I:%M %p").ok().map(|time| today.and_time(time));
    };
    let without_ordinal = day.trim_end_matches(char::is_alphabetic);
    NaiveDateTime::parse_from_str(&format!("{without_ordinal} {rest}"), "%b %d %Y %I:%M %p").ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reset_is_read_with_and_without_its_day() {
        let reset = |message| local_reset(message, "2027-01-01".parse().unwrap()).map(|time| time.to_string());
        assert_eq!(reset("No more. Try again at 4:47 PM.").unwrap(), "2027-01-01 16:47:00");
        assert_eq!(reset("Upgrade, or try again at Jan 4th, 2027 3:47 AM.").unwrap(), "2027-01-04 03:47:00");
        assert_eq!(reset("No more. Try again later."), None);
    }
}
