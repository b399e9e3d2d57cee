//! The machines that share the database.

use std::collections::BTreeMap;

use copilotd_store::{LeaseKind, MemberPresence, MemberRecord};
use schemars::JsonSchema;
use serde::Serialize;

use super::Queries;
use crate::Result;
use crate::clock::{self, JsonTime};

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MemberView {
    pub name: String,
    pub is_this_machine: bool,
    #[schemars(with = "String")]
    pub presence: MemberPresence,
    pub draining: bool,
    pub seen_at: JsonTime,
    pub version: String,
    pub tags: Vec<String>,
    pub max_instances: u32,
    pub runs: usize,
    /// Counts the sessions that have not ended, and are not just waiting for any machine.
    pub sessions: usize,
    pub polls: Vec<String>,
    pub bots: Vec<String>,
    /// Equal on machines with the same rules, caps and budgets.
    pub rules_checksum: String,
}

impl Queries {
    pub async fn members(&self) -> Result<Vec<MemberRecord>> {
        self.query(async |store| store.members(clock::now()).await).await
    }

    pub async fn fleet(&self) -> Result<Vec<MemberView>> {
        let (now, own) = (clock::now(), self.home.stored_member_name());
        let holders = |kind| self.query(async move |store| store.lease_holders(kind, now).await);
        let (repos, bots) = (holders(LeaseKind::Repository).await?, holders(LeaseKind::Bot).await?);
        let view = |member: MemberRecord| {
            let held = |all: &BTreeMap<String, String>| {
                all.iter().filter(|(_, by)| **by == member.name).map(|(name, _)| name.clone()).collect()
            };
            let sessions = self.sessions.iter().filter(|session| session.owner.machine.as_ref() == Some(&member.name));
            MemberView {
                is_this_machine: own.as_ref() == Some(&member.name),
                presence: member.presence(),
                draining: member.is_draining,
                seen_at: JsonTime(now - member.silent_for),
                runs: sessions.clone().filter(|session| session.holds_slot()).count(),
                sessions: sessions.filter(|session| session.ending().is_none() && !session.is_up_for_claim()).count(),
                polls: held(&repos),
                bots: held(&bots),
                version: member.profile.version,
                tags: member.profile.tags,
                max_instances: member.profile.max_instances,
                rules_checksum: member.profile.checksum_of_rules,
                name: member.name,
            }
        };
        Ok(self.members().await?.into_iter().map(view).collect())
    }
}
