//! A server with `maintainer`, the bot `copilot` and one channel, and a plugin that is that bot.

use std::net::TcpStream;
use std::time::Duration;

use copilotd_sdk::chat::{Chat, Event, Message, Place, Result, User};
use copilotd_sdk::testing::load;
use copilotd_testkit::chat::{ChatServer, Platform};
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::tungstenite::{self, WebSocket};

use super::host::NativeHost;

pub struct Scene<P> {
    pub platform: Platform,
    pub server: ChatServer,
    pub host: NativeHost,
    pub plugin: P,
    pub me: User,
    pub maintainer: String,
    pub channel: String,
}

pub struct Listener<'a, P> {
    scene: &'a Scene<P>,
    pub socket: WebSocket<TcpStream>,
}

impl<P: Chat> Scene<P> {
    pub fn new() -> Self {
        let platform = Platform::BOTH.into_iter().find(|platform| platform.name() == P::NAME).unwrap();
        let server = ChatServer::start(platform);
        let host = NativeHost::new(P::capabilities(), server.settings(), server.add_bot("copilot"));
        let me = User { id: server.user_id("copilot"), name: "copilot".into() };
        let (maintainer, channel) = (server.add_user("maintainer"), server.add_channel("general"));
        Scene { platform, plugin: load(server.settings()).unwrap(), server, host, me, maintainer, channel }
    }

    pub fn place(&self, thread: Option<&str>) -> Place {
        Place { channel: self.channel.clone(), thread: thread.map(String::from) }
    }

    pub fn say(&self, thread: Option<&str>, text: &str) -> String {
        self.server.say("maintainer", &self.channel, thread, text)
    }

    pub fn post(&self, markdown: &str) -> Result<String> {
        self.plugin.post(&self.host, &self.place(None), markdown, "")
    }

    pub fn missed(&self, since: u64, threads: &[String]) -> Vec<Message> {
        self.plugin.missed(&self.host, &self.me, &self.channel, since, threads).unwrap()
    }

    /// Connects, and waits until the server is ready.
    pub fn listen(&self) -> Listener<'_, P> {
        let address = self.plugin.connect(&self.host).unwrap();
        let mut request = address.url.as_str().into_client_request().unwrap();
        if let Some(value) = self.host.authorization(&address.url, address.credential.as_deref()) {
            request.headers_mut().insert("authorization", value.parse().unwrap());
        }
        let stream = TcpStream::connect(request.uri().authority().unwrap().as_str()).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        let mut listener = Listener { scene: self, socket: tungstenite::client(request, stream).unwrap().0 };
        assert_eq!(listener.event(), Event::Ready);
        listener
    }
}

impl<P: Chat> Listener<'_, P> {
    pub fn event(&mut self) -> Event {
        let Scene { plugin, host, me, .. } = self.scene;
        loop {
            let mut frame = plugin.decode(host, me, self.socket.read().unwrap().to_text().unwrap()).unwrap();
            frame.replies.into_iter().for_each(|reply| self.socket.send(reply.into()).unwrap());
            if let Some(event) = frame.events.pop() {
                return event;
            }
        }
    }

    #[track_caller]
    pub fn message(&mut self) -> Message {
        match self.event() {
            Event::Message(message) => message,
            other => panic!("expected a message, got {other:?}"),
        }
    }
}
