//! The pseudo-terminal that a shim holds for its agent, and the socket on which people attach to it.
//!
//! The socket carries [`Input`] as JSON one way, and the terminal's raw output the other.

use std::io::{self, BufReader, Read, Write};
use std::sync::mpsc::Sender;
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use copilotd_system::{Listener, Socket};
use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use serde::{Deserialize, Serialize};

use crate::lock;

/// In the run's folder. The shim runs there.
pub const SOCKET: &str = "terminal.sock";
const SIZE: (u16, u16) = (40, 120);
/// ConPTY asks where the cursor is, and starts nothing until it is told.
const CURSOR_AT_TOP: &[u8] = b"\x1b[1;1R";
/// A viewer that stops reading must not hold up the agent.
const WRITE_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Serialize, Deserialize)]
pub enum Input {
    Keys(Vec<u8>),
    /// The first message, and again on every change.
    Size {
        rows: u16,
        columns: u16,
    },
}

#[derive(Clone)]
pub(crate) struct Terminal {
    display: Arc<Mutex<Display>>,
    keyboard: Arc<Mutex<Box<dyn Write + Send>>>,
}

struct Display {
    master: Box<dyn MasterPty + Send>,
    /// What a new viewer is shown first.
    screen: vt100::Parser,
    viewers: Vec<Arc<Socket>>,
}

impl Terminal {
    /// Returns the agent too. `on_closed` is told once all its output has been read.
    pub fn start(
        command: CommandBuilder,
        on_closed: Sender<()>,
    ) -> io::Result<(Terminal, Box<dyn Child + Send + Sync>)> {
        let listener = Listener::bind(SOCKET)?;
        let pair = native_pty_system().openpty(size(SIZE.0, SIZE.1)).map_err(io::Error::other)?;
        let mut output = pair.master.try_clone_reader().map_err(io::Error::other)?;
        let mut keyboard = pair.master.take_writer().map_err(io::Error::other)?;
        if cfg!(windows) {
            keyboard.write_all(CURSOR_AT_TOP)?;
        }
        let agent = pair.slave.spawn_command(command).map_err(io::Error::other)?;
        let display =
            Display { master: pair.master, screen: vt100::Parser::new(SIZE.0, SIZE.1, 0), viewers: Vec::new() };
        let terminal = Terminal { display: Arc::new(Mutex::new(display)), keyboard: Arc::new(Mutex::new(keyboard)) };

        let showing = terminal.clone();
        thread::spawn(move || {
            let mut buffer = [0; 8192];
            while let Ok(length @ 1..) = output.read(&mut buffer) {
                let mut display = lock(&showing.display);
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
                    lock(&terminal.display).viewers.retain(|other| !Arc::ptr_eq(other, &viewer));
                });
            }
        });
        Ok((terminal, agent))
    }

    pub fn is_attached(&self) -> bool {
        !lock(&self.display).viewers.is_empty()
    }

    pub fn screen_text(&self) -> String {
        lock(&self.display).screen.screen().contents()
    }

    fn serve(&self, viewer: &Arc<Socket>) -> io::Result<()> {
        viewer.set_write_timeout(Some(WRITE_TIMEOUT))?;
        for input in serde_json::Deserializer::from_reader(BufReader::new(&**viewer)).into_iter() {
            match input? {
                Input::Keys(keys) => lock(&self.keyboard).write_all(&keys)?,
                Input::Size { rows, columns } => {
                    let (rows, columns) = (rows.clamp(2, 1000), columns.clamp(2, 1000));
                    let mut display = lock(&self.display);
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
