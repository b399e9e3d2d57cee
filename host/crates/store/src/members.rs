//! The daemons that share the database, and what each holds. Every time here is by the database's clock.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use copilotd_core::{GracePeriod, Timestamp};
use serde::{Deserialize, Serialize};

use crate::{Result, Store, StoreError, from_json, to_json, without_nul};

const LISTED_FOR: Duration = Duration::from_secs(30 * 24 * 60 * 60);

/// What a member says about itself. Other releases read it, so a new field needs a default.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct MemberProfile {
    pub version: String,
    /// The computer and the home folder.
    #[serde(rename = "place")]
    pub location: String,
    pub tags: Vec<String>,
    pub max_instances: u32,
    pub grace: GracePeriod,
    pub checksum_of_rules: String,
    /// How many requests the member has sent in the last minute, by a checksum of the credential.
    pub requests: BTreeMap<String, u32>,
    pub has_stopped: bool,
}

pub struct Heartbeat<'a> {
    pub name: &'a str,
    pub incarnation: &'a str,
    /// A daemon's first heartbeat replaces the member with that name, unless that member is up somewhere else.
    pub is_first: bool,
    pub profile: &'a MemberProfile,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MemberRecord {
    pub name: String,
    pub silent_for: Duration,
    pub is_draining: bool,
    pub profile: MemberProfile,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum MemberPresence {
    Up,
    /// Stopped or silent, but still within its grace period, so it keeps its sessions.
    Away,
    Gone,
}

#[derive(Clone, Copy)]
pub enum LeaseKind {
    Repository,
    Bot,
}

impl MemberRecord {
    pub fn presence(&self) -> MemberPresence {
        match self.profile.grace {
            grace if self.silent_for > grace.0 => MemberPresence::Gone,
            grace if self.silent_for > grace.lease() / 2 || self.profile.has_stopped => MemberPresence::Away,
            _ => MemberPresence::Up,
        }
    }

    pub fn takes_work(&self) -> bool {
        self.presence() == MemberPresence::Up && !self.is_draining
    }
}

impl LeaseKind {
    fn name(self) -> &'static str {
        match self {
            LeaseKind::Repository => "repository",
            LeaseKind::Bot => "bot",
        }
    }
}

impl Store {
    /// Returns whether the member is draining.
    pub async fn heartbeat(&self, beat: Heartbeat<'_>, now: Timestamp) -> Result<bool> {
        let is_rival = |member: &MemberRecord| {
            member.name == beat.name
                && member.presence() == MemberPresence::Up
                && member.profile.location != beat.profile.location
        };
        if beat.is_first && self.members(now).await?.iter().any(is_rival) {
            return Err(StoreError::NameInUse(beat.name.into()));
        }
        let now = self.time(now).await?;
        if beat.is_first {
            let unlisting = sqlx::query("DELETE FROM members WHERE seen_at < $1");
            unlisting.bind((now - LISTED_FOR).0).execute(&self.pool).await?;
        }
        let query = "INSERT INTO members (name, incarnation, seen_at, is_draining, document) VALUES ($1, $2, $3, 0, $4)
                     ON CONFLICT (name) DO UPDATE SET incarnation = excluded.incarnation, seen_at = excluded.seen_at,
                         document = excluded.document
                     WHERE members.incarnation = excluded.incarnation OR $5 = 1 RETURNING is_draining";
        let query = sqlx::query_scalar(query).bind(beat.name).bind(beat.incarnation).bind(now.0);
        let query = query.bind(to_json(beat.profile)?).bind(i64::from(beat.is_first));
        let is_draining: Option<i64> = query.fetch_all(&self.pool).await?.pop();
        is_draining.map(|flag| flag != 0).ok_or_else(|| StoreError::NameInUse(beat.name.into()))
    }

    /// By name.
    pub async fn members(&self, now: Timestamp) -> Result<Vec<MemberRecord>> {
        // The time is read first, so that a slow answer makes nobody look more silent than they are.
        let now = self.time(now).await?;
        let query = sqlx::query_as("SELECT name, seen_at, is_draining, document FROM members ORDER BY name");
        let member = |(name, seen_at, is_draining, profile): (String, i64, i64, String)| {
            let silent_for = now.since(Timestamp(seen_at));
            Ok(MemberRecord { name, silent_for, is_draining: is_draining != 0, profile: from_json(&profile)? })
        };
        query.fetch_all(&self.pool).await?.into_iter().map(member).collect()
    }

    pub async fn set_draining(&self, name: &str, is_draining: bool) -> Result<()> {
        let query = sqlx::query("UPDATE members SET is_draining = $1 WHERE name = $2");
        Ok(query.bind(i64::from(is_draining)).bind(name).execute(&self.pool).await.map(drop)?)
    }

    /// Renews or takes the leases in `wanted` that nobody else has, and gives up the rest. Returns the leases now held.
    pub async fn hold_leases(
        &self,
        kind: LeaseKind,
        holder: &str,
        wanted: &BTreeSet<String>,
        life: Duration,
        now: Timestamp,
    ) -> Result<BTreeSet<String>> {
        let (now, kind) = (self.time(now).await?, kind.name());
        let renewal = sqlx::query("UPDATE leases SET expires_at = $1 WHERE kind = $2 AND holder = $3");
        renewal.bind((now + life).0).bind(kind).bind(holder).execute(&self.pool).await?;
        let holders = self.holders(kind, now).await?;
        let mut held = BTreeSet::new();
        for name in holders.iter().filter(|(_, by)| *by == holder).map(|(name, _)| name) {
            if wanted.contains(name) {
                held.insert(name.clone());
            } else {
                let release = sqlx::query("DELETE FROM leases WHERE kind = $1 AND name = $2 AND holder = $3");
                release.bind(kind).bind(name).bind(holder).execute(&self.pool).await?;
            }
        }
        for name in wanted.iter().filter(|name| !holders.contains_key(*name)) {
            let query = "INSERT INTO leases (kind, name, holder, expires_at) VALUES ($1, $2, $3, $4)
                         ON CONFLICT (kind, name) DO UPDATE SET holder = excluded.holder, expires_at = excluded.expires_at
                         WHERE leases.expires_at <= $5";
            let query =
                sqlx::query(query).bind(kind).bind(without_nul(name)).bind(holder).bind((now + life).0).bind(now.0);
            held.extend((query.execute(&self.pool).await?.rows_affected() > 0).then(|| name.clone()));
        }
        Ok(held)
    }

    /// The holder of each lease, by the lease's name.
    pub async fn lease_holders(&self, kind: LeaseKind, now: Timestamp) -> Result<BTreeMap<String, String>> {
        self.holders(kind.name(), self.time(now).await?).await
    }

    async fn holders(&self, kind: &str, now: Timestamp) -> Result<BTreeMap<String, String>> {
        let query = sqlx::query_as("SELECT name, holder FROM leases WHERE kind = $1 AND expires_at > $2");
        Ok(query.bind(kind).bind(now.0).fetch_all(&self.pool).await?.into_iter().collect())
    }
}
