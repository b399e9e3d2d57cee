//! `sandbox run` and `sandbox allow`.

use std::env;

use copilotd_config::Home;
use copilotd_core::HostPattern;
use copilotd_service::daemon::{require_sandbox, wiring};
use copilotd_service::{Context, Failure, Result, sandbox_lists};
use copilotd_worktree::{TrialCheckout, enclosing_clone};

use crate::caller::Caller;
use crate::commands::config::{await_reload, load_and_warn};
use crate::output::{say, warn};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Try a command as an agent would meet it. In a clone, it gets a throwaway checkout of the last commit
    Run {
        /// With this rule's settings too
        #[arg(long, value_name = "NAME")]
        rule: Option<String>,
        /// Open every public host, as for afterCreate in a first session
        #[arg(long)]
        allow_all_urls: bool,
        /// The program and its arguments, after --
        #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
        words: Vec<String>,
    },
    /// Let agents reach a host, from their next run on
    Allow {
        /// As in example.com, *.example.com or 127.0.0.1:5432
        #[arg(required_unless_present = "model_route")]
        host: Option<String>,
        /// In place of a host, a route of the model's that is to get its key, as in 'POST /v2/chat'
        #[arg(long, value_name = "ROUTE", conflicts_with = "host")]
        model_route: Option<String>,
        /// For this rule alone
        #[arg(long, value_name = "NAME")]
        rule: Option<String>,
    },
}

pub async fn execute(home: &Home, command: Command) -> Result {
    Caller::detect(home).require_operator("change or try the sandbox")?;
    match command {
        Command::Run { rule, allow_all_urls, words } => run(home, rule, allow_all_urls, words).await,
        Command::Allow { host: Some(host), rule, .. } => {
            let host = host.parse::<HostPattern>().map_err(Failure::usage)?;
            allow(home, rule, "hosts", host.to_string()).await
        }
        Command::Allow { model_route, rule, .. } => {
            allow(home, rule, "modelRoutes", model_route.unwrap_or_default()).await
        }
    }
}

async fn allow(home: &Home, rule: Option<String>, key: &str, entry: String) -> Result {
    let is_new = sandbox_lists::add(home, rule.as_deref(), key, &entry)?;
    await_reload(home).await;
    let list = format!("`sandbox.{key}`{}", rule.map(|name| format!(" of the rule {name}")).unwrap_or_default());
    say(match is_new {
        true => format!("Added {entry} to {list}. It holds from each session's next run on, which a comment starts."),
        false => format!("{list} has {entry} already."),
    });
    Ok(())
}

async fn run(home: &Home, rule: Option<String>, allows_all_urls: bool, words: Vec<String>) -> Result {
    let policy = load_and_warn(home)?.policy();
    let mut policy = match &rule {
        Some(name) => policy.rule(name).ok_or_else(|| Failure::no_such_rule(name))?.sandbox.clone(),
        None => policy.sandbox,
    };
    policy.allows_public_hosts |= allows_all_urls;
    for name in policy.env.iter().filter(|name| env::var_os(name).is_none()) {
        warn(format!("`sandbox.env` lists {name}, which is not set here"));
    }
    if !policy.is_enabled {
        warn("`sandbox.enabled` is false, so agents are not confined. This shows how it would be");
    }
    require_sandbox()?;
    home.create().context(home.path().display())?;
    let trial = match enclosing_clone(&env::current_dir().unwrap_or_default()).await {
        Some(checkout) => Some(TrialCheckout::of(checkout.clone, &wiring::this_program()?).await?),
        None => None,
    };
    // Ctrl+C is meant for the command, and what was made for it must still be removed.
    let _interrupts = copilotd_system::Interrupts::listen();
    let checkout = trial.as_ref().map(|trial| (&trial.workspace, &trial.access));
    let outcome = wiring::runner(home)?.try_command((&words[0], &words[1..]), &policy, checkout);
    if let Some(trial) = trial {
        trial.discard().await?;
    }
    let (status, refusals) = outcome.context(format!("`{}` could not be run", words[0]))?;
    refusals.iter().for_each(warn);
    crate::pass_on_exit_code(status.code())
}
