//! The server's end of a WebSocket.

use std::sync::{Arc, Mutex};

use futures_util::{SinkExt, StreamExt};
use hyper::upgrade::OnUpgrade;
use hyper_util::rt::TokioIo;
use serde_json::Value;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio_tungstenite::WebSocketStream;
use tokio_tungstenite::tungstenite::Message;
use tokio_tungstenite::tungstenite::handshake::derive_accept_key;
use tokio_tungstenite::tungstenite::protocol::Role;

use super::world::World;
use super::{Platform, mattermost, slack};
use crate::lock;
use crate::server::{Reply, Request};

/// Dropping it closes the socket.
pub(super) struct Link {
    pub id: String,
    /// Absent until the client has shown a token.
    pub bot: Option<String>,
    pub events_sent: u64,
    pub is_deaf: bool,
    outbox: UnboundedSender<String>,
}

impl Link {
    pub fn send(&self, frame: Value) {
        let _ = self.outbox.send(frame.to_string());
    }
}

pub(super) fn accept(
    shared: &Arc<Mutex<World>>,
    world: &mut World,
    mut request: Request,
    bot: Option<String>,
) -> Reply {
    let Some(upgrade) = request.head.extensions.remove::<OnUpgrade>() else { return Reply::text(400, "no upgrade") };
    let (outbox, frames) = unbounded_channel();
    let mut link = Link { id: world.new_id('L'), bot, events_sent: 0, is_deaf: false, outbox };
    match world.platform {
        Platform::Mattermost => mattermost::greet(&mut link),
        Platform::Slack => slack::greet(&link),
    }
    let (shared, id) = (shared.clone(), link.id.clone());
    world.links.push(link);
    tokio::spawn(async move {
        relay(&shared, &id, upgrade, frames).await;
        lock(&shared).links.retain(|link| link.id != id);
    });
    let key = derive_accept_key(request.header("sec-websocket-key").unwrap_or_default().as_bytes());
    let switching = Reply { status: 101, headers: Vec::new(), body: Vec::new(), rest: None };
    switching.with("connection", "Upgrade").with("upgrade", "websocket").with("sec-websocket-accept", key)
}

async fn relay(
    world: &Mutex<World>,
    link: &str,
    upgrade: OnUpgrade,
    mut frames: UnboundedReceiver<String>,
) -> Option<()> {
    let mut socket = WebSocketStream::from_raw_socket(TokioIo::new(upgrade.await.ok()?), Role::Server, None).await;
    loop {
        tokio::select! {
            frame = frames.recv() => socket.send(Message::text(frame?)).await.ok()?,
            frame = socket.next() => {
                let Message::Text(text) = frame?.ok()? else { continue };
                let (frame, world) = (serde_json::from_str(&text).ok()?, &mut *lock(world));
                match world.platform {
                    Platform::Mattermost => mattermost::hear(world, link, &frame),
                    Platform::Slack => slack::hear(world, &frame),
                }
            }
        }
    }
}
