//! In a fleet, connects only the bots that this machine holds the lease for.

use std::collections::BTreeSet;
use std::time::Instant;

use copilotd_chat::{Bot, ChatHost};
use copilotd_store::{LeaseKind, MemberRecord, Result, StoreError};
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::chat::ChatContext;
use crate::clock;

const RENEWALS_PER_LEASE: u32 = 6;

pub async fn serve(context: ChatContext, bots: Vec<Bot>, member: String, mut stopped: oneshot::Receiver<()>) {
    let mut leases =
        BotLeases { context: &context, member, all: bots.iter().map(Bot::key).collect(), renewed_at: Instant::now() };
    let (mut held, mut is_stopping) = (leases.renew().await.unwrap_or_default(), false);
    while !is_stopping {
        for bot in leases.all.difference(&held) {
            context.report(bot, Some("this machine does not hold it; `copilotd fleet list` says which does".into()));
        }
        // Loaded afresh, since another machine may have had these bots meanwhile.
        let own = bots.iter().filter(|bot| held.contains(&bot.key()));
        let own = own.map(|bot| Bot::new(bot.platform.clone(), bot.name.clone(), bot.api.clone())).collect();
        let report = |error: &StoreError| tracing::error!("the chat cannot start yet: {error}");
        let chat = if held.is_empty() { None } else { context.load(own).await.inspect_err(report).ok() };
        let connected = if chat.is_some() { held.clone() } else { BTreeSet::new() };
        let changed = async {
            tokio::select! {
                _ = &mut stopped => is_stopping = true,
                now_held = leases.await_change(&connected) => held = now_held,
            }
        };
        match chat {
            Some(chat) => chat.serve(changed).await,
            None => changed.await,
        }
    }
    leases.all.clear();
    leases.renew().await;
}

struct BotLeases<'a> {
    context: &'a ChatContext,
    member: String,
    all: BTreeSet<String>,
    renewed_at: Instant,
}

impl BotLeases<'_> {
    fn duration(&self) -> std::time::Duration {
        self.context.settings.borrow().config.fleet.grace().lease()
    }

    /// Waits until other bots are held. After half a lease without the database none is, which leaves time to
    /// disconnect.
    async fn await_change(&mut self, held: &BTreeSet<String>) -> BTreeSet<String> {
        loop {
            tokio::time::sleep(self.duration() / RENEWALS_PER_LEASE).await;
            match self.renew().await {
                Some(now_held) if now_held != *held => return now_held,
                None if self.renewed_at.elapsed() > self.duration() / 2 && !held.is_empty() => return BTreeSet::new(),
                _ => {}
            }
        }
    }

    async fn renew(&mut self) -> Option<BTreeSet<String>> {
        let began = Instant::now();
        let held = timeout(self.duration() / RENEWALS_PER_LEASE, self.ask()).await.ok()?.ok()?;
        self.renewed_at = began;
        Some(held)
    }

    async fn ask(&self) -> Result<BTreeSet<String>> {
        let (store, now) = (&self.context.store, clock::now());
        let members = store.members(now).await?;
        let is_draining = members.iter().any(|member| member.name == self.member && member.is_draining);
        let wanted =
            if is_draining && members.iter().any(MemberRecord::takes_work) { &BTreeSet::new() } else { &self.all };
        store.hold_leases(LeaseKind::Bot, &self.member, wanted, self.duration(), now).await
    }
}
