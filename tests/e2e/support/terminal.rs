//! A command in a terminal of 80 columns.

use std::io::{Read, Write};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use super::{BINARY, World, until};

pub struct Terminal {
    screen: Arc<Mutex<vt100::Parser>>,
    keyboard: Box<dyn Write + Send>,
    #[cfg_attr(windows, expect(dead_code, reason = "it only keeps the terminal open"))]
    master: Box<dyn MasterPty + Send>,
    command: Box<dyn Child + Send + Sync>,
    reader: Option<JoinHandle<()>>,
}

impl Terminal {
    pub fn open(world: &World, args: &[&str]) -> Terminal {
        let size = PtySize { rows: 150, cols: 80, ..PtySize::default() };
        let pair = native_pty_system().openpty(size).unwrap();
        let mut command = CommandBuilder::new(BINARY);
        command.args(args);
        command.env_clear();
        command.env("TERM", "xterm-256color");
        world.env.iter().for_each(|(name, value)| command.env(name, value));
        command.cwd(&world.cwd);
        let screen = Arc::new(Mutex::new(vt100::Parser::new(size.rows, size.cols, 0)));
        let (mut output, shown) = (pair.master.try_clone_reader().unwrap(), screen.clone());
        let reader = thread::spawn(move || {
            let mut buffer = [0; 4096];
            while let Ok(length @ 1..) = output.read(&mut buffer) {
                shown.lock().unwrap().process(&buffer[..length]);
            }
        });
        let (keyboard, command) = (pair.master.take_writer().unwrap(), pair.slave.spawn_command(command).unwrap());
        Terminal { screen, keyboard, master: pair.master, command, reader: Some(reader) }
    }

    pub fn screen(&self) -> vt100::Screen {
        self.screen.lock().unwrap().screen().clone()
    }

    #[track_caller]
    pub fn await_text(&self, text: &str) {
        until(text, || self.screen().contents().contains(text).then_some(()));
    }

    /// Waits until `question` is the last one on the screen, and a key is being waited for.
    #[track_caller]
    pub fn answer(&mut self, question: &str, keys: &str) {
        until(question, || {
            let screen = self.screen().contents();
            let is_asked = screen.lines().rfind(|line| line.starts_with("? "))?.contains(question);
            // A Windows console keeps keys as they are until they are read.
            #[cfg(windows)]
            let is_raw = true;
            // A question for a secret only turns the echo off.
            #[cfg(unix)]
            let is_raw = {
                let flags = format!("{:?}", self.master.get_termios()?.local_flags);
                !flags.contains("ICANON") || !flags.contains("ECHO ")
            };
            (is_asked && is_raw).then_some(())
        });
        self.press(keys);
    }

    pub fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    /// Its exit code.
    #[track_caller]
    pub fn finish(&mut self) -> u32 {
        let status = until("the command to end", || self.command.try_wait().unwrap());
        self.reader.take().unwrap().join().unwrap();
        status.exit_code()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("--- the terminal ---\n{}", self.screen().contents());
        }
        if self.reader.is_some() {
            let _ = self.command.kill();
        }
    }
}
