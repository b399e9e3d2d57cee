//! `session comment`, `session reply` and `session say`.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use copilotd_config::Home;
use copilotd_service::{Context, Failure, Result};
use copilotd_store::mailbox::{MAX_MESSAGE_CHARS, ReplyTo, RequestAction};

use super::{SessionKeyArg, request};
use crate::caller::Caller;

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("text").required(true))]
pub struct Args {
    #[command(flatten)]
    pub(super) session: SessionKeyArg,
    /// The text, in Markdown
    #[arg(long, group = "text", allow_hyphen_values = true)]
    message: Option<String>,
    /// Read the text from a file, or from standard input if it is -
    #[arg(long, group = "text", value_name = "FILE")]
    pub message_file: Option<PathBuf>,
}

#[derive(clap::Args)]
pub struct ReplyArgs {
    #[command(flatten)]
    pub comment: Args,
    /// Answer in this review thread. The prompt gives the thread's id with each inline comment
    #[arg(long, value_name = "ID")]
    thread: Option<String>,
    /// Post on the issue, although the session has a pull request
    #[arg(long, conflicts_with = "thread")]
    on_issue: bool,
}

pub async fn execute(home: &Home, args: Args) -> Result {
    let message = message(&args)?;
    request::send(home, args.session.key, RequestAction::Comment { message }).await
}

pub async fn reply(home: &Home, args: ReplyArgs) -> Result {
    let to = match args.thread {
        Some(thread) => ReplyTo::Thread(thread.trim().into()),
        None if args.on_issue => ReplyTo::Subject,
        None => ReplyTo::PullRequest,
    };
    let message = message(&args.comment)?;
    request::send(home, args.comment.session.key, RequestAction::Reply { message, to }).await
}

pub async fn say(home: &Home, key: String, typed: &str) -> Result {
    Caller::detect(home).require_operator("write to an agent")?;
    let message = Some(text(Some(typed), (typed == "-").then_some(typed.as_ref()))?).filter(|text| !text.is_empty());
    let message = message.ok_or("the message is empty").or_hint("give it after the key, in quotes")?;
    request::send(home, Some(key), RequestAction::Say { message }).await
}

pub fn message(args: &Args) -> Result<String> {
    let message = Some(text(args.message.as_deref(), args.message_file.as_deref())?).filter(|text| !text.is_empty());
    message.ok_or("the message is empty").or_hint("pass it with --message, or on standard input with --message-file -")
}

pub fn text(typed: Option<&str>, file: Option<&Path>) -> Result<String> {
    let text = match file {
        Some(path) => read(path).context(format!("the message cannot be read from {}", path.display()))?,
        None => typed.unwrap_or_default().into(),
    };
    let text = text.trim_start_matches('\u{feff}').trim_end();
    if text.chars().count() > MAX_MESSAGE_CHARS { Err(Failure::new(too_long())) } else { Ok(text.into()) }
}

fn read(path: &Path) -> io::Result<String> {
    const MAX_BYTES: usize = 4 * MAX_MESSAGE_CHARS;
    let input: Box<dyn Read> = if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) };
    let mut bytes = Vec::new();
    if input.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes)? > MAX_BYTES {
        return Err(io::Error::other(too_long()));
    }
    String::from_utf8(bytes).map_err(|_| io::Error::other("it is not UTF-8; save it with that encoding"))
}

fn too_long() -> String {
    format!("the message is longer than {MAX_MESSAGE_CHARS} characters; shorten it")
}
