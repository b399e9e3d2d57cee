//! Mattermost's API v4, with one team called `acme`.

mod events;
mod mentions;
mod rest;
mod shapes;

pub(super) use events::{admit, announce, greet, hear};
pub(super) use mentions::pings_channel;
pub(super) use rest::{answer, rate_limited};
