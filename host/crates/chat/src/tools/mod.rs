//! The tools that the chat adds to Copilot's own.

mod admin;
mod ask_agent;
mod schedule;
mod send_file;

use crate::agent::{AgentContext, Tool};

/// The tools of a room's conversation.
pub fn for_room(context: &AgentContext) -> Vec<Tool> {
    let admin = context.chat.is_admin(&context.bot).then(admin::tools).into_iter().flatten();
    let send_file = Tool::new("send_file", "Uploads a file to the chat.", send_file::send_file);
    let schedule = Tool::new("schedule", "Has you prompted in this channel at set times.", schedule::schedule);
    ask_agent::toolset(context).into_iter().chain([send_file, schedule]).chain(admin).collect()
}
