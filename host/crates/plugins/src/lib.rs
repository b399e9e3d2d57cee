//! Runs plugins, which are WebAssembly components, and implements the core's ports with them.
//!
//! A plugin gets nothing but its WIT imports: `host/` is the whole of what it can reach.

mod bindings;
mod catalogue;
mod chat;
pub mod contract;
mod convert;
mod fetch;
mod host;
mod plugin;
mod policies;
mod sandbox;
mod source;
mod ticker;
mod version;
mod vet;

pub use catalogue::{Catalogue, LARGEST_COMPONENT, built_in_names, sha256};
pub use chat::WasmChat;
pub use fetch::{download, without_secrets};
pub use host::{Tape, read_secret};
pub use plugin::{Fault, Manifest, Plugin};
pub use policies::Policies;
pub use source::WasmSource;
pub use version::{INTERFACE_VERSION, into_component};
