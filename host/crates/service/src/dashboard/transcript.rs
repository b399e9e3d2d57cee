//! A run's transcript, a part at a time. Its files are read only from where the last request left off.

use std::collections::VecDeque;
use std::sync::Arc;

use copilotd_agent::TranscriptEntry;
use copilotd_core::RunId;
use copilotd_core::text::{one_line, printable};
use copilotd_runner::Transcript;
use copilotd_web::dashboard::ApiResult;
use copilotd_web::{HttpError, StatusCode};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::task::block_in_place;

use super::backend::Backend;
use super::markdown::Markdown;
use crate::daemon::wiring;

const ENTRIES_PER_PAGE: usize = 300;
const MAX_ENTRY_BYTES: usize = 20_000;
const MAX_OPEN: usize = 4;
/// An agent writes these files, so their size is no bound.
const MAX_OPEN_BYTES: usize = 32 << 20;
const TOO_LONG: &str = "The rest is too long to show here. `copilotd session logs` has it.";

/// The least recently used is first.
#[derive(Default)]
pub struct OpenTranscripts(VecDeque<OpenTranscript>);

struct OpenTranscript {
    run: RunId,
    reader: Transcript,
    entries: Vec<TranscriptEntry>,
    bytes: usize,
    is_finished: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TranscriptQuery {
    /// The session's `id`, or its key.
    id: String,
    /// Counted from 1. Default: the latest.
    run: Option<u32>,
    /// The position of the first entry, counted from 0. Default: so as to give the last ones.
    from: Option<u32>,
}

#[derive(Default, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct TranscriptPage {
    run: u32,
    from: usize,
    total: usize,
    is_finished: bool,
    /// At most 300. There are none if the run has been pruned, or was on another machine.
    entries: Vec<EntryView>,
}

#[derive(Serialize, JsonSchema)]
struct EntryView {
    /// `prompt`, `message`, `toolCall`, `toolResult`, `error` or `output`.
    kind: &'static str,
    tool: Option<String>,
    /// Cut at 20 KB, unless it is the prompt.
    text: String,
    /// For a message.
    markdown: Option<Markdown>,
}

pub async fn read(backend: Arc<Backend>, query: TranscriptQuery) -> ApiResult<TranscriptPage> {
    let (session, runner) = (backend.session(&query.id).await?, wiring::runner(&backend.home)?);
    let number = query.run.unwrap_or(session.runs.count);
    if query.run.is_some_and(|run| !(1..=session.runs.count).contains(&run)) {
        return Err(HttpError(StatusCode::NOT_FOUND, format!("{} has had no run {number}", session.key)));
    }
    let (run, next) = (RunId::of(&session.id, number), RunId::of(&session.id, number.saturating_add(1)));
    let mut all = backend.transcripts.lock(async { OpenTranscripts::default() }).await;
    let known = all.0.iter().position(|open| open.run == run).and_then(|position| all.0.remove(position));
    let opened = || {
        let reader = runner.transcript(&run, &next)?;
        Some(OpenTranscript { run: run.clone(), reader, entries: Vec::new(), bytes: 0, is_finished: false })
    };
    let Some(mut open) = known.or_else(opened) else {
        return Ok(TranscriptPage { run: number, ..TranscriptPage::default() });
    };
    if !open.is_finished {
        block_in_place(|| open.read_on());
    }
    let total = open.entries.len();
    let from = query.from.map_or(total.saturating_sub(ENTRIES_PER_PAGE), |from| total.min(from as usize));
    let entries = open.entries[from..].iter().take(ENTRIES_PER_PAGE).map(view).collect();
    let page = TranscriptPage { run: number, from, total, is_finished: open.is_finished, entries };
    all.0.push_back(open);
    if all.0.len() > MAX_OPEN {
        all.0.pop_front();
    }
    Ok(page)
}

impl OpenTranscript {
    fn read_on(&mut self) {
        let new;
        (new, self.is_finished) = self.reader.read_new();
        for entry in new {
            self.bytes += parts(&entry).2.len() + size_of::<TranscriptEntry>();
            if self.bytes > MAX_OPEN_BYTES {
                self.is_finished = true;
                return self.entries.push(TranscriptEntry::Error { text: TOO_LONG.into() });
            }
            self.entries.push(entry);
        }
    }
}

fn parts(entry: &TranscriptEntry) -> (&'static str, Option<&str>, &str) {
    match entry {
        TranscriptEntry::Prompt { text } => ("prompt", None, text),
        TranscriptEntry::Message { text } => ("message", None, text),
        TranscriptEntry::ToolCall { tool, text } => ("toolCall", Some(tool), text),
        TranscriptEntry::ToolResult { text } => ("toolResult", None, text),
        TranscriptEntry::Error { text } => ("error", None, text),
        TranscriptEntry::Output { text } => ("output", None, text),
    }
}

fn view(entry: &TranscriptEntry) -> EntryView {
    let (kind, tool, whole) = parts(entry);
    let kept = if kind == "prompt" { whole } else { &whole[..whole.floor_char_boundary(MAX_ENTRY_BYTES)] };
    let remark = if kept.len() < whole.len() { "\n… `copilotd session logs --full` has the rest" } else { "" };
    let text = format!("{}{remark}", printable(&anstream::adapter::strip_str(kept).to_string()).trim_end());
    let markdown = (kind == "message").then(|| Markdown::of(text.clone()));
    EntryView { kind, tool: tool.map(|tool| one_line(tool, 100)), text, markdown }
}
