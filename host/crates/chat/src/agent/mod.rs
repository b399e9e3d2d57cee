//! One open conversation in the Copilot process.

mod admin;
mod ask_agent;
mod happening;
pub mod models;
mod recipe;
mod requests;
mod seat;
mod tools;

use copilotd_agent::copilot::{Incoming, Server};
pub use happening::{Happening, lacks_model};
pub use recipe::Recipe;
pub use seat::{Role, Seat};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
pub use tools::names as tool_names;

pub struct Conversation {
    pub id: String,
    pub recipe: Recipe,
    server: Server,
    happenings: mpsc::UnboundedReceiver<Happening>,
    _attending: JoinSet<()>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum History {
    None,
    Resumed,
    /// It was to be resumed, but Copilot does not have it.
    Lost,
}

impl Conversation {
    pub async fn open(seat: Seat, recipe: Recipe, id: String, is_new: bool) -> Result<(Conversation, History), String> {
        let server = seat.hub.copilot().await?;
        let (sender, happenings) = mpsc::unbounded_channel();
        let mut attending = JoinSet::new();
        attending.spawn(attend(seat, server.clone(), id.clone(), server.listen(&id), sender));
        let conversation = Conversation { id, recipe, server, happenings, _attending: attending };
        let open = |method| conversation.call(method, conversation.recipe.params.clone());
        let history = match if is_new { None } else { Some(open("resume").await) } {
            Some(Ok(_)) => History::Resumed,
            Some(Err(why)) if why.contains("Session not found") => open("create").await.map(|_| History::Lost)?,
            Some(Err(why)) => return Err(format!("{why}. `!new` starts another conversation")),
            None => open("create").await.map(|_| History::None)?,
        };
        match &conversation.recipe.persona {
            Some(name) => conversation.call("agent.select", json!({ "name": name })).await?,
            None => conversation.call("agent.deselect", json!({})).await?,
        };
        Ok((conversation, history))
    }

    /// `method` is one of those under `session.`.
    pub async fn call(&self, method: &str, mut params: Value) -> Result<Value, String> {
        params["sessionId"] = self.id.as_str().into();
        self.server.call(&format!("session.{method}"), params).await
    }

    pub fn is_alive(&self) -> bool {
        self.server.is_alive()
    }

    /// `None` once the process has died.
    pub async fn next(&mut self) -> Option<Happening> {
        self.happenings.recv().await
    }

    pub fn next_if_any(&mut self) -> Option<Happening> {
        self.happenings.try_recv().ok()
    }

    /// It can be opened again.
    pub async fn close(&self) {
        for method in ["abort", "detach"] {
            let _ = self.call(method, json!({})).await;
        }
    }
}

/// Answers whatever Copilot waits for, each in a task of its own, and passes the rest on.
async fn attend(
    seat: Seat,
    server: Server,
    id: String,
    mut incoming: mpsc::UnboundedReceiver<Incoming>,
    happenings: mpsc::UnboundedSender<Happening>,
) {
    let (mut of_this_turn, mut hooks) = (JoinSet::new(), JoinSet::new());
    while let Some(item) = incoming.recv().await {
        while of_this_turn.try_join_next().or(hooks.try_join_next()).is_some() {}
        let (seat, server, id) = (seat.clone(), server.clone(), id.clone());
        match item {
            Incoming::Request { id: request, method, params } => {
                let tasks = if method == "hooks.invoke" { &mut hooks } else { &mut of_this_turn };
                tasks.spawn(async move { server.respond(request, seat.answer(&method, params).await) });
            }
            Incoming::Event(mut event) => match event["type"].as_str() {
                Some(kind @ ("permission.requested" | "external_tool.requested")) => {
                    let is_permission = kind == "permission.requested";
                    let data = event["data"].take();
                    of_this_turn.spawn(async move {
                        let (method, result) = match is_permission {
                            true => (
                                "session.permissions.handlePendingPermissionRequest",
                                seat.judge(&data["permissionRequest"]).await,
                            ),
                            false => ("session.tools.handlePendingToolCall", tools::call(&seat, &data).await),
                        };
                        let _ = server
                            .call(method, json!({ "sessionId": id, "requestId": data["requestId"], "result": result }))
                            .await;
                    });
                }
                Some("abort") if event["agentId"].is_null() => of_this_turn.abort_all(),
                _ => drop(Happening::of(&event).map(|happening| happenings.send(happening))),
            },
        }
    }
}
