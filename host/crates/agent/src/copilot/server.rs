//! `copilot --server --stdio`: JSON-RPC in frames with a `Content-Length`. One process holds many conversations.

use std::collections::HashMap;
use std::io;
use std::process::Stdio;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use copilotd_system::processes::{self, RUN_VARIABLE};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout, Command};
use tokio::sync::{Notify, mpsc, oneshot};
use tokio::time::timeout;

use super::PROGRAM;

/// Opening a conversation waits for its MCP servers.
const PATIENCE: Duration = Duration::from_secs(90);
const PING_PATIENCE: Duration = Duration::from_secs(10);
const LARGEST_FRAME: u64 = 256 << 20;
const GONE: &str = "the Copilot process has ended";

/// The process ends when the last clone is dropped, which closes its input.
#[derive(Clone)]
pub struct Server {
    outgoing: mpsc::UnboundedSender<Value>,
    routes: Arc<Mutex<Routes>>,
    given_up: Arc<Notify>,
}

/// What Copilot sends for one conversation.
pub enum Incoming {
    Event(Value),
    /// It waits for [`Server::respond`].
    Request {
        id: Value,
        method: String,
        params: Value,
    },
}

#[derive(Default)]
struct Routes {
    last_id: u64,
    calls: HashMap<u64, oneshot::Sender<Result<Value, String>>>,
    conversations: HashMap<String, mpsc::UnboundedSender<Incoming>>,
    is_closed: bool,
}

fn lock(routes: &Mutex<Routes>) -> MutexGuard<'_, Routes> {
    routes.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Server {
    pub fn command() -> Command {
        let mut command = Command::from(copilotd_system::command(PROGRAM));
        // Away from any repository, whose hooks it would run.
        command.args(["--server", "--stdio"]).current_dir("/");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        command
    }

    /// Everything that it starts carries `mark`, by which [`Server::sweep`] finds it.
    pub async fn start_marked(mut command: Command, mark: &str) -> Result<Server, String> {
        Server::sweep(mark).await;
        command.env(RUN_VARIABLE, mark);
        copilotd_system::keep_from_terminal(&mut command);
        Server::start(command).await
    }

    pub async fn sweep(mark: &str) {
        processes::sweep(mark).await;
    }

    pub async fn start(mut command: Command) -> Result<Server, String> {
        let mut child = command.spawn().map_err(|error| format!("`{PROGRAM}` cannot be run: {error}"))?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).ok_or(GONE)?;
        let (outgoing, queue) = mpsc::unbounded_channel();
        let server = Server { outgoing, routes: Arc::default(), given_up: Arc::default() };
        let (routes, replies, given_up) = (server.routes.clone(), server.outgoing.downgrade(), server.given_up.clone());
        tokio::spawn(write_all(input, queue));
        tokio::spawn(async move {
            let mut output = BufReader::new(output);
            while let Some(message) =
                tokio::select! { frame = read_frame(&mut output) => frame.ok(), () = given_up.notified() => None }
            {
                if let Some((refusal, replies)) = lock(&routes).deliver(message).zip(replies.upgrade()) {
                    let _ = replies.send(refusal);
                }
            }
            *lock(&routes) = Routes { is_closed: true, ..Routes::default() };
            let _ = child.kill().await;
        });
        server.call("connect", json!({})).await?;
        Ok(server)
    }

    pub fn is_alive(&self) -> bool {
        !lock(&self.routes).is_closed
    }

    /// The receiver ends when the process does.
    pub fn listen(&self, conversation: &str) -> mpsc::UnboundedReceiver<Incoming> {
        let (sender, receiver) = mpsc::unbounded_channel();
        let mut routes = lock(&self.routes);
        routes.conversations.retain(|_, listener| !listener.is_closed());
        if !routes.is_closed {
            routes.conversations.insert(conversation.into(), sender);
        }
        receiver
    }

    /// A process that no longer answers at all is ended, so that another can take its place.
    pub async fn call(&self, method: &str, params: Value) -> Result<Value, String> {
        if let Ok(answer) = timeout(PATIENCE, self.ask(method, params)).await {
            return answer;
        }
        if timeout(PING_PATIENCE, self.ask("ping", json!({}))).await.is_err() {
            self.given_up.notify_one();
        }
        Err(format!("Copilot did not answer `{method}`"))
    }

    async fn ask(&self, method: &str, params: Value) -> Result<Value, String> {
        let (sender, answer) = oneshot::channel();
        {
            let mut routes = lock(&self.routes);
            if routes.is_closed {
                return Err(GONE.into());
            }
            routes.last_id += 1;
            let id = routes.last_id;
            routes.calls.insert(id, sender);
            let _ = self.outgoing.send(json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }));
        }
        answer.await.map_err(|_| GONE)?
    }

    pub fn respond(&self, id: Value, result: Value) {
        let _ = self.outgoing.send(json!({ "jsonrpc": "2.0", "id": id, "result": result }));
    }
}

