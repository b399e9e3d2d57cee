//! What the agent asks the people in a room: permissions, confirmations and questions. One is open at a time.

use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use copilotd_core::ports::chat::{Place, Reaction};
use copilotd_core::text::{fenced, one_line, visible};
use copilotd_permissions::{Answer, Request, Verdict};
use copilotd_store::PermissionAnswer;
use tokio::sync::{oneshot, watch};
use tokio::task::block_in_place;

use super::Room;
use super::writer::Draft;
use crate::dispatch::Arrival;
use crate::{code, lock, logged, now};

/// Nobody reads more before they approve it.
const LONGEST_REQUEST: usize = 30_000;
/// Within this, a command is probably a second answer to the last prompt.
const ECHO: Duration = Duration::from_secs(3);
const EMOJI: [(&str, Choice); 4] = [
    ("+1", Choice { answer: Answer::Allow, is_lasting: false }),
    ("-1", Choice { answer: Answer::Deny, is_lasting: false }),
    ("floppy_disk", Choice { answer: Answer::Allow, is_lasting: true }),
    ("no_entry_sign", Choice { answer: Answer::Deny, is_lasting: true }),
];
const ONCE: &str = "React with :+1: or :-1:, or write `!approve` or `!deny`.";

#[derive(Clone, Copy, PartialEq)]
pub struct Choice {
    pub answer: Answer,
    pub is_lasting: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Takes {
    Words,
    ChoiceForOnce,
    AnyChoice,
}

enum Said {
    Words(String),
    Choice(Choice),
}

#[derive(Default)]
pub struct Prompts {
    turn: tokio::sync::Mutex<()>,
    open: Mutex<Option<Open>>,
    last_closed: Mutex<Option<Instant>>,
}

struct Open {
    takes: Takes,
    takes_messages_from: Instant,
    place: Place,
    post_ids: watch::Receiver<Vec<String>>,
    /// With the id of whoever answered.
    reply: oneshot::Sender<(Said, String)>,
}

/// Says on the post how the prompt ended, also when the turn is stopped.
struct Showing<'a> {
    prompts: &'a Prompts,
    draft: Draft,
    body: String,
    ending: String,
}

impl Drop for Showing<'_> {
    fn drop(&mut self) {
        lock(&self.prompts.open).take();
        *lock(&self.prompts.last_closed) = Some(Instant::now());
        self.draft.set(&format!("{}\n{}", self.body, self.ending));
    }
}

impl Prompts {
    fn answer(&self, said: Said, user_id: &str, is_it: impl Fn(&Open) -> bool) -> bool {
        let open = lock(&self.open).take_if(|open| is_it(open));
        open.is_some_and(|open| open.reply.send((said, user_id.into())).is_ok())
    }

    pub fn choose(&self, choice: Choice, arrival: &Arrival) -> Result<(), &'static str> {
        let user_id = &arrival.message.user_id;
        if lock(&self.open).as_ref().is_some_and(|open| !open.can_be_answered_by(arrival)) {
            return Err("That may have been meant for an earlier prompt. Read the open one, and answer again.");
        }
        match lock(&self.open).as_ref().map(|open| open.takes) {
            None => return Err("Nothing is waiting for an answer."),
            Some(Takes::Words) => return Err("A question is waiting. Answer it in words."),
            Some(Takes::ChoiceForOnce) if choice.is_lasting => {
                return Err("This cannot be remembered. Write `!approve` or `!deny`.");
            }
            Some(_) => {}
        }
        self.answer(Said::Choice(choice), user_id, |open| open.takes != Takes::Words);
        Ok(())
    }

    pub fn react(&self, reaction: &Reaction) {
        if let Some((_, choice)) = EMOJI.iter().find(|(emoji, _)| *emoji == reaction.emoji) {
            let fits = |takes| takes == Takes::AnyChoice || (takes == Takes::ChoiceForOnce && !choice.is_lasting);
            self.answer(Said::Choice(*choice), &reaction.user_id, |open| {
                fits(open.takes) && open.post_ids.borrow().contains(&reaction.post)
            });
        }
    }

    /// Returns whether that answered a question. In the question's own thread, it needs no mention.
    pub fn tell(&self, arrival: &Arrival, is_addressed: bool) -> bool {
        let message = &arrival.message;
        let is_there = |open: &Open| is_addressed || (message.place.thread.is_some() && open.place == message.place);
        let is_it = |open: &Open| open.takes == Takes::Words && open.can_be_answered_by(arrival) && is_there(open);
        self.answer(Said::Words(message.text.clone()), &message.user_id, is_it)
    }
}

