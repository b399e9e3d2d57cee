//! `start`: runs `copilotd run` detached, and waits until it is ready.

use std::fs;
use std::process::{Command, Stdio};
use std::time::Duration;

use copilotd_config::Home;
use copilotd_service::clock::wait_for;
use copilotd_service::daemon::wiring::this_program;
use copilotd_service::daemon::{DaemonInfo, DaemonScope, check_before_start};
use copilotd_service::{Context, Failure, Result, logs};
use copilotd_system::spawn_detached;

use super::run::DaemonArgs;
use crate::caller::Caller;
use crate::output::{Terminal, say};

const START_TIMEOUT: Duration = Duration::from_secs(90);

pub async fn execute(home: &Home, args: DaemonArgs) -> Result {
    Caller::detect(home).require_operator("start the daemon")?;
    // The daemon checks too, but from here a mistake reaches the terminal and leaves no log folder behind.
    check_before_start(home, DaemonScope::Everything, &Terminal).await?.logins.run().await?;
    let log_folder = logs::new_daemon_folder(home);
    home.create().and_then(|()| fs::create_dir_all(&log_folder)).context(log_folder.display())?;
    let log_path = log_folder.join(logs::FILE_NAME);
    let log = fs::File::options().create(true).append(true).open(&log_path).context(log_path.display())?;
    let mut command = Command::new(this_program()?);
    command.args(["run", "--log-level", args.log_level.as_str(), "--log-folder"]).arg(&log_folder);
    command.args(args.interval.map(|interval| format!("--interval={}", interval.as_secs_f64())));
    command.args(args.disable_self_updates.then_some("--disable-self-updates"));
    command.stdin(Stdio::null()).stdout(log.try_clone().context(log_path.display())?).stderr(log);
    let mut daemon = spawn_detached(command).context("the daemon could not be started")?;
    let pid = daemon.id();
    let failed = |what: &str| {
        let said = fs::read_to_string(&log_path).unwrap_or_default();
        let last = |prefix| said.lines().rev().find_map(|line| line.strip_prefix(prefix));
        let advice = last("hint: ").map(|hint| format!("{hint}; ")).unwrap_or_default();
        Failure::new(last("error: ").unwrap_or(what)).hint(format!("{advice}its log is {}", log_path.display()))
    };
    let ready = wait_for(START_TIMEOUT, async || match daemon.try_wait() {
        Ok(None) => Ok(DaemonInfo::read(home).filter(|info| info.pid == pid)),
        _ => Err(failed("the daemon exited at once")),
    });
    if ready.await?.is_none() {
        let _ = daemon.kill();
        return Err(failed("the daemon did not become ready"));
    }
    say(format!("The daemon is running as process {pid}.\nLogs: {}", log_folder.display()));
    Ok(())
}