impl Routes {
    /// Returns the reply to a request that nobody listens for.
    fn deliver(&mut self, mut message: Value) -> Option<Value> {
        let (id, mut params) = (message["id"].take(), message["params"].take());
        let Some(method) = message["method"].as_str().map(String::from) else {
            let said = message["error"]["message"].as_str();
            let error =
                said.map(|said| said.split_once("failed with message: ").map_or(said, |(_, cause)| cause).to_owned());
            let _ = self.calls.remove(&id.as_u64()?)?.send(error.map_or(Ok(message["result"].take()), Err));
            return None;
        };
        let listener = params["sessionId"].as_str().and_then(|conversation| self.conversations.get(conversation));
        if id.is_null() {
            let _ = listener.filter(|_| method == "session.event")?.send(Incoming::Event(params["event"].take()));
            return None;
        }
        let refusal =
            json!({ "jsonrpc": "2.0", "id": id, "error": { "code": -32601, "message": "nobody handles this" } });
        listener
            .is_none_or(|listener| listener.send(Incoming::Request { id, method, params }).is_err())
            .then_some(refusal)
    }
}

async fn write_all(mut input: ChildStdin, mut queue: mpsc::UnboundedReceiver<Value>) -> io::Result<()> {
    while let Some(message) = queue.recv().await.map(|message| message.to_string()) {
        input.write_all(format!("Content-Length: {}\r\n\r\n{message}", message.len()).as_bytes()).await?;
    }
    Ok(())
}

async fn read_frame(output: &mut BufReader<ChildStdout>) -> io::Result<Value> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if (&mut *output).take(4096 - head.len() as u64).read_line(&mut head).await? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
    }
    let length = head.lines().find_map(|line| line.strip_prefix("Content-Length:")?.trim().parse().ok());
    let mut body = Vec::new();
    let length = length.filter(|length| *length <= LARGEST_FRAME).ok_or(io::ErrorKind::InvalidData)?;
    output.take(length).read_to_end(&mut body).await?;
    Ok(parse(&String::from_utf8_lossy(&body)))
}

/// JavaScript writes half of an emoji as an escape that no Rust string can hold, and Copilot may wait for an answer.
fn parse(frame: &str) -> Value {
    let mended = || {
        let halves = ["8", "9", "a", "b", "c", "d", "e", "f"];
        let mend = |part: &str| {
            halves.iter().fold(part.to_owned(), |part, digit| part.replace(&format!(r"\ud{digit}"), r"\ue0"))
        };
        serde_json::from_str(&frame.split(r"\\").map(mend).collect::<Vec<_>>().join(r"\\")).ok()
    };
    serde_json::from_str(frame).ok().or_else(mended).filter(Value::is_object).unwrap_or_else(|| json!({}))
}

#[cfg(test)]
mod tests {
    #[test]
    fn half_of_an_emoji_costs_only_itself() {
        assert_eq!(super::parse(r#"{"a": "x\ud83d \\ud83d"}"#)["a"], "x\u{e03d} \\ud83d");
    }
}