impl Open {
    fn can_be_answered_by(&self, arrival: &Arrival) -> bool {
        arrival.heard_at.is_some_and(|at| at >= self.takes_messages_from)
    }
}

impl Room {
    pub async fn ask_permission(&self, request: &Request, reason: &str, folder: &Path) -> Result<(), String> {
        let _turn = self.prompts.turn.lock().await;
        // An answer to the prompt before this one may have settled it.
        let standing = self.standing(folder);
        match block_in_place(|| standing.decide(request)) {
            decision if decision.verdict == Verdict::Deny => return Err(decision.reason),
            decision if decision.verdict == Verdict::Allow => return Ok(()),
            _ => {}
        }
        let rules: Vec<String> =
            standing.remember(request, Answer::Allow).iter().map(|stored| code(&stored.rule.to_string())).collect();
        let how = match rules.is_empty() {
            true => format!("{ONCE} `!always deny` (:no_entry_sign:) also remembers a denial, where it can."),
            false => format!(
                "{ONCE} `!always approve` (:floppy_disk:) also allows {} from now on, and `!always deny` (:no_entry_sign:) remembers a denial.",
                rules.join(", ")
            ),
        };
        let choice = self.ask_for_choice(&request.to_string(), reason, &how, Takes::AnyChoice).await?;
        if choice.is_lasting {
            let rules = standing.remember(request, choice.answer);
            if rules.is_empty() {
                self.say("That holds only this once, since no rule would be narrow enough.");
            }
            self.remember(|memory| {
                memory.rules.retain(|known| rules.iter().all(|new| new.rule != known.rule));
                memory.rules.extend(rules);
            })
            .await;
        }
        choice.into()
    }

    /// For a hook that asks.
    pub async fn confirm(&self, what: &str, reason: &str) -> Result<(), String> {
        let _turn = self.prompts.turn.lock().await;
        self.ask_for_choice(what, reason, ONCE, Takes::ChoiceForOnce).await?.into()
    }

    pub async fn approve_plan(&self, summary: &str) -> Result<(), String> {
        let _turn = self.prompts.turn.lock().await;
        let body = format!("**The plan is ready.** `!plan show` has all of it.\n\n{summary}\n");
        self.choice("the plan", body, &format!("Carry it out? {ONCE}"), Takes::ChoiceForOnce).await?.into()
    }

    pub async fn ask_question(&self, question: &str, choices: &[String]) -> String {
        let _turn = self.prompts.turn.lock().await;
        let listed: String = (1..).zip(choices).map(|(number, choice)| format!("\n{number}. {choice}")).collect();
        let how = if choices.is_empty() { "Reply here." } else { "Reply here, in words or with a number." };
        match self.prompt(format!("{question}\n{listed}\n"), how, Takes::Words).await {
            Some((Said::Words(words), _)) => words
                .trim()
                .parse()
                .ok()
                .and_then(|number: usize| choices.get(number.checked_sub(1)?).cloned())
                .unwrap_or(words),
            _ => "Nobody answered in time. Do not guess: stop here, and say what you need to know.".into(),
        }
    }

