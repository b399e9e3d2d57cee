//! Lists and changes a room's scheduled tasks, for `!schedule` and for the tool `schedule`.

use anyhow::{Context, Result, bail, ensure};
use copilotd_core::Schedule;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Room;
use crate::records::{ChannelRecord, ScheduledTask, TaskOwner};
use crate::util::{code, now, short_id};

const MAX_TASKS: usize = 20;

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ScheduleAction {
    Create,
    List,
    History,
    Cancel,
    Pause,
    Resume,
}

impl Room {
    pub async fn add_task(&self, prompt: String, schedule: Schedule, user_id: &str) -> Result<String> {
        ensure!(schedule.next_turn(now(), now()).is_some(), "that time is past; it is now {}", now());
        let (bot, owner) = (self.bot.name.clone(), Some(self.owner(user_id)));
        let task = ScheduledTask { id: short_id(), bot, prompt, schedule, turn_at: now(), owner, last_post: None };
        self.update_record(|record| {
            ensure!(record.scheduled.len() < MAX_TASKS, "a channel may have {MAX_TASKS} scheduled tasks; cancel one");
            record.scheduled.push(task.clone());
            Ok(format!("Scheduled {}", describe(&task)))
        })
        .await
    }

    /// `user_id` is who asks.
    pub async fn manage_tasks(&self, action: ScheduleAction, id: &str, user_id: &str) -> Result<String> {
        let list = |lines: Vec<String>, none: &str| match lines.is_empty() {
            true => none.into(),
            false => format!("- {}", lines.join("\n- ")),
        };
        let owner = match action {
            ScheduleAction::Create => bail!("Tell me in words what to do and when, and I schedule it."),
            ScheduleAction::List => {
                return Ok(list(self.record().scheduled.iter().map(describe).collect(), "Nothing is scheduled here."));
            }
            ScheduleAction::History => {
                return Ok(list(self.record().schedule_history, "No scheduled task has had a turn here."));
            }
            ScheduleAction::Resume => Some(self.owner(user_id)),
            ScheduleAction::Cancel | ScheduleAction::Pause => None,
        };
        let change = |record: &mut ChannelRecord| {
            let position = record.scheduled.iter().position(|task| task.id.eq_ignore_ascii_case(id));
            let position =
                position.with_context(|| format!("There is no task {} here. `!schedule` lists them.", code(id)))?;
            if action == ScheduleAction::Cancel {
                return Ok(format!("Cancelled {}.", code(&record.scheduled.remove(position).id)));
            }
            let task = &mut record.scheduled[position];
            (task.owner, task.turn_at, task.bot) = (owner, now(), self.bot.name.clone());
            Ok(describe(task))
        };
        self.update_record(change).await
    }

    fn owner(&self, user_id: &str) -> TaskOwner {
        TaskOwner { user_id: user_id.into(), is_direct: self.is_direct }
    }
}

fn describe(task: &ScheduledTask) -> String {
    let next = match task.schedule.next_turn(task.turn_at, now()) {
        _ if task.owner.is_none() => "paused".into(),
        Some(at) => format!("next at {at}"),
        None => "its time is past".into(),
    };
    format!("{}, {}, {next}: {}", code(&task.id), task.schedule, code(&task.prompt))
}
