//! What every request goes through on both platforms: the log, outages and rate limits.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::world::World;
use super::{Platform, Recorded, mattermost, slack, socket};
use crate::lock;
use crate::server::{Reply, Request};

pub(super) struct Call {
    pub request: Recorded,
    pub parameters: Value,
    pub token: Option<String>,
}

impl Call {
    /// Empty when it is absent.
    pub fn text(&self, name: &str) -> &str {
        self.parameters[name].as_str().unwrap_or_default()
    }

    pub fn not_modelled(&self) -> Reply {
        Reply::text(501, &format!("the stand-in does not model {} {}", self.request.method, self.request.path))
    }
}

#[derive(Default)]
pub(super) struct Limit {
    /// In seconds, for the next post.
    pub armed: Option<u64>,
    /// Which token, and until when.
    running: Option<(Option<String>, Instant)>,
    pub ignored: usize,
}

impl Limit {
    /// The seconds to wait, if the call is refused.
    fn refusal(&mut self, call: &Call) -> Option<u64> {
        let is_post = matches!(call.request.path.as_str(), "/api/v4/posts" | "/api/chat.postMessage");
        if let Some(seconds) = self.armed.take_if(|_| is_post) {
            self.running = Some((call.token.clone(), Instant::now() + Duration::from_secs(seconds)));
            return Some(seconds);
        }
        let (_, end) = self.running.as_ref().filter(|(token, _)| *token == call.token)?;
        let left = end.checked_duration_since(Instant::now())?;
        self.ignored += 1;
        Some(left.as_secs() + 1)
    }
}

pub(super) fn answer(shared: &Arc<Mutex<World>>, request: Request, is_for_files: bool) -> Reply {
    let recorded = Recorded::of(&request);
    let token = request.header("authorization").and_then(|value| value.split_once(' '));
    let token = token.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token.into());
    let call = Call { parameters: recorded.parameters(), request: recorded, token };
    let is_handshake = request.header("sec-websocket-key").is_some();

    let world = &mut *lock(shared);
    world.log.push(call.request.clone());
    world.connection_attempts += usize::from(is_handshake || world.is_down);
    if world.is_down {
        return Reply::text(503, "Service Unavailable");
    }
    let is_origin = request.header("host").is_some_and(|host| world.files_origin_url.ends_with(host));
    if world.is_grid && is_for_files && !is_origin && call.request.method == "GET" {
        return Reply::text(302, "").with("location", format!("{}{}", world.files_origin_url, call.request.path));
    }
    if is_handshake {
        let admitted = match world.platform {
            Platform::Mattermost => mattermost::admit(world, &call),
            Platform::Slack => slack::admit(world, &call),
        };
        return admitted.map_or_else(|refusal| refusal, |bot| socket::accept(shared, world, request, bot));
    }
    match (world.platform, world.limit.refusal(&call)) {
        (Platform::Mattermost, Some(seconds)) => mattermost::rate_limited(seconds),
        (Platform::Mattermost, None) => mattermost::answer(world, &call).unwrap_or_else(|refusal| refusal),
        (Platform::Slack, Some(seconds)) => slack::rate_limited(seconds),
        (Platform::Slack, None) if is_for_files => slack::transfer(world, &call),
        (Platform::Slack, None) => slack::answer(world, &call),
    }
}
