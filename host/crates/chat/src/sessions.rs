//! Where chat meets the sessions: each has a thread, and replies there are its feedback.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use copilotd_config::chat::NotifyConfig;
use copilotd_core::ports::chat::{self, ChatAddress, Error, Message};
use copilotd_core::{Session, SessionId, SessionStatus, find_session};
use copilotd_store::ChatNotice;
use copilotd_store::mailbox::{Mailbox, RequestAction, SessionRequest};

use crate::access::BotAccess;
use crate::bot::{Bot, with_retries};
use crate::posts::SplitPost;
use crate::records::SessionThread;
use crate::state::Chat;
use crate::util::{code, new_id, now, ok_or_log, spawn};

const FLEET_POLL_INTERVAL: Duration = Duration::from_secs(1);
const NOTICE_RETRY_DELAY: Duration = Duration::from_secs(10);
const VERDICT_TIMEOUT: Duration = Duration::from_secs(10);

pub fn of_thread(chat: &Chat, bot: &Bot, place: &ChatAddress) -> Option<SessionId> {
    let thread = SessionThread { bot: bot.key(), channel: place.channel.clone(), root: place.thread.clone()? };
    chat.threads.all().into_iter().find(|(_, known)| *known == thread).map(|(session, _)| SessionId(session))
}

fn notify_of(chat: &Chat, session: &Session) -> Option<NotifyConfig> {
    chat.settings().config.find_rule(&session.rule)?.2.notify.clone()
}

/// Posts the sessions' news that is meant for this bot, in order.
pub async fn post_notices(chat: &Arc<Chat>, bot: &Arc<Bot>) {
    let mut added = chat.store.watch_notices();
    // A daemon with the bridge's config does not know the rules.
    while chat.home.bridge_config().is_none() {
        if let Err(error) = post_waiting(chat, bot).await {
            tracing::warn!("a session's news is not posted yet: {error}");
            tokio::time::sleep(NOTICE_RETRY_DELAY).await;
        } else if chat.store.is_shared() {
            // Other machines add notices too.
            let _ = tokio::time::timeout(FLEET_POLL_INTERVAL, added.changed()).await;
        } else if added.changed().await.is_err() {
            return;
        }
    }
}

async fn post_waiting(chat: &Arc<Chat>, bot: &Arc<Bot>) -> Result<()> {
    for notice in chat.store.notices().await? {
        let session = chat.store.session(&notice.session).await?;
        match session.and_then(|session| Some((notify_of(chat, &session)?, session))) {
            Some((notify, _)) if notify.platform != bot.platform || notify.bot != bot.name => continue,
            Some((notify, session)) => match post_notice(chat, bot, notify, &session, &notice).await {
                Err(error @ (Error::Refused(_) | Error::TooLarge)) => {
                    tracing::warn!("a session's news cannot be posted: {error}")
                }
                outcome => outcome?,
            },
            None => {}
        }
        chat.store.remove_notice(&notice.id).await?;
    }
    Ok(())
}

async fn post_notice(
    chat: &Arc<Chat>,
    bot: &Arc<Bot>,
    notify: NotifyConfig,
    session: &Session,
    notice: &ChatNotice,
) -> chat::Result<()> {
    let mut place = ChatAddress { channel: notify.channel, thread: None };
    let known =
        chat.threads.find(&session.id.0).filter(|thread| thread.bot == bot.key() && thread.channel == place.channel);
    let root = match known {
        Some(thread) => thread.root,
        None => {
            let heading = format!("{} {}", code(&session.key.to_string()), code(&session.task.text.title));
            let heading = format!("{heading}\n{}", session.subject.url.as_deref().unwrap_or_default());
            let key = format!("{}-root", notice.id);
            let root = with_retries(|| bot.api.post(&place, heading.trim_end(), &key)).await?;
            let thread = SessionThread { bot: bot.key(), channel: place.channel.clone(), root: root.clone() };
            chat.threads.update(&session.id.0, |known| *known = thread).await;
            root
        }
    };
    place.thread = Some(root);
    let mut post = SplitPost::new(chat, bot, place, notice.id.clone());
    post.show(&notice.body).await?;
    if post.place.thread.is_none() {
        chat.threads.remove(&session.id.0).await;
    }
    Ok(())
}

