//! Slack's Web API, its server for files, and Socket Mode.

mod events;
mod files;
mod markup;
mod methods;
mod shapes;

pub(super) use events::{admit, announce, greet, hear};
pub(super) use files::transfer;
pub(super) use markup::{as_sent, decode_entities, pings_channel};
pub(super) use methods::{answer, rate_limited};
pub(super) use shapes::timestamp;
