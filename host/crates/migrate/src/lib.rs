//! Reads the files of the tools that copilotd replaces, and changes none of them.
//!
//! - [`dotnet`]: the sessions in the `state.json` of the .NET copilotd.
//! - [`bridge`]: where copilot-bridge keeps its config.
//!
//! Both tools' configs are read by `copilotd-config`, since ours has the same format.

pub mod bridge;
pub mod dotnet;
