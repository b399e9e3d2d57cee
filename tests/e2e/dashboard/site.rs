//! Requests as a script sends them.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::Value;

use crate::support::World;

pub struct Site {
    pub address: String,
    pub token: String,
}

impl Site {
    pub fn of(world: &World) -> Site {
        let said = world.typed("dashboard --json").json();
        let [address, token] = ["address", "token"].map(|name| said[name].as_str().unwrap().into());
        Site { address, token }
    }

    /// `line` is a method and a path.
    pub fn open(&self, line: &str, headers: &[&str], body: &str) -> TcpStream {
        let host = (!headers.iter().any(|it| it.starts_with("host:"))).then(|| format!("host: {}", self.address));
        let head: String = host.as_deref().iter().chain(headers).map(|header| format!("{header}\r\n")).collect();
        let mut stream = TcpStream::connect(&self.address).unwrap();
        write!(stream, "{line} HTTP/1.1\r\n{head}content-length: {}\r\n\r\n{body}", body.len()).unwrap();
        stream
    }

    /// Returns the whole answer.
    pub fn send(&self, line: &str, headers: &[&str]) -> String {
        read(self.open(line, headers, ""))
    }

    pub fn bearer(&self) -> String {
        format!("authorization: Bearer {}", self.token)
    }

    /// The status and the JSON. `path` is within the API.
    pub fn call(&self, method: &str, path: &str, body: &str) -> (u16, Value) {
        let answer = read(self.open(&format!("{method} /api/v1{path}"), &[&self.bearer()], body));
        (answer[9..12].parse().unwrap(), serde_json::from_str(answer.split_once("\r\n\r\n").unwrap().1).unwrap())
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        let (status, found) = self.call("GET", path, "");
        assert_eq!(status, 200, "{path}: {found}");
        found
    }

    pub fn post(&self, path: &str, body: Value) -> (u16, Value) {
        self.call("POST", path, &body.to_string())
    }
}

fn read(mut stream: TcpStream) -> String {
    let mut answer = String::new();
    stream.read_to_string(&mut answer).unwrap();
    answer
}
