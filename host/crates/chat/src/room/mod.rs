//! One channel that a bot serves. It has one conversation, which all its people and threads share.

mod command;
mod host;
mod inspect;
mod obey;
mod opening;
mod prompts;
mod turn;
mod writer;

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

pub use command::Command;
use copilotd_config::chat::{PermissionMode, Preferences, TriggerMode};
use copilotd_core::ports::chat::{Message, Place, Reaction};
use copilotd_core::text::{checksum, fenced, one_line};
use copilotd_permissions::Standing;
use serde_json::{Value, json};
use tokio::sync::mpsc;
pub use writer::Posts;

use self::prompts::Prompts;
use self::writer::Writer;
use crate::agent::{Role, Seat};
use crate::bot::persist;
use crate::dispatch::Arrival;
use crate::hub::Hub;
use crate::records::Memory;
use crate::{Bot, attachments, lock, new_id};

pub enum Input {
    Message(Arrival),
    Reaction(Reaction),
    /// Everything that the last turn said has been posted.
    Delivered,
    Close,
}

/// The way to a room's task.
#[derive(Clone)]
pub struct Door(mpsc::UnboundedSender<Input>);

pub struct Room {
    hub: Arc<Hub>,
    bot: Arc<Bot>,
    channel: String,
    is_direct: bool,
    writer: Writer,
    prompts: Prompts,
    /// Where the agent's words go, and the id of the person whom it answers.
    addressed: Mutex<(Place, Option<String>)>,
}

/// Opens the room of this message, unless it is open.
pub async fn enter(hub: &Arc<Hub>, bot: &Arc<Bot>, message: &Message) -> Door {
    let channel = &message.place.channel;
    if let Some(door) = lock(&hub.rooms).get(&(bot.key(), channel.clone())).filter(|door| !door.0.is_closed()) {
        return door.clone();
    }
    let room = Room {
        hub: hub.clone(),
        bot: bot.clone(),
        channel: channel.clone(),
        is_direct: message.is_direct,
        writer: Writer::start(hub.clone(), bot.clone(), channel.clone()),
        prompts: Prompts::default(),
        addressed: Mutex::new((message.place.clone(), None)),
    };
    if let (None, Some(imported)) = (hub.memories.find(&room.key()), hub.memories.find(&format!("/{channel}"))) {
        room.remember(|memory| *memory = imported).await;
        hub.memories.remove(&format!("/{channel}")).await;
    }
    let (sender, inputs) = mpsc::unbounded_channel();
    let door = Door(sender);
    tokio::spawn(host::serve(Arc::new(room), door.clone(), inputs));
    lock(&hub.rooms).insert((bot.key(), channel.clone()), door.clone());
    door
}

/// Tells those who were still waiting for an answer when the last daemon ended.
pub async fn admit_interruptions(hub: &Arc<Hub>, bot: &Arc<Bot>) {
    for (key, memory) in hub.memories.all() {
        if let Some((_, place)) = memory.working_at.filter(|(by, _)| *by == bot.key()) {
            let (hub_later, bot) = (hub.clone(), bot.clone());
            let notice =
                "I was restarted before I had finished this. I still have our conversation, so tell me to go on.";
            tokio::spawn(async move { Posts::new(place, new_id()).show(&hub_later, &bot, notice).await });
            hub.memories.update(&key, |memory| memory.working_at = None).await;
        }
    }
}

impl Door {
    pub fn send(&self, input: Input) {
        let _ = self.0.send(input);
    }

    pub async fn close(&self) {
        self.send(Input::Close);
        self.0.closed().await;
    }
}

impl Room {
    fn key(&self) -> String {
        crate::records::channel_key(&self.bot.platform, &self.channel)
    }

    fn memory(&self) -> Memory {
        self.hub.memories.get(&self.key())
    }

    async fn remember<T>(&self, change: impl FnOnce(&mut Memory) -> T) -> T {
        self.hub.memories.update(&self.key(), change).await
    }

    /// What commands have set, then the channel, the bot, and the defaults.
    fn preferences(&self) -> Preferences {
        let of_channel =
            self.hub.channel(&self.bot, &self.channel).map(|channel| channel.preferences).unwrap_or_default();
        let of_bot = Preferences {
            agent: self.hub.config_of(&self.bot).and_then(|bot| bot.agent),
            trigger_mode: self.is_direct.then_some(TriggerMode::All),
            threaded_replies: self.is_direct.then_some(false),
            ..Preferences::default()
        };
        self.memory().preferences.or(&of_channel).or(&of_bot).or(&self.hub.settings().config.chat.defaults.preferences)
    }

    fn is_yolo(&self) -> bool {
        self.preferences().permission_mode == Some(PermissionMode::Autopilot)
    }

    fn is_verbose(&self) -> bool {
        self.preferences().verbose == Some(true)
    }

    fn seat(self: &Arc<Room>) -> Seat {
        let configured = self.hub.channel(&self.bot, &self.channel).and_then(|channel| channel.working_directory);
        let folder = configured.unwrap_or_else(|| self.hub.workspace(&self.bot));
        Seat { hub: self.hub.clone(), bot: self.bot.clone(), folder, role: Role::InRoom(self.clone()) }
    }

    fn attachments(&self) -> PathBuf {
        self.hub.home.attachments().join(checksum(&self.key()))
    }

    pub fn standing(&self, folder: &Path) -> Standing {
        let mut standing = self.hub.standing_of(&self.bot, folder, self.is_yolo());
        standing.config.allow_paths.push(self.attachments());
        standing.remembered.extend(self.memory().rules);
        standing
    }

    fn place_of_reply(&self, message: &Message) -> Place {
        let new_thread = || (self.preferences().threaded_replies != Some(false)).then(|| message.id.clone());
        Place { channel: self.channel.clone(), thread: message.place.thread.clone().or_else(new_thread) }
    }

    fn place(&self) -> Place {
        lock(&self.addressed).0.clone()
    }

    pub fn speaker(&self) -> Option<String> {
        lock(&self.addressed).1.clone()
    }

    fn say(&self, text: impl Into<String>) {
        self.writer.begin(self.place(), text.into());
    }

    pub fn tell_denial(&self, what: &str, reason: &str) {
        self.say(format!("Denied: {}\n{}", crate::code(what), fenced(&one_line(reason, 1000))));
    }

    /// As Copilot takes them. It says which ones it leaves out.
    async fn fetch_attachments(&self, message: &Message) -> Vec<Value> {
        let mut files = Vec::new();
        for (position, attachment) in message.attachments.iter().enumerate() {
            let fetched = match position < attachments::MOST_IN_A_MESSAGE {
                true => attachments::fetch(&self.bot, attachment, &self.attachments()).await,
                false => Err(format!("a message may have {} files", attachments::MOST_IN_A_MESSAGE)),
            };
            match fetched {
                Ok(path) => {
                    let name = path.file_name().map(|name| name.to_string_lossy());
                    files.push(json!({ "type": "file", "displayName": name, "path": path }));
                }
                Err(why) => {
                    let notice = format!("I have left out {}: {why}.", crate::code(&attachment.name));
                    self.writer.begin(self.place_of_reply(message), notice);
                }
            }
        }
        files
    }

    pub async fn upload(&self, name: &str, data: &[u8]) -> Result<(), String> {
        let place = self.place();
        self.writer.caught_up().await;
        persist(|| self.bot.api.upload(&place, name, data)).await.map_err(|error| error.to_string())
    }
}
