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
//!
//! The host is reached through traits, so a plugin is tested with plain `cargo test`. The macros only take effect when
//! building for WebAssembly.

#[doc(hidden)]
pub mod bindings;
pub mod branch;
mod plugin;
pub mod source;
pub mod trust;

pub use bindings::imports::copilotd::plugin::description::{Capability, Credential};
pub use bindings::imports::copilotd::plugin::log::Level;
pub use bindings::imports::copilotd::plugin::types::{
    Activity, ActivityKind, Actor, Changes, Error, Role, Subject, SubjectKind,
};
#[doc(hidden)]
pub use plugin::{AsBranch, AsSource, AsTrust, Exported, WasmHost};
pub use plugin::{Plugin, log};

impl Subject {
    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.attributes.iter().find(|(found, _)| found == name).map(|(_, value)| value.as_str())
    }
}
