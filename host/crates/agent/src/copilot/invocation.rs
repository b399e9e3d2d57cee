//! The command line for one run, and the files that it points to. The prompt is never among the arguments.

use std::path::Path;
use std::{fs, io};

use copilotd_core::text::one_line;
use copilotd_core::{Launch, LaunchMode, LaunchTarget};

use super::query::{self, HOOK_CONTEXT_SINCE, USAGE_SINCE};
use super::trust::TrustedFolders;
use super::{CONVERSATIONS, STATE_FOLDER, access, task};
use crate::state_dir::AgentStateDir;
use crate::{AgentAccess, AgentDialect, AgentInvocation, EventLog, RunContext};

/// Copilot's `view` tool refuses a file over 20 KB.
const MAX_PART_BYTES: usize = 16_000;
/// The limit in UTF-16 units. Copilot exits on a longer name, or on a name with a double quote.
const MAX_NAME_LENGTH: usize = 100;

pub async fn prepare(launch: &Launch, context: &RunContext) -> io::Result<AgentInvocation> {
    // The version is asked for at each run, since Copilot updates itself.
    let version = query::version().await.ok().flatten();
    query::require_supported(version.as_ref()).map_err(io::Error::other)?;
    let (distrust, state) = (distrust(launch), AgentStateDir::new(context, STATE_FOLDER, super::FOLDER_VARIABLE));
    let needs_terminal = launch.mode == LaunchMode::Remote && distrust.is_none();
    let mut args = flags(launch, context.home.is_some());
    // Naming a conversation that exists is an error.
    let is_new = !state.import_conversation(CONVERSATIONS, &launch.conversation)?;
    let name = launch.name.as_deref().filter(|_| is_new);
    let usage_file = context.usage_file.display();
    args.extend((version >= Some(USAGE_SINCE)).then(|| format!("--usage-output-file={usage_file}")));
    args.extend(name.and_then(acceptable_name).map(|name| format!("--name={name}")));
    if launch.purpose != LaunchTarget::Control {
        let plugin = context.input_folder.join("plugin");
        crate::hooks::write_copilot_plugin(&plugin, version >= Some(HOOK_CONTEXT_SINCE))?;
        args.push(format!("--plugin-dir={}", plugin.display()));
    }
    // Without a terminal the prompt comes on standard input.
    if needs_terminal {
        let parts_folder = context.input_folder.join("prompt");
        let parts = write_parts(&launch.prompt, &parts_folder)?;
        args.extend([
            "--remote".into(),
            format!("--log-dir={}", context.output_folder.join(task::LOGS).display()),
            format!("--add-dir={}", parts_folder.display()),
            format!("--interactive=Your instructions for this run are in files. View all of each, in order, and follow them: {}", parts.join(" ")),
        ]);
    } else {
        // With a provider of one's own, `view` sends the model no image. Copilot exits if a file is missing.
        let is_there = |path: &&String| launch.worktree.join(path).symlink_metadata().is_ok_and(|it| it.is_file());
        args.extend(launch.images.iter().filter(is_there).map(|path| format!("--attachment={path}")));
    }
    let is_trusted = distrust.is_none() && !launch.is_from_fork();
    let access = match context.home {
        Some(_) => access::confined(launch, &state, is_trusted, needs_terminal).await?,
        None => access::unconfined(launch, needs_terminal).await,
    };
    let note = distrust.filter(|_| launch.mode == LaunchMode::Remote);
    let note = note.map(|why| format!("it runs headless, so it cannot be steered from GitHub: {why}"));
    let tail = state.tail(&Path::new(CONVERSATIONS).join(&launch.conversation).join("events.jsonl"));
    let events = Some(EventLog { tail, dialect: AgentDialect::Copilot, conversations: None });
    Ok(AgentInvocation {
        args,
        client: None,
        needs_terminal,
        note,
        events,
        reports_totals: true,
        begins_conversation: is_new,
        access,
    })
}

/// No `--allow-tool` is given: over this protocol, `shell(copilotd)` would allow any line that begins with that word.
pub async fn configure_for_acp(
    launch: &Launch,
    context: &RunContext,
    args: &mut Vec<String>,
) -> io::Result<AgentAccess> {
    // Asking for the version also unpacks Copilot, which it cannot do in the sandbox.
    query::require_supported(query::version().await.ok().flatten().as_ref()).map_err(io::Error::other)?;
    args.extend(["--no-ask-user", "--disable-builtin-mcps"].map(String::from));
    if context.home.is_none() {
        return Ok(access::unconfined(launch, false).await);
    }
    let state = AgentStateDir::new(context, STATE_FOLDER, super::FOLDER_VARIABLE);
    access::confined(launch, &state, distrust(launch).is_none() && !launch.is_from_fork(), false).await
}

/// Why Copilot would not trust the worktree, if so. In the sandbox a worktree gets the trust that its clone has.
fn distrust(launch: &Launch) -> Option<String> {
    let clone = launch.workspace().map_or(&launch.worktree, |workspace| &workspace.clone);
    match TrustedFolders::read() {
        Ok(trusted) if trusted.cover(&launch.worktree) => None,
        Ok(trusted) if trusted.cover(clone) && launch.sandbox.is_enabled => None,
        Ok(_) => Some(format!("Copilot does not trust {}; run `copilotd trust`", clone.display())),
        Err(error) => Some(format!("{error:#}")),
    }
}

/// `--session-id` both creates and resumes, always in the current folder.
fn flags(launch: &Launch, is_confined: bool) -> Vec<String> {
    let (permissions, is_control) = (launch.permissions, launch.purpose == LaunchTarget::Control);
    let flags = [
        // The agent's questions belong on the subject, where someone will see them.
        (!is_control, "--no-ask-user"),
        // An agent with limited tools could otherwise not signal.
        (true, "--allow-tool=shell(copilotd)"),
        // The built-in MCP server would read any repository and any stranger's comment.
        (true, "--disable-builtin-mcps"),
        // The sandbox decides which paths the agent gets. On a terminal Copilot would wait at a dialog.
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
    let mut shortened = (1..=MAX_NAME_LENGTH).rev().map(|longest| one_line(&name, longest));
    shortened.find(|name| name.encode_utf16().count() <= MAX_NAME_LENGTH).filter(|name| !name.is_empty())
}

/// Returns the parts' paths.
fn write_parts(prompt: &str, folder: &Path) -> io::Result<Vec<String>> {
    fs::create_dir_all(folder)?;
    let write = |(index, part): (usize, &str)| {
        let path = folder.join(format!("part-{}.md", index + 1));
        fs::write(&path, part).map(|()| path.display().to_string())
    };
    parts(prompt).enumerate().map(write).collect()
}

/// Splits the prompt, at the end of a line where possible.
fn parts(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let limit = text.floor_char_boundary(MAX_PART_BYTES);
        let at_line = text[..limit].rfind('\n').filter(|_| limit < text.len());
        let (part, rest) = text.split_at(at_line.map_or(limit, |newline| newline + 1));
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
        assert!(parts.iter().all(|part| part.len() <= MAX_PART_BYTES) && parts[0].ends_with('\n'));
    }

    #[test]
    fn any_title_makes_a_name_that_copilot_accepts() {
        assert_eq!(acceptable_name("Say \"no\"\n").as_deref(), Some("Say 'no'"));
        assert_eq!(acceptable_name(&"🚀".repeat(80)).unwrap().encode_utf16().count(), 99);
        assert_eq!(acceptable_name(" "), None);
    }
}
