//! Where chat meets the sessions: each has a thread, and replies there are its feedback.

use std::sync::Arc;
use std::time::Duration;

use copilotd_config::chat::Notify;
use copilotd_core::ports::chat::{Error, Message, Place};
use copilotd_core::{Session, SessionId, Status, find_session};
use copilotd_store::mailbox::{Action, Mailbox, Request};
use copilotd_store::{Notice, StoreError};

use crate::bot::persist;
use crate::hub::Hub;
use crate::records::Thread;
use crate::room::Posts;
use crate::{Bot, code, logged, now};

const SHARED_CHECK: Duration = Duration::from_secs(1);
const PATIENCE: Duration = Duration::from_secs(10);

pub fn of_thread(hub: &Hub, bot: &Bot, place: &Place) -> Option<SessionId> {
    let thread = Thread { bot: bot.key(), channel: place.channel.clone(), root: place.thread.clone()? };
    hub.threads.all().into_iter().find(|(_, known)| *known == thread).map(|(session, _)| SessionId(session))
}

fn notify_of(hub: &Hub, session: &Session) -> Option<Notify> {
    hub.settings().config.find_rule(&session.rule)?.2.notify.clone()
}

/// Those that are for this bot, in order.
pub async fn post_notices(hub: &Hub, bot: &Bot) {
    let mut added = hub.store.watch_notices();
    // A daemon with the bridge's config does not know the rules.
    while hub.home.bridge_config().is_none() {
        if let Err(error) = post_waiting(hub, bot).await {
            tracing::warn!("{}: a session's news is not posted yet: {error}", bot.key());
            tokio::time::sleep(PATIENCE).await;
        } else if hub.store.is_shared() {
            // Other machines add them too.
            let _ = tokio::time::timeout(SHARED_CHECK, added.changed()).await;
        } else if added.changed().await.is_err() {
            return;
        }
    }
}

async fn post_waiting(hub: &Hub, bot: &Bot) -> Result<(), Error> {
    let unstored = |error: StoreError| Error::Transient(error.to_string());
    for notice in hub.store.notices().await.map_err(unstored)? {
        let session = hub.store.session(&notice.session).await.map_err(unstored)?;
        match session.and_then(|session| Some((notify_of(hub, &session)?, session))) {
            Some((notify, _)) if notify.platform != bot.platform || notify.bot != bot.name => continue,
            Some((notify, session)) => match post_notice(hub, bot, notify, &session, &notice).await {
                Err(error @ (Error::Refused(_) | Error::TooLarge)) => {
                    tracing::warn!("{}: a session's news cannot be posted: {error}", bot.key())
                }
                outcome => outcome?,
            },
            None => {}
        }
        hub.store.remove_notice(&notice.id).await.map_err(unstored)?;
    }
    Ok(())
}

async fn post_notice(hub: &Hub, bot: &Bot, notify: Notify, session: &Session, notice: &Notice) -> Result<(), Error> {
    let mut place = Place { channel: notify.channel, thread: None };
    let known =
        hub.threads.find(&session.id.0).filter(|thread| thread.bot == bot.key() && thread.channel == place.channel);
    let root = match known {
        Some(thread) => thread.root,
        None => {
            let heading = format!("{} {}", code(&session.key.to_string()), code(&session.brief.title));
            let heading = format!("{heading}\n{}", session.subject.url.as_deref().unwrap_or_default());
            let key = format!("{}-root", notice.id);
            let root = persist(|| bot.api.post(&place, heading.trim_end(), &key)).await?;
            let thread = Thread { bot: bot.key(), channel: place.channel.clone(), root: root.clone() };
            hub.threads.update(&session.id.0, |known| *known = thread).await;
            root
        }
    };
    place.thread = Some(root);
    let mut posts = Posts::new(place, notice.id.clone());
    posts.show(hub, bot, &notice.body).await?;
    if !posts.is_in_thread() {
        hub.threads.remove(&session.id.0).await;
    }
    Ok(())
}

pub async fn take_reply(
    hub: &Arc<Hub>,
    bot: &Arc<Bot>,
    session: SessionId,
    message: &Message,
    may_reply: impl Fn(&[String]) -> bool,
) {
    let session = logged(hub.store.session(&session).await).flatten();
    let is_trusted = |session: &Session| {
        notify_of(hub, session).is_some_and(|notify| notify.platform == bot.platform && may_reply(&notify.users))
    };
    let Some(session) = session.filter(|session| is_trusted(session) && !message.text.trim().is_empty()) else {
        return tracing::debug!(
            "{}: ignored a reply by {}, who is not among `notify.users`",
            bot.key(),
            code(&message.user_id)
        );
    };
    let (author, text) = (bot.name_of(&message.user_id).await, hub.without_secrets(&message.text));
    let sent = send(hub, &session, Action::Tell { id: message.id.clone(), author, text }).await;
    let (hub, bot, message) = (hub.clone(), bot.clone(), message.clone());
    tokio::spawn(async move {
        let problem = match async { verdict(&hub, &sent?).await }.await {
            Err(why) => format!("That did not reach the agent: {why}."),
            Ok(()) if message.attachments.is_empty() => {
                return persist(|| async {
                    bot.api.react(bot.me().await?, &message.place.channel, &message.id, "eyes").await
                })
                .await;
            }
            Ok(()) => "The agent gets the text of that, but no files.".into(),
        };
        Posts::new(message.place, crate::new_id()).show(&hub, &bot, &problem).await
    });
}

pub async fn list(hub: &Hub) -> Result<String, String> {
    let sessions = hub.store.sessions().await.map_err(|error| error.to_string())?;
    let line = |session: &Session| {
        let pull = session.pull_request_id().map(|id| format!(", pull request {id}")).unwrap_or_default();
        format!("- {} {}{pull}: {}", code(&session.key.to_string()), session.status(), code(&session.brief.title))
    };
    let open = sessions.iter().filter(|session| !session.is_pruned() && session.status() != Status::Completed);
    let lines: Vec<String> = open.map(line).collect();
    Ok(if lines.is_empty() { "No session is open.".into() } else { lines.join("\n") })
}

pub async fn reset(hub: &Hub, key: &str) -> Result<String, String> {
    let sessions = hub.store.sessions().await.map_err(|error| error.to_string())?;
    let session =
        find_session(key.trim_matches('`'), &sessions).map_err(|error| format!("{error}; `!sessions` lists them"))?;
    verdict(hub, &send(hub, session, Action::Reset).await?).await?;
    Ok(format!("{} is queued to start again.", code(&session.key.to_string())))
}

pub async fn forget_threads(hub: &Hub) -> copilotd_store::Result<()> {
    for (id, _) in hub.threads.all() {
        if hub.store.session(&SessionId(id.clone())).await?.is_none_or(|session| session.is_pruned()) {
            hub.threads.remove(&id).await;
        }
    }
    Ok(())
}

async fn send(hub: &Hub, session: &Session, action: Action) -> Result<String, String> {
    let request =
        Request { session: session.id.clone(), from: None, action, sent_at: now(), awaited_until: now() + PATIENCE };
    hub.store.send(&Mailbox::at(hub.home.requests()), request, now()).await.map_err(|error| error.to_string())
}

/// One that has no verdict yet stays queued, and so counts as taken.
async fn verdict(hub: &Hub, request_id: &str) -> Result<(), String> {
    let waiting = async {
        loop {
            if let Some(decision) = logged(hub.store.decision(request_id).await).flatten() {
                return decision.refusal;
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::time::timeout(PATIENCE, waiting).await.ok().flatten().map_or(Ok(()), Err)
}
