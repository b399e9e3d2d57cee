//! Starts a program by the name that a user would type.
//!
//! On Windows the name may be a `.cmd` launcher, whose arguments `cmd.exe` reads as commands. So the program behind a
//! launcher from npm or a similar tool is started directly.

use std::fs;
use std::io;
use std::path::Path;
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use tokio::time::error::Elapsed;

pub fn command(program: &str) -> Command {
    match cfg!(windows).then(|| which::which(program)) {
        Some(Ok(found)) => behind_launcher(&found).unwrap_or_else(|| Command::new(found)),
        _ => Command::new(program),
    }
}

pub fn is_batch_file(program: &Path) -> bool {
    cfg!(windows) && has_extension(program, &["cmd", "bat"])
}

fn behind_launcher(launcher: &Path) -> Option<Command> {
    let text = has_extension(launcher, &["cmd"]).then(|| fs::read_to_string(launcher).ok())??;
    let (_, last_word) = text.rsplit_once("%*")?.0.trim_end().strip_suffix('"')?.rsplit_once('"')?;
    let relative = [r"%dp0%\", r"%~dp0\"].into_iter().find_map(|own_folder| last_word.strip_prefix(own_folder))?;
    let target = relative.split('\\').fold(launcher.parent()?.to_owned(), |path, name| path.join(name));
    if has_extension(&target, &["exe"]) {
        return Some(Command::new(target));
    }
    let own_node = Some(launcher.with_file_name("node.exe")).filter(|node| node.exists());
    let mut node = Command::new(own_node.unwrap_or_else(|| "node".into()));
    node.arg(&target);
    has_extension(&target, &["js", "cjs", "mjs"]).then_some(node)
}

fn has_extension(path: &Path, wanted: &[&str]) -> bool {
    path.extension().is_some_and(|extension| wanted.iter().any(|one| extension.eq_ignore_ascii_case(one)))
}

/// Runs a command with no input, and collects its output. It is killed after `limit`, or when the caller gives up.
pub async fn output_within(
    command: &mut tokio::process::Command,
    limit: Duration,
) -> Result<io::Result<Output>, Elapsed> {
    tokio::time::timeout(limit, command.stdin(Stdio::null()).kill_on_drop(true).output()).await
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words_behind(last_line: &str) -> Option<Vec<String>> {
        let folder = tempfile::tempdir().unwrap();
        let launcher = folder.path().join("agent.CMD");
        fs::write(&launcher, format!("@ECHO off\r\n{last_line}\r\n")).unwrap();
        let command = behind_launcher(&launcher)?;
        let words = [command.get_program()].into_iter().chain(command.get_args()).map(Path::new);
        let short = |word: &Path| word.strip_prefix(folder.path()).unwrap_or(word).display().to_string();
        Some(words.map(|word| short(word).replace('\\', "/")).collect())
    }

    #[test]
    fn a_package_managers_launcher_is_looked_through() {
        let of_npm = words_behind(r#"title %COMSPEC% & "%_prog%"  "%dp0%\node_modules\agent\loader.js" %*"#);
        assert_eq!(of_npm.unwrap(), ["node", "node_modules/agent/loader.js"]);
        assert_eq!(words_behind(r#"node  "%~dp0\global\agent.mjs" %*"#).unwrap(), ["node", "global/agent.mjs"]);
        assert_eq!(words_behind(r#""%dp0%\bin\agent.exe"   %*"#).unwrap(), ["bin/agent.exe"]);
    }

    #[test]
    fn any_other_script_is_run_as_it_is() {
        assert_eq!(words_behind(r#"python "%~dp0\agent.py" %*"#), None);
        assert_eq!(words_behind("agent.exe --quiet %*"), None);
    }
}
