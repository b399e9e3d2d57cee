//! The part of a pull request's description that the daemon writes: what its head has passed.

const OPENING: &str = "<!-- copilotd: checks -->";
const CLOSING: &str = "<!-- copilotd: end of checks -->";

/// `body` with `report` in place of its footer, or at its end.
pub fn with(body: &str, report: &str) -> String {
    let (before, after) = around(body).unwrap_or((body, ""));
    let report = disarmed(report);
    format!("{}\n\n{OPENING}\n\n---\n\n{report}\n\n{CLOSING}{after}", before.trim_end()).trim_start().into()
}

/// `body` as it would be if it had never had a footer.
pub fn without(body: &str) -> String {
    around(body).map_or(body.into(), |(before, after)| format!("{}{after}", before.trim_end()).trim_start().into())
}

/// `body` with the footer that `earlier` has, if any.
pub fn kept(body: &str, earlier: &str) -> String {
    let footer = around(earlier).map(|(before, after)| &earlier[before.len()..earlier.len() - after.len()]);
    footer.map_or(body.into(), |footer| format!("{body}\n\n{footer}"))
}

/// An agent's text, in which nothing can pass for a footer.
pub fn disarmed(text: &str) -> String {
    text.replace("<!-- copilotd:", "<!-- agent:")
}

fn around(body: &str) -> Option<(&str, &str)> {
    let (before, rest) = body.split_once(OPENING)?;
    Some((before, rest.rsplit_once(CLOSING)?.1))
}
