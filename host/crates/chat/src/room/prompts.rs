//! What the agent asks the people in a room: permissions, confirmations and questions.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use copilotd_core::ports::chat::{ChatAddress, PostReaction};
use copilotd_core::text::{fenced, one_line, visible};
use copilotd_permissions::{AllowOrDeny, PermissionRequest, PermissionVerdict};
use copilotd_store::PermissionAnswer;
use parking_lot::Mutex;
use tokio::sync::{oneshot, watch};
use tokio::task::block_in_place;

use self::AcceptedReply::{AnyChoice, OneTimeChoice};
use super::Room;
use crate::bot::ReceivedMessage;
use crate::util::{code, now, ok_or_log};

/// Nobody reads a longer request before approving it.
const MAX_REQUEST_BYTES: usize = 30_000;
/// This soon after a prompt closes, a command is probably a second answer to that prompt.
const LATE_ANSWER_WINDOW: Duration = Duration::from_secs(3);
const EMOJI: [(&str, PermissionChoice); 4] = [
    ("+1", PermissionChoice { answer: AllowOrDeny::Allow, is_lasting: false }),
    ("-1", PermissionChoice { answer: AllowOrDeny::Deny, is_lasting: false }),
    ("floppy_disk", PermissionChoice { answer: AllowOrDeny::Allow, is_lasting: true }),
    ("no_entry_sign", PermissionChoice { answer: AllowOrDeny::Deny, is_lasting: true }),
];
const HOW_TO_ANSWER: &str = "React with :+1: or :-1:, or write `!approve` or `!deny`.";

#[derive(Clone, Copy, PartialEq)]
pub struct PermissionChoice {
    pub answer: AllowOrDeny,
    pub is_lasting: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum AcceptedReply {
    Text,
    OneTimeChoice,
    AnyChoice,
}

enum PromptReply {
    Text(String),
    Choice(PermissionChoice),
}

/// A room's prompts, of which one is open at a time.
#[derive(Default)]
pub struct PromptQueue {
    one_at_a_time: tokio::sync::Mutex<()>,
    open: Mutex<Option<OpenPrompt>>,
    last_closed: Mutex<Option<Instant>>,
}

struct OpenPrompt {
    accepts: AcceptedReply,
    accepts_messages_from: Instant,
    place: ChatAddress,
    post_ids: watch::Receiver<Vec<String>>,
    /// Takes the reply, and the id of the user who gave it.
    reply: oneshot::Sender<(PromptReply, String)>,
}

impl PromptQueue {
    fn answer(&self, reply: PromptReply, user_id: &str, is_meant: impl Fn(&OpenPrompt) -> bool) -> bool {
        let open = self.open.lock().take_if(|open| is_meant(open));
        open.is_some_and(|open| open.reply.send((reply, user_id.into())).is_ok())
    }

    pub fn choose(&self, choice: PermissionChoice, received: &ReceivedMessage) -> Result<()> {
        let open = self.open.lock().as_ref().map(|open| (open.can_be_answered_by(received), open.accepts));
        let (is_timely, accepts) = open.context("Nothing is waiting for an answer.")?;
        ensure!(is_timely, "That may have been meant for an earlier prompt. Read the open one, and answer again.");
        ensure!(accepts != AcceptedReply::Text, "A question is waiting. Answer it in words.");
        ensure!(accepts == AnyChoice || !choice.is_lasting, "This cannot be remembered. Write `!approve` or `!deny`.");
        self.answer(PromptReply::Choice(choice), &received.message.user_id, |open| open.accepts != AcceptedReply::Text);
        Ok(())
    }

    pub fn react(&self, reaction: &PostReaction) {
        let Some((_, choice)) = EMOJI.iter().find(|(emoji, _)| *emoji == reaction.emoji) else { return };
        let fits = |accepts: AcceptedReply| accepts == AnyChoice || (accepts == OneTimeChoice && !choice.is_lasting);
        let is_meant = |open: &OpenPrompt| fits(open.accepts) && open.post_ids.borrow().contains(&reaction.post);
        self.answer(PromptReply::Choice(*choice), &reaction.user_id, is_meant);
    }

