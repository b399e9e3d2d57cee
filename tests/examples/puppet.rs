//! A command agent whose strings a test holds. It connects to the address in its first argument, says what it was
//! given, and then does as it is told, one JSON line at a time, until the test hangs up.

use std::io::{self, BufRead, BufReader, ErrorKind, IsTerminal, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{self, Command, Stdio};
use std::{env, fs};

use serde_json::{Value, json};

fn main() -> io::Result<()> {
    let mut args: Vec<String> = env::args().collect();
    if Path::new(&args.remove(0)).file_stem().is_some_and(|name| name == "copilot") {
        args.insert(0, play_copilot(&args)?);
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let _context = runtime.enter();
    let mut test = TcpStream::connect(&args[0])?;
    let has_terminal = io::stdin().is_terminal();
    let prompt = if has_terminal { String::new() } else { io::read_to_string(io::stdin())? };
    let variables: serde_json::Map<String, Value> = env::vars().map(|(name, value)| (name, value.into())).collect();
    let hello = json!({ "prompt": prompt, "args": args[1..], "cwd": env::current_dir()?, "env": variables, "has_terminal": has_terminal });
    test.write_all(format!("{hello}\n").as_bytes())?;
    for line in BufReader::new(test.try_clone()?).lines() {
        let reply = obey(&serde_json::from_str(&line?)?, &args[0])?;
        test.write_all(format!("{reply}\n").as_bytes())?;
    }
    Ok(())
}

/// Under Copilot's name it answers some calls by itself, and for a run returns the test's address.
fn play_copilot(args: &[String]) -> io::Result<String> {
    let file = env::home_dir().ok_or(ErrorKind::NotFound)?.join("copilot-part.json");
    let part: Value = serde_json::from_slice(&fs::read(file)?)?;
    let text = |field: &str| part[field].as_str().unwrap_or_default().to_owned();
    match args.first().map_or("", String::as_str) {
        "--version" => println!("GitHub Copilot CLI {}.", text("version")),
        "--server" => {}
        flag if flag.starts_with("--connect=") => {
            println!("{flag} in {}", env::current_dir()?.display());
            process::exit(7)
        }
        _ => return Ok(text("address")),
    }
    process::exit(0)
}

fn obey(order: &Value, address: &str) -> io::Result<Value> {
    let text = |field: &str| order[field].as_str().unwrap_or_default();
    match text("do") {
        "run" => {
            let args: Vec<String> = serde_json::from_value(order["args"].clone())?;
            let mut command = Command::new(text("program"));
            let mut child =
                command.args(args).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
            child.stdin.take().ok_or(ErrorKind::BrokenPipe)?.write_all(text("input").as_bytes())?;
            let output = child.wait_with_output()?;
            let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
            return Ok(json!({ "code": output.status.code(), "stdout": stdout, "stderr": stderr }));
        }
        "call" => {
            let mut socket = copilotd_system::connect_socket(env::var("COPILOTD_SOCKET").unwrap_or_default().as_ref())?;
            writeln!(socket, "{}", text("line"))?;
            return Ok(io::read_to_string(socket)?.into());
        }
        "print" => println!("{}", text("text")),
        "read-line" => return Ok(io::stdin().lines().next().transpose()?.into()),
        "write" => fs::write(text("path"), text("content"))?,
        "ignore-sigterm" => drop(copilotd_system::Interrupts::listen()?),
        // As hard to find as a child gets: no variables, another process group, and it holds the output open.
        "leave-child" => {
            let mut child = Command::new(env::current_exe()?);
            #[cfg(unix)]
            std::os::unix::process::CommandExt::process_group(&mut child, 0);
            child.arg(address).env_clear().stdin(Stdio::null()).spawn()?;
        }
        "leave-child-in-this-group" => {
            drop(Command::new(env::current_exe()?).arg(address).stdin(Stdio::null()).spawn()?)
        }
        #[cfg(unix)]
        "start-session" => drop(rustix::process::setsid()?),
        _ => return Err(ErrorKind::InvalidInput.into()),
    }
    Ok(Value::Null)
}
