//! The commands, with a file or a folder for each. Their doc comments are the text of `--help`.

mod config;
mod dashboard;
mod db;
mod demo;
mod doctor;
mod explain;
mod fleet;
mod init;
mod logs;
mod manual;
mod pause;
mod permissions;
mod plugin;
mod report;
mod rules;
mod run;
mod sandbox;
pub mod service;
mod session;
mod status;
mod stop;
mod task;
mod trust;
mod update;
mod usage;

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use copilotd_config::Home;
use copilotd_runner::RunRole;
use copilotd_service::daemon::precompile;
use copilotd_service::{Context, Result, block_on};

use crate::output::Format;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Set up the config, by questions or by flags
    Init(Box<init::Args>),
    /// Run the daemon in this terminal
    Run(run::Args),
    /// Start the daemon in the background
    Start(run::DaemonArgs),
    /// Stop the daemon and its runs, which resume at the next start
    Stop(stop::Args),
    /// Open an issue or a local task for an agent, and print its key
    Task(task::Args),
    /// Have the system start the daemon at login
    #[command(subcommand)]
    Service(service::Command),
    /// Install the newest release
    Update(update::Args),
    /// Show the daemon, what it watches, any trouble, and the sessions
    Status(session::list::Args),
    /// Open the daemon's page in a browser
    Dashboard(dashboard::Args),
    /// Start no new run until `resume`. Those under way carry on
    Pause,
    /// Let new runs start again
    Resume,
    /// Show what agents have used, by rule, repository and day
    Usage(usage::Args),
    /// Show what was merged or rejected, what it cost, and what waits for whom
    Report(report::Args),
    /// List, inspect and signal sessions
    #[command(visible_alias = "sessions")]
    Session(session::Args),
    /// Say why an issue or pull request did or did not start, and what it waits for
    Explain(explain::Args),
    /// List and change the rules
    #[command(visible_alias = "rule")]
    Rules(Box<rules::Args>),
    /// Show the effective config, or change a setting
    Config(config::Args),
    /// Try a command in the sandbox, or let agents reach a host
    #[command(subcommand)]
    Sandbox(sandbox::Command),
    /// See the machines that share the database, or take one out of service
    #[command(subcommand)]
    Fleet(fleet::Command),
    /// Copy or back up the database
    #[command(subcommand)]
    Db(db::Command),
    /// Talk to agents from Mattermost or Slack
    #[command(subcommand)]
    Chat(run::ChatSubcommand),
    /// Try the permission rules for agents in chat
    #[command(subcommand)]
    Permissions(permissions::Command),
    /// Write, test, install and remove plugins
    #[command(visible_alias = "plugins")]
    Plugin(plugin::Args),
    /// Have Copilot trust the watched clones, which remote sessions need
    Trust(trust::Args),
    /// Check everything that the daemon needs, and name what to put right
    Doctor(Format),
    /// Print the folder of the log files
    #[command(visible_alias = "log")]
    Logs(logs::Args),
    /// Print a completion script for a shell
    Completions {
        /// The shell
        #[arg(ignore_case = true)]
        shell: clap_complete::Shell,
    },
    /// Watch a task go from a question to a merge, with no account or network
    Demo(demo::Args),
    #[command(name = demo::agent::SUBCOMMAND, hide = true)]
    DemoAgent,
    /// Write the man pages into a folder
    #[command(hide = true)]
    Manual { folder: PathBuf },
    #[command(name = precompile::SUBCOMMAND, hide = true)]
    Precompile { plugins: Vec<String> },
}

impl Command {
    /// Whether a run passes this command to its socket. The other commands work the same within a sandbox.
    pub fn concerns_daemon(&self) -> bool {
        match self {
            Command::Plugin(args) => !args.is_authoring(),
            Command::Completions { .. } | Command::Manual { .. } | Command::Precompile { .. } => false,
            Command::Demo(_) | Command::DemoAgent => false,
            _ => true,
        }
    }

