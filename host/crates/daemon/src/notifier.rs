//! Gives the stored notifications to `notifyCommand`, in order, until they get through. It adds those about lasting
//! trouble.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use copilotd_core::{Notification, QueuedNotification};
use copilotd_store::{Result, Trouble};
use tracing::Span;

use crate::context::{DaemonOperation, JobResult, LoopContext};
use crate::retry::RetryTimer;

const OPERATION: &str = "running `notifyCommand`";
/// Trouble counts as lasting after this many times `retryBackoffSeconds`.
const BACKOFFS_UNTIL_LASTING: u32 = 5;
/// The first retry comes after this part of `retryBackoffSeconds`.
const RETRIES_PER_BACKOFF: u32 = 8;
const MIN_RETRY: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Notifier {
    waiting: VecDeque<QueuedNotification>,
    is_running: bool,
    /// The ids of those that wait for `retry`.
    failed: BTreeSet<String>,
    retry: RetryTimer,
    /// The kinds of trouble that have been told, and are not over.
    announced: BTreeSet<String>,
}

impl Notifier {
    /// A new config may have mended the command.
    pub fn reset(&mut self) {
        self.retry = RetryTimer::default();
    }

    pub fn is_running(&self) -> bool {
        self.is_running
    }

    pub async fn start_next(&mut self, cx: &mut LoopContext) -> Result<()> {
        if cx.setup.policy.notify_command.is_empty() {
            cx.troubles.set(DaemonOperation::Other(OPERATION), None, cx.now);
            return Ok(());
        }
        self.announce_trouble(cx).await?;
        if self.is_running {
            return Ok(());
        }
        let is_retry_due = self.retry.retry_at.is_none_or(|at| !cx.options.once && cx.is_due(at));
        if self.waiting.is_empty() && is_retry_due && !self.failed.is_empty() {
            self.failed.clear();
            cx.has_notifications = true;
        }
        if self.waiting.is_empty() && std::mem::take(&mut cx.has_notifications) {
            self.waiting = cx.env.store.notifications(cx.setup.policy.fleet.name.as_deref(), cx.now).await?.into();
            self.waiting.retain(|it| !self.failed.contains(&it.id));
        }
        let Some(next) = self.waiting.pop_front() else { return Ok(()) };
        let (setup, runner, id) = (cx.setup.clone(), cx.env.runner.clone(), next.id.clone());
        let job = async move { runner.notify(&setup.policy.notify_command, &next, &setup.secrets()).await };
        cx.jobs.spawn(Span::none(), job, |result| JobResult::Notified(id, result));
        self.is_running = true;
        Ok(())
    }

    /// Only a notification that has failed waits for a retry, so that it holds up no other.
    pub async fn finish(&mut self, cx: &mut LoopContext, id: &str, result: anyhow::Result<()>) -> Result<()> {
        self.is_running = false;
        cx.troubles.set(DaemonOperation::Other(OPERATION), result.as_ref().err().map(|it| format!("{it:#}")), cx.now);
        if result.is_ok() {
            self.retry = RetryTimer::default();
            return cx.env.store.remove_notification(id).await;
        }
        self.retry.failed((cx.setup.policy.retry_backoff / RETRIES_PER_BACKOFF).max(MIN_RETRY), cx.now);
        self.failed.insert(id.into());
        Ok(())
    }

    /// An outage makes many troubles at once, so only the oldest of each kind is told.
    async fn announce_trouble(&mut self, cx: &mut LoopContext) -> Result<()> {
        let mut oldest: BTreeMap<String, &Trouble> = BTreeMap::new();
        for (operation, trouble) in cx.troubles.iter() {
            let kind = match operation {
                DaemonOperation::Sweeping(_) | DaemonOperation::Other(OPERATION) => continue,
                DaemonOperation::Session(verb, ..) => verb.to_string(),
                _ => operation.polled_source().map_or(trouble.about.clone(), |source| format!("polling {source}")),
            };
            oldest
                .entry(kind)
                .and_modify(|it| *it = if trouble.since < it.since { trouble } else { it })
                .or_insert(trouble);
        }
        self.announced.retain(|kind| oldest.contains_key(kind));
        let untold = oldest.into_iter().filter(|(kind, _)| !self.announced.contains(kind));
        for (kind, trouble) in untold.map(|(kind, trouble)| (kind, trouble.clone())).collect::<Vec<_>>() {
            if cx.is_due(trouble.since + cx.setup.policy.retry_backoff * BACKOFFS_UNTIL_LASTING) {
                let Trouble { about, since, message, .. } = trouble;
                let news = Notification::trouble(&format!("Trouble with {about} since {since}: {message}"));
                cx.env.store.add_notification(cx.setup.policy.fleet.name.as_deref(), &news, cx.now).await?;
                cx.has_notifications = self.announced.insert(kind);
            }
        }
        Ok(())
    }
}
