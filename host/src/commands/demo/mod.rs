//! Plays the user's part against a real daemon, in a scratch folder.

pub mod agent;
mod folder;

use std::fs;
use std::io::Write;
use std::time::Duration;

use copilotd_core::{Checkout, Review, Session, SessionState, SessionStatus};
use copilotd_sandbox::MECHANISM;
use copilotd_service::clock::wait_for;
use copilotd_service::daemon::{request_stop, require_copilot, require_sandbox};
use copilotd_service::queries::Queries;
use copilotd_service::{Context, Failure, Result};
use copilotd_store::Store;
use tokio::process::Child;

use self::folder::{DemoFolder, git};
use crate::output::{Terminal, say};

/// A real agent may think for a while, and may want to ask more than once.
const STEP_TIMEOUT: Duration = Duration::from_secs(15 * 60);
const MAX_RUNS: u32 = 8;

#[derive(clap::Args)]
pub struct Args {
    /// Who does the work. `copilot` uses your Copilot CLI and its quota
    #[arg(long, default_value = "scripted", value_parser = ["scripted", "copilot"])]
    agent: String,
    /// Keep the scratch folder
    #[arg(long)]
    keep: bool,
}

pub async fn execute(args: Args) -> Result {
    copilotd_worktree::check_git().await?;
    if args.agent == "copilot" {
        require_copilot(true).await?;
        say("The daemon, its plugins, git and the Copilot CLI are all real here. The demo plays your part.");
    } else {
        say("The daemon, its plugins and git are real here. The agent is scripted, and the demo plays your part.");
        say("To use the Copilot CLI instead, add `--agent copilot`.");
    }
    let confinement = require_sandbox().map_err(|failure| failure.message);
    match &confinement {
        Ok(()) => say(format!("The agent is confined, by {MECHANISM}.")),
        Err(why) if args.agent == "copilot" => {
            return Err(Failure::new(why).hint("leave out `--agent copilot`, or see `copilotd doctor`"));
        }
        Err(why) => say(format!("The agent is not confined, since {why}. `copilotd doctor` has the remedy.")),
    }
    let mut scratch = tempfile::Builder::new().prefix("copilotd-demo-").tempdir().context("no scratch folder")?;
    let folder = DemoFolder::build(scratch.path(), &args.agent, confinement.is_ok())?;
    let mut daemon = folder.daemon()?;
    let mut script = DemoScript { folder: &folder, daemon: &mut daemon, step: 0, shown_bytes: 0, shown_events: 0 };
    let played = tokio::select! {
        played = script.play() => played,
        _ = tokio::signal::ctrl_c() => Err(Failure::new("interrupted")),
    };
    let stopping = wait_for(STEP_TIMEOUT, async || request_stop(&folder.home, false).and_then(|()| daemon.try_wait()));
    stopping.await.context("the daemon could not be stopped")?;
    if args.keep || played.is_err() {
        scratch.disable_cleanup(true);
        say(format!("\nThe scratch folder is kept: {}", scratch.path().display()));
    }
    played
}

struct DemoScript<'a> {
    folder: &'a DemoFolder,
    daemon: &'a mut Child,
    step: u32,
    /// How much of the task file has been shown.
    shown_bytes: usize,
    shown_events: usize,
}

