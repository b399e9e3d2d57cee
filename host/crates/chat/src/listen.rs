//! Keeps one bot connected, and fetches what it has missed. A message is stored before anything is done about it.

use std::collections::BTreeSet;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use copilotd_core::Timestamp;
use copilotd_core::ports::chat::{Error, Event, Message, Result, Socket, User};
use tokio::sync::{mpsc, watch};

use crate::bot::{Pause, persist};
use crate::dispatch::{self, Arrival, Heard};
use crate::hub::Hub;
use crate::{Bot, logged, now, room, sessions, workspace};

/// An older request has probably been overtaken.
pub const LONGEST_REPLAY: Duration = Duration::from_secs(24 * 60 * 60);
/// For clocks that differ, and for a connection that died unnoticed.
const OVERLAP_MILLIS: i64 = 5 * 60 * 1000;
/// How long new messages wait for missed ones, so that they keep their order.
const HEAD_START: Duration = Duration::from_secs(2);
const NOTE_INTERVAL: Duration = Duration::from_secs(60);
const READY_WITHIN: Duration = Duration::from_secs(30);
/// A connection that lasted this long was no failure.
const STEADY: Duration = Duration::from_secs(10);
const MOST_WAITING: usize = 1000;

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Opening,
    CatchingUp,
    Current,
}

struct Ear {
    hub: Arc<Hub>,
    bot: Arc<Bot>,
    heard: mpsc::Sender<Heard>,
}

pub async fn serve(hub: Arc<Hub>, bot: Arc<Bot>) {
    if let Err(problem) = workspace::create(&hub.workspace(&bot), &bot.name, hub.is_admin(&bot)) {
        tracing::warn!("{}: {problem}", bot.key());
    }
    room::admit_interruptions(&hub, &bot).await;
    let (heard, waiting) = mpsc::channel(MOST_WAITING);
    let ear = Ear { hub: hub.clone(), bot: bot.clone(), heard };
    tokio::join!(ear.stay_connected(), dispatch::serve(&hub, &bot, waiting), sessions::post_notices(&hub, &bot));
}

impl Ear {
    async fn stay_connected(&self) {
        let key = self.bot.key();
        for message in logged(self.hub.store.unsettled(&key).await).unwrap_or_default() {
            let _ = self.heard.send(Heard::Message(Arrival { message, heard_at: None })).await;
        }
        let (mut pause, mut last_problem) = (Pause::default(), String::new());
        loop {
            let began = Instant::now();
            let Err(error) = self.connection().await;
            let problem = self.hub.without_secrets(&error.to_string());
            if began.elapsed() > STEADY || problem != last_problem {
                tracing::warn!("{key}: not connected: {problem}");
            }
            if began.elapsed() > STEADY {
                pause = Pause::default();
            }
            self.hub.host.report(&key, Some(problem.clone()));
            last_problem = problem;
            pause.after(&error).await;
        }
    }

    async fn connection(&self) -> Result<Infallible> {
        let me = self.bot.me().await?;
        let socket = self.bot.api.connect(me).await?;
        let stage = watch::Sender::new(Stage::Opening);
        let catching_up = async {
            let is_ready = tokio::time::timeout(READY_WITHIN, reached(&stage, Stage::CatchingUp)).await;
            is_ready.map_err(|_| Error::Transient("the server did not accept the connection".into()))?;
            tracing::info!("{}: connected as {}", self.bot.key(), me.name);
            self.hub.host.report(&self.bot.key(), None);
            self.catch_up(me).await?;
            stage.send_replace(Stage::Current);
            std::future::pending().await
        };
        tokio::select! {
            ended = self.read(socket, &stage) => ended,
            ended = catching_up => ended,
        }
    }

