//! The pseudo-terminal that a shim holds for its agent, and the socket on which people attach to it.
//!
//! The socket carries [`TerminalInput`] as JSON one way, and the terminal's raw output the other.

use std::io::{self, BufReader, Read, Write};
use std::sync::Arc;
use std::sync::mpsc::Sender;
use std::thread;
use std::time::Duration;

use copilotd_system::{LocalListener, LocalSocket};
use parking_lot::Mutex;
use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use serde::{Deserialize, Serialize};

/// The socket's name in the run's folder, which is the shim's current folder.
pub const SOCKET: &str = "terminal.sock";
const ROWS: u16 = 40;
const COLUMNS: u16 = 120;
/// ConPTY asks where the cursor is, and starts nothing until it is told.
const CURSOR_AT_TOP: &[u8] = b"\x1b[1;1R";
/// A viewer that stops reading must not hold up the agent.
const WRITE_TIMEOUT: Duration = Duration::from_secs(2);

/// What an attached viewer sends. `Size` comes first, and again on every change.
#[derive(Serialize, Deserialize)]
pub enum TerminalInput {
    Keys(Vec<u8>),
    Size { rows: u16, columns: u16 },
}

#[derive(Clone)]
pub(crate) struct PseudoTerminal {
    display: Arc<Mutex<TerminalDisplay>>,
    keyboard: Arc<Mutex<Box<dyn Write + Send>>>,
}

struct TerminalDisplay {
    master: Box<dyn MasterPty + Send>,
    /// What a new viewer is shown first.
    screen: vt100::Parser,
    viewers: Vec<Arc<LocalSocket>>,
}

impl PseudoTerminal {
    /// Starts the agent on a new terminal. `on_closed` is told once all of the agent's output has been read.
    pub fn start(command: CommandBuilder, on_closed: Sender<()>) -> io::Result<(Self, Box<dyn Child + Send + Sync>)> {
        let listener = LocalListener::bind(SOCKET)?;
        let pair = native_pty_system().openpty(size(ROWS, COLUMNS)).map_err(io::Error::other)?;
        let mut output = pair.master.try_clone_reader().map_err(io::Error::other)?;
        let mut keyboard = pair.master.take_writer().map_err(io::Error::other)?;
        if cfg!(windows) {
            keyboard.write_all(CURSOR_AT_TOP)?;
        }
        let agent = pair.slave.spawn_command(command).map_err(io::Error::other)?;
        let display =
            TerminalDisplay { master: pair.master, screen: vt100::Parser::new(ROWS, COLUMNS, 0), viewers: Vec::new() };
        let terminal = Self { display: Arc::new(Mutex::new(display)), keyboard: Arc::new(Mutex::new(keyboard)) };

        let showing = terminal.clone();
        thread::spawn(move || {
            let mut buffer = [0; 8192];
            while let Ok(length @ 1..) = output.read(&mut buffer) {
                let mut display = showing.display.lock();
                display.screen.process(&buffer[..length]);
                display.viewers.retain(|viewer| (&**viewer).write_all(&buffer[..length]).is_ok());
            }
            on_closed.send(())
        });
        let serving = terminal.clone();
        thread::spawn(move || {
            for viewer in listener.incoming().map_while(Result::ok).map(Arc::new) {
                let terminal = serving.clone();
                thread::spawn(move || {
                    let _ = terminal.serve(&viewer);
                    terminal.display.lock().viewers.retain(|other| !Arc::ptr_eq(other, &viewer));
                });
            }
        });
        Ok((terminal, agent))
    }

    pub fn is_attached(&self) -> bool {
        !self.display.lock().viewers.is_empty()
    }

    pub fn screen_text(&self) -> String {
        self.display.lock().screen.screen().contents()
    }

    fn serve(&self, viewer: &Arc<LocalSocket>) -> io::Result<()> {
        viewer.set_write_timeout(Some(WRITE_TIMEOUT))?;
        for input in serde_json::Deserializer::from_reader(BufReader::new(&**viewer)).into_iter() {
            match input? {
                TerminalInput::Keys(keys) => self.keyboard.lock().write_all(&keys)?,
                TerminalInput::Size { rows, columns } => {
                    let (rows, columns) = (rows.clamp(2, 1000), columns.clamp(2, 1000));
                    let mut display = self.display.lock();
                    display.screen.screen_mut().set_size(rows, columns);
                    display.master.resize(size(rows, columns)).map_err(io::Error::other)?;
                    if !display.viewers.iter().any(|other| Arc::ptr_eq(other, viewer)) {
                        (&**viewer).write_all(&display.screen.screen().state_formatted())?;
                        display.viewers.push(viewer.clone());
                    }
                }
            }
        }
        Ok(())
    }
}

fn size(rows: u16, cols: u16) -> PtySize {
    PtySize { rows, cols, ..PtySize::default() }
}
