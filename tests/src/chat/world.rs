//! The users, channels and posts of one server, in terms that both platforms share.

use std::collections::BTreeMap;
use std::time::{SystemTime, UNIX_EPOCH};

use sha2::{Digest, Sha256};

use super::dispatch::Limit;
use super::socket::Link;
use super::{Platform, Recorded, mattermost, slack};

#[derive(Clone)]
pub(super) struct User {
    pub id: String,
    pub name: String,
    pub display_name: String,
    pub is_bot: bool,
    pub token: String,
    pub app_token: String,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Public,
    Private,
    Direct,
    Group,
}

#[derive(Clone)]
pub(super) struct Channel {
    pub id: String,
    pub name: String,
    pub kind: Kind,
    /// Absent when everyone is a member.
    members: Option<Vec<String>>,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Origin {
    #[default]
    Account,
    Broadcast,
    Webhook,
    System,
}

#[derive(Default)]
pub(super) struct Draft {
    pub thread: Option<String>,
    pub files: Vec<String>,
    pub origin: Origin,
    pub key: String,
}

/// Times are in microseconds since the epoch, and texts are as they were sent.
#[derive(Clone)]
pub(super) struct Stored {
    pub id: String,
    pub channel: String,
    pub author: String,
    pub thread: Option<String>,
    pub versions: Vec<String>,
    pub reactions: Vec<(String, String)>,
    pub files: Vec<String>,
    pub origin: Origin,
    pub key: String,
    pub created: u64,
    pub updated: u64,
    pub is_deleted: bool,
}

pub(super) struct File {
    pub id: String,
    pub name: String,
    /// Absent until it has been uploaded.
    pub data: Option<Vec<u8>>,
}

#[derive(Clone, Copy)]
pub(super) enum Change<'a> {
    Posted,
    Edited,
    Reacted { user: &'a str, emoji: &'a str },
}

pub(super) struct World {
    pub platform: Platform,
    pub address: String,
    pub files_url: String,
    pub files_origin_url: String,
    /// Whether Slack's apps are installed for a whole Enterprise Grid.
    pub is_grid: bool,
    pub users: Vec<User>,
    pub outside_team: Vec<String>,
    pub channels: Vec<Channel>,
    pub posts: Vec<Stored>,
    pub files: Vec<File>,
    pub links: Vec<Link>,
    /// The bot that each unused socket address is for.
    pub tickets: BTreeMap<String, String>,
    pub unacknowledged: Vec<String>,
    pub page_size: usize,
    pub is_down: bool,
    pub connection_attempts: usize,
    pub limit: Limit,
    pub log: Vec<Recorded>,
    ids_made: u64,
    last_time: u64,
}

impl Channel {
    pub fn has(&self, user: &str) -> bool {
        self.members.as_ref().is_none_or(|members| members.iter().any(|member| member == user))
    }
}

impl Stored {
    pub fn text(&self) -> &str {
        self.versions.last().map_or("", String::as_str)
    }
}

impl World {
    pub fn new(platform: Platform) -> World {
        World {
            platform,
            address: String::new(),
            files_url: String::new(),
            files_origin_url: String::new(),
            is_grid: false,
            users: Vec::new(),
            outside_team: Vec::new(),
            channels: Vec::new(),
            posts: Vec::new(),
            files: Vec::new(),
            links: Vec::new(),
            tickets: BTreeMap::new(),
            unacknowledged: Vec::new(),
            page_size: usize::MAX,
            is_down: false,
            connection_attempts: 0,
            limit: Limit::default(),
            log: Vec::new(),
            ids_made: 0,
            last_time: 0,
        }
    }

    /// Hashed, so that ids do not sort by age. Only Slack's begin with their kind.
    pub fn new_id(&mut self, kind: char) -> String {
        self.ids_made += 1;
        let digits = format!("{:x}", Sha256::digest(self.ids_made.to_le_bytes()));
        match self.platform {
            Platform::Mattermost => digits[..26].into(),
            Platform::Slack => format!("{kind}0{}", digits[..9].to_uppercase()),
        }
    }

    /// The real time, but never the same twice at the platform's resolution.
    pub fn tick(&mut self) -> u64 {
        let step = if self.platform == Platform::Slack { 1 } else { 1000 };
        let now = SystemTime::now().duration_since(UNIX_EPOCH).expect("a time after 1970").as_micros() as u64;
        self.last_time = now.max(self.last_time + step);
        self.last_time
    }

    pub fn add_user(&mut self, name: &str, is_bot: bool) -> User {
        assert!(self.user_named(name).is_none(), "{name} exists");
        let (id, secret) = (self.new_id('U'), self.new_id('S'));
        let token = if self.platform == Platform::Slack { format!("xoxb-{secret}") } else { secret };
        let app_token = format!("xapp-{}", self.new_id('S'));
        let user = User { id, name: name.into(), display_name: name.into(), is_bot, token, app_token };
        self.users.push(user.clone());
        user
    }

