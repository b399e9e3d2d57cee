//! The `plugin` commands.

mod build;
mod install;
mod new;
mod show;
mod test;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use copilotd_config::{ConfigFiles, Home, InstalledPlugin};
use copilotd_plugins::{MAX_COMPONENT_BYTES, Plugin, built_in_names};
use copilotd_service::daemon::wiring::catalogue;
use copilotd_service::{Context, Failure, Result};

use crate::output::Format;

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
#[group(skip)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    list: Format,
}

#[derive(clap::Subcommand)]
enum Command {
    /// List the built-in and the installed plugins (the default)
    List(Format),
    /// Show what a plugin is, what it may do, and its settings
    Info(show::InfoArgs),
    /// Make a project for a new plugin, with tests that pass
    New(new::Args),
    /// Build a project into a component
    Build(build::Args),
    /// Check a plugin against the contract of its kind, with no daemon
    Test(test::Args),
    /// Install or upgrade a plugin, after showing what it asks for
    Install(install::Args),
    /// Remove an installed plugin that the config does not use
    Remove {
        /// The plugin's name
        name: String,
    },
}

impl Args {
    /// Whether the command works on a plugin's project, not on what is installed.
    pub fn is_authoring(&self) -> bool {
        matches!(self.command, Some(Command::New(_) | Command::Build(_) | Command::Test(_)))
    }
}

pub async fn execute(home: &Home, args: Args) -> Result {
    match args.command.unwrap_or(Command::List(args.list)) {
        Command::List(args) => show::list(home, args).await,
        Command::Info(args) => show::info(home, args).await,
        Command::New(args) => new::execute(args),
        Command::Build(args) => build::execute(home, args).await,
        Command::Test(args) => test::execute(home, args).await,
        Command::Install(args) => install::execute(home, args).await,
        Command::Remove { name } => install::remove(home, &name).await,
    }
}

fn installed(home: &Home) -> Result<Vec<InstalledPlugin>> {
    ConfigFiles::read(home).and_then(|files| files.installed(home)).map_err(Failure::new)
}

/// `typed` is the name of a built-in or an installed plugin, or else a file. An installed one comes with its record.
async fn open(home: &Home, typed: &str) -> Result<(Plugin, Option<InstalledPlugin>)> {
    if typed.contains("://") {
        return Err(Failure::usage("only `plugin install` takes a URL").hint("download the file, and name that"));
    }
    let (installed, mut catalogue) = (installed(home)?, catalogue(home)?);
    let record = installed.iter().find(|record| record.name == typed).cloned();
    let is_named = record.is_some() || built_in_names().any(|name| name == typed);
    let plugin = match is_named || !(typed.contains(['/', '.']) || Path::new(typed).is_file()) {
        true => catalogue.named(typed, &installed).await,
        false => catalogue.open(typed, read_component(Path::new(typed))?).await,
    };
    Ok((plugin?, record))
}

fn read_component(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_COMPONENT_BYTES as u64 + 1).read_to_end(&mut bytes));
    if read.context(format!("{} cannot be read", path.display()))? > MAX_COMPONENT_BYTES {
        return Err(Failure::new(format!("{} is larger than {} MiB", path.display(), MAX_COMPONENT_BYTES >> 20)));
    }
    Ok(bytes)
}
