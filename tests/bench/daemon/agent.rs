//! The agent's process. It says when it began, and then runs the one `copilotd` command that it is told to.

use std::io::{self, BufRead, BufReader, Write};
use std::net::TcpStream;
use std::os::unix::process::parent_id;
use std::process::Command;
use std::time::SystemTime;

use serde_json::json;

pub const ARGUMENT: &str = "agent";

/// Ends as soon as the benchmark hangs up, so that no agent outlives it.
pub fn play(address: &str, started: SystemTime) -> io::Result<()> {
    let mut bench = TcpStream::connect(address)?;
    let key = std::env::var("COPILOTD_SESSION").map_err(io::Error::other)?;
    let hello = json!({ "key": key, "started": started, "parent": parent_id() });
    bench.write_all(format!("{hello}\n").as_bytes())?;
    io::copy(&mut io::stdin(), &mut io::sink())?;

    let mut order = String::new();
    BufReader::new(&bench).read_line(&mut order)?;
    let output = Command::new("copilotd").args(serde_json::from_str::<Vec<String>>(&order)?).output()?;
    let outcome = json!({ "succeeded": output.status.success(), "complaint": String::from_utf8_lossy(&output.stderr) });
    bench.write_all(format!("{outcome}\n").as_bytes())
}
