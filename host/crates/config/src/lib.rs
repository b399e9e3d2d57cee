//! Reads, checks and edits `config.json`, and knows the layout of the home folder.

mod document;
mod edit;
mod home;
mod model;
mod read;
mod secret;

pub use edit::set;
pub use home::{Home, resolve_path};
pub use model::{AgentConfig, AuthorMode, Config, PromptMode, RuleConfig, SourceConfig};
pub use read::{Loaded, load, parse, read_text};
pub use secret::Secret;

/// The `schemaVersion` that this release reads and writes.
pub const SCHEMA_VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ConfigError(pub String);
