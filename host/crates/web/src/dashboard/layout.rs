//! What the pages share. maud escapes every value, and nothing here is marked as escaped already.

use axum::http::StatusCode;
use copilotd_core::SessionStatus;
use copilotd_core::text::{one_line, printable};
use maud::{DOCTYPE, Markup, html};

pub const MAX_LINE_CHARS: usize = 400;

pub fn page(title: &str, is_paused: bool, content: Markup) -> Markup {
    let body = html! {
        a.skip href="#main" { "Skip to the content" }
        header #top {
            a.brand href="/" { "copilotd" }
            nav aria-label="Sections" {
                a href="/" { "Sessions" }
                a href="/#usage" { "Usage" }
                a href="/#health" { "Health" }
            }
            form method="post" action=(if is_paused { "/resume" } else { "/pause" }) {
                button #pause .primary[is_paused] { @if is_paused { "Resume" } @else { "Pause" } }
            }
        }
        p #offline .banner.bad role="status" data-still {}
        main #main {
            @if is_paused { p #paused .banner.waiting { "New runs are paused. Those under way carry on." } }
            (content)
        }
    };
    document(title, html! { script src="/live.js" defer {} }, body)
}

pub fn error(status: StatusCode, why: &str) -> Markup {
    let title = status.canonical_reason().unwrap_or("Refused");
    let body = html! { main { h1 { (title) } p { (prose(why)) } p { a href="/" { "To the sessions" } } } };
    document(title, html! {}, body)
}

fn document(title: &str, script: Markup, body: Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (one_line(title, MAX_LINE_CHARS)) " · copilotd" }
                link rel="icon" href="/icon.svg";
                link rel="stylesheet" href="/style.css";
                (script)
            }
            body { (body) }
        }
    }
}

/// The daemon's messages have commands and keys between backticks.
pub fn prose(text: &str) -> Markup {
    let text = printable(text);
    let is_paired = text.matches('`').count().is_multiple_of(2);
    html! {
        @if is_paired {
            @for (position, part) in text.split('`').enumerate() {
                @if position % 2 == 1 { code { (part) } } @else { (part) }
            }
        } @else { (text) }
    }
}

pub fn badge(status: SessionStatus) -> Markup {
    let (tone, words) = match status {
        SessionStatus::WaitingForApproval => ("waiting", "Needs approval"),
        SessionStatus::WaitingForFeedback => ("waiting", "Asks"),
        SessionStatus::WaitingForReview => ("waiting", "In review"),
        SessionStatus::Held => ("waiting", "Held"),
        SessionStatus::Pending => ("quiet", "Pending"),
        SessionStatus::Dispatching => ("good", "Starting"),
        SessionStatus::Running => ("good", "Running"),
        SessionStatus::Orphaned => ("bad", "Orphaned"),
        SessionStatus::Failed => ("bad", "Failed"),
        SessionStatus::Completed => ("quiet", "Completed"),
    };
    html! { span.badge.(tone) title=(status) { (words) } }
}
