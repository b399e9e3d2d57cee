//! Runs plugins, which are WebAssembly components, and implements the core's ports with them.
//!
//! A plugin gets nothing but its WIT imports: `host/` is the whole of what it can reach.

mod bindings;
mod builtin;
mod convert;
mod host;
mod policies;
mod sandbox;
mod source;

pub use builtin::Builtins;
pub use policies::{WasmBranchStrategy, WasmTrustPolicy};
pub use source::WasmSource;
