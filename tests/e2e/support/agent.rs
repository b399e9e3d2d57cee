//! The test's end of the puppet agent.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::time::Duration;

use serde_json::{Value, json};

use super::Output;

#[derive(serde::Deserialize)]
pub struct Given {
    pub prompt: String,
    pub args: Vec<String>,
    pub cwd: PathBuf,
    pub has_terminal: bool,
    pub env: HashMap<String, String>,
}

/// One live agent process. It exits when this is dropped.
pub struct Run {
    pub given: Given,
    line: BufReader<TcpStream>,
}

impl Run {
    pub fn greet(connection: TcpStream) -> Run {
        connection.set_nonblocking(false).unwrap();
        connection.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        let mut line = BufReader::new(connection);
        Run { given: serde_json::from_value(receive(&mut line)).unwrap(), line }
    }

    pub fn prompt(&self) -> &str {
        &self.given.prompt
    }

    pub fn key(&self) -> &str {
        &self.given.env["COPILOTD_SESSION"]
    }

    pub fn conversation(&self) -> String {
        self.given.args[0].clone()
    }

    /// The value of `--name=value`.
    pub fn option(&self, name: &str) -> Option<&str> {
        self.given.args.iter().find_map(|arg| arg.strip_prefix(name)?.strip_prefix('='))
    }

    pub fn has_flag(&self, flag: &str) -> bool {
        self.given.args.iter().any(|arg| arg == flag)
    }

    pub fn send(&mut self, order: Value) {
        self.line.get_mut().write_all(format!("{order}\n").as_bytes()).unwrap();
    }

    pub fn order(&mut self, order: Value) -> Value {
        self.send(order);
        self.reply()
    }

    pub fn reply(&mut self) -> Value {
        receive(&mut self.line)
    }

    pub fn run(&mut self, program: &str, args: &[&str], input: &str) -> Output {
        serde_json::from_value(self.order(json!({ "do": "run", "program": program, "args": args, "input": input })))
            .unwrap()
    }

    #[track_caller]
    pub fn git(&mut self, args: &[&str]) -> String {
        self.run("git", args, "").ok()
    }

    /// `copilotd session ...`, found on the agent's own PATH.
    pub fn signal(&mut self, args: &[&str]) -> Output {
        self.run("copilotd", &[&["session"], args].concat(), "")
    }

    #[track_caller]
    pub fn create_pull(&mut self, options: &[&str]) -> String {
        self.signal(&[&["pr", "--create"], options].concat()).ok()
    }

    #[track_caller]
    pub fn ask(&mut self, question: &str) -> String {
        self.run("copilotd", &["session", "comment", "--message-file", "-"], question).ok()
    }

    pub fn write(&mut self, path: &str, content: &str) {
        self.order(json!({ "do": "write", "path": path, "content": content }));
    }

    pub fn commit(&mut self, path: &str, content: &str) {
        self.write(path, content);
        self.git(&["add", path]);
        self.git(&["commit", "--message", &format!("Write {path}")]);
    }

    /// An unpushed commit, an edit and an untracked file.
    pub fn leave_unsaved_work(&mut self) {
        self.commit("committed.txt", "committed");
        self.write("README.md", "edited");
        self.write("untracked.txt", "untracked");
    }

    #[track_caller]
    pub fn assert_unsaved_work_is_in_place(&mut self) {
        assert_eq!(self.git(&["status", "--short"]), " M README.md\n?? untracked.txt");
        assert_eq!(self.git(&["show", "HEAD:committed.txt"]), "committed");
    }

    /// Returns once something else has ended the process.
    #[track_caller]
    pub fn await_death(mut self) {
        let ending = self.line.read_to_end(&mut Vec::new()).map_err(|error| error.kind());
        assert!(matches!(ending, Ok(0) | Err(ErrorKind::ConnectionReset)), "the agent is still alive: {ending:?}");
    }

    pub fn is_dead(&mut self) -> bool {
        self.line.get_ref().set_nonblocking(true).unwrap();
        let is_alive = self.line.read_to_end(&mut Vec::new()).is_err_and(|error| error.kind() == ErrorKind::WouldBlock);
        self.line.get_ref().set_nonblocking(false).unwrap();
        !is_alive
    }
}

fn receive(line: &mut BufReader<TcpStream>) -> Value {
    let mut text = String::new();
    assert_ne!(line.read_line(&mut text).unwrap(), 0, "the agent has died");
    serde_json::from_str(&text).unwrap()
}
