//! Keeps one bot connected, and fetches what it has missed. A message is stored before anything is done about it.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use copilotd_core::Timestamp;
use copilotd_core::ports::chat::{Error, Event, Message, Result, Socket, User};
use tokio::sync::{mpsc, watch};

use crate::bot::{Bot, InboundEvent, ReceivedMessage, wait_to_retry, with_retries};
use crate::posts::SplitPost;
use crate::state::Chat;
use crate::util::{code, new_id, now, ok_or_log, spawn};
use crate::worker::RoomWorkers;
use crate::{dispatch, scheduled, sessions, workspace};

/// Older messages are not answered, since they are probably out of date.
pub const MAX_REPLAY_AGE: Duration = Duration::from_secs(24 * 60 * 60);
/// How far before the cursor a replay starts, for clocks that differ and connections that died unnoticed.
const OVERLAP_MILLIS: i64 = 5 * 60 * 1000;
/// How long new messages wait for missed ones, so that they keep their order.
const CATCH_UP_WAIT: Duration = Duration::from_secs(2);
const CURSOR_SAVE_INTERVAL: Duration = Duration::from_secs(60);
const READY_TIMEOUT: Duration = Duration::from_secs(30);
/// A connection that lasted this long resets the backoff.
const MIN_STABLE_TIME: Duration = Duration::from_secs(10);
const MAX_INBOUND: usize = 1000;

#[derive(Clone, Copy, PartialEq)]
enum ConnectionStage {
    Opening,
    CatchingUp,
    Current,
}

struct BotConnection {
    chat: Arc<Chat>,
    bot: Arc<Bot>,
    inbound: mpsc::Sender<InboundEvent>,
}

/// Runs everything that one bot does.
pub async fn serve(chat: Arc<Chat>, bot: Arc<Bot>, workers: Arc<RoomWorkers>) {
    if let Err(error) = workspace::create(&chat.workspace(&bot), &bot.name, chat.is_admin(&bot)) {
        tracing::warn!("{error:#}");
    }
    report_interrupted_turns(&chat, &bot).await;
    let (inbound, waiting) = mpsc::channel(MAX_INBOUND);
    let connection = BotConnection { chat: chat.clone(), bot: bot.clone(), inbound };
    let dispatching = dispatch::serve(&chat, &bot, &workers, waiting);
    tokio::join!(
        connection.stay_connected(),
        dispatching,
        sessions::post_notices(&chat, &bot),
        scheduled::serve(&chat, &bot, &connection.inbound)
    );
}

/// Tells the people who were still waiting for an answer when the last daemon ended.
async fn report_interrupted_turns(chat: &Arc<Chat>, bot: &Arc<Bot>) {
    let notice = "I was restarted before I had finished this. I still have our conversation, so tell me to go on.";
    for (key, record) in chat.channel_records.all() {
        if let Some((_, place)) = record.unfinished_turn.filter(|(by, _)| *by == bot.key()) {
            let mut post = SplitPost::new(chat, bot, place, new_id());
            spawn(async move { post.show(notice).await });
            chat.channel_records.update(&key, |record| record.unfinished_turn = None).await;
        }
    }
}

impl BotConnection {
    async fn stay_connected(&self) {
        let key = self.bot.key();
        for message in ok_or_log(self.chat.store.unhandled_messages(&key).await).unwrap_or_default() {
            let _ = self.inbound.send(InboundEvent::Message(ReceivedMessage { message, received_at: None })).await;
        }
        let (mut failures, mut last_problem) = (0, String::new());
        loop {
            let began = Instant::now();
            let Err(error) = self.connect().await;
            let problem = self.chat.without_secrets(&error.to_string());
            if began.elapsed() > MIN_STABLE_TIME || problem != last_problem {
                tracing::warn!("not connected: {problem}");
            }
            failures = if began.elapsed() > MIN_STABLE_TIME { 1 } else { failures + 1 };
            self.chat.host.report(&key, Some(problem.clone()));
            last_problem = problem;
            wait_to_retry(failures, &error).await;
        }
    }

    async fn connect(&self) -> Result<Infallible> {
        let me = self.bot.me().await?;
        let socket = self.bot.api.connect(me).await?;
        let stage = watch::Sender::new(ConnectionStage::Opening);
        let catching_up = async {
            let is_ready = tokio::time::timeout(READY_TIMEOUT, reached(&stage, ConnectionStage::CatchingUp)).await;
            is_ready.map_err(|_| Error::Transient("the server did not accept the connection".into()))?;
            tracing::info!("connected as {}", me.name);
            self.chat.host.report(&self.bot.key(), None);
            self.catch_up(me).await?;
            stage.send_replace(ConnectionStage::Current);
            std::future::pending().await
        };
        tokio::select! {
            ended = self.read(socket, &stage) => ended,
            ended = catching_up => ended,
        }
    }

