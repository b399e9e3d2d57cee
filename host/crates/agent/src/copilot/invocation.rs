//! The command line for one run, and the files that it points to. The prompt is never among the arguments.

use std::path::{Path, PathBuf};
use std::{fs, io};

use copilotd_core::text::one_line;
use copilotd_core::{Launch, LaunchMode, Purpose};

use super::probe::{self, NAMES_SINCE, USAGE_SINCE};
use super::trust::TrustedFolders;
use super::{CONVERSATIONS, STATE_FOLDER, access, stop_hook, task};
use crate::state::State;
use crate::{Dialect, Events, Invocation, Site};

/// Copilot's `view` tool refuses a file over 20 KB.
const LARGEST_PART: usize = 16_000;
/// In UTF-16 units. Copilot exits on a longer name, or on one with a double quote.
const LONGEST_NAME: usize = 100;

pub async fn prepare(launch: &Launch, site: &Site) -> io::Result<Invocation> {
    // Asked each time, since Copilot updates itself.
    let version = probe::version().await.ok().flatten();
    let (distrust, state) = (distrust(launch), State::new(site, STATE_FOLDER, super::home()));
    let needs_terminal = launch.mode == LaunchMode::Remote && distrust.is_none();
    let mut args = flags(launch, site.home.is_some());
    // Naming a conversation that exists is an error.
    let is_new = !state.take_up_conversation(CONVERSATIONS, &launch.conversation)?;
    let name = launch.name.as_deref().filter(|_| is_new && version >= Some(NAMES_SINCE));
    args.extend((version >= Some(USAGE_SINCE)).then(|| format!("--usage-output-file={}", site.usage_file.display())));
    args.extend(name.and_then(acceptable_name).map(|name| format!("--name={name}")));
    if launch.purpose != Purpose::Control {
        let plugin = site.given.join("plugin");
        stop_hook::write_plugin(&plugin)?;
        args.push(format!("--plugin-dir={}", plugin.display()));
    }
    // Without a terminal the prompt comes on standard input.
    if needs_terminal {
        let parts_folder = site.given.join("prompt");
        let parts: Vec<String> =
            write_parts(&launch.prompt, &parts_folder)?.iter().map(|part| part.display().to_string()).collect();
        args.extend([
            "--remote".into(),
            format!("--log-dir={}", site.output.join(task::LOGS).display()),
            format!("--add-dir={}", parts_folder.display()),
            format!("--interactive=Your instructions for this run are in files. View all of each, in order, and follow them: {}", parts.join(" ")),
        ]);
    }
    let access = match site.home {
        Some(_) => access::confined(launch, &state, distrust.is_none() && !launch.is_foreign(), needs_terminal).await?,
        None => access::unconfined(launch, needs_terminal).await,
    };
    let note = distrust.filter(|_| launch.mode == LaunchMode::Remote);
    let note = note.map(|why| format!("it runs headless, so it cannot be steered from GitHub: {why}"));
    let tail = state.tail(&Path::new(CONVERSATIONS).join(&launch.conversation).join("events.jsonl"));
    let events = Some(Events { tail, dialect: Dialect::Copilot });
    Ok(Invocation { args, needs_terminal, note, events, reports_totals: true, access })
}

/// In the sandbox the daemon writes Copilot's list, and gives a worktree the trust that its clone has.
fn distrust(launch: &Launch) -> Option<String> {
    let clone = launch.workspace().map_or(&launch.worktree, |workspace| &workspace.clone);
    match TrustedFolders::read() {
        Ok(trusted) if trusted.cover(&launch.worktree) => None,
        Ok(trusted) if trusted.cover(clone) && launch.sandbox.is_enabled => None,
        Ok(_) => Some(format!("Copilot does not trust {}; run `copilotd trust`", clone.display())),
        Err(problem) => Some(problem),
    }
}

/// `--session-id` both creates and resumes, always in the current folder.
fn flags(launch: &Launch, is_confined: bool) -> Vec<String> {
    let (permissions, is_control) = (launch.permissions, launch.purpose == Purpose::Control);
    let flags = [
        // Its questions belong on the subject, where someone will see them.
        (!is_control, "--no-ask-user"),
        // Or an agent with limited tools could not signal.
        (true, "--allow-tool=shell(copilotd)"),
        // It would read any repository and any stranger's comment.
        (true, "--disable-builtin-mcps"),
        // The sandbox decides which paths it gets. On a terminal it would wait at a dialog.
        (is_confined && !permissions.yolo, "--allow-all-paths"),
        (is_control, "--deny-tool=write"),
        (permissions.yolo, "--yolo"),
        (permissions.all_tools && !permissions.yolo, "--allow-all-tools"),
        (permissions.all_urls && !permissions.yolo, "--allow-all-urls"),
    ];
    let mut args = vec![format!("--session-id={}", launch.conversation)];
    args.extend(launch.model.as_ref().map(|model| format!("--model={model}")));
    args.extend(flags.into_iter().filter(|(wanted, _)| *wanted).map(|(_, flag)| flag.to_owned()));
    args.extend(launch.sandbox.hosts.iter().filter(|_| is_confined).map(|host| format!("--allow-url={host}")));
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