/// Passes a reply in a session's thread to the session, if its writer is among `notify.users`.
pub async fn forward_reply(chat: &Arc<Chat>, bot: &Arc<Bot>, id: SessionId, message: &Message, access: &BotAccess) {
    let session = ok_or_log(chat.store.session(&id).await).flatten();
    let may_reply = |users: &[String]| access.lists(users, &message.user_id) && !access.blocks(&message.user_id);
    let is_trusted = |session: &Session| {
        notify_of(chat, session).is_some_and(|notify| notify.platform == bot.platform && may_reply(&notify.users))
    };
    let Some(session) = session.filter(|session| is_trusted(session) && !message.text.trim().is_empty()) else {
        return tracing::debug!("ignored a reply by {}, who is not among `notify.users`", code(&message.user_id));
    };
    let (author, text) = (bot.name_of(&message.user_id).await, chat.without_secrets(&message.text));
    let sent = send(chat, &session, RequestAction::Tell { id: message.id.clone(), author, text }).await;
    let (chat, bot, message) = (chat.clone(), bot.clone(), message.clone());
    spawn(async move {
        let problem = match async { verdict(&chat, &sent?).await }.await {
            Err(error) => format!("That did not reach the agent: {error}."),
            Ok(()) if message.attachments.is_empty() => {
                return bot.react(&message.place.channel, &message.id, "eyes").await;
            }
            Ok(()) => "The agent gets the text of that, but no files.".into(),
        };
        SplitPost::new(&chat, &bot, message.place, new_id()).show(&problem).await
    });
}

pub async fn list(chat: &Chat) -> Result<String> {
    let sessions = chat.store.sessions().await?;
    let line = |session: &Session| {
        let pull = session.pull_request_id().map(|id| format!(", pull request {id}")).unwrap_or_default();
        format!("- {} {}{pull}: {}", code(&session.key.to_string()), session.status(), code(&session.task.text.title))
    };
    let open = sessions.iter().filter(|session| !session.is_pruned() && session.status() != SessionStatus::Completed);
    let lines: Vec<String> = open.map(line).collect();
    Ok(if lines.is_empty() { "No session is open.".into() } else { lines.join("\n") })
}

pub async fn reset(chat: &Chat, key: &str) -> Result<String> {
    let sessions = chat.store.sessions().await?;
    let session =
        find_session(key.trim_matches('`'), &sessions).map_err(|error| anyhow!("{error}; `!sessions` lists them"))?;
    verdict(chat, &send(chat, session, RequestAction::Reset).await?).await?;
    Ok(format!("{} is queued to start again.", code(&session.key.to_string())))
}

pub async fn forget_threads(chat: &Chat) -> copilotd_store::Result<()> {
    for (id, _) in chat.threads.all() {
        if chat.store.session(&SessionId(id.clone())).await?.is_none_or(|session| session.is_pruned()) {
            chat.threads.remove(&id).await;
        }
    }
    Ok(())
}

async fn send(chat: &Chat, session: &Session, action: RequestAction) -> Result<String> {
    let (sent_at, awaited_until) = (now(), now() + VERDICT_TIMEOUT);
    let request = SessionRequest { session: session.id.clone(), from: None, action, sent_at, awaited_until };
    Ok(chat.store.send(&Mailbox::at(chat.home.requests()), request, now()).await?)
}

/// Waits for the daemon's verdict. A request without one stays queued, and so counts as accepted.
async fn verdict(chat: &Chat, request_id: &str) -> Result<()> {
    let waiting = async {
        loop {
            if let Some(decision) = ok_or_log(chat.store.verdict(request_id).await).flatten() {
                return decision.refusal;
            }
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    };
    tokio::time::timeout(VERDICT_TIMEOUT, waiting).await.ok().flatten().map_or(Ok(()), |refusal| bail!(refusal))
}
