//! Gives a bot its scheduled tasks. Each turn is announced in the channel, and answered in that post's thread.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use copilotd_core::ports::chat::{ChatAddress, Message};
use copilotd_core::{Schedule, Timestamp};
use tokio::sync::mpsc;

use crate::access::BotAccess;
use crate::bot::{Bot, InboundEvent, ReceivedMessage, with_retries};
use crate::records::{ChannelRecord, ScheduledTask, TaskOwner, channel_key};
use crate::state::Chat;
use crate::util::{code, now};

/// The clock may jump, as after a machine's sleep.
const MAX_SLEEP: Duration = Duration::from_secs(60);
/// A task that runs once has no next turn to make up for one that could not begin.
const RETRY_DELAY: Duration = Duration::from_secs(10 * 60);
const MAX_HISTORY: usize = 20;

enum TurnOutcome {
    /// With the post that announces the turn.
    Began(String),
    Skipped,
    /// The owner may no longer talk to the bot here.
    Paused,
}

pub async fn serve(chat: &Arc<Chat>, bot: &Arc<Bot>, inbound: &mpsc::Sender<InboundEvent>) {
    let mut changes = chat.channel_records.watch();
    loop {
        let mut next = now() + MAX_SLEEP;
        for (key, record) in chat.channel_records.all() {
            let Some(channel) = key.strip_prefix(&channel_key(&bot.platform, "")) else { continue };
            for task in record.scheduled.iter().filter(|task| task.bot == bot.name) {
                match task.owner.as_ref().zip(task.schedule.next_turn(task.turn_at, now())) {
                    Some((owner, due)) if due <= now() => {
                        let outcome = take_turn(chat, bot, message_for(task, owner, channel, due), task, inbound).await;
                        chat.channel_records.update(&key, |record| note(record, &task.id, outcome)).await;
                    }
                    later => next = later.map_or(next, |(_, due)| next.min(due)),
                }
            }
        }
        let _ = tokio::time::timeout(next.since(now()), changes.changed()).await;
    }
}

/// The id is the same after a crash, so the message is taken once. Its first words keep it from being a command.
fn message_for(task: &ScheduledTask, owner: &TaskOwner, channel: &str, due: Timestamp) -> Message {
    Message {
        id: format!("schedule-{}-{}", task.id, due.0),
        place: ChatAddress { channel: channel.into(), thread: None },
        user_id: owner.user_id.clone(),
        text: format!("It is time for this scheduled task: {}", task.prompt),
        mentions_me: true,
        is_direct: owner.is_direct,
        attachments: Vec::new(),
        time: now(),
    }
}

async fn take_turn(
    chat: &Chat,
    bot: &Bot,
    mut message: Message,
    task: &ScheduledTask,
    inbound: &mpsc::Sender<InboundEvent>,
) -> Result<TurnOutcome> {
    if !chat.serves(bot, &message) || !BotAccess::of(chat, bot).await.admits(&message.user_id) {
        return Ok(TurnOutcome::Paused);
    }
    let answering = chat.channel_records.get(&channel_key(&bot.platform, &message.place.channel)).unfinished_turn;
    let waiting = chat.store.unhandled_messages(&bot.key()).await?.into_iter().map(|it| it.place);
    if task.last_post.is_some()
        && waiting.chain(answering.map(|(_, place)| place)).any(|it| it.thread == task.last_post)
    {
        return Ok(TurnOutcome::Skipped);
    }
    let announcement = format!("Scheduled task {}: {}", code(&task.id), code(&chat.without_secrets(&task.prompt)));
    let post = with_retries(|| bot.api.post(&message.place, &announcement, &message.id)).await?;
    message.place.thread = Some(post.clone());
    if chat.store.record_message(&bot.key(), &message, now()).await? {
        inbound.send(InboundEvent::Message(ReceivedMessage { message, received_at: None })).await.ok();
    }
    Ok(TurnOutcome::Began(post))
}

fn note(record: &mut ChannelRecord, id: &str, outcome: Result<TurnOutcome>) {
    let Some(task) = record.scheduled.iter_mut().find(|task| task.id == id) else { return };
    task.turn_at = now();
    let is_once = matches!(task.schedule, Schedule::Once(_));
    let is_done = is_once && matches!(outcome, Ok(TurnOutcome::Began(_)));
    if is_once && !is_done {
        task.schedule = Schedule::Once(now() + RETRY_DELAY);
    }
    let what = match outcome {
        Ok(TurnOutcome::Began(post)) => {
            task.last_post = Some(post);
            "began".into()
        }
        Ok(TurnOutcome::Skipped) => "was skipped, since its last turn had not ended".into(),
        Ok(TurnOutcome::Paused) => {
            task.owner = None;
            "was paused, since whoever set it up may no longer talk to the bot here".into()
        }
        Err(error) => format!("could not begin: {}", code(&error.to_string())),
    };
    record.scheduled.retain(|task| task.id != id || !is_done);
    record.schedule_history.push(format!("{} {} {what}", now(), code(id)));
    record.schedule_history.drain(..record.schedule_history.len().saturating_sub(MAX_HISTORY));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_task_that_runs_once_is_kept_until_its_turn_has_begun() {
        let (id, schedule) = ("a".into(), Schedule::Once(now()));
        let (bot, prompt) = Default::default();
        let task = ScheduledTask { id, bot, prompt, schedule, turn_at: now(), owner: None, last_post: None };
        let mut record = ChannelRecord { scheduled: vec![task], ..ChannelRecord::default() };
        note(&mut record, "a", Err(anyhow::anyhow!("the server is down")));
        let task = &record.scheduled[0];
        assert!(task.schedule.next_turn(task.turn_at, now()) > Some(now()));
        note(&mut record, "a", Ok(TurnOutcome::Began("post".into())));
        assert!(record.scheduled.is_empty());
    }
}
