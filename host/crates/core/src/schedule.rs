//! When something recurs: a rule's issue, or a task in chat.

use std::fmt;
use std::time::Duration;

use croner::Cron;
use croner::parser::{CronParser, FixedTimeRule, Year};
use jiff::tz::{TimeZone, TimeZoneDatabase};
use serde::{Deserialize, Serialize};

use crate::{Session, SessionOutcome, Timestamp};

/// A turn that lies further ahead was taken under a wrong clock.
const MAX_CLOCK_SETBACK: Duration = Duration::from_secs(24 * 60 * 60);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Schedule {
    Cron { pattern: String, time_zone: String },
    Once(Timestamp),
}

/// The issue that a rule opens in each of its repositories.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ScheduledIssue {
    pub schedule: Schedule,
    pub title: String,
    pub body: String,
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ScheduleError {
    #[error("`{0}` is no cron pattern ({1}); write minute, hour, day, month and weekday, as in `30 2 * * 1-5`")]
    Pattern(String, String),
    #[error("`{0}` is no time zone; write it as in `Europe/Berlin` or `UTC`")]
    TimeZone(String),
    #[error("`{0}` is no time; write it as in `2030-01-31T09:00`")]
    Time(String),
}

impl Schedule {
    pub fn cron(pattern: &str, time_zone: &str) -> Result<Schedule, ScheduleError> {
        parse(pattern).and(zone(time_zone))?;
        let schedule = Schedule::Cron { pattern: pattern.trim().into(), time_zone: time_zone.trim().into() };
        let never = || ScheduleError::Pattern(pattern.into(), "no day fits it".into());
        schedule.next_after(Timestamp::default()).map(|_| schedule.clone()).ok_or_else(never)
    }

    /// `time_zone` counts only if `time` has no offset.
    pub fn once(time: &str, time_zone: &str) -> Result<Schedule, ScheduleError> {
        let zone = zone(time_zone)?;
        let local = || zone.to_timestamp(time.trim().parse().ok()?).ok();
        let instant = time.trim().parse::<jiff::Timestamp>().ok().or_else(local);
        instant.map(|it| Schedule::Once(Timestamp(it.as_millisecond()))).ok_or(ScheduleError::Time(time.into()))
    }

    /// The turn that follows one taken at `last`. If that is past, it stands for all the turns that were missed.
    pub fn next_turn(&self, last: Timestamp, now: Timestamp) -> Option<Timestamp> {
        self.next_after(if last.since(now) > MAX_CLOCK_SETBACK { now - Duration::from_secs(60) } else { last })
    }

    /// When the clocks change, a fixed time that comes twice counts once, and one that is skipped counts at the change.
    fn next_after(&self, time: Timestamp) -> Option<Timestamp> {
        match self {
            Schedule::Once(at) => Some(*at).filter(|at| *at > time),
            Schedule::Cron { pattern, time_zone } => {
                let from = jiff::Timestamp::from_second(time.0.div_euclid(1000))
                    .ok()?
                    .to_zoned_datetime(zone(time_zone).ok()?);
                let next = parse(pattern).ok()?.find_next_occurrence(&from, false).ok()?;
                Some(Timestamp(next.timestamp().as_millisecond()))
            }
        }
    }
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Schedule::Cron { pattern, time_zone } => write!(f, "`{pattern}` in {time_zone}"),
            Schedule::Once(at) => write!(f, "once, at {at}"),
        }
    }
}

fn parse(pattern: &str) -> Result<Cron, ScheduleError> {
    let parser = CronParser::builder().year(Year::Disallowed).fixed_time_rule(FixedTimeRule::NoWildcard).build();
    parser.parse(pattern).map_err(|error| ScheduleError::Pattern(pattern.into(), error.to_string()))
}

/// The zones are built in, so that all machines of a fleet agree.
fn zone(name: &str) -> Result<TimeZone, ScheduleError> {
    TimeZoneDatabase::bundled().get(name.trim()).map_err(|_| ScheduleError::TimeZone(name.into()))
}

impl Session {
    /// Whether the agent has ended the session with nothing to offer and nothing to propose.
    pub fn had_nothing_to_do(&self) -> bool {
        self.ending().is_some_and(|ending| ending.outcome == SessionOutcome::CompletedByAgent)
            && self.review.is_none()
            && self.conversation.planning.versions == 0
    }
}
