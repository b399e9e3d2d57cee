//! JSON-RPC with the agent's process, one message on each line.

use std::io;
use std::process::Stdio;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};
use tokio::sync::mpsc::{self, Receiver, UnboundedSender};
use tokio::task::JoinHandle;

use super::event::print_line;

/// A longer line comes in pieces, none of which is a message.
const MAX_LINE_BYTES: u64 = 64 << 20;
const EXIT_TIMEOUT: Duration = Duration::from_secs(2);
const METHOD_NOT_FOUND: i64 = -32601;

pub(super) struct Connection {
    child: Child,
    outgoing: UnboundedSender<Value>,
    incoming: Receiver<String>,
    diagnostics: JoinHandle<()>,
    last_id: u64,
}

pub(super) enum Incoming {
    /// To the latest request.
    Response(Result<Value, RpcError>),
    Request {
        id: Value,
        method: String,
        params: Value,
    },
    Notification {
        method: String,
        params: Value,
    },
}

#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(super) struct RpcError {
    pub code: i64,
    pub message: String,
}

impl Connection {
    pub fn start(program: &str, args: &[String]) -> io::Result<Self> {
        let mut command = Command::from(copilotd_system::command(program));
        command.args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn()?;
        let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
        let ((mut stdin, stdout), stderr) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
        // Writing is a task of its own, since an agent may itself be writing while a long prompt fills the pipe.
        let (outgoing, mut unsent) = mpsc::unbounded_channel::<Value>();
        tokio::spawn(async move {
            while let Some(message) = unsent.recv().await
                && stdin.write_all(format!("{message}\n").as_bytes()).await.is_ok()
            {}
        });
        // Whole lines keep the agent's own output from landing inside an event.
        let mut printed = lines_of(stderr);
        let diagnostics = tokio::spawn(async move {
            while let Some(line) = printed.recv().await {
                print_line(&line);
            }
        });
        Ok(Self { child, outgoing, incoming: lines_of(stdout), diagnostics, last_id: 0 })
    }

    pub fn request(&mut self, method: &str, params: Value) {
        self.last_id += 1;
        self.send(json!({ "id": self.last_id, "method": method, "params": params }));
    }

    pub fn notify(&self, method: &str, params: Value) {
        self.send(json!({ "method": method, "params": params }));
    }

    pub fn respond(&self, id: Value, result: Value) {
        self.send(json!({ "id": id, "result": result }));
    }

    pub fn decline(&self, id: Value) {
        self.send(json!({ "id": id, "error": { "code": METHOD_NOT_FOUND, "message": "Method not found" } }));
    }

    fn send(&self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        let _ = self.outgoing.send(message);
    }

    /// `None` once the agent has exited. Dropping the future loses no message.
    pub async fn next(&mut self) -> Option<Incoming> {
        loop {
            let line = tokio::select! {
                line = self.incoming.recv() => line?,
                // A process that the agent has left behind may keep the pipe open.
                _ = self.child.wait() => tokio::time::timeout(EXIT_TIMEOUT, self.incoming.recv()).await.ok()??,
            };
            let mut message = serde_json::from_str::<Value>(&line).ok().filter(|it| it["jsonrpc"].is_string());
            let Some(message) = &mut message else {
                print_line(&line);
                continue;
            };
            let (id, params) = (message["id"].take(), message["params"].take());
            return Some(match message["method"].as_str().map(String::from) {
                Some(method) if id.is_null() => Incoming::Notification { method, params },
                Some(method) => Incoming::Request { id, method, params },
                // An error without an id is about a request that could not be read.
                None if id != self.last_id && !id.is_null() => continue,
                None if message["error"].is_object() => Incoming::Response(Err(RpcError::of(&message["error"]))),
                None => Incoming::Response(Ok(message["result"].take())),
            });
        }
    }

    /// Closes the agent's input, on which an agent saves its state and exits. Returns its exit code, if it does.
    pub async fn close(self) -> Option<i32> {
        let Connection { mut child, outgoing, diagnostics, .. } = self;
        drop(outgoing);
        let status = tokio::time::timeout(EXIT_TIMEOUT, child.wait()).await.ok()?.ok()?;
        let _ = tokio::time::timeout(EXIT_TIMEOUT, diagnostics).await;
        status.code()
    }
}

impl RpcError {
    fn of(error: &Value) -> Self {
        let texts = [&error["message"], &error["data"]["details"], &error["data"]];
        let message = Vec::from_iter(texts.into_iter().filter_map(Value::as_str)).join(": ");
        Self { code: error["code"].as_i64().unwrap_or_default(), message }
    }

    /// The protocol's code asks for a login. Gemini CLI passes on the model's HTTP status.
    pub fn is_about_account(&self) -> bool {
        matches!(self.code, -32000 | 401 | 402 | 403 | 429)
    }
}

fn lines_of(pipe: impl AsyncRead + Send + Unpin + 'static) -> Receiver<String> {
    let ((sender, receiver), mut reader) = (mpsc::channel(1), BufReader::new(pipe));
    tokio::spawn(async move {
        let mut line = Vec::new();
        while let Ok(1..) = (&mut reader).take(MAX_LINE_BYTES).read_until(b'\n', &mut line).await
            && sender.send(String::from_utf8_lossy(&line).trim_end().into()).await.is_ok()
        {
            line.clear();
        }
    });
    receiver
}
