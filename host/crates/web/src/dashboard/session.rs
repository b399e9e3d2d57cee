//! One session's page.

use copilotd_core::text::{as_rendered, one_line, printable, visible};
use copilotd_core::{Approval, SessionId};
use maud::{Markup, html};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::digest;
use super::layout::{self, LONGEST_LINE, badge, prose};
use super::view::{Detail, Voice};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-');

pub fn path(id: &SessionId) -> String {
    format!("/sessions/{}", utf8_percent_encode(&id.0, RESERVED))
}

pub fn page(detail: &Detail) -> Markup {
    let row = &detail.row;
    // A plugin supplies these, and any other scheme could run a script.
    let links = detail.links.iter().filter(|(_, url)| url.starts_with("https://") || url.starts_with("http://"));
    let content = html! {
        section #summary {
            p.faint { span.key { (one_line(&row.key, LONGEST_LINE)) } " " (badge(row.status)) }
            h1 { bdi { (one_line(&row.title, LONGEST_LINE)) } }
            @if row.reason != detail.outlook { p { (prose(&row.reason)) } }
            p { (prose(&detail.outlook)) }
            @for trouble in &detail.troubles { p.banner.bad { (prose(trouble)) } }
            #actions {
                @for (label, url) in links { a.button href=(url) rel="noreferrer" { (label) " ↗" } }
                (order(&row.id, "reset", "Reset", "Start again with a new conversation? Unpushed work is rescued first."))
                @if !detail.has_ended {
                    (order(&row.id, "complete", "Complete", "End this session? Unpushed work is rescued, and the worktree is removed."))
                }
            }
        }
        @if let Some(approval) = &detail.approval { (to_approve(&row.id, approval)) }
        #session .columns {
            (transcript(detail))
            aside {
                section #facts {
                    h2 { "Details" }
                    dl.card { @for (name, value) in &detail.facts { dt { (name) } dd { (printable(value)) } } }
                }
                section #timeline {
                    h2 { "Timeline " span.faint { "latest first" } }
                    ol.card.rows reversed {
                        @for (time, reason) in detail.timeline.iter().rev() { li { span { (prose(reason)) } span.faint.time { (time) } } }
                    }
                }
            }
        }
    };
    layout::page(&row.key, detail.is_paused, content)
}

fn order(id: &SessionId, verb: &str, label: &str, question: &str) -> Markup {
    html! { form id={ (verb) "-form" } method="post" action={ (path(id)) "/" (verb) } data-ask=(question) { button id=(verb) { (label) } } }
}

/// It stays as it was first shown, so that no edit can slip in just before the click.
fn to_approve(id: &SessionId, approval: &Approval) -> Markup {
    html! {
        section #approval data-still {
            h2 { "To approve" }
            form.card method="post" action={ (path(id)) "/approve?shown=" (digest(approval)) } {
                p { strong { bdi { (visible(&approval.text.title)) } } }
                pre { (visible(&as_rendered(&approval.text.body)).trim()) }
                @if let Some(head) = &approval.head { p { "The fork's head is " code { (head) } "." } }
                p.faint { "This goes, as it is shown here, to an agent that has your rights." }
                button #approve .primary { "Approve" }
            }
        }
    }
}

fn transcript(detail: &Detail) -> Markup {
    let base = path(&detail.row.id);
    html! {
        section #transcript {
            h2 { "Transcript " @if detail.run > 0 { span.faint { "of run " (detail.run) } } }
            @if detail.run_count > 1 {
                nav.runs aria-label="Runs" {
                    @for run in 1..=detail.run_count {
                        // The last link stays with the latest run as more come.
                        a id={ "run-" (run) } href={ (base) @if run < detail.run_count { "?run=" (run) } }
                            aria-current=[(run == detail.run).then_some("true")] { (run) }
                    }
                }
            }
            #entries .card role="log" aria-label="Transcript" tabindex="0" data-follow {
                @if detail.transcript.is_empty() { p.faint { "There is nothing to show yet." } }
                @if detail.left_out > 0 {
                    p.faint { (detail.left_out) " earlier entries are left out. " code { "copilotd session logs" } " has them." }
                }
                @for (voice, text) in &detail.transcript { (entry(voice, printable(text).trim_end())) }
            }
        }
    }
}

fn entry(voice: &Voice, text: &str) -> Markup {
    html! {
        @match voice {
            Voice::Prompt => details { summary { "Prompt" } pre { (text) } },
            Voice::Agent => div { h3 { "Agent" } p.said { (text) } },
            Voice::Tool(tool) => div { h3 { "Tool: " (one_line(tool, LONGEST_LINE)) } pre.call { (text) } },
            Voice::Result => pre.faint { (text) },
            Voice::Error => div.trouble { h3 { "Error" } pre { (text) } },
            Voice::Output => pre.output { (text) },
        }
    }
}
