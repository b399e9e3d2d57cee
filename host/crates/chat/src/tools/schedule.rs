//! The tool `schedule`, by which the agent has itself prompted at set times.

use anyhow::{Context, Result, bail};
use copilotd_core::Schedule;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::agent::ToolCall;
use crate::room::ScheduleAction;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ScheduleArgs {
    action: ScheduleAction,
    /// For create: what you are to do at that time. It must make sense by itself
    prompt: Option<String>,
    /// For a task that recurs: minute, hour, day, month and weekday, as in 30 9 * * 1-5
    cron: Option<String>,
    /// For a task that runs once: its time, as in 2030-01-31T09:00
    run_at: Option<String>,
    /// Such as Europe/Berlin. Default: UTC
    time_zone: Option<String>,
    /// For cancel, pause and resume
    id: Option<String>,
}

/// A task acts in a person's name when nobody is there, so starting one needs permission.
pub async fn schedule(ToolCall { context, request }: ToolCall, args: ScheduleArgs) -> Result<String> {
    let (room, speaker) = context.room().and_then(|room| Some((room, room.speaker()?))).context("there is no chat")?;
    let given = |text: Option<String>| text.filter(|text| !text.trim().is_empty());
    if args.action != ScheduleAction::Create {
        if args.action == ScheduleAction::Resume {
            context.permit(&request).await?;
        }
        return room.manage_tasks(args.action, &args.id.unwrap_or_default(), &speaker).await;
    }
    let zone = given(args.time_zone).unwrap_or("UTC".into());
    let schedule = match (given(args.cron), given(args.run_at)) {
        (Some(pattern), None) => Schedule::cron(&pattern, &zone)?,
        (None, Some(time)) => Schedule::once(&time, &zone)?,
        _ => bail!("give either `cron` or `runAt`"),
    };
    let prompt = given(args.prompt).context("`prompt` is missing")?;
    context.permit(&request).await?;
    room.add_task(prompt, schedule, &speaker).await
}