    async fn read(&self, mut socket: Box<dyn Socket>, stage: &watch::Sender<ConnectionStage>) -> Result<Infallible> {
        let mut saved_at = Instant::now();
        loop {
            for event in socket.next().await? {
                match event {
                    Event::Ready if *stage.borrow() == ConnectionStage::Opening => {
                        stage.send_replace(ConnectionStage::CatchingUp);
                        let _ = tokio::time::timeout(CATCH_UP_WAIT, reached(stage, ConnectionStage::Current)).await;
                    }
                    Event::Ready => {}
                    Event::Reconnect => return Err(Error::Transient("the server asked for a new connection".into())),
                    Event::Message(message) => self.receive(message, false).await?,
                    Event::Reaction(reaction) => drop(self.inbound.send(InboundEvent::Reaction(reaction)).await),
                }
            }
            socket.acknowledge().await?;
            if saved_at.elapsed() > CURSOR_SAVE_INTERVAL && *stage.borrow() == ConnectionStage::Current {
                saved_at = Instant::now();
                self.save_cursor(now()).await;
            }
        }
    }

    async fn receive(&self, message: Message, is_late: bool) -> Result<()> {
        let (chat, bot) = (&self.chat, &self.bot);
        if !chat.serves(bot, &message) && sessions::of_thread(chat, bot, &message.place).is_none() {
            if message.mentions_me {
                tracing::info!("mentioned in {}, which is not among its `channels`", code(&message.place.channel));
            }
            return Ok(());
        }
        let (store, key, inbound) = (chat.store.clone(), bot.key(), self.inbound.clone());
        // In a task of its own: if the connection ended between storing and sending, the message would go unanswered.
        let storing = spawn(async move {
            let received_at = (!is_late).then(Instant::now);
            if store.record_message(&key, &message, now()).await? {
                let _ = inbound.send(InboundEvent::Message(ReceivedMessage { message, received_at })).await;
            }
            anyhow::Ok(())
        });
        let stored = async { storing.await? }.await;
        stored.map_err(|error| Error::Transient(format!("a message cannot be stored: {error}")))
    }

    async fn catch_up(&self, me: &User) -> Result<()> {
        let (chat, bot, began) = (&self.chat, &self.bot, now());
        let cursor = chat.cursors.get(&bot.key());
        let since = Timestamp(cursor.received_until.0 - OVERLAP_MILLIS).max(cursor.since).max(now() - MAX_REPLAY_AGE);
        let followed: Vec<_> = chat.threads.all().into_values().filter(|thread| thread.bot == bot.key()).collect();
        let mut channels: BTreeSet<String> = chat.channels_of(bot).into_iter().map(|channel| channel.id).collect();
        channels.extend(followed.iter().map(|thread| thread.channel.clone()));
        channels.extend(unless_refused("its direct messages", with_retries(|| bot.api.direct_channels(me)).await)?);
        for channel in channels {
            let mut threads = ok_or_log(chat.store.recent_threads(&bot.key(), &channel).await).unwrap_or_default();
            threads
                .extend(followed.iter().filter(|thread| thread.channel == channel).map(|thread| thread.root.clone()));
            let missed = with_retries(|| bot.api.missed(me, &channel, since, &threads)).await;
            for message in unless_refused(&channel, missed)?.into_iter().filter(|message| message.time >= since) {
                self.receive(message, true).await?;
            }
        }
        self.save_cursor(began).await;
        Ok(())
    }

    async fn save_cursor(&self, time: Timestamp) {
        self.chat.cursors.update(&self.bot.key(), |cursor| cursor.received_until = time).await;
    }
}

/// Turns a refusal into an empty list, so that one unreadable channel does not block the others.
fn unless_refused<T>(what: &str, found: Result<Vec<T>>) -> Result<Vec<T>> {
    if let Err(error @ (Error::Refused(_) | Error::TooLarge)) = found {
        tracing::warn!("cannot look for missed messages in {what}: {error}");
        return Ok(Vec::new());
    }
    found
}

async fn reached(stage: &watch::Sender<ConnectionStage>, wanted: ConnectionStage) {
    let _ = stage.subscribe().wait_for(|stage| *stage == wanted).await;
}
