//! What the chat costs: `cargo bench --package copilotd --bench chat`. It reads memory from `/proc`, so it needs Linux.
//!
//! The release binary serves one bot and eight channels on each stand-in. This program also plays Copilot, and reports
//! over a socket whenever a message reaches it.

use std::io::{self, BufRead, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs};

use copilotd_testkit::chat::{ChatServer, Platform};
use copilotd_testkit::wait::until;
use serde_json::{Value, json};

const CHANNELS: usize = 8;
const MESSAGES: usize = 200;
const SETTLING: Duration = Duration::from_secs(15);

fn main() -> io::Result<()> {
    match env::var("REPORT_TO") {
        Ok(address) => play_copilot(TcpStream::connect(address)?),
        Err(_) => Platform::BOTH.into_iter().try_for_each(measure),
    }
}

fn measure(platform: Platform) -> io::Result<()> {
    let (scratch, server, reports) =
        (tempfile::tempdir()?, ChatServer::start(platform), TcpListener::bind("127.0.0.1:0")?);
    let home = scratch.path();
    server.add_user("maintainer");
    let channels: Vec<String> = (0..CHANNELS).map(|number| server.add_channel(&format!("channel-{number}"))).collect();
    let mut settings = server.settings();
    settings["bots"] = json!({ "copilot": server.add_bot("copilot") });
    settings["access"] = json!({ "mode": "allowlist", "users": ["maintainer"] });
    let served: Value =
        channels.iter().map(|id| json!({ "id": id, "platform": platform.name(), "triggerMode": "all" })).collect();
    fs::write(
        home.join("config.json"),
        json!({ "platforms": { platform.name(): settings }, "channels": served }).to_string(),
    )?;
    std::os::unix::fs::symlink(env::current_exe()?, home.join("copilot"))?;
    let address = reports.local_addr()?.to_string();
    let copilotd = |args: &[&str]| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_copilotd"));
        command.args(args).env_clear().env("HOME", home).env("PATH", home).env("REPORT_TO", &address).current_dir(home);
        command.stdout(Stdio::null()).stderr(Stdio::null()).spawn()
    };
    for is_first_start in [true, false] {
        let mut daemon = copilotd(&["chat", "run"])?;
        until("a connection", || server.is_connected("copilot").then_some(()));
        let name = format!("{}, {}", platform.name(), if is_first_start { "first start" } else { "later start" });
        println!("{name}: idle at {:.1} MB", settled_megabytes(daemon.id())?);
        if !is_first_start {
            let mut delays = delays(&server, &channels, &reports)?;
            delays.sort();
            println!(
                "{name}: message to agent, median {:.1?}, 95th percentile {:.1?}",
                delays[MESSAGES / 2],
                delays[MESSAGES * 95 / 100]
            );
            println!("{name}: idle after {MESSAGES} messages at {:.1} MB", settled_megabytes(daemon.id())?);
        }
        copilotd(&["stop"])?.wait()?;
        daemon.wait()?;
        until("the socket to close", || (!server.is_connected("copilot")).then_some(()));
    }
    Ok(())
}

/// The first message in each channel opens its conversation, and is counted too.
fn delays(server: &ChatServer, channels: &[String], reports: &TcpListener) -> io::Result<Vec<Duration>> {
    let mut copilot = None;
    let send = |channel: &String| {
        let (before, began) = (server.posts(channel).len(), Instant::now());
        server.say("maintainer", channel, None, "Hello.");
        let mut line: &TcpStream = match &mut copilot {
            Some(line) => line,
            none => none.insert(reports.accept()?.0),
        };
        line.read_exact(&mut [0])?;
        let delay = began.elapsed();
        until("the answer", || (server.posts(channel).len() == before + 2).then_some(()));
        Ok(delay)
    };
    channels.iter().cycle().take(MESSAGES).map(send).collect()
}

fn settled_megabytes(pid: u32) -> io::Result<f64> {
    std::thread::sleep(SETTLING);
    let status = fs::read_to_string(Path::new("/proc").join(pid.to_string()).join("status"))?;
    let kibibytes =
        status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.split_whitespace().next()?.parse::<f64>().ok());
    Ok(kibibytes.ok_or(io::ErrorKind::InvalidData)? * 1024.0 / 1e6)
}

fn play_copilot(mut reports: TcpStream) -> io::Result<()> {
    reports.set_nodelay(true)?;
    let (mut input, mut output) = (io::stdin().lock(), io::stdout().lock());
    loop {
        let mut head = String::new();
        input.read_line(&mut head)?;
        input.read_line(&mut head)?;
        let Some(length) = head.split_whitespace().nth(1).and_then(|length| length.parse().ok()) else { return Ok(()) };
        let request: Value = serde_json::from_reader(input.by_ref().take(length))?;
        let mut frames = vec![json!({ "id": request["id"], "result": {} })];
        if request["method"] == "session.send" {
            reports.write_all(&[0])?;
            let events = [
                json!({ "type": "assistant.message", "data": { "content": "Hello." } }),
                json!({ "type": "session.idle" }),
            ];
            let session = &request["params"]["sessionId"];
            frames.extend(
                events.map(
                    |event| json!({ "method": "session.event", "params": { "sessionId": session, "event": event } }),
                ),
            );
        }
        for frame in frames.iter().map(Value::to_string) {
            write!(output, "Content-Length: {}\r\n\r\n{frame}", frame.len())?;
        }
        output.flush()?;
    }
}
