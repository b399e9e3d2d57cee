//! What lets a source be polled soon and cheaply: its budget, its sweeps, its feeds and its webhooks.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::SourceResult;
use crate::Timestamp;

/// The most that one sweep asks about.
pub const MAX_REPOSITORIES_SWEPT: usize = 50;
pub const MAX_PULL_REQUESTS_SWEPT: usize = 20;

/// How many requests a source has sent, and may still send.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct RequestUsage {
    /// The request cap. `None` where requests are not limited.
    #[serde(rename = "most_a_minute")]
    pub max_per_minute: Option<u32>,
    /// This includes the requests of other machines.
    pub in_last_minute: u32,
    #[serde(default)]
    pub sharing: SharedUsage,
    pub sent: u64,
    pub quotas: Vec<Quota>,
}

/// The other machines that use the same credential.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SharedUsage {
    pub machines: u32,
    pub in_last_minute: u32,
}

/// One of the server's allowances, which the agents' own requests share.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Quota {
    pub pool: String,
    pub remaining: u32,
    pub limit: u32,
    pub resets_at: Timestamp,
    /// True if probes and reads are billed to this pool.
    pub serves_reads: bool,
}

/// A stamp for each thing asked about, or `None` where it could not be found out. It changes when the thing does.
#[async_trait]
pub trait Sweep: Send + Sync {
    async fn stamp_repositories(&self, repos: &[String]) -> SourceResult<Vec<Option<String>>>;
    /// Each of `pulls` is a repository and an id.
    async fn stamp_pull_requests(&self, pulls: &[(String, String)]) -> SourceResult<Vec<Option<String>>>;
}

pub struct ChangedRepositories {
    pub repos: Vec<String>,
    pub cursor: String,
    /// True if others may have changed too.
    pub incomplete: bool,
}

/// Says with one request which of an owner's repositories have changed.
#[async_trait]
pub trait ChangeFeed: Send + Sync {
    async fn changed_repositories(&self, owner: &str, cursor: Option<&str>) -> SourceResult<ChangedRepositories>;
}

/// What comes before the first `/` in a repository's name.
pub fn owner_of(repo: &str) -> &str {
    repo.split_once('/').map_or(repo, |(owner, _)| owner)
}

/// How a delivery shows that its sender has the secret.
#[derive(Clone, Debug)]
pub enum WebhookCheck {
    /// The header has the HMAC-SHA256 of the body, in hexadecimal. Of a form, `form_field` is signed in place of the body.
    Signature { header: String, prefix: String, form_field: Option<String> },
    /// The header has the secret itself.
    Token { header: String },
    /// The signature of the Standard Webhooks specification.
    Standard,
}

/// Where a webhook says that something has happened.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WebhookHint {
    pub repo: String,
    pub id: Option<String>,
}

#[async_trait]
pub trait Webhooks: Send + Sync {
    /// A delivery must pass one of these.
    async fn delivery_checks(&self) -> SourceResult<Vec<WebhookCheck>>;
    async fn decode(&self, headers: &[(String, String)], body: &[u8]) -> SourceResult<Vec<WebhookHint>>;
}

impl WebhookCheck {
    pub fn header(&self) -> &str {
        match self {
            WebhookCheck::Signature { header, .. } | WebhookCheck::Token { header } => header,
            WebhookCheck::Standard => "webhook-signature",
        }
    }
}

impl RequestUsage {
    /// Whether only the last tenth of the cap is left, which is kept for work that someone is waiting for.
    pub fn is_near_cap(&self) -> bool {
        self.max_per_minute.is_some_and(|cap| u64::from(self.in_last_minute) * 10 >= u64::from(cap) * 9)
    }
}

impl Quota {
    /// Whether only the last fifth of the quota is left, which is kept for work that someone is waiting for.
    pub fn is_in_reserve(&self, now: Timestamp) -> bool {
        now < self.resets_at && self.remaining < self.limit / 5
    }
}
