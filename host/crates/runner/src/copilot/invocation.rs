//! The command line for one run, and the files that it points to. The prompt is never among the arguments.

use std::path::{Path, PathBuf};
use std::{fs, io};

use copilotd_core::text::one_line;
use copilotd_core::{Launch, LaunchMode, Purpose};
use semver::Version;

use super::probe::{NAMES_SINCE, USAGE_SINCE};
use super::reminder;
use super::trust::TrustedFolders;
use crate::folder::RunFolder;

/// Copilot's `view` tool refuses a file over 20 KB.
const LARGEST_PART: usize = 16_000;
/// In UTF-16 units. Copilot exits on a longer name, or on one with a double quote.
const LONGEST_NAME: usize = 100;

pub struct Invocation {
    pub args: Vec<String>,
    pub needs_terminal: bool,
    /// Why it is not run as the rule asks.
    pub note: Option<String>,
}

pub fn prepare(launch: &Launch, folder: &RunFolder, version: Option<Version>) -> io::Result<Invocation> {
    let distrust = (launch.mode == LaunchMode::Remote).then(|| distrust(launch)).flatten();
    let needs_terminal = launch.mode == LaunchMode::Remote && distrust.is_none();
    let mut args = flags(launch);
    // Naming a conversation that exists is an error.
    let is_new = !super::conversations_folder().join(&launch.conversation).exists();
    let name = launch.name.as_deref().filter(|_| is_new && version >= Some(NAMES_SINCE));
    args.extend(
        (version >= Some(USAGE_SINCE)).then(|| format!("--usage-output-file={}", folder.usage_file().display())),
    );
    args.extend(name.and_then(acceptable_name).map(|name| format!("--name={name}")));
    if launch.purpose != Purpose::Control {
        let plugin = folder.0.join("plugin");
        reminder::write_plugin(&plugin)?;
        args.push(format!("--plugin-dir={}", plugin.display()));
    }
    // Without a terminal the prompt comes on standard input.
    if needs_terminal {
        let parts_folder = folder.0.join("prompt");
        let parts: Vec<String> =
            write_parts(&launch.prompt, &parts_folder)?.iter().map(|part| part.display().to_string()).collect();
        args.extend([
            "--remote".into(),
            format!("--log-dir={}", folder.agent_logs().display()),
            format!("--add-dir={}", parts_folder.display()),
            format!("--interactive=Your instructions for this run are in files. View all of each, in order, and follow them: {}", parts.join(" ")),
        ]);
    }
    let note = distrust.map(|why| format!("it runs headless, so it cannot be steered from GitHub: {why}"));
    Ok(Invocation { args, needs_terminal, note })
}

/// A worktree inherits the trust in its clone.
fn distrust(launch: &Launch) -> Option<String> {
    match TrustedFolders::read() {
        Ok(trusted) if trusted.cover(&launch.clone) || trusted.cover(&launch.worktree) => None,
        Ok(_) => Some(format!("Copilot does not trust {}; run `copilotd trust`", launch.clone.display())),
        Err(problem) => Some(problem),
    }
}

/// `--session-id` both creates and resumes, always in the current folder.
fn flags(launch: &Launch) -> Vec<String> {
    let (permissions, is_control) = (launch.permissions, launch.purpose == Purpose::Control);
    let flags = [
        // Its questions belong on the subject, where someone will see them.
        (!is_control, "--no-ask-user"),
        // Or an agent with limited tools could not signal.
        (true, "--allow-tool=shell(copilotd)"),
        (is_control, "--allow-tool=shell(gh:*)"),
        (is_control, "--allow-tool=shell(git:*)"),
        (is_control, "--deny-tool=write"),
        (permissions.yolo, "--yolo"),
        (permissions.all_tools && !permissions.yolo, "--allow-all-tools"),
        (permissions.all_urls && !permissions.yolo, "--allow-all-urls"),
    ];
    let mut args = vec![format!("--session-id={}", launch.conversation)];
    args.extend(launch.model.as_ref().map(|model| format!("--model={model}")));
    args.extend(flags.into_iter().filter(|(wanted, _)| *wanted).map(|(_, flag)| flag.to_owned()));
    args
}

fn acceptable_name(name: &str) -> Option<String> {
    let name = name.replace('"', "'");
    let mut shortened = (1..=LONGEST_NAME).rev().map(|longest| one_line(&name, longest));
    shortened.find(|name| name.encode_utf16().count() <= LONGEST_NAME).filter(|name| !name.is_empty())
}

fn write_parts(prompt: &str, folder: &Path) -> io::Result<Vec<PathBuf>> {
    fs::create_dir_all(folder)?;
    let write = |(index, part): (usize, &str)| {
        let path = folder.join(format!("part-{}.md", index + 1));
        fs::write(&path, part).map(|()| path)
    };
    parts(prompt).enumerate().map(write).collect()
}

/// At the end of a line where there is one.
fn parts(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let most = text.floor_char_boundary(LARGEST_PART);
        let at_line = text[..most].rfind('\n').filter(|_| most < text.len());
        let (part, rest) = text.split_at(at_line.map_or(most, |newline| newline + 1));
        text = rest;
        Some(part).filter(|part| !part.is_empty())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_prompt_is_split_into_parts_that_lose_nothing() {
        let prompt = format!("{}{}\nThe end", "A line\n".repeat(5000), "é".repeat(20_001));
        let parts: Vec<&str> = parts(&prompt).collect();
        assert_eq!((parts.concat(), parts.len()), (prompt.clone(), 6));
        assert!(parts.iter().all(|part| part.len() <= LARGEST_PART) && parts[0].ends_with('\n'));
    }

    #[test]
    fn any_title_makes_a_name_that_copilot_accepts() {
        assert_eq!(acceptable_name("Say \"no\"\n").as_deref(), Some("Say 'no'"));
        assert_eq!(acceptable_name(&"🚀".repeat(80)).unwrap().encode_utf16().count(), 99);
        assert_eq!(acceptable_name(" "), None);
    }
}
