//! Finds all that a shell line would do. What is not known to be understood becomes [`AgentAction::Unclear`].

mod braces;
mod command;
mod find;
mod git;
mod heredoc;
mod parse;
mod programs;
mod quoting;
mod skim;
mod variables;
mod walk;
mod word;
mod working_dirs;
mod wrappers;

use std::mem::take;
use std::path::Path;
use std::time::{Duration, Instant};

pub(crate) use command::{ShellCommand, matches_deny};
pub(crate) use programs::is_interpreter;
pub(crate) use skim::possible_commands;
pub(crate) use word::Word;
pub(crate) use working_dirs::WorkingDirs;
pub(crate) use wrappers::runs_other_commands;

use crate::action::{AgentAction, Certainty, FileAccess};
use crate::built_in::{DEVICE, Danger, OWN_FILES, PathContext, is_harmless_device};
use crate::decision::quoted;

const MAX_LINE_BYTES: usize = 128 * 1024;
/// The depth of wrappers and of scripts within scripts, which bounds the recursion.
const MAX_WRAPPING: usize = 16;
const MAX_NESTING: usize = 200;
const MAX_WORDS: usize = 10_000;
const SCAN_TIMEOUT: Duration = Duration::from_secs(2);

/// What is known so far about one line.
struct ShellScan<'a> {
    paths: &'a PathContext,
    actions: Vec<AgentAction>,
    folders: WorkingDirs,
    variables: variables::VariableUses,
    /// Here-documents and what `echo` prints: code, if the line has a shell that reads its input.
    inputs: Vec<String>,
    runs_its_input: bool,
    /// A recursive command whose target is decided elsewhere.
    unknown_target: Option<(Danger, String)>,
    is_in_loop: bool,
    /// A `cd` that may be repeated also moves the commands before it.
    has_repeated_cd: bool,
    uses_relative_file: bool,
    wrapping: usize,
    word_count: usize,
    deadline: Instant,
    passed_limit: Option<String>,
}

pub(crate) fn actions(line: &str, paths: &PathContext) -> Vec<AgentAction> {
    // The line itself, for the bare rule `shell`.
    let whole = |needs_rule| AgentAction::Run(ShellCommand { needs_rule, ..ShellCommand::default() });
    if line.len() > MAX_LINE_BYTES {
        return vec![whole(false), AgentAction::Unreadable(format!("the line is over {} KiB", MAX_LINE_BYTES / 1024))];
    }
    let mut scan = ShellScan {
        paths,
        actions: Vec::new(),
        folders: WorkingDirs::at(&paths.workspace),
        variables: variables::VariableUses::default(),
        inputs: Vec::new(),
        runs_its_input: false,
        unknown_target: None,
        is_in_loop: false,
        has_repeated_cd: false,
        uses_relative_file: false,
        wrapping: 0,
        word_count: 0,
        deadline: Instant::now() + SCAN_TIMEOUT,
        passed_limit: None,
    };
    scan.script(line);
    if cfg!(windows) {
        scan.unclear("a PowerShell line");
    }
    scan.finish(line);
    let needs_rule = |action: &AgentAction| matches!(action, AgentAction::Run(command) if command.needs_rule);
    if !scan.actions.iter().any(needs_rule) {
        scan.actions.push(whole(true));
    }
    scan.actions
}

impl ShellScan<'_> {
    fn finish(&mut self, line: &str) {
        while self.runs_its_input && !self.inputs.is_empty() && !self.is_past_limit() {
            for input in take(&mut self.inputs) {
                self.possible_script(&input);
            }
        }
        if self.has_repeated_cd && self.uses_relative_file {
            self.unclear("a relative redirection with a `cd` that may be repeated");
        }
        self.check_arithmetic();
        if self.actions.iter().any(|action| matches!(action, AgentAction::Unclear(_))) {
            self.skim(line);
        }
        self.check_unknown_target(line);
        self.actions.extend(self.passed_limit.take().map(AgentAction::Unreadable));
    }

    /// Scans text that may not be shell code at all, so a failure to parse is not reported.
    fn possible_script(&mut self, text: &str) {
        let known = self.actions.len();
        self.in_subshell(|scan| scan.script(text));
        let found = self.actions.split_off(known);
        self.actions.extend(found.into_iter().filter(|action| !matches!(action, AgentAction::Unreadable(_))));
    }

    fn in_subshell(&mut self, work: impl FnOnce(&mut Self)) {
        let before = self.folders.likely.clone();
        work(self);
        self.folders.likely = before;
    }

    fn one_deeper(&mut self, work: impl FnOnce(&mut Self)) {
        if self.wrapping == MAX_WRAPPING {
            self.pass_limit(format!("the line has more than {MAX_WRAPPING} levels of commands inside each other"));
        } else if !self.is_past_limit() {
            self.wrapping += 1;
            work(self);
            self.wrapping -= 1;
        }
    }

    fn pass_limit(&mut self, why: String) {
        self.passed_limit.get_or_insert(why);
    }

    fn is_past_limit(&mut self) -> bool {
        if self.word_count > MAX_WORDS {
            self.pass_limit(format!("the line has more than {MAX_WORDS} words"));
        } else if Instant::now() > self.deadline {
            self.pass_limit(format!("the line takes more than {} seconds to read", SCAN_TIMEOUT.as_secs()));
        }
        self.passed_limit.is_some()
    }

    fn unclear(&mut self, what: impl Into<String>) {
        self.actions.push(AgentAction::Unclear(what.into()));
    }

    fn dangerous(&mut self, danger: Danger, certainty: Certainty, what: String) {
        if certainty != Certainty::No {
            self.actions.push(AgentAction::Dangerous { danger, certainty, what });
        }
    }

    /// Checks a word against the protected files, since any word may be used as a path.
    fn check_protected(&mut self, word: &Word, at_most: Certainty) {
        if !self.is_past_limit() {
            let certainty = self.paths.names_protected(word, &self.folders).min(at_most);
            self.dangerous(OWN_FILES, certainty, quoted(word.text()));
        }
    }

    fn open_file(&mut self, access: FileAccess, word: &Word) {
        let name = word.text();
        if name.starts_with("/dev/tcp/") || name.starts_with("/dev/udp/") {
            return self.unclear(format!("the network connection {}", quoted(name)));
        }
        if is_harmless_device(Path::new(name)) {
            return;
        }
        let is_relative = !name.starts_with('/');
        self.uses_relative_file |= is_relative;
        if word.literal().is_none() || (is_relative && self.folders.may_be_unknown) {
            self.actions.push(AgentAction::UnknownFile { access, name: name.into() });
        }
        if word.literal().is_some() {
            for (path, certainty) in self.folders.candidates(name) {
                self.actions.push(AgentAction::file(access, &path, certainty, self.paths));
            }
        } else if access == FileAccess::Write && name.starts_with("/dev/") && !name.starts_with("/dev/shm/") {
            self.dangerous(DEVICE, Certainty::Maybe, quoted(name));
        }
    }
}

pub(crate) fn show(words: &[Word]) -> String {
    quoted(&words.iter().take(64).map(Word::text).collect::<Vec<_>>().join(" "))
}

/// Lists of names are strings with spaces between, which read better than arrays.
pub(crate) fn is_listed(list: &str, name: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == name)
}
