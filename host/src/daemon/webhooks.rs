//! Keeps the listener for webhooks as the config asks.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::Arc;

use copilotd_config::{Config, Home, Secret};
use copilotd_core::ports::Webhooks;
use copilotd_daemon::Command;
use copilotd_plugins::read_secret;
use copilotd_web::{Inbox, Sender};
use serde::{Deserialize, Serialize};
use tokio::net::TcpListener;
use tokio::sync::mpsc::UnboundedSender;

use super::instance::is_running;
use super::port::Port;
use super::wiring::Wiring;
use crate::failure::{Failure, Result};
use crate::findings::{Findings, Level};

pub struct Listener {
    inbox: Arc<Inbox>,
    port: Port,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Listening {
    pub address: SocketAddr,
    /// Those with a secret.
    pub sources: Vec<String>,
}

pub const NO_SECRETS: &str = "no source has a `webhookSecret`, so every delivery is refused";

pub type Senders = BTreeMap<String, Arc<Sender>>;

pub async fn senders(home: &Home, config: &Config, wiring: &mut Wiring) -> Result<Senders> {
    let mut senders = Senders::new();
    for (name, settings) in config.sources.iter().filter(|_| config.webhooks.listen.is_some()) {
        let Some(place) = settings.webhook_secret(home.path()).map_err(Failure::new)? else { continue };
        let wrong = |why: String| {
            Failure::new(format!("the source `{name}`: {why}")).hint("correct or remove its `webhookSecret`")
        };
        let secret = read_secret(&place).await.ok_or_else(|| wrong(why_unread(&place)))?;
        let source = wiring.source(config, name).await?;
        if !source.takes_webhooks() {
            return Err(wrong(format!("the plugin `{}` takes no webhooks", settings.plugin)));
        }
        // One that is broken is reported by its polls.
        if let Ok(signature) = source.signature().await {
            senders.insert(name.clone(), Arc::new(Sender { secret, signature, decoder: source }));
        }
    }
    Ok(senders)
}

fn why_unread(place: &Secret) -> String {
    let why = match place {
        Secret::Literal(_) => return "its `webhookSecret` is empty".into(),
        Secret::Env(_) => "is empty or not set; a daemon sees only those that it was started with",
        Secret::File(_) => "is missing, unreadable or empty",
        Secret::Command(_) => "failed or printed nothing",
    };
    format!("for its `webhookSecret`, {place} {why}")
}

/// For `doctor`. A running daemon holds the address itself.
pub async fn check(home: &Home, config: &Config, wiring: &mut Wiring, findings: &mut Findings) {
    let Some(address) = &config.webhooks.listen else {
        if config.sources.values().any(|settings| settings.webhook_secret.is_some()) {
            findings.add(
                "webhooks",
                Level::Warning,
                "a source has a `webhookSecret`, but `webhooks.listen` is not set",
            );
        }
        return;
    };
    if !is_running(home) {
        findings.require("webhooks", TcpListener::bind(address).await.map_err(|error| unusable(address, error)));
    }
    match findings.require("webhooks", senders(home, config, wiring).await) {
        Some(senders) if senders.is_empty() => findings.add("webhooks", Level::Warning, NO_SECRETS),
        Some(senders) => {
            findings.add("webhooks", Level::Ok, format!("for {}", Vec::from_iter(senders.into_keys()).join(", ")))
        }
        None => {}
    }
}

fn unusable(address: &str, error: std::io::Error) -> Failure {
    Failure::new(format!("webhooks cannot be taken on {address}: {error}")).hint("choose another `webhooks.listen`")
}

impl Listener {
    pub fn new(commands: UnboundedSender<Command>) -> Listener {
        let inbox = Inbox::new(move |source, hint| drop(commands.send(Command::Hint(source.into(), hint))));
        Listener { inbox: Arc::new(inbox), port: Port::default() }
    }

    pub async fn follow(&mut self, config: &Config, senders: Senders) -> Result<Option<Listening>> {
        let (wanted, inbox) = (config.webhooks.listen.as_deref(), &self.inbox);
        let serve = |listener: TcpListener| {
            listener
                .local_addr()
                .iter()
                .for_each(|address| tracing::info!("taking webhooks at http://{address}/webhooks/SOURCE"));
            inbox.clone().serve(listener)
        };
        let address =
            self.port.follow(wanted, serve).await.map_err(|error| unusable(wanted.unwrap_or_default(), error))?;
        let sources = senders.keys().cloned().collect();
        self.inbox.accept_from(senders);
        Ok(address.map(|address| Listening { address, sources }))
    }
}
