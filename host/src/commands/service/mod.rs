//! Starting the daemon at login.

pub mod environment;
mod launchd;
mod logon;
mod systemd;

use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;
use std::{env, fs};

use copilotd_config::{Home, replace_file};
use copilotd_core::MachineIdentity;
use copilotd_core::text::checksum;
use copilotd_service::clock::{self, wait_for};
use copilotd_service::daemon::wiring::this_program;
use copilotd_service::daemon::{DaemonInfo, DaemonMode, check_locally, is_running};
use copilotd_service::{Context, Failure, Result};

use crate::caller::Caller;
use crate::output::{self, Format, say};

/// A service manager stops the daemon with a signal, which must not end the runs.
const ARGUMENTS: [&str; 2] = ["run", "--keep-runs"];
const SERVICE_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(clap::Subcommand)]
pub enum Command {
    /// Start the daemon now and at each login, with this shell's PATH, proxy and logins. Run it again after they change
    Install {
        /// Print the service's definition, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
    /// Stop the service and remove it. Runs carry on until `copilotd stop`
    Uninstall,
    /// Say whether it is installed and running
    Status(Format),
}

struct ServiceDefinition {
    program: String,
    variables: Vec<(&'static str, String)>,
}

/// One home folder's service, as the system's manager knows it.
trait LoginService {
    fn file(&self) -> PathBuf;
    fn text(&self, definition: &ServiceDefinition) -> String;
    /// Restarts a service that is running.
    fn start(&self) -> Result;
    fn stop(&self) -> Result;
    fn is_active(&self) -> bool;
    /// Where a daemon that exits at once has said why.
    fn output(&self) -> String;
}

pub async fn execute(home: &Home, command: Command) -> Result {
    let service = service_of(home)?;
    match command {
        Command::Install { dry_run } => install(home, &*service, dry_run).await,
        Command::Uninstall => uninstall(home, &*service),
        Command::Status(Format { json }) => status(home, &*service, json),
    }
}

fn service_of(home: &Home) -> Result<Box<dyn LoginService>> {
    let folders = directories::BaseDirs::new().ok_or_else(|| Failure::new("you have no home folder; set HOME"))?;
    let spelled_plainly: PathBuf = home.path().components().collect();
    let name = match home.path() == folders.home_dir().join(".copilotd") {
        true => "copilotd".into(),
        false => format!("copilotd-{}", checksum(&spelled_plainly.to_string_lossy())),
    };
    match env::consts::OS {
        "linux" => Ok(Box::new(systemd::SystemdUnit { name, folder: folders.config_dir().join("systemd/user") })),
        "macos" => {
            let folder = folders.home_dir().join("Library/LaunchAgents");
            Ok(Box::new(launchd::LaunchAgent { name, folder, log: home.logs().join("service.log") }))
        }
        "windows" => {
            let folder = folders.config_dir().join(r"Microsoft\Windows\Start Menu\Programs\Startup");
            Ok(Box::new(logon::StartupScript { name, folder, home: home.clone() }))
        }
        other => Err(Failure::new(format!("there is no service for {other}"))
            .hint("have your system run `copilotd run --keep-runs`")),
    }
}

fn definition(home: &Home) -> Result<ServiceDefinition> {
    let variables = environment::public(home);
    let program = this_program()?.display().to_string();
    if cfg!(target_os = "linux") && program.contains(['"', '\'', '\\']) {
        let problem = format!("systemd runs no program with a quote or a backslash in its path, as {program} has");
        return Err(Failure::new(problem).hint("install copilotd in another folder"));
    }
    let texts = || variables.iter().map(|(name, value)| (*name, value)).chain([("this program's path", &program)]);
    let unwritable = texts().find(|(_, text)| text.contains(char::is_control)).map(|(name, _)| name);
    match unwritable {
        Some(name) => Err(Failure::new(format!("{name} has a control character in it")).hint("remove that")),
        None => Ok(ServiceDefinition { program, variables }),
    }
}

async fn install(home: &Home, service: &dyn LoginService, dry_run: bool) -> Result {
    Caller::detect(home).require_operator("install the service")?;
    let (file, text) = (service.file(), service.text(&definition(home)?));
    if dry_run {
        say(text.trim_end());
        return Ok(());
    }
    let config = copilotd_config::load(home)?.config;
    if !config.has_rules() && config.chat.platforms.is_empty() {
        return Err(Failure::new("the config has no rule, and a service starts in no clone that it could watch")
            .hint("add one with `copilotd init`"));
    }
    if is_running(home) && !service.is_active() {
        return Err(Failure::new("a daemon is already running").hint("stop it with `copilotd stop --keep-runs`"));
    }
    check_locally(home, MachineIdentity::default(), DaemonMode::Everything).await?;

    let (was_installed, began) = (file.exists(), clock::now());
    home.create().and_then(|()| fs::create_dir_all(home.logs())).context(home.path().display())?;
    let (folder, saved, variables) =
        (file.parent().unwrap_or(&file), home.service_environment(), environment::private(&config));
    replace_file(&saved, format!("{:#}\n", serde_json::json!(variables))).context(saved.display())?;
    fs::create_dir_all(folder).and_then(|()| replace_file(&file, text)).context(file.display())?;
    service.start().inspect_err(|_| drop((!was_installed).then(|| [&file, &saved].map(fs::remove_file))))?;
    let started =
        wait_for(SERVICE_TIMEOUT, async || Result::Ok(DaemonInfo::read(home).filter(|info| info.started_at >= began)));
    let info = started.await?.ok_or("the service is installed, but its daemon has not started");
    let pid = info.or_hint(format!("see {}", service.output()))?.pid;
    say(format!("The daemon is running as process {pid}, and starts at each login.\nService: {}", file.display()));
    let names = Vec::from_iter(variables.into_keys()).join(", ");
    say(format!("It gets these variables from {}, which only you can read: {names}", saved.display()));
    Ok(())
}

fn uninstall(home: &Home, service: &dyn LoginService) -> Result {
    Caller::detect(home).require_operator("remove the service")?;
    let file = service.file();
    if !file.exists() {
        say("No service is installed for this home folder.");
        return Ok(());
    }
    service.stop()?;
    fs::remove_file(&file).context(file.display())?;
    let _ = fs::remove_file(home.service_environment());
    say("The service is removed. Any runs carry on; `copilotd stop` ends them.");
    Ok(())
}

fn status(home: &Home, service: &dyn LoginService, json: bool) -> Result {
    let file = Some(service.file()).filter(|file| file.exists());
    let running = file.is_some() && service.is_active() && is_running(home);
    if json {
        return output::json(&serde_json::json!({ "installed": file.is_some(), "file": file, "running": running }));
    }
    say(match (file, running) {
        (None, _) => "No service is installed for this home folder. `copilotd service install` adds one.".into(),
        (Some(file), true) => format!("The service is running.\nService: {}", file.display()),
        (Some(file), false) => format!(
            "The service is installed, and not running. `copilotd service install` starts it; if it has failed, see {}.\nService: {}",
            service.output(),
            file.display()
        ),
    });
    Ok(())
}

/// Runs a command of the service manager, and returns what it printed.
fn run_manager(program: &str, args: &[&str]) -> Result<String> {
    let otherwise = "it needs a login session with a service manager; otherwise use `copilotd start`";
    let failed =
        |why: &str| Failure::new(format!("`{program} {}` failed: {}", args.join(" "), why.trim())).hint(otherwise);
    match std::process::Command::new(program).args(args).stdin(Stdio::null()).output() {
        Ok(output) if output.status.success() => Ok(String::from_utf8_lossy(&output.stdout).into()),
        Ok(output) => Err(failed(&String::from_utf8_lossy(&output.stderr))),
        Err(error) => Err(failed(&error.to_string())),
    }
}
