//! Turns requests, and being told to stop, into commands for the daemon's loop.

use std::{fs, io};

use copilotd_config::Home;
use copilotd_daemon::DaemonCommand;
use copilotd_system::Interrupts;
use tokio::sync::mpsc::UnboundedSender;

use super::file_watcher::FileWatcher;
use super::instance::requested_stop;

/// The first interrupt stops the runs too, unless they are to be kept. A second one leaves them to wind down by
/// themselves.
pub fn stop_on_interrupt(commands: UnboundedSender<DaemonCommand>, keep_runs: bool) -> io::Result<()> {
    let mut interrupts = Interrupts::listen()?;
    tokio::spawn(async move {
        for keep_runs in [keep_runs, true] {
            interrupts.next().await;
            tracing::info!("stopping");
            let _ = commands.send(DaemonCommand::Stop { keep_runs });
        }
        std::process::exit(1);
    });
    Ok(())
}

/// Wakes the loop when a request file arrives, and stops it when `copilotd stop` has left its file.
pub fn wake_on_requests(home: Home, commands: UnboundedSender<DaemonCommand>) -> io::Result<()> {
    fs::create_dir_all(home.requests())?;
    let mut file_watcher = FileWatcher::new(|_| true);
    file_watcher.watch([home.requests()]);
    tokio::spawn(async move {
        let mut last_stop = None;
        loop {
            if let Some(keep_runs) = requested_stop(&home).filter(|keep_runs| last_stop != Some(*keep_runs)) {
                last_stop = Some(keep_runs);
                tracing::info!("stopping");
                let _ = commands.send(DaemonCommand::Stop { keep_runs });
            }
            file_watcher.wait().await;
            let _ = commands.send(DaemonCommand::Wake);
        }
    });
    Ok(())
}
