//! Stand-ins for Mattermost and Slack behind one API. Users and bots are named by handle, channels and posts by id.
//!
//! What is not modelled is answered with 501.

mod dispatch;
mod mattermost;
mod recorded;
mod slack;
mod socket;
mod world;

use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::{Value, json};

pub use self::recorded::Recorded;
use self::world::{Draft, Kind, Origin, World};
use crate::lock;
use crate::server::Server;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Platform {
    Mattermost,
    Slack,
}

impl Platform {
    pub const BOTH: [Platform; 2] = [Platform::Mattermost, Platform::Slack];

    pub fn name(self) -> &'static str {
        match self {
            Platform::Mattermost => "mattermost",
            Platform::Slack => "slack",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Post {
    pub id: String,
    pub author: String,
    pub thread: Option<String>,
    /// With Slack's entities decoded.
    pub text: String,
    /// Every text that it has had, the present one last.
    pub versions: Vec<String>,
    /// Handle and emoji.
    pub reactions: Vec<(String, String)>,
    pub files: Vec<(String, Vec<u8>)>,
    /// Whether any version would have notified the whole channel.
    pub pings_channel: bool,
}

/// Serves until it is dropped.
pub struct ChatServer {
    world: Arc<Mutex<World>>,
    _servers: Vec<Server>,
}

impl ChatServer {
    pub fn start(platform: Platform) -> ChatServer {
        let world = Arc::new(Mutex::new(World::new(platform)));
        let serve = |is_for_files| {
            let world = world.clone();
            Server::start(move |_| move |request| Some(dispatch::answer(&world, request, is_for_files)))
        };
        let mut servers = vec![serve(false)];
        lock(&world).address = servers[0].address.to_string();
        if platform == Platform::Slack {
            servers.extend([serve(true), serve(true)]);
            lock(&world).files_url = format!("http://{}", servers[1].address);
            lock(&world).files_origin_url = format!("http://{}", servers[2].address);
        }
        ChatServer { world, _servers: servers }
    }

    fn world(&self) -> MutexGuard<'_, World> {
        lock(&self.world)
    }

    /// The platform's settings, without credentials.
    pub fn settings(&self) -> Value {
        let world = self.world();
        let url = format!("http://{}", world.address);
        match world.platform {
            Platform::Mattermost => json!({ "url": url }),
            Platform::Slack => {
                json!({ "url": url, "filesUrl": world.files_url, "filesOriginUrl": world.files_origin_url })
            }
        }
    }

    /// Returns the user's id.
    pub fn add_user(&self, name: &str) -> String {
        self.world().add_user(name, false).id
    }

    /// The old handle stays as the display name.
    pub fn rename_user(&self, old: &str, new: &str) {
        let mut world = self.world();
        let id = world.id_of(old);
        world.users.iter_mut().filter(|user| user.id == id).for_each(|user| user.name = new.into());
    }

    /// Returns its credentials, as settings.
    pub fn add_bot(&self, name: &str) -> Value {
        let mut world = self.world();
        let bot = world.add_user(name, true);
        match world.platform {
            Platform::Mattermost => json!({ "token": bot.token }),
            Platform::Slack => json!({ "token": bot.token, "appToken": bot.app_token }),
        }
    }

    pub fn user_id(&self, name: &str) -> String {
        self.world().id_of(name)
    }

    /// Every user and bot is a member, later ones too.
    pub fn add_channel(&self, name: &str) -> String {
        self.world().add_channel(name, Kind::Public, None).id
    }

    /// The same channel each time.
    pub fn direct(&self, user: &str, bot: &str) -> String {
        self.world().conversation(Kind::Direct, &[user, bot])
    }

    /// A direct conversation among more than two.
    pub fn group(&self, names: &[&str]) -> String {
        self.world().conversation(Kind::Group, names)
    }

    /// How a client writes it.
    pub fn mention(&self, bot: &str) -> String {
        let world = self.world();
        match world.platform {
            Platform::Mattermost => format!("@{bot}"),
            Platform::Slack => format!("<@{}>", world.id_of(bot)),
        }
    }

    /// `text` is as a person types it, except for [`ChatServer::mention`]. Returns the post's id.
    pub fn say(&self, user: &str, channel: &str, thread: Option<&str>, text: &str) -> String {
        self.publish(user, channel, text, Draft { thread: thread.map(String::from), ..Draft::default() })
    }

    /// A reply that Slack also shows in the channel.
    pub fn say_in_thread_and_channel(&self, user: &str, channel: &str, thread: &str, text: &str) -> String {
        let draft = Draft { thread: Some(thread.into()), origin: Origin::Broadcast, ..Draft::default() };
        self.publish(user, channel, text, draft)
    }

    pub fn say_with_file(&self, user: &str, channel: &str, text: &str, file_name: &str, bytes: &[u8]) -> String {
        let file = self.world().add_file(file_name, Some(bytes.into()));
        self.publish(user, channel, text, Draft { files: vec![file], ..Draft::default() })
    }

    /// On Mattermost the user owns the webhook, so the post even carries their id.
    pub fn say_as_webhook(&self, pretended_user: &str, channel: &str, text: &str) {
        self.publish(pretended_user, channel, text, Draft { origin: Origin::Webhook, ..Draft::default() });
    }

    /// The system's post that says so.
    pub fn announce_joining(&self, user: &str, channel: &str) {
        self.publish(user, channel, "joined the channel", Draft { origin: Origin::System, ..Draft::default() });
    }

    fn publish(&self, user: &str, channel: &str, text: &str, draft: Draft) -> String {
        let mut world = self.world();
        let (author, text) = (world.id_of(user), world.as_sent(text));
        world.publish(&author, channel, &text, draft).id
    }

    /// As its author.
    pub fn edit(&self, channel: &str, post: &str, text: &str) {
        let mut world = self.world();
        let text = world.as_sent(text);
        world.edit(channel, post, &text);
    }

    /// With its replies, and without an event.
    pub fn delete(&self, channel: &str, post: &str) {
        let mut world = self.world();
        let now = world.tick();
        for found in world.posts.iter_mut().filter(|found| found.channel == channel) {
            if found.id == post || found.thread.as_deref() == Some(post) {
                (found.is_deleted, found.updated) = (true, now);
            }
        }
    }

    pub fn react(&self, user: &str, channel: &str, post: &str, emoji: &str) {
        let mut world = self.world();
        let user = world.id_of(user);
        world.react(&user, channel, post, emoji);
    }

    /// Oldest first.
    pub fn posts(&self, channel: &str) -> Vec<Post> {
        let world = self.world();
        let name = |id: &str| world.user(id).expect("a user").name.clone();
        let is_slack = world.platform == Platform::Slack;
        let read = if is_slack { slack::decode_entities } else { str::to_owned };
        let pings = if is_slack { slack::pings_channel } else { mattermost::pings_channel };
        let seen = world.posts_in(channel).map(|post| Post {
            id: post.id.clone(),
            author: name(&post.author),
            thread: post.thread.clone(),
            text: read(post.text()),
            versions: post.versions.iter().map(|text| read(text)).collect(),
            reactions: post.reactions.iter().map(|(user, emoji)| (name(user), emoji.clone())).collect(),
            files: world
                .files_of(post)
                .map(|file| (file.name.clone(), file.data.clone().unwrap_or_default()))
                .collect(),
            pings_channel: post.versions.iter().any(|text| pings(text)),
        });
        seen.collect()
    }

    pub fn channel_named(&self, name: &str) -> Option<String> {
        self.world().channel_named(name).map(|channel| channel.id.clone())
    }

    pub fn is_private(&self, channel: &str) -> bool {
        self.world().channel(channel).expect("a channel").kind != Kind::Public
    }

    /// Handles, in the order in which the users were added to the server.
    pub fn members(&self, channel: &str) -> Vec<String> {
        let world = self.world();
        let channel = world.channel(channel).expect("a channel");
        world.users.iter().filter(|user| channel.has(&user.id)).map(|user| user.name.clone()).collect()
    }

    /// Until they are added again, the user cannot join a channel on Mattermost.
    pub fn remove_from_team(&self, user: &str) {
        let mut world = self.world();
        let id = world.id_of(user);
        world.outside_team.push(id);
    }

    /// Slack may send fewer rows than were asked for.
    pub fn set_page_size(&self, rows: usize) {
        self.world().page_size = rows;
    }

    /// Going down closes all sockets, and every request then gets a 503. What is said meanwhile is never pushed.
    pub fn set_down(&self, is_down: bool) {
        let mut world = self.world();
        world.is_down = is_down;
        world.links.retain(|_| !is_down);
    }

    /// Slack sends `disconnect` and leaves the socket open. Mattermost has no such event, and closes it.
    pub fn ask_to_reconnect(&self) {
        let mut world = self.world();
        match world.platform {
            Platform::Mattermost => world.links.clear(),
            Platform::Slack => world
                .links
                .iter()
                .for_each(|link| link.send(json!({"type": "disconnect", "reason": "refresh_requested"}))),
        }
    }

    /// Mattermost's open sockets lose their session: they stay open, and get no more events.
    pub fn go_deaf(&self) {
        self.world().links.iter_mut().for_each(|link| link.is_deaf = true);
    }

    /// Slack then wants `team_id` for lists and new channels, and redirects each download.
    pub fn become_grid(&self) {
        self.world().is_grid = true;
    }

    pub fn is_connected(&self, bot: &str) -> bool {
        let world = self.world();
        let id = world.id_of(bot);
        world.links.iter().any(|link| link.bot.as_ref() == Some(&id))
    }

    /// Handshakes, and requests of any kind that were refused while the server was down.
    pub fn connection_attempts(&self) -> usize {
        self.world().connection_attempts
    }

    /// How many envelopes Slack has sent without getting an acknowledgement.
    pub fn unacknowledged(&self) -> usize {
        self.world().unacknowledged.len()
    }

    /// The next new post gets a 429, and so does every request of the same bot for that long.
    pub fn rate_limit_next_post(&self, seconds: u64) {
        self.world().limit.armed = Some(seconds);
    }

    /// Not counting the post that started the limit.
    pub fn requests_during_rate_limit(&self) -> usize {
        self.world().limit.ignored
    }

    /// Handshakes too, oldest first.
    pub fn requests(&self) -> Vec<Recorded> {
        self.world().log.clone()
    }
}