    pub fn user(&self, id: &str) -> Option<&User> {
        self.users.iter().find(|user| user.id == id)
    }

    pub fn user_named(&self, name: &str) -> Option<&User> {
        self.users.iter().find(|user| user.name == name)
    }

    pub fn id_of(&self, name: &str) -> String {
        self.user_named(name).unwrap_or_else(|| panic!("no user is called {name}")).id.clone()
    }

    pub fn holder_of(&self, token: Option<&str>) -> Option<User> {
        self.users.iter().find(|user| Some(user.token.as_str()) == token).cloned()
    }

    pub fn add_channel(&mut self, name: &str, kind: Kind, members: Option<Vec<String>>) -> Channel {
        let id = self.new_id(if kind == Kind::Direct { 'D' } else { 'C' });
        let channel = Channel { id, name: name.into(), kind, members };
        self.channels.push(channel.clone());
        channel
    }

    pub fn conversation(&mut self, kind: Kind, names: &[&str]) -> String {
        let members: Vec<String> = names.iter().map(|name| self.id_of(name)).collect();
        let name = members.join("__");
        self.channel_named(&name).cloned().unwrap_or_else(|| self.add_channel(&name, kind, Some(members))).id
    }

    pub fn channel(&self, id: &str) -> Option<&Channel> {
        self.channels.iter().find(|channel| channel.id == id)
    }

    pub fn channel_named(&self, name: &str) -> Option<&Channel> {
        self.channels.iter().find(|channel| channel.name == name)
    }

    /// False if the user was a member already.
    pub fn join(&mut self, channel: &str, user: &str) -> bool {
        let lacking = self.channels.iter_mut().find(|found| found.id == channel && !found.has(user));
        lacking.and_then(|channel| channel.members.as_mut()).map(|members| members.push(user.into())).is_some()
    }

    pub fn add_file(&mut self, name: &str, data: Option<Vec<u8>>) -> String {
        let id = self.new_id('F');
        self.files.push(File { id: id.clone(), name: name.into(), data });
        id
    }

    pub fn file(&self, id: &str) -> Option<&File> {
        self.files.iter().find(|file| file.id == id && file.data.is_some())
    }

    pub fn files_of<'a>(&'a self, post: &'a Stored) -> impl Iterator<Item = &'a File> {
        post.files.iter().filter_map(|id| self.file(id))
    }

    /// Oldest first, without deleted ones.
    pub fn posts_in<'a>(&'a self, channel: &'a str) -> impl DoubleEndedIterator<Item = &'a Stored> {
        self.posts.iter().filter(move |post| post.channel == channel && !post.is_deleted)
    }

    pub fn post(&self, channel: &str, id: &str) -> Option<Stored> {
        self.posts_in(channel).find(|post| post.id == id).cloned()
    }

    /// What a client sends when a person has typed this.
    pub fn as_sent(&self, typed: &str) -> String {
        if self.platform == Platform::Slack { slack::as_sent(self, typed) } else { typed.into() }
    }

    pub fn publish(&mut self, author: &str, channel: &str, text: &str, draft: Draft) -> Stored {
        let created = self.tick();
        let post = Stored {
            id: if self.platform == Platform::Slack { slack::timestamp(created) } else { self.new_id('P') },
            channel: channel.into(),
            author: author.into(),
            thread: draft.thread,
            versions: vec![text.into()],
            reactions: Vec::new(),
            files: draft.files,
            origin: draft.origin,
            key: draft.key,
            created,
            updated: created,
            is_deleted: false,
        };
        if let Some(root) = &post.thread {
            self.touch(channel, root);
        }
        self.posts.push(post.clone());
        self.announce(&post, Change::Posted);
        post
    }

    pub fn edit(&mut self, channel: &str, id: &str, text: &str) -> Stored {
        let post = self.touch(channel, id);
        post.versions.push(text.into());
        let post = post.clone();
        self.announce(&post, Change::Edited);
        post
    }

    /// False if the reaction was there already.
    pub fn react(&mut self, user: &str, channel: &str, id: &str, emoji: &str) -> bool {
        let (post, reaction) = (self.touch(channel, id), (user.into(), emoji.into()));
        if post.reactions.contains(&reaction) {
            return false;
        }
        post.reactions.push(reaction);
        let post = post.clone();
        self.announce(&post, Change::Reacted { user, emoji });
        true
    }

    fn touch(&mut self, channel: &str, id: &str) -> &mut Stored {
        let now = self.tick();
        let post = self.posts.iter_mut().find(|post| post.channel == channel && post.id == id);
        let post = post.unwrap_or_else(|| panic!("no post {id} in {channel}"));
        post.updated = now;
        post
    }

    fn announce(&mut self, post: &Stored, change: Change) {
        let channel = self.channel(&post.channel).unwrap_or_else(|| panic!("no channel {}", post.channel)).clone();
        match self.platform {
            Platform::Mattermost => mattermost::announce(self, &channel, post, change),
            Platform::Slack => slack::announce(self, &channel, post, change),
        }
    }
}
