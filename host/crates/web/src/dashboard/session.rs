//! One session's page.

use copilotd_agent::TranscriptEntry;
use copilotd_core::markdown::as_seen;
use copilotd_core::text::{one_line, printable, visible};
use copilotd_core::{Approval, SessionId};
use maud::{Markup, html};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use sha2::{Digest, Sha256};

use super::layout::{self, MAX_LINE_CHARS, badge, prose};
use super::view::SessionPage;

const MAX_ENTRY_BYTES: usize = 20_000;
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-');

pub fn path(id: &SessionId) -> String {
    format!("/sessions/{}", utf8_percent_encode(&id.0, RESERVED))
}

/// Names the text that was shown. An outsider writes it, so a checksum that can be matched on purpose would not do.
pub fn digest(approval: &Approval) -> String {
    hex::encode(Sha256::digest(format!("{approval:?}")))
}

pub fn page(page: &SessionPage) -> Markup {
    let row = &page.row;
    // A plugin supplies the links, and any other scheme could run a script.
    let links = page.links.iter().filter(|(_, url)| url.starts_with("https://") || url.starts_with("http://"));
    let content = html! {
        section #summary {
            p.faint { span.key { (one_line(&row.key, MAX_LINE_CHARS)) } " " (badge(row.status)) }
            h1 { bdi { (one_line(&row.title, MAX_LINE_CHARS)) } }
            @if row.reason != page.outlook { p { (prose(&row.reason)) } }
            p { (prose(&page.outlook)) }
            @for trouble in &page.troubles { p.banner.bad { (prose(trouble)) } }
            #actions {
                @for (label, url) in links { a.button href=(url) rel="noreferrer" { (label) " ↗" } }
                (action_button(&row.id, "reset", "Reset", "Start again with a new conversation? Unpushed work is rescued first."))
                @if !page.has_ended {
                    (action_button(&row.id, "complete", "Complete", "End this session? Unpushed work is rescued, and the worktree is removed."))
                }
            }
        }
        @if let Some(approval) = &page.approval { (approval_form(&row.id, approval)) }
        #session .columns {
            (transcript(page))
            aside {
                section #facts {
                    h2 { "Details" }
                    dl.card { @for (name, value) in &page.facts { dt { (name) } dd { (printable(value)) } } }
                }
                section #timeline {
                    h2 { "Timeline " span.faint { "latest first" } }
                    ol.card.rows reversed {
                        @for (time, reason) in page.timeline.iter().rev() { li { span { (prose(reason)) } span.faint.time { (time) } } }
                    }
                }
            }
        }
    };
    layout::page(&row.key, page.is_paused, content)
}

fn action_button(id: &SessionId, verb: &str, label: &str, question: &str) -> Markup {
    html! { form id={ (verb) "-form" } method="post" action={ (path(id)) "/" (verb) } data-ask=(question) { button id=(verb) { (label) } } }
}

/// The form stays as it was first shown, so that no edit can slip in just before the click.
fn approval_form(id: &SessionId, approval: &Approval) -> Markup {
    html! {
        section #approval data-still {
            h2 { "To approve" }
            form.card method="post" action={ (path(id)) "/approve?shown=" (digest(approval)) } {
                p { strong { bdi { (visible(&approval.text.title)) } } }
                pre { (visible(&as_seen(&approval.text.body)).trim()) }
                @if let Some(head) = &approval.head { p { "The fork's head is " code { (head) } "." } }
                p.faint { "This goes, as it is shown here, to an agent that has your rights." }
                button #approve .primary { "Approve" }
            }
        }
    }
}

fn transcript(page: &SessionPage) -> Markup {
    let base = path(&page.row.id);
    html! {
        section #transcript {
            h2 { "Transcript " @if page.run > 0 { span.faint { "of run " (page.run) } } }
            @if page.run_count > 1 {
                nav.runs aria-label="Runs" {
                    @for run in 1..=page.run_count {
                        // The last link stays with the latest run as more come.
                        a id={ "run-" (run) } href={ (base) @if run < page.run_count { "?run=" (run) } }
                            aria-current=[(run == page.run).then_some("true")] { (run) }
                    }
                }
            }
            #entries .card role="log" aria-label="Transcript" tabindex="0" data-follow {
                @if page.transcript.is_empty() { p.faint { "There is nothing to show yet." } }
                @if page.left_out > 0 {
                    p.faint { (page.left_out) " earlier entries are left out. " code { "copilotd session logs" } " has them." }
                }
                @for one in &page.transcript { (entry(one)) }
            }
        }
    }
}

fn entry(entry: &TranscriptEntry) -> Markup {
    html! {
        @match entry {
            TranscriptEntry::Prompt { text } => details { summary { "Prompt" } pre { (shown(text)) } },
            TranscriptEntry::Message { text } => div { h3 { "Agent" } p.said { (shown(text)) } },
            TranscriptEntry::ToolCall { tool, text } => div { h3 { "Tool: " (one_line(tool, MAX_LINE_CHARS)) } pre.call { (shown(text)) } },
            TranscriptEntry::ToolResult { text } => pre.faint { (shown(text)) },
            TranscriptEntry::Error { text } => div.trouble { h3 { "Error" } pre { (shown(text)) } },
            TranscriptEntry::Output { text } => pre.output { (shown(text)) },
        }
    }
}

/// An entry's text, cut to size and without its colours.
fn shown(text: &str) -> String {
    let remark = if text.len() > MAX_ENTRY_BYTES { "\n… `copilotd session logs --full` has the rest" } else { "" };
    let text = format!("{}{remark}", &text[..text.floor_char_boundary(MAX_ENTRY_BYTES)]);
    printable(&anstream::adapter::strip_str(&text).to_string()).trim_end().into()
}
