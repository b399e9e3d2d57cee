//! A conversation in the Copilot process, and the answers to what Copilot asks of the chat.

mod context;
mod conversation;
mod events;
pub mod models;
mod options;
mod requests;
mod tool;

pub use context::{AgentContext, Audience, Delegation};
pub use conversation::{CopilotConversation, CopilotError};
pub use events::{AgentEvent, lacks_model};
pub use options::ConversationOptions;
pub use tool::{Tool, ToolCall};