impl DemoScript<'_> {
    async fn play(&mut self) -> Result {
        let clone = &self.folder.clone;
        let start = git(clone, &["rev-parse", "HEAD"])?;
        self.show_task(&format!("You write a task, {}", self.folder.task.display()))?;
        let mut reviews = 0;
        let mut runs = 0;
        let branch = loop {
            let session = self.until(|session| session.runs.count > runs && is_waiting(session)).await?;
            runs = session.runs.count;
            match (&session.state, &session.review) {
                _ if runs > MAX_RUNS => {
                    return Err(Failure::new(format!("the agent is not done after {MAX_RUNS} runs")));
                }
                (SessionState::WaitingForReview, Some(Review::Branch { name, .. })) => {
                    let commits = git(clone, &["log", "--oneline", "--reverse", &format!("main..{name}")])?;
                    self.show("The agent resumes in the same worktree, and commits", &commits);
                    self.show_failures(&session).await?;
                    self.show_task("It asks for a review")?;
                    reviews += 1;
                    if reviews > 1 {
                        break name.clone();
                    }
                    self.reply("You ask for a change", agent::REVIEW)?;
                }
                _ => {
                    self.show_task("The agent, in a worktree of its own, asks a question and exits")?;
                    self.reply("You answer at the end of the file", agent::ANSWER)?;
                }
            }
        };
        git(clone, &["merge", &branch])?;
        self.show("You merge the branch", &format!("git merge {branch}"));
        let session = self.until(|session| session.ending().is_some() && session.checkout == Checkout::None).await?;
        self.show("The daemon notices, and removes the worktree", &format!("{} is {}", session.key, session.status()));
        self.show("The final diff", &git(clone, &["diff", &start, "main"])?);
        say("\nTo do this on your own repository, run `copilotd run` inside its clone.");
        Ok(())
    }

    /// Waits until the session is as wanted and its comments have been posted.
    async fn until(&mut self, is_wanted: impl Fn(&Session) -> bool) -> Result<Session> {
        let see_log = format!("the daemon's log is {}", self.folder.log.display());
        let found = wait_for(STEP_TIMEOUT, async || {
            if self.daemon.try_wait().context("the daemon")?.is_some() {
                let log = fs::read_to_string(&self.folder.log).unwrap_or_default();
                return Err(Failure::new(format!("the daemon exited:\n{log}")));
            }
            let queries = Queries::load(&self.folder.home, &Terminal).await?;
            let Some(session) = queries.sessions.first() else { return Ok(None) };
            let is_lost = session.checkout.on_disk().is_none() || session.status() == SessionStatus::Failed;
            match &session.state {
                _ if is_wanted(session) => Ok(queries.query(Store::outbox).await?.is_empty().then(|| session.clone())),
                SessionState::Retrying { detail, .. } => Err(Failure::new(detail).hint(&see_log)),
                SessionState::Ended(ending) if is_lost => {
                    Err(Failure::new(format!("the session ended early: {}", ending.reason)).hint(&see_log))
                }
                _ => Ok(None),
            }
        });
        found.await?.ok_or_else(|| Failure::new("the agent took too long").hint(&see_log))
    }

    /// Shows what `verify` has caught since the last call.
    async fn show_failures(&mut self, session: &Session) -> Result {
        let timeline = Queries::load(&self.folder.home, &Terminal).await?.timeline(&session.id).await?;
        let new = timeline.iter().skip(std::mem::replace(&mut self.shown_events, timeline.len()));
        let verdicts: Vec<&str> = new.map(|it| it.reason.as_str()).filter(|it| it.starts_with("`verify`")).collect();
        if verdicts.len() > 1 {
            self.show(
                "`verify` runs the tests on each commit, and sends a mistake back before you see it",
                &verdicts.join("\n"),
            );
        }
        Ok(())
    }

    fn reply(&mut self, heading: &str, text: &str) -> Result {
        let mut task = fs::File::options().append(true).open(&self.folder.task).context(self.folder.task.display())?;
        task.write_all(format!("{text}\n").as_bytes()).context(self.folder.task.display())?;
        self.shown_bytes += text.len() + 1;
        self.show(heading, text);
        Ok(())
    }

    /// Shows what has been added to the task file, without the hidden marker.
    fn show_task(&mut self, heading: &str) -> Result {
        let text = fs::read_to_string(&self.folder.task).context(self.folder.task.display())?;
        let added = text.get(self.shown_bytes..).unwrap_or_default().lines();
        let shown: Vec<&str> = added.filter(|line| *line != ">" && !line.starts_with("> <!--")).collect();
        self.show(heading, shown.join("\n").trim());
        self.shown_bytes = text.len();
        Ok(())
    }

    fn show(&mut self, heading: &str, text: &str) {
        self.step += 1;
        say(format!("\n{}. {heading}\n", self.step));
        text.lines().for_each(|line| say(format!("    {line}").trim_end()));
    }
}

fn is_waiting(session: &Session) -> bool {
    session.state.is_waiting() && session.runs.exiting.is_none()
}