    async fn ask_for_choice(&self, what: &str, reason: &str, how: &str, takes: Takes) -> Result<Choice, String> {
        let shown = spelled_out(what);
        if shown.len() > LONGEST_REQUEST || shown.contains(&"`".repeat(50)) {
            return Err("it is too long to show for approval; write it to a file in the working directory first".into());
        }
        self.choice(
            what,
            format!("**May I do this?**\n{}\nWhy I ask: {}", fenced(&shown), code(&one_line(reason, 300))),
            how,
            takes,
        )
        .await
    }

    async fn choice(&self, what: &str, body: String, how: &str, takes: Takes) -> Result<Choice, String> {
        let (choice, user_id) = match self.prompt(body, how, takes).await {
            Some((Said::Choice(choice), user_id)) => (Some(choice), Some(user_id)),
            _ => (None, None),
        };
        let (channel, request, answer) =
            (&self.key(), &self.hub.without_secrets(what), choice.map_or("expired", Choice::name));
        logged(
            self.hub
                .store
                .record_answer(PermissionAnswer { channel, request, answer, user_id: user_id.as_deref() }, now())
                .await,
        );
        tracing::info!(
            "{channel}: a prompt was {answer}{}",
            user_id.map(|id| format!(" by {}", code(&id))).unwrap_or_default()
        );
        choice.ok_or_else(|| "nobody answered in time".into())
    }

    /// `None` if it expired. A choice can be made only once people can see what it is about.
    async fn prompt(&self, body: String, how: &str, takes: Takes) -> Option<(Said, String)> {
        let (place, (reply, replied)) = (self.place(), oneshot::channel());
        let draft = self.writer.begin(place.clone(), format!("{body}\n{how}"));
        let mut post_ids = draft.post_ids();
        let mut showing = Showing { prompts: &self.prompts, draft, body, ending: "No longer needed.".into() };
        let waiting = async {
            let open =
                |takes_messages_from, post_ids| Some(Open { takes, takes_messages_from, place, post_ids, reply });
            if takes == Takes::Words {
                *lock(&self.prompts.open) = open(Instant::now(), post_ids);
            } else {
                let last = post_ids.wait_for(|ids| !ids.is_empty()).await.ok()?.last()?.clone();
                let after_echo = lock(&self.prompts.last_closed).map(|at| at + ECHO).filter(|at| *at > Instant::now());
                *lock(&self.prompts.open) = open(after_echo.unwrap_or_else(Instant::now), post_ids);
                EMOJI[..2].iter().for_each(|(emoji, _)| self.writer.react(&last, emoji));
            }
            replied.await.ok()
        };
        let timeout = Duration::from_secs_f64(self.hub.settings().config.chat.defaults.prompt_timeout_minutes * 60.0);
        let answered = tokio::time::timeout(timeout, waiting).await.ok().flatten();
        showing.ending = match &answered {
            Some((said, user_id)) => {
                let how = if let Said::Choice(choice) = said { choice.name() } else { "answered" };
                format!("This was {how} by {}.", code(&self.bot.name_of(user_id).await))
            }
            None => "Nobody answered in time, so this has expired.".into(),
        };
        answered
    }
}

impl Choice {
    fn name(self) -> &'static str {
        match (self.answer, self.is_lasting) {
            (Answer::Allow, false) => "approved",
            (Answer::Allow, true) => "approved for good",
            (Answer::Deny, false) => "denied",
            (Answer::Deny, true) => "denied for good",
        }
    }
}

impl From<Choice> for Result<(), String> {
    fn from(choice: Choice) -> Result<(), String> {
        if choice.answer == Answer::Allow { Ok(()) } else { Err("a person in the chat said no".into()) }
    }
}

/// With an escape for each character that a reader would not see.
fn spelled_out(text: &str) -> String {
    text.chars()
        .map(|c| if visible(&c.to_string()).is_empty() { c.escape_unicode().to_string() } else { c.into() })
        .collect()
}