    /// Returns whether the message answered a question. In the question's own thread, no mention is needed.
    pub fn answer_in_words(&self, received: &ReceivedMessage, is_addressed: bool) -> bool {
        let message = &received.message;
        let is_in_thread = |open: &OpenPrompt| message.place.thread.is_some() && open.place == message.place;
        let is_awaited = |open: &OpenPrompt| open.accepts == AcceptedReply::Text && open.can_be_answered_by(received);
        let is_meant = |open: &OpenPrompt| is_awaited(open) && (is_addressed || is_in_thread(open));
        self.answer(PromptReply::Text(message.text.clone()), &message.user_id, is_meant)
    }
}

impl OpenPrompt {
    fn can_be_answered_by(&self, received: &ReceivedMessage) -> bool {
        received.received_at.is_some_and(|at| at >= self.accepts_messages_from)
    }
}

impl Room {
    pub async fn ask_permission(&self, request: &PermissionRequest, reason: &str, folder: &Path) -> Result<()> {
        let _queued = self.prompts.one_at_a_time.lock().await;
        // A lasting answer to the previous prompt may have decided this request.
        let policy = self.policy(folder);
        match block_in_place(|| policy.decide(request)) {
            decision if decision.verdict == PermissionVerdict::Deny => bail!(decision.reason),
            decision if decision.verdict == PermissionVerdict::Allow => return Ok(()),
            _ => {}
        }
        let rules = policy.rules_to_remember(request, AllowOrDeny::Allow);
        let rules: Vec<String> = rules.iter().map(|stored| code(&stored.rule.to_string())).collect();
        let how = match rules.is_empty() {
            true => format!("{HOW_TO_ANSWER} `!always deny` (:no_entry_sign:) also remembers a denial, where it can."),
            false => format!(
                "{HOW_TO_ANSWER} `!always approve` (:floppy_disk:) also allows {} from now on, and `!always deny` (:no_entry_sign:) remembers a denial.",
                rules.join(", ")
            ),
        };
        let what = request.to_string();
        let body = permission_question(&what, reason)?;
        let choice = self.ask_choice(&what, &body, &how, AnyChoice).await?;
        if choice.is_lasting {
            let rules = policy.rules_to_remember(request, choice.answer);
            if rules.is_empty() {
                self.say("That holds only this once, since no rule would be narrow enough.");
            }
            self.update_record(|record| {
                record.rules.retain(|known| rules.iter().all(|new| new.rule != known.rule));
                record.rules.extend(rules);
            })
            .await;
        }
        choice.into_result()
    }

    /// Asks for the confirmation that a hook demands.
    pub async fn confirm(&self, what: &str, reason: &str) -> Result<()> {
        let _queued = self.prompts.one_at_a_time.lock().await;
        let body = permission_question(what, reason)?;
        self.ask_choice(what, &body, HOW_TO_ANSWER, OneTimeChoice).await?.into_result()
    }

    pub async fn approve_plan(&self, summary: &str) -> Result<()> {
        let _queued = self.prompts.one_at_a_time.lock().await;
        let body = format!("**The plan is ready.** `!plan show` has all of it.\n\n{summary}\n");
        let how = format!("Carry it out? {HOW_TO_ANSWER}");
        self.ask_choice("the plan", &body, &how, OneTimeChoice).await?.into_result()
    }

    pub async fn ask_question(&self, question: &str, choices: &[String]) -> String {
        let _queued = self.prompts.one_at_a_time.lock().await;
        let listed: String = (1..).zip(choices).map(|(number, choice)| format!("\n{number}. {choice}")).collect();
        let how = if choices.is_empty() { "Reply here." } else { "Reply here, in words or with a number." };
        match self.prompt(&format!("{question}\n{listed}\n"), how, AcceptedReply::Text).await {
            Some((PromptReply::Text(words), _)) => {
                let numbered = |number: usize| choices.get(number.checked_sub(1)?).cloned();
                words.trim().parse().ok().and_then(numbered).unwrap_or(words)
            }
            _ => "Nobody answered in time. Do not guess: stop here, and say what you need to know.".into(),
        }
    }

