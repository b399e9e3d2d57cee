//! Whether a command was typed by the operator or by an agent inside a run.
//!
//! A run's commands come through its relay, which sets these variables outside the sandbox. An agent in chat sets its own,
//! so in chat this check catches only mistakes.

use std::env;

use clap::FromArgMatches;
use copilotd_config::Home;
use copilotd_core::{RunId, Session, control};
use copilotd_runner::{CHAT_VARIABLE, RUN_VARIABLE, RunRole, SESSION_VARIABLE};
use copilotd_service::queries::Queries;
use copilotd_service::{Failure, Result};

use crate::commands::Command;
use crate::output::Terminal;
use crate::{Cli, command_line, command_name};

// Who is refused, and what they can do instead.
const AGENT: (&str, &str) = ("an agent", "ask for it with `copilotd session comment`");
const CONTROL: (&str, &str) = ("the control session", "do it in a terminal on the daemon's machine");

pub enum Caller {
    Operator,
    /// The control session, which speaks for the operator about sessions and about nothing else.
    Control,
    /// An agent in chat, or one of its hooks. It may read sessions, but not change them.
    Chat,
    Agent {
        session_key: String,
        run: Option<RunId>,
    },
}

impl Caller {
    pub fn detect(home: &Home) -> Caller {
        let variable = |name| env::var(name).ok().filter(|value: &String| !value.is_empty());
        let run = variable(RUN_VARIABLE);
        // An agent may use another home folder as any user would, for example in a test.
        let is_this_home = run.as_ref().is_none_or(|run| home.runs().join(run).exists());
        match (variable(SESSION_VARIABLE), run.map(RunId)) {
            _ if env::var_os(CHAT_VARIABLE).is_some_and(|served| served == home.path()) => Caller::Chat,
            _ if !is_this_home => Caller::Operator,
            (Some(session_key), run) => Caller::Agent { session_key, run },
            (None, Some(run)) if control::is_control_run(&run) => Caller::Control,
            (None, _) => Caller::Operator,
        }
    }

    pub fn require_operator(&self, action: &str) -> Result {
        let (who, hint) = match self {
            Caller::Operator => return Ok(()),
            Caller::Control => CONTROL,
            Caller::Chat => ("an agent in chat", "ask the operator to do it"),
            Caller::Agent { .. } => AGENT,
        };
        Err(Failure::new(format!("{who} may not {action}")).hint(hint))
    }

    pub fn refuse_agent(&self, action: &str) -> Result {
        if matches!(self, Caller::Control) { Ok(()) } else { self.require_operator(action) }
    }

    /// The session that `typed` names, or else the agent's own.
    pub fn session<'a>(&self, queries: &'a Queries, typed: Option<&str>) -> Result<&'a Session> {
        let Caller::Agent { session_key, run } = self else {
            let missing = || Failure::usage("no session was named").hint("add a key from `copilotd session list`");
            return queries.find(typed.ok_or_else(missing)?);
        };
        let own = queries.sessions.iter().find(|session| run.as_ref().is_some_and(|run| run.is_of(&session.id)));
        match (own, typed) {
            // The short key is the agent's own session even where another source has the same one.
            (Some(own), typed) if typed.is_none_or(|typed| typed.eq_ignore_ascii_case(session_key)) => Ok(own),
            (own, typed) => match queries.find(typed.unwrap_or(session_key)) {
                Ok(found) if own.map_or(run.is_none(), |own| own.id == found.id) => Ok(found),
                _ => Err(Failure::new("an agent may see and change only its own session").hint("leave the key out")),
            },
        }
    }

    pub fn session_to_change<'a>(&self, queries: &'a Queries, typed: Option<&str>) -> Result<&'a Session> {
        if matches!(self, Caller::Chat) {
            self.require_operator("change a session")?;
        }
        self.session(queries, typed)
    }

    /// `None` if the database is out of reach, and this is an agent that means its own session: its signal must not be lost.
    pub async fn queries_for_signal(&self, home: &Home, typed: Option<&str>) -> Result<Option<Queries>> {
        let means_itself = matches!(self, Caller::Agent { session_key, run: Some(_) }
            if typed.is_none_or(|typed| typed.eq_ignore_ascii_case(session_key)));
        match Queries::load(home, &Terminal).await {
            Err(failure) if failure.is_outage && means_itself => Ok(None),
            queries => queries.map(Some),
        }
    }

    pub fn run(&self) -> Option<RunId> {
        if let Caller::Agent { run, .. } = self { run.clone() } else { None }
    }
}

/// Whether a run with `role` may send this command line through its socket.
/// The same parser then reads the same words, so what is checked is what runs.
pub fn check_relayed(role: RunRole, args: &[String]) -> Result {
    let matches = command_line().try_get_matches_from(["copilotd"].into_iter().chain(args.iter().map(String::as_str)));
    let matches = matches.map_err(|_| Failure::new("that is not a command of copilotd"))?;
    let Cli { command } = Cli::from_arg_matches(&matches).map_err(Failure::new)?;
    if command.input_file().is_some_and(|file| file != "-") {
        return Err(Failure::new("a file cannot be named through a run's socket"));
    }
    let (who, hint) = match role {
        _ if command.is_open_to(role) => return Ok(()),
        RunRole::Agent => AGENT,
        RunRole::Reviewer => ("a reviewer", "end with `copilotd session verdict`"),
        RunRole::Control => CONTROL,
        RunRole::Hook => ("a hook in the sandbox", "list the hook in `workspaceHooks.outsideSandbox`"),
        RunRole::Trial => ("a command under `sandbox run`", "it belongs to no session"),
    };
    // The control session may show these, but not change them.
    let may_show = role == RunRole::Control && matches!(command, Command::Config(_) | Command::Rules(_));
    let how = if may_show { " like this" } else { "" };
    Err(Failure::new(format!("{who} may not run `copilotd {}`{how}", command_name(&matches))).hint(hint))
}
