//! Where the agents of one installation call in, each to be handed to whoever waits for its session.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

/// Far beyond every target, so that a slow start is a sample and only a lost one is a failure.
const PATIENCE: Duration = Duration::from_secs(10 * 60);

pub struct Switchboard {
    pub address: SocketAddr,
    calls: Arc<Mutex<Calls>>,
}

#[derive(Default)]
struct Calls {
    awaited: HashMap<String, mpsc::Sender<Run>>,
    /// Gets the runs that nobody awaits by their key.
    any: Option<mpsc::Sender<Run>>,
    unexpected: Vec<String>,
}

/// An agent that has started, and waits to be told what to do.
pub struct Run {
    pub started: SystemTime,
    line: BufReader<TcpStream>,
}

impl Switchboard {
    pub fn open() -> Switchboard {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let switchboard = Switchboard { address: listener.local_addr().unwrap(), calls: Arc::default() };
        let calls = switchboard.calls.clone();
        thread::spawn(move || {
            for (key, run) in listener.incoming().flatten().filter_map(greet) {
                let mut calls = calls.lock().unwrap();
                if calls.awaited.remove(&key).or(calls.any.clone()).is_none_or(|waiter| waiter.send(run).is_err()) {
                    calls.unexpected.push(key);
                }
            }
        });
        switchboard
    }

    /// Gives the time from just before `cause` until the process of that session's agent began.
    pub fn time_start(&self, key: &str, cause: impl FnOnce()) -> (Duration, Run) {
        let (waiter, call) = mpsc::channel();
        self.calls.lock().unwrap().awaited.insert(key.to_owned(), waiter);
        let caused = SystemTime::now();
        cause();
        let run = call.recv_timeout(PATIENCE).unwrap_or_else(|_| panic!("no agent started for {key} in {PATIENCE:?}"));
        (run.started.duration_since(caused).expect("the agent started after its cause"), run)
    }

    /// Each run from now on, of whichever session.
    pub fn take_any(&self) -> impl Iterator<Item = Run> + use<> {
        let (waiter, calls) = mpsc::channel();
        self.calls.lock().unwrap().any = Some(waiter);
        std::iter::repeat_with(move || calls.recv_timeout(PATIENCE).expect("another agent starts"))
    }

    /// The sessions for which an agent started with no cause.
    pub fn unexpected(&self) -> Vec<String> {
        self.calls.lock().unwrap().unexpected.clone()
    }
}

impl Run {
    pub fn complete(mut self) {
        self.execute(&["copilotd", "session", "complete"]);
    }

    pub fn ask(mut self, question: &str) {
        self.execute(&["copilotd", "session", "comment", "--message", question]);
    }

    pub fn execute(&mut self, args: &[&str]) {
        self.line.get_mut().write_all(format!("{}\n", json!(args)).as_bytes()).unwrap();
        let outcome = receive(&mut self.line).unwrap_or_else(|| panic!("the agent never finished {args:?}"));
        assert!(outcome["succeeded"] == true, "the agent's {args:?} failed: {}", outcome["complaint"]);
    }
}

fn greet(connection: TcpStream) -> Option<(String, Run)> {
    connection.set_read_timeout(Some(PATIENCE)).ok()?;
    let mut line = BufReader::new(connection);
    let hello = receive(&mut line)?;
    let started = serde_json::from_value(hello["started"].clone()).ok()?;
    Some((hello["key"].as_str()?.to_owned(), Run { started, line }))
}

fn receive(line: &mut BufReader<TcpStream>) -> Option<Value> {
    serde_json::from_str(&line.lines().next()?.ok()?).ok()
}
