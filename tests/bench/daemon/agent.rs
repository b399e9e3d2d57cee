//! The agent's process. It says when it began, and then runs the commands that it is told to.

use std::io::{self, BufRead, BufReader, Write};
use std::net::TcpStream;
use std::process::Command;
use std::time::SystemTime;

use serde_json::json;

pub const ARGUMENT: &str = "agent";

/// Ends as soon as the benchmark hangs up, so that no agent outlives it.
pub fn play(address: &str, started: SystemTime) -> io::Result<()> {
    let mut bench = TcpStream::connect(address)?;
    let key = std::env::var("COPILOTD_SESSION").map_err(io::Error::other)?;
    let hello = json!({ "key": key, "started": started });
    bench.write_all(format!("{hello}\n").as_bytes())?;
    io::copy(&mut io::stdin(), &mut io::sink())?;

    for order in BufReader::new(bench.try_clone()?).lines() {
        let words: Vec<String> = serde_json::from_str(&order?)?;
        let output = Command::new(&words[0]).args(&words[1..]).output()?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        bench.write_all(
            format!("{}\n", json!({ "succeeded": output.status.success(), "complaint": complaint })).as_bytes(),
        )?;
    }
    Ok(())
}
