//! Formats `tracing` events for the terminal and for the daemon's log file.

use std::io::{self, IsTerminal};

use copilotd_service::logs::DaemonLogWriter;
use tracing::{Level, Subscriber};
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::fmt;
use tracing_subscriber::prelude::*;

pub fn init_tracing(level: Level, to_terminal: bool) {
    subscriber(level, to_terminal).init();
}

/// Each line has the fields of the spans that it is in, as in `session{key=acme/app#1}: stopped`.
fn subscriber(level: Level, to_terminal: bool) -> impl Subscriber + Send + Sync {
    let has_colour = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    let terminal = to_terminal.then(|| fmt::layer().with_target(false).with_writer(io::stderr).with_ansi(has_colour));
    // Layers with one type of field formatter share a span's text, colours included. `delimited` only changes the type.
    let file = fmt::layer().map_fmt_fields(|fields| fields.delimited("")).with_target(false).with_ansi(false);
    // Libraries stay quiet: their debug output can hold headers and queries. A span of any level gives a warning its context.
    let filter =
        filter_fn(move |line| line.target().starts_with("copilotd") && (line.is_span() || *line.level() <= level));
    tracing_subscriber::registry().with(terminal).with(file.with_writer(|| DaemonLogWriter)).with(filter)
}

#[cfg(test)]
mod tests {
    use copilotd_service::logs;

    use super::*;

    #[test]
    fn a_line_has_the_fields_of_its_spans_whatever_their_level() {
        let scratch = tempfile::tempdir().unwrap();
        logs::start_daemon_log(scratch.path().into());
        tracing::subscriber::with_default(subscriber(Level::WARN, false), || {
            let _session = tracing::info_span!("session", key = %"acme/app#1").entered();
            let _run = tracing::info_span!("run", id = 2).entered();
            tracing::info!("left out");
            tracing::warn!("stalled");
        });
        let log = std::fs::read_to_string(scratch.path().join(logs::FILE_NAME)).unwrap();
        assert!(
            log.ends_with("WARN session{key=acme/app#1}:run{id=2}: stalled\n") && !log.contains("left out"),
            "{log}"
        );
    }
}
