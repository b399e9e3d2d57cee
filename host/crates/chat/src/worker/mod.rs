//! A room's task, which runs its commands and turns.
//!
//! Each file calls only the files after it: `run`, `execute`, `inspect`, `turn`, `opening`, `command`.

mod command;
mod execute;
mod inspect;
mod opening;
mod run;
mod turn;

use std::collections::VecDeque;
use std::sync::Arc;

pub use command::ChatCommand;
use copilotd_core::ports::chat::Message;
pub use run::RoomWorkers;
use tokio::sync::mpsc::UnboundedSender;

use crate::agent::CopilotConversation;
use crate::bot::{InboundEvent, ReceivedMessage};
use crate::room::Room;
use crate::util::ok_or_log;

enum RoomInput {
    Inbound(InboundEvent),
    /// Everything that the last turn said has been posted.
    Delivered,
    Close,
}

struct RoomWorker {
    room: Arc<Room>,
    /// Leads to this worker's own inputs.
    sender: UnboundedSender<RoomInput>,
    conversation: Option<CopilotConversation>,
    turn: Option<turn::AgentTurn>,
    fallback: Option<opening::FallbackModel>,
    /// The tokens in the model's context, and the most that fit.
    token_usage: Option<(u64, u64)>,
    /// Messages that wait for the turn to end.
    queue: VecDeque<ReceivedMessage>,
}

impl RoomWorker {
    /// Records that a message has been dealt with, so that a restart does not deliver it again.
    async fn settle(&self, message: &Message) {
        ok_or_log(self.room.chat.store.mark_handled(&self.room.bot.key(), message).await);
    }
}
