//! `copilot --server --stdio`: JSON-RPC in frames with a `Content-Length`. One process holds many conversations.

use std::collections::HashMap;
use std::io;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use copilotd_system::processes::{self, RUN_VARIABLE};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStdin, ChildStdout, Command};
use tokio::sync::{Notify, mpsc, oneshot};
use tokio::time::timeout;

use super::PROGRAM;

/// Opening a conversation waits for its MCP servers.
const CALL_TIMEOUT: Duration = Duration::from_secs(90);
const PING_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_FRAME_BYTES: u64 = 256 << 20;
const PROCESS_ENDED: &str = "the Copilot process has ended";

/// A client of one Copilot process. The process ends when the last clone is dropped, which closes its input.
#[derive(Clone)]
pub struct CopilotServer {
    outgoing: mpsc::UnboundedSender<Value>,
    router: Arc<Mutex<RpcRouter>>,
    kill_request: Arc<Notify>,
}

/// What Copilot sends for one conversation.
pub enum CopilotMessage {
    Event(Value),
    /// Copilot waits for [`CopilotServer::respond`].
    Request {
        id: Value,
        method: String,
        params: Value,
    },
}

/// Where each message from Copilot goes: to a pending call, or to a conversation's listener.
#[derive(Default)]
struct RpcRouter {
    last_id: u64,
    calls: HashMap<u64, oneshot::Sender<Result<Value>>>,
    conversations: HashMap<String, mpsc::UnboundedSender<CopilotMessage>>,
    is_closed: bool,
}

impl CopilotServer {
    pub fn command() -> Command {
        let mut command = Command::from(copilotd_system::command(PROGRAM));
        // Away from any repository, whose hooks it would run.
        command.args(["--server", "--stdio"]).current_dir("/");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        command
    }

    /// Ends what an earlier server with this `mark` left behind, and marks every process that the new one starts.
    pub async fn start_marked(mut command: Command, mark: &str) -> Result<Self> {
        processes::end_marked(mark).await;
        command.env(RUN_VARIABLE, mark);
        copilotd_system::keep_from_terminal(&mut command);
        Self::start(command).await
    }

    pub async fn start(mut command: Command) -> Result<Self> {
        let mut child = command.spawn().with_context(|| format!("`{PROGRAM}` cannot be run"))?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).context(PROCESS_ENDED)?;
        let (outgoing, queue) = mpsc::unbounded_channel();
        let server = Self { outgoing, router: Arc::default(), kill_request: Arc::default() };
        let (router, replies, kill_request) =
            (server.router.clone(), server.outgoing.downgrade(), server.kill_request.clone());
        tokio::spawn(write_all(input, queue));
        tokio::spawn(async move {
            let mut output = BufReader::new(output);
            while let Some(message) =
                tokio::select! { frame = read_frame(&mut output) => frame.ok(), () = kill_request.notified() => None }
            {
                if let Some((refusal, replies)) = router.lock().deliver(message).zip(replies.upgrade()) {
                    let _ = replies.send(refusal);
                }
            }
            *router.lock() = RpcRouter { is_closed: true, ..RpcRouter::default() };
            let _ = child.kill().await;
        });
        server.call("connect", json!({})).await?;
        Ok(server)
    }

    pub fn is_alive(&self) -> bool {
        !self.router.lock().is_closed
    }

    /// The receiver ends when the process does.
    pub fn listen(&self, conversation: &str) -> mpsc::UnboundedReceiver<CopilotMessage> {
        let (sender, receiver) = mpsc::unbounded_channel();
        let mut router = self.router.lock();
        router.conversations.retain(|_, listener| !listener.is_closed());
        if !router.is_closed {
            router.conversations.insert(conversation.into(), sender);
        }
        receiver
    }

    /// A process that no longer answers at all is ended, so that another can take its place.
    pub async fn call(&self, method: &str, params: Value) -> Result<Value> {
        if let Ok(answer) = timeout(CALL_TIMEOUT, self.ask(method, params)).await {
            return answer;
        }
        if timeout(PING_TIMEOUT, self.ask("ping", json!({}))).await.is_err() {
            self.kill_request.notify_one();
        }
        bail!("Copilot did not answer `{method}`")
    }

    async fn ask(&self, method: &str, params: Value) -> Result<Value> {
        let (sender, answer) = oneshot::channel();
        {
            let mut router = self.router.lock();
            ensure!(!router.is_closed, PROCESS_ENDED);
            router.last_id += 1;
            let id = router.last_id;
            router.calls.insert(id, sender);
            let _ = self.outgoing.send(json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }));
        }
        answer.await.ok().context(PROCESS_ENDED)?
    }

    pub fn respond(&self, id: Value, result: Value) {
        let _ = self.outgoing.send(json!({ "jsonrpc": "2.0", "id": id, "result": result }));
    }
}

impl RpcRouter {
    /// Returns the reply to a request that nobody listens for.
    fn deliver(&mut self, mut message: Value) -> Option<Value> {
        let (id, mut params) = (message["id"].take(), message["params"].take());
        let Some(method) = message["method"].as_str().map(String::from) else {
            let error = message["error"]["message"]
                .as_str()
                .map(|text| anyhow!("{}", text.split_once("failed with message: ").map_or(text, |(_, cause)| cause)));
            let _ = self.calls.remove(&id.as_u64()?)?.send(error.map_or(Ok(message["result"].take()), Err));
            return None;
        };
        let listener = params["sessionId"].as_str().and_then(|conversation| self.conversations.get(conversation));
        if id.is_null() {
            let _ = listener.filter(|_| method == "session.event")?.send(CopilotMessage::Event(params["event"].take()));
            return None;
        }
        let refusal =
            json!({ "jsonrpc": "2.0", "id": id, "error": { "code": -32601, "message": "nobody handles this" } });
        let request = CopilotMessage::Request { id, method, params };
        listener.is_none_or(|listener| listener.send(request).is_err()).then_some(refusal)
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
    let length = length.filter(|length| *length <= MAX_FRAME_BYTES).ok_or(io::ErrorKind::InvalidData)?;
    output.take(length).read_to_end(&mut body).await?;
    Ok(parse(&String::from_utf8_lossy(&body)))
}

/// JavaScript writes half of an emoji as an escape that no Rust string can hold, and Copilot may wait for an answer.
fn parse(frame: &str) -> Value {
    let repaired = || {
        let halves = ["8", "9", "a", "b", "c", "d", "e", "f"];
        let repair = |part: &str| {
            halves.iter().fold(part.to_owned(), |part, digit| part.replace(&format!(r"\ud{digit}"), r"\ue0"))
        };
        serde_json::from_str(&frame.split(r"\\").map(repair).collect::<Vec<_>>().join(r"\\")).ok()
    };
    serde_json::from_str(frame).ok().or_else(repaired).filter(Value::is_object).unwrap_or_else(|| json!({}))
}

#[cfg(test)]
mod tests {
    #[test]
    fn half_of_an_emoji_costs_only_itself() {
        assert_eq!(super::parse(r#"{"a": "x\ud83d \\ud83d"}"#)["a"], "x\u{e03d} \\ud83d");
    }
}
