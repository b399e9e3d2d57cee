//! The page's files. They hold no data, so they need no token.

const HTML: &str = "text/html; charset=utf-8";
const SCRIPT: &str = "text/javascript; charset=utf-8";

macro_rules! files {
    ($($name:literal: $kind:expr),* $(,)?) => {
        &[$((concat!("/assets/", $name), $kind, include_str!(concat!("../../assets/", $name)))),*]
    };
}

const FILES: &[(&str, &str, &str)] = files![
    "icon.svg": "image/svg+xml",
    "style.css": "text/css; charset=utf-8",
    "actions.js": SCRIPT,
    "api.js": SCRIPT,
    "app.js": SCRIPT,
    "changes.js": SCRIPT,
    "dom.js": SCRIPT,
    "forms.js": SCRIPT,
    "health.js": SCRIPT,
    "highlight.js": SCRIPT,
    "history.js": SCRIPT,
    "inbox.js": SCRIPT,
    "keys.js": SCRIPT,
    "markdown.js": SCRIPT,
    "report.js": SCRIPT,
    "session.js": SCRIPT,
    "transcript.js": SCRIPT,
    "words.js": SCRIPT,
];

/// The type and the content of the file at `path`. The script tells the page's views apart.
pub fn find(path: &str) -> Option<(&'static str, &'static str)> {
    if !matches!(path.split('/').nth(1), Some("api" | "assets")) {
        return Some((HTML, include_str!("../../assets/index.html")));
    }
    FILES.iter().find(|(name, ..)| *name == path).map(|(_, kind, content)| (*kind, *content))
}
