//! Write plugins for copilotd.
//!
//! A plugin is a type that holds its settings. It implements [`Plugin`] and the trait of its kind, and is exported with
//! that kind's macro:
//!
//! | Kind | Trait | Macro |
//! |---|---|---|
//! | source | [`source::Source`] | [`export_source!`] |
//! | trust | [`trust::TrustPolicy`] | [`export_trust!`] |
//! | branch | [`branch::BranchStrategy`] | [`export_branch!`] |
//! | chat | [`chat::Chat`] | [`export_chat!`] |
//!
//! The host is reached through traits, so a plugin is tested with plain `cargo test` and the fakes in [`testing`]. The
//! macros only take effect when building for WebAssembly. A panic costs one call, and its message reaches the daemon's
//! log and `copilotd status`.

#[doc(hidden)]
pub mod bindings;
pub mod branch;
pub mod chat;
mod plugin;
mod settings;
pub mod source;
#[cfg(not(target_arch = "wasm32"))]
pub mod testing;
pub mod trust;
mod values;

pub use bindings::imports::copilotd::plugin::description::{Capability, Credential, Server};
pub use bindings::imports::copilotd::plugin::log::Level;
pub use bindings::imports::copilotd::plugin::types::{
    Activity, ActivityKind, Actor, Changes, Error, Role, Subject, SubjectKind,
};
#[doc(hidden)]
pub use plugin::{AsBranch, AsChat, AsSource, AsTrust, Exported, WasmHost};
pub use plugin::{Plugin, log};
pub use values::attributes;