    /// Also records the answer in the audit log.
    async fn ask_choice(&self, what: &str, body: &str, how: &str, accepts: AcceptedReply) -> Result<PermissionChoice> {
        let (choice, user_id) = match self.prompt(body, how, accepts).await {
            Some((PromptReply::Choice(choice), user_id)) => (Some(choice), Some(user_id)),
            _ => (None, None),
        };
        let (channel, request, answer) =
            (&self.key(), &self.chat.without_secrets(what), choice.map_or("expired", PermissionChoice::name));
        let entry = PermissionAnswer { channel, request, answer, user_id: user_id.as_deref() };
        ok_or_log(self.chat.store.record_answer(entry, now()).await);
        tracing::info!("a prompt was {answer}{}", user_id.map(|id| format!(" by {}", code(&id))).unwrap_or_default());
        choice.context("nobody answered in time")
    }

    /// Returns `None` if the prompt expired. A choice counts only once people can see what it is about.
    async fn prompt(&self, body: &str, how: &str, accepts: AcceptedReply) -> Option<(PromptReply, String)> {
        let (place, (reply, replied)) = (self.place(), oneshot::channel());
        let post = self.post(place.clone(), format!("{body}\n{how}"));
        let mut post_ids = post.post_ids.clone();
        // Closes the prompt and says on its post how it ended, even if the turn is stopped.
        let mut ending = scopeguard::guard("No longer needed.".to_owned(), |ending| {
            self.prompts.open.lock().take();
            *self.prompts.last_closed.lock() = Some(Instant::now());
            post.set(&format!("{body}\n{ending}"));
        });
        let waiting = async {
            let open = |accepts_messages_from, post_ids| {
                Some(OpenPrompt { accepts, accepts_messages_from, place, post_ids, reply })
            };
            if accepts == AcceptedReply::Text {
                *self.prompts.open.lock() = open(Instant::now(), post_ids);
            } else {
                let last = post_ids.wait_for(|ids| !ids.is_empty()).await.ok()?.last()?.clone();
                let after_window =
                    self.prompts.last_closed.lock().map(|at| at + LATE_ANSWER_WINDOW).filter(|at| *at > Instant::now());
                *self.prompts.open.lock() = open(after_window.unwrap_or_else(Instant::now), post_ids);
                EMOJI[..2].iter().for_each(|(emoji, _)| self.react(&last, emoji));
            }
            replied.await.ok()
        };
        let timeout = Duration::from_secs_f64(self.chat.settings().config.chat.defaults.prompt_timeout_minutes * 60.0);
        let answered = tokio::time::timeout(timeout, waiting).await.ok().flatten();
        *ending = match &answered {
            Some((reply, user_id)) => {
                let how = if let PromptReply::Choice(choice) = reply { choice.name() } else { "answered" };
                format!("This was {how} by {}.", code(&self.bot.name_of(user_id).await))
            }
            None => "Nobody answered in time, so this has expired.".into(),
        };
        answered
    }
}

impl PermissionChoice {
    fn name(self) -> &'static str {
        match (self.answer, self.is_lasting) {
            (AllowOrDeny::Allow, false) => "approved",
            (AllowOrDeny::Allow, true) => "approved for good",
            (AllowOrDeny::Deny, false) => "denied",
            (AllowOrDeny::Deny, true) => "denied for good",
        }
    }

    fn into_result(self) -> Result<()> {
        ensure!(self.answer == AllowOrDeny::Allow, "a person in the chat said no");
        Ok(())
    }
}

/// Shows the whole request, with an escape for each character that a reader would not see.
fn permission_question(what: &str, reason: &str) -> Result<String> {
    let escape = |c: char| if visible(&c.to_string()).is_empty() { c.escape_unicode().to_string() } else { c.into() };
    let shown: String = what.chars().map(escape).collect();
    let can_be_shown = shown.len() <= MAX_REQUEST_BYTES && !shown.contains(&"`".repeat(50));
    ensure!(can_be_shown, "it is too long to show for approval; write it to a file in the working directory first");
    Ok(format!("**May I do this?**\n{}\nWhy I ask: {}", fenced(&shown), code(&one_line(reason, 300))))
}
