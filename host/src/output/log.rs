//! Formats `tracing` events for the terminal and for the daemon's log file.

use std::io::{self, IsTerminal};

use copilotd_core::text::printable;
use copilotd_service::logs::DaemonLogWriter;
use tracing::{Event, Level, Subscriber};
use tracing_subscriber::filter::filter_fn;
use tracing_subscriber::fmt::format::{Writer, debug_fn};
use tracing_subscriber::fmt::time::{FormatTime, SystemTime};
use tracing_subscriber::fmt::{self, FmtContext, FormatEvent, FormatFields, FormattedFields};
use tracing_subscriber::prelude::*;
use tracing_subscriber::registry::{LookupSpan, Scope};

use super::{BAD, FAINT, GOOD, WAITING};

pub fn init_tracing(level: Level, to_terminal: bool) {
    subscriber(level, to_terminal).init();
}

fn subscriber(level: Level, to_terminal: bool) -> impl Subscriber + Send + Sync {
    // A field may hold other people's text, which must stay text on a terminal.
    let fields = debug_fn(|writer, field, value| match (field.name(), printable(&format!("{value:?}"))) {
        ("message" | "key", text) => write!(writer, "{text}"),
        (name, text) => write!(writer, "{name} {text}"),
    })
    .delimited(" ");
    let has_colour = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    let terminal =
        fmt::layer().with_ansi(has_colour).event_format(Line).fmt_fields(fields.clone()).with_writer(io::stderr);
    let file = fmt::layer().with_ansi(false).event_format(Line).fmt_fields(fields).with_writer(|| DaemonLogWriter);
    // Libraries stay quiet: their debug output can hold headers and queries. A span of any level gives a warning its context.
    let filter =
        filter_fn(move |line| line.target().starts_with("copilotd") && (line.is_span() || *line.level() <= level));
    tracing_subscriber::registry().with(to_terminal.then_some(terminal)).with(file).with(filter)
}

/// The time, the level, the fields of each enclosing span, and the message: `… WARN acme/app#1 run 2: stalled`.
struct Line;

impl<S: Subscriber + for<'a> LookupSpan<'a>, N: for<'a> FormatFields<'a> + 'static> FormatEvent<S, N> for Line {
    fn format_event(&self, context: &FmtContext<'_, S, N>, mut out: Writer<'_>, event: &Event<'_>) -> std::fmt::Result {
        let level = *event.metadata().level();
        let style = match level {
            _ if !out.has_ansi_escapes() => Default::default(),
            Level::ERROR => BAD,
            Level::WARN => WAITING,
            Level::INFO => GOOD,
            _ => FAINT,
        };
        SystemTime.format_time(&mut out)?;
        write!(out, " {style}{level:>5}{style:#} ")?;
        for span in context.event_scope().into_iter().flat_map(Scope::from_root) {
            span.extensions().get::<FormattedFields<N>>().iter().try_for_each(|fields| write!(out, "{fields}: "))?;
        }
        context.format_fields(out.by_ref(), event)?;
        writeln!(out)
    }
}

#[cfg(test)]
mod tests {
    use copilotd_service::logs;

    use super::*;

    #[test]
    fn a_line_names_its_session_and_run_at_any_level_and_has_no_control_characters() {
        let scratch = tempfile::tempdir().unwrap();
        logs::start_daemon_log(scratch.path().into());
        tracing::subscriber::with_default(subscriber(Level::WARN, false), || {
            let _session = tracing::info_span!("session", key = %"acme/app#1\r", run = 2).entered();
            tracing::info!("left out");
            tracing::warn!("stalled\u{1b}\u{202e}");
        });
        let log = std::fs::read_to_string(scratch.path().join(logs::FILE_NAME)).unwrap();
        assert!(log.ends_with("Z  WARN acme/app#1 run 2: stalled\n") && !log.contains("left out"), "{log}");
    }
}