    async fn read(&self, mut socket: Box<dyn Socket>, stage: &watch::Sender<Stage>) -> Result<Infallible> {
        let mut noted = Instant::now();
        loop {
            for event in socket.next().await? {
                match event {
                    Event::Ready if *stage.borrow() == Stage::Opening => {
                        stage.send_replace(Stage::CatchingUp);
                        let _ = tokio::time::timeout(HEAD_START, reached(stage, Stage::Current)).await;
                    }
                    Event::Ready => {}
                    Event::Reconnect => return Err(Error::Transient("the server asked for a new connection".into())),
                    Event::Message(message) => self.hear(message, false).await?,
                    Event::Reaction(reaction) => drop(self.heard.send(Heard::Reaction(reaction)).await),
                }
            }
            socket.acknowledge().await?;
            if noted.elapsed() > NOTE_INTERVAL && *stage.borrow() == Stage::Current {
                noted = Instant::now();
                self.note_heard_until(now()).await;
            }
        }
    }

    async fn hear(&self, message: Message, is_late: bool) -> Result<()> {
        let (hub, bot) = (&self.hub, &self.bot);
        if !message.is_direct
            && hub.channel(bot, &message.place.channel).is_none()
            && sessions::of_thread(hub, bot, &message.place).is_none()
        {
            if message.mentions_me {
                tracing::info!(
                    "{}: mentioned in {}, which is not among its `channels`",
                    bot.key(),
                    crate::code(&message.place.channel)
                );
            }
            return Ok(());
        }
        let (store, key, heard) = (hub.store.clone(), bot.key(), self.heard.clone());
        // In a task of its own: a connection that ended between the two would leave it stored and unanswered.
        let hearing = tokio::spawn(async move {
            let heard_at = (!is_late).then(Instant::now);
            if store.hear(&key, &message, now()).await.map_err(|error| error.to_string())? {
                let _ = heard.send(Heard::Message(Arrival { message, heard_at })).await;
            }
            Ok(())
        });
        let stored = hearing.await.unwrap_or_else(|failure| Err(failure.to_string()));
        stored.map_err(|why| Error::Transient(format!("a message cannot be stored: {why}")))
    }

    async fn catch_up(&self, me: &User) -> Result<()> {
        let (hub, bot, began) = (&self.hub, &self.bot, now());
        let listening = hub.listening.get(&bot.key());
        let since =
            Timestamp(listening.heard_until.0 - OVERLAP_MILLIS).max(listening.since).max(now() - LONGEST_REPLAY);
        let followed: Vec<_> =
            hub.threads.all().into_iter().map(|(_, thread)| thread).filter(|thread| thread.bot == bot.key()).collect();
        let mut channels: BTreeSet<String> = hub.channels_of(bot).into_iter().map(|channel| channel.id).collect();
        channels.extend(followed.iter().map(|thread| thread.channel.clone()));
        channels.extend(self.unless_refused("its direct messages", persist(|| bot.api.direct_channels(me)).await)?);
        for channel in channels {
            let mut threads = logged(hub.store.recent_threads(&bot.key(), &channel).await).unwrap_or_default();
            threads
                .extend(followed.iter().filter(|thread| thread.channel == channel).map(|thread| thread.root.clone()));
            let missed =
                self.unless_refused(&channel, persist(|| bot.api.missed(me, &channel, since, &threads)).await)?;
            for message in missed.into_iter().filter(|message| message.time >= since) {
                self.hear(message, true).await?;
            }
        }
        self.note_heard_until(began).await;
        Ok(())
    }

    /// One channel that it cannot read must not keep it from the others.
    fn unless_refused<T>(&self, what: &str, found: Result<Vec<T>>) -> Result<Vec<T>> {
        found.or_else(|error| match error {
            Error::Refused(_) | Error::TooLarge => {
                tracing::warn!("{}: cannot look for missed messages in {what}: {error}", self.bot.key());
                Ok(Vec::new())
            }
            passing => Err(passing),
        })
    }

    async fn note_heard_until(&self, time: Timestamp) {
        self.hub.listening.update(&self.bot.key(), |listening| listening.heard_until = time).await;
    }
}

async fn reached(stage: &watch::Sender<Stage>, wanted: Stage) {
    let _ = stage.subscribe().wait_for(|stage| *stage == wanted).await;
}