    /// Whether this command may come through a run's socket. It then runs with the operator's rights, so this is the whole guard.
    pub fn is_open_to(&self, role: RunRole) -> bool {
        let is_for_control = match self {
            Command::Session(args) => return args.is_open_to(role),
            Command::Status(_)
            | Command::Explain(_)
            | Command::Usage(_)
            | Command::Report(_)
            | Command::Pause
            | Command::Resume => true,
            Command::Fleet(command) => matches!(command, fleet::Command::List(_)),
            Command::Rules(args) => args.only_lists(),
            Command::Config(args) => args.set.is_none(),
            _ => false,
        };
        is_for_control && role == RunRole::Control
    }

    /// The file that the command reads, which is `-` for standard input.
    pub fn input_file(&self) -> Option<&Path> {
        if let Command::Session(args) = self { args.input_file() } else { None }
    }

    /// The text of [`Command::input_file`].
    pub fn read_input(&self) -> Result<String> {
        if let Command::Session(args) = self { args.read_input() } else { Ok(String::new()) }
    }
}

/// `name` is for the log. Arguments stay out of it, since they can hold secrets.
pub fn execute(command: Command, name: &str) -> Result {
    let home = || Home::from_environment().context("the home folder is unknown");
    if matches!(command, Command::Run(_) | Command::Chat(_)) {
        copilotd_system::memory::limit_allocator();
    }
    let result = match command {
        Command::Init(args) => block_on(init::execute(&home()?, *args)),
        Command::Service(command) => block_on(service::execute(&home()?, command)),
        Command::Update(args) => block_on(update::execute(&home()?, args)),
        Command::Stop(args) => block_on(stop::execute(&home()?, args)),
        Command::Task(args) => block_on(task::execute(&home()?, args)),
        Command::Status(args) => block_on(status::execute(&home()?, args)),
        Command::Dashboard(args) => dashboard::execute(&home()?, args),
        Command::Pause => block_on(pause::execute(&home()?, true)),
        Command::Resume => block_on(pause::execute(&home()?, false)),
        Command::Usage(args) => block_on(usage::execute(&home()?, args)),
        Command::Report(args) => block_on(report::execute(&home()?, args)),
        Command::Session(args) if args.is_hook() => return block_on(session::execute(&home()?, args)),
        Command::Session(args) => block_on(session::execute(&home()?, args)),
        Command::Explain(args) => block_on(explain::execute(&home()?, args)),
        Command::Rules(args) => block_on(rules::execute(&home()?, *args)),
        Command::Config(args) => block_on(config::execute(&home()?, args)),
        Command::Sandbox(command) => block_on(sandbox::execute(&home()?, command)),
        Command::Fleet(command) => block_on(fleet::execute(&home()?, command)),
        Command::Db(command) => block_on(db::execute(&home()?, command)),
        Command::Plugin(args) => block_on(plugin::execute(&home()?, args)),
        Command::Trust(args) => block_on(trust::execute(&home()?, args)),
        Command::Doctor(args) => block_on(doctor::execute(&home()?, args)),
        Command::Logs(args) => return logs::execute(&home()?, args),
        Command::Start(args) => return block_on(run::start(&home()?, args)),
        Command::Run(args) => return block_on(run::execute(&home()?, args)),
        Command::Chat(command) => return block_on(run::chat(&home()?, command)),
        Command::Permissions(command) => permissions::execute(&home()?, command),
        Command::Completions { shell } => return manual::print_completions(shell),
        Command::Manual { folder } => return manual::write_pages(&folder),
        Command::Demo(args) => return block_on(demo::execute(args)),
        Command::Precompile { plugins } => return block_on(precompile::execute(&home()?, plugins)),
        Command::DemoAgent => return demo::agent::execute(),
    };
    copilotd_service::logs::log_command(&home()?, name, &result);
    result
}

fn current_folder() -> Result<PathBuf> {
    std::env::current_dir().context("the current folder")
}

fn parse_count(typed: &str) -> std::result::Result<NonZeroU32, &'static str> {
    typed.trim().parse().map_err(|_| "it must be a whole number, 1 or more")
}
