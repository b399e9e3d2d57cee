//! The Codex CLI. It takes the prompt on standard input, prints its events, and names its conversation itself.

mod access;
mod events;

use std::io;
use std::time::SystemTime;

use async_trait::async_trait;
use copilotd_core::Launch;
use serde_json::Value;

use crate::events::printed_entries;
use crate::state::{State, operators_folder};
use crate::{Access, Dialect, Entry, Events, Harness, Invocation, Site, Summary};

pub const STATE_FOLDER: &str = ".codex";
/// The second is its own word for being confined from outside. A login shell may reset the PATH.
const FLAGS: [&str; 3] = ["--json", "--dangerously-bypass-approvals-and-sandbox", "--config=allow_login_shell=false"];

pub struct Codex;

#[async_trait]
impl Harness for Codex {
    async fn invoke(&self, launch: &Launch, site: &Site) -> io::Result<Invocation> {
        let state = State::new(site, STATE_FOLDER, operators_folder(STATE_FOLDER, "CODEX_HOME"));
        let mut thread = site.thread.clone();
        if let Some(ending) = thread.as_ref().map(|thread| format!("{thread}.jsonl")) {
            // A name that a confined agent printed must not fetch one of the operator's own conversations.
            if site.is_thread_from_outside {
                state.take_up_conversation("sessions", &ending)?;
            }
            thread.take_if(|_| !state.has_conversation("sessions", &ending));
        }
        let mut args = vec!["exec".into()];
        args.extend(thread.as_ref().map(|_| "resume".into()));
        args.extend(FLAGS.map(String::from));
        args.extend(launch.model.as_ref().map(|model| format!("--model={model}")));
        Ok(Invocation {
            args: args.into_iter().chain(["--".into()]).chain(thread).chain(["-".into()]).collect(),
            events: Some(Events::printed(site, Dialect::Codex)),
            reports_totals: true,
            access: if site.home.is_some() { access::furnish(&state)? } else { Access::default() },
            ..Invocation::default()
        })
    }

    fn take_in(&self, summary: &mut Summary, event: &Value) {
        events::take_in(summary, event)
    }

    fn entries(&self, line: String) -> Vec<Entry> {
        printed_entries(line, events::entries)
    }

    fn note_renewal(&self, login: &mut Value, answer: &Value) {
        if answer["id_token"].is_string() {
            login["tokens"]["id_token"] = answer["id_token"].clone();
        }
        login["last_refresh"] = humantime::format_rfc3339_seconds(SystemTime::now()).to_string().into();
    }
}
