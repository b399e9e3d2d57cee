//! Joins this terminal to a run's. It is the one place where an agent's escapes reach the user, who asked for that.

use std::io::{self, IsTerminal, Read, Write};
use std::thread;

use copilotd_config::Home;
use copilotd_runner::TerminalInput;
use copilotd_service::daemon::wiring;
use copilotd_service::{Context, Failure, Result};
use copilotd_system::{Interrupts, LocalSocket, RawConsole};
use crossterm::terminal;
use tokio::sync::mpsc::{self, UnboundedSender};

use super::connect::run_on_terminal;
use crate::output::say;

/// Ctrl+], also as terminals send it once a program has asked for extended keys.
const DETACH_KEYS: [&[u8]; 3] = [b"\x1d", b"\x1b[93;5u", b"\x1b[27;5;93~"];
const OWN_SCREEN: &str = "\x1b[?1049h";
/// Undoes what the agent may have switched on: mouse and focus reports, marked pastes, extended keys and a hidden cursor.
const AS_BEFORE: &str = "\x1b[?1000;1002;1003;1004;1006;2004l\x1b[<u\x1b[>4m\x1b[?1l\x1b>\x1b[m\x1b[?25h\x1b[?1049l";

enum AttachEvent {
    Typed(Vec<u8>),
    Detached,
    Closed,
}

pub async fn execute(home: &Home, key: Option<String>) -> Result {
    let (session, run, _) = run_on_terminal(home, key).await?;
    if !io::stdin().is_terminal() || !io::stdout().is_terminal() {
        let other_way = format!("use `copilotd session logs --follow {}` in a script", session.key.for_shell());
        return Err(Failure::new("attaching needs a terminal").hint(other_way));
    }
    let socket = wiring::runner(home)?.attach(&run).context("the run's terminal cannot be reached")?;
    say(format!("Attaching to {}. Ctrl+] detaches.", session.key));
    terminal::enable_raw_mode().context("this terminal")?;
    let ended = relay(socket).await;
    let _ = show(AS_BEFORE.as_bytes());
    let is_detached = matches!(ended, Ok(AttachEvent::Detached));
    if !is_detached {
        // The agent may have left its screen by itself, and written below the saved cursor.
        let _ = show(b"\x1b[999;1H\n");
    }
    let _ = terminal::disable_raw_mode();
    say(if is_detached { "Detached. The run carries on." } else { "The run has ended." });
    Ok(())
}

async fn relay(socket: LocalSocket) -> io::Result<AttachEvent> {
    let (mut console, mut interrupts) = (RawConsole::enter()?, Interrupts::listen()?);
    let (events, mut received) = mpsc::unbounded_channel();
    let (output, on_close) = (socket.try_clone()?, events.clone());
    show(OWN_SCREEN.as_bytes())?;
    thread::spawn(move || read_keys(&events));
    thread::spawn(move || {
        let _ = chunks(output).try_for_each(|chunk| show(&chunk));
        on_close.send(AttachEvent::Closed)
    });
    let send = |input| (&socket).write_all(&serde_json::to_vec::<TerminalInput>(&input)?);
    let mut size = None;
    loop {
        let (columns, rows) = terminal::size()?;
        if size.replace((columns, rows)) != Some((columns, rows)) {
            send(TerminalInput::Size { rows, columns })?;
        }
        tokio::select! {
            () = console.may_have_resized() => {}
            () = interrupts.next() => return Ok(AttachEvent::Detached),
            Some(event) = received.recv() => match event {
                AttachEvent::Typed(keys) => send(TerminalInput::Keys(keys))?,
                last => return socket.shutdown(std::net::Shutdown::Both).map(|()| last),
            },
        }
    }
}

fn read_keys(events: &UnboundedSender<AttachEvent>) {
    let detaches = |keys: &[u8]| DETACH_KEYS.iter().any(|key| keys.windows(key.len()).any(|typed| typed == *key));
    let _ = chunks(io::stdin())
        .take_while(|keys| !detaches(keys))
        .try_for_each(|keys| events.send(AttachEvent::Typed(keys)));
    let _ = events.send(AttachEvent::Detached);
}

fn chunks(mut input: impl Read) -> impl Iterator<Item = Vec<u8>> {
    let mut buffer = [0; 8192];
    std::iter::from_fn(move || {
        input.read(&mut buffer).ok().filter(|length| *length > 0).map(|length| buffer[..length].to_vec())
    })
}

fn show(bytes: &[u8]) -> io::Result<()> {
    let mut screen = io::stdout().lock();
    screen.write_all(bytes).and_then(|()| screen.flush())
}
