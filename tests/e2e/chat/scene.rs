//! A daemon with the bots `copilot` (an admin, which serves the channel), `helper` and `third`. Only `maintainer` has
//! access.

use std::cell::RefCell;

use copilotd_testkit::chat::{ChatServer, Platform, Post};
use copilotd_testkit::model::Step;
use copilotd_testkit::real;
use serde_json::{Value, json};

use crate::real::Copilot;
use crate::support::{World, until};

pub const BOTS: [&str; 3] = ["copilot", "helper", "third"];

pub struct Scene {
    pub world: World,
    pub server: ChatServer,
    pub platform: &'static str,
    pub channel: String,
    /// Between `maintainer` and `copilot`.
    pub direct: String,
    copilot: Option<Copilot>,
    /// The posts that have been waited for.
    seen: RefCell<Vec<String>>,
}

impl Scene {
    /// For what needs no conversation.
    pub fn new(platform: Platform) -> Scene {
        let mut scene = Scene::without_copilot(platform);
        scene.world.fake_copilot("1.0.102");
        scene.world.configure(|config| config["rules"]["Default"]["agent"] = json!("puppet"));
        scene
    }

    pub fn with_copilot(platform: Platform) -> Scene {
        let mut scene = Scene::without_copilot(platform);
        scene.copilot = Some(Copilot::install(&mut scene.world));
        scene.world.install("jq", &real::jq());
        scene
    }

    fn without_copilot(platform: Platform) -> Scene {
        let (mut world, server) = (World::new(), ChatServer::start(platform));
        let mut settings = server.settings();
        ["maintainer", "stranger"].into_iter().for_each(|user| drop(server.add_user(user)));
        settings["bots"] = BOTS.into_iter().map(|bot| (bot, server.add_bot(bot))).collect();
        settings["bots"]["copilot"]["admin"] = json!(true);
        settings["access"] = json!({ "mode": "allowlist", "users": ["@Maintainer"] });
        let (channel, direct, platform) =
            (server.add_channel("work"), server.direct("maintainer", "copilot"), platform.name());
        world.write("project/notes.txt", "A note.");
        let served =
            json!({ "id": channel, "platform": platform, "name": "Work", "workingDirectory": world.path("project") });
        world.configure(|config| {
            config["enableControlSession"] = json!(false);
            (config["platforms"], config["channels"]) = (json!({ platform: settings }), json!([served]));
        });
        Scene { world, server, platform, channel, direct, copilot: None, seen: RefCell::default() }
    }

    /// Returns once a running daemon has taken it in.
    pub fn configure(&mut self, change: impl FnOnce(&mut Value)) {
        self.world.configure(change);
        self.world.typed("config --set maxInstances=3").ok();
    }

    pub fn start(&mut self) {
        self.world.start();
        self.await_connection();
    }

    pub fn await_connection(&self) {
        let is_connected =
            || self.world.status()["bots"].as_array().unwrap().iter().all(|bot| bot["connected"] == true);
        until("the bots to connect", || is_connected().then_some(()));
    }

    /// In the channel. Returns the post's id.
    pub fn mention(&self, text: &str) -> String {
        self.server.say("maintainer", &self.channel, None, &format!("{} {text}", self.server.mention("copilot")))
    }

    /// In the direct channel.
    pub fn tell(&self, text: &str) -> String {
        self.server.say("maintainer", &self.direct, None, text)
    }

    pub fn posts_by_bots(&self) -> Vec<Post> {
        let posts = [&self.channel, &self.direct].into_iter().flat_map(|channel| self.server.posts(channel));
        posts.filter(|post| BOTS.contains(&post.author.as_str())).collect()
    }

    /// A bot's post with this text that has not been waited for yet.
    #[track_caller]
    pub fn await_post(&self, part: &str) -> Post {
        let is_wanted = |post: &Post| post.text.contains(part) && !self.seen.borrow().contains(&post.id);
        let post = until(&format!("a post with `{part}`"), || self.posts_by_bots().into_iter().find(is_wanted));
        self.seen.borrow_mut().push(post.id.clone());
        post
    }

    /// Once it has its buttons, it can be answered.
    #[track_caller]
    pub fn await_prompt(&self, part: &str) -> Post {
        let id = self.await_post(part).id;
        self.await_change(&id, |post| post.reactions.len() >= 2)
    }

    #[track_caller]
    pub fn await_change(&self, id: &str, is_wanted: impl Fn(&Post) -> bool) -> Post {
        let posts = || [&self.channel, &self.direct].into_iter().flat_map(|channel| self.server.posts(channel));
        until("a post to change", || posts().find(|post| post.id == id && is_wanted(post)))
    }

    #[track_caller]
    pub fn command(&self, text: &str, part_of_reply: &str) -> String {
        self.tell(text);
        self.await_post(part_of_reply).text
    }

    pub fn model(&self) -> &copilotd_testkit::model::ScriptedModel {
        &self.copilot.as_ref().unwrap().model
    }

    /// The last message of the request that the model is to answer next.
    pub fn heard(&self) -> String {
        self.copilot.as_ref().unwrap().heard()
    }

    /// All of that request.
    pub fn history(&self) -> String {
        self.heard();
        self.model().requests().pop().unwrap().into_iter().map(|message| message.text + "\n").collect()
    }

    pub fn answer(&mut self, step: Step) {
        self.heard();
        self.copilot.as_mut().unwrap().answer(step);
    }

    /// Returns its result.
    pub fn call(&mut self, tool: &'static str, arguments: Value) -> String {
        self.answer(Step::Call(tool, arguments));
        self.heard()
    }

    pub fn shell(&mut self, line: &str) -> String {
        self.answer(Step::shell(line));
        self.heard()
    }

    /// Ends the turn.
    #[track_caller]
    pub fn conclude(&mut self, text: &str) -> Post {
        self.answer(Step::say(text));
        let post = self.await_post(text);
        self.await_rest();
        post
    }

    pub fn await_rest(&self) {
        let owed = "SELECT name FROM chat_records WHERE kind = 'channel' AND document NOT LIKE '%\"working_at\":null%'";
        until("the turn to end", || self.world.sql(owed).is_empty().then_some(()));
    }
}

impl Drop for Scene {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.posts_by_bots().iter().for_each(|post| eprintln!("posted: {:.300}", post.text));
        }
    }
}
