mod config;
mod demo;
mod run;
mod session;
mod start;
mod status;
mod stop;

use std::path::PathBuf;

use copilotd_config::Home;
use copilotd_runner::shim;

use crate::failure::{Context, Result};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Run the daemon in this terminal
    Run(run::Args),
    /// Start the daemon in the background
    Start(run::DaemonArgs),
    /// Stop the daemon and its runs, which resume at the next start
    Stop(stop::Args),
    /// Show the daemon, what it watches, any trouble, and the sessions
    Status(status::Args),
    /// List, inspect and signal sessions
    #[command(alias = "sessions")]
    Session(session::Args),
    /// Show the effective config, or change a setting
    Config(config::Args),
    /// Watch a task go from a question to a merge, with no account or network
    Demo(demo::Args),
    #[command(name = shim::SUBCOMMAND, hide = true)]
    Shim { folder: PathBuf },
    #[command(name = demo::agent::SUBCOMMAND, hide = true)]
    DemoAgent,
}

pub fn execute(command: Command) -> Result {
    let home = || Home::from_environment().context("the home folder is unknown");
    match command {
        Command::Run(args) => block_on(run::execute(&home()?, args)),
        Command::Start(args) => block_on(start::execute(&home()?, args)),
        Command::Stop(args) => block_on(stop::execute(&home()?, args)),
        Command::Status(args) => block_on(status::execute(&home()?, args)),
        Command::Session(args) => block_on(session::execute(&home()?, args)),
        Command::Config(args) => config::execute(&home()?, args),
        Command::Demo(args) => block_on(demo::execute(args)),
        Command::Shim { folder } => shim::run(folder).context("the shim failed"),
        Command::DemoAgent => demo::agent::execute(),
    }
}

fn block_on(work: impl Future<Output = Result>) -> Result {
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
    let runtime = runtime.context("the runtime could not start")?;
    let result = runtime.block_on(work);
    // Dropping it would wait for a blocked thread, such as a hung name lookup.
    runtime.shutdown_background();
    result
}
