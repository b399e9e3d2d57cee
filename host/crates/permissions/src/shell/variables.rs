//! Variables, as far as they change what a command does.

use std::collections::{BTreeMap, BTreeSet};

use super::quoting::{self, Quoting, split_name};
use super::{ShellCommand, ShellScan, Word, is_listed};
use crate::action::AgentAction;
use crate::decision::quoted;

/// Variables that choose what code runs. A final `*` stands for any ending.
const RISKY_VARIABLES: &str = "PATH HOME PWD OLDPWD IFS CDPATH ENV SHELL SHELLOPTS GLOBIGNORE EXECIGNORE POSIXLY_CORRECT \
                     PROMPT_COMMAND PS0 PS1 PS2 PS4 RANDOM SRANDOM OPTIND HISTCMD HISTFILE ZDOTDIR PAGER MANPAGER \
                     EDITOR VISUAL BROWSER LESSOPEN LESSCLOSE GCONV_PATH NODE_OPTIONS NODE_PATH PYTHONHOME \
                     PYTHONSTARTUP PERL5* RUBYOPT RUBYLIB JAVA_TOOL_OPTIONS SSH_ASKPASS SUDO_ASKPASS BASH* LD_* \
                     DYLD_* GIT_* XDG_CONFIG_*";
/// Variables that only change how a program reports.
const HARMLESS_VARIABLES: &str = "CI DEBUG VERBOSE LANG LANGUAGE LC_* TZ TERM COLUMNS LINES NO_COLOR FORCE_COLOR CLICOLOR* \
                        LOG_LEVEL PORT NODE_ENV RAILS_ENV RUST_LOG RUST_BACKTRACE CARGO_TERM_COLOR CARGO_INCREMENTAL \
                        PYTHONUNBUFFERED PYTHONDONTWRITEBYTECODE CGO_ENABLED GOOS GOARCH DEBIAN_FRONTEND \
                        GIT_AUTHOR_* GIT_COMMITTER_* GIT_TERMINAL_PROMPT";
/// The usual ways to keep a program from waiting for a terminal.
const HARMLESS_SETTINGS: &str = "PAGER=cat GIT_PAGER=cat GH_PAGER=cat GIT_EDITOR=true GIT_TRACE=1";

/// Arithmetic evaluates a variable's text, which can run commands, so it may use only the line's own counters.
#[derive(Default)]
pub(super) struct VariableUses {
    /// For each variable, whether every value that the line gives it is a number.
    is_number: BTreeMap<String, bool>,
    in_arithmetic: BTreeSet<String>,
}

fn is_among(list: &str, name: &str) -> bool {
    list.split_ascii_whitespace()
        .any(|entry| entry.strip_suffix('*').map_or(entry == name, |start| name.starts_with(start)))
}

pub(super) fn is_harmless_setting(assignment: &str) -> bool {
    is_listed(HARMLESS_SETTINGS, assignment)
}

impl ShellScan<'_> {
    pub(super) fn assign(&mut self, name: &str, is_number: bool, is_exported: bool) {
        *self.variables.is_number.entry(name.into()).or_insert(true) &= is_number;
        if is_among(HARMLESS_VARIABLES, name) {
            return;
        }
        if name.is_empty() || split_name(name).0 != name || is_among(RISKY_VARIABLES, name) {
            self.unclear(format!("setting {}, which can change what runs", quoted(name)));
        } else if is_exported {
            // Any program may take orders from a variable, so exporting a variable needs a rule.
            let words = [Word::plain("export"), Word::plain(name)];
            self.actions.push(AgentAction::Run(ShellCommand::new(&words, &[], true)));
        }
    }

    /// Handles `NAME=value` or `NAME` as an argument, for example of `env` or `export`.
    pub(super) fn assign_by_word(&mut self, word: &Word, is_exported: bool) {
        if !is_harmless_setting(word.text()) {
            let (name, value) = word.text().split_once('=').unwrap_or((word.text(), ""));
            self.assign(name, value.parse::<i64>().is_ok(), is_exported);
        }
    }

    /// Handles the builtins that take the names of variables.
    pub(super) fn set_variables(&mut self, program: &str, arguments: &[Word]) {
        let mut arguments = arguments.iter();
        while let Some(word) = arguments.next() {
            match (program, word.literal().and_then(|text| text.strip_prefix('-'))) {
                ("read", Some(flags)) if flags.ends_with(['d', 'n', 'N', 'p', 't', 'u']) => drop(arguments.next()),
                ("read", Some("r" | "s" | "a" | "ra" | "rs")) | ("mapfile" | "readarray", Some("t")) => {}
                ("export" | "declare" | "typeset" | "local" | "readonly" | "unset", Some("r" | "p" | "v")) => {}
                (_, Some(_)) => self.unclear(format!("the option {} of `{program}`", quoted(word.text()))),
                (_, None) => self.assign_by_word(word, program == "export"),
            }
        }
        if is_listed("read mapfile readarray", program) {
            self.assign("REPLY", false, false);
            self.assign("MAPFILE", false, false);
        }
    }

    pub(super) fn arithmetic(&mut self, expression: &str) {
        let plain = expression.replace("$?", "0").replace("$#", "0");
        let is_plain = |c: char| c.is_ascii_alphanumeric() || " \t\n_+-*/%<>=!&|^?:,;()$".contains(c);
        let mut depth = 0;
        let closes_early = plain.chars().any(|c| {
            depth += i32::from(c == '(') - i32::from(c == ')');
            depth < 0
        });
        let is_joined = |(at, _)| plain[..at].ends_with(|c: char| c.is_ascii_alphanumeric() || c == '_');
        let is_special = |rest: &str| !rest.starts_with(|c: char| c.is_ascii_alphabetic());
        let has_odd_dollar = plain.match_indices('$').any(is_joined) || plain.split('$').skip(1).any(is_special);
        if !plain.chars().all(is_plain) || closes_early || has_odd_dollar {
            self.unclear(format!("the arithmetic {}", quoted(expression)));
            return self.one_deeper(|scan| drop(scan.scan_word(quoting::read_text(expression, Quoting::Heredoc, ""))));
        }
        let mut rest = plain.as_str();
        while let Some(start) = rest.find(|c: char| c.is_ascii_alphabetic() || c == '_') {
            let (name, after) = split_name(&rest[start..]);
            if after.trim_start().starts_with('=') && !after.trim_start().starts_with("==") {
                self.assign(name, true, false);
            }
            self.variables.in_arithmetic.insert(name.into());
            rest = after;
        }
    }

    pub(super) fn check_arithmetic(&mut self) {
        let VariableUses { is_number, in_arithmetic } = &self.variables;
        if let Some(name) = in_arithmetic.iter().find(|name| *name == "_" || is_number.get(*name) != Some(&true)) {
            self.unclear(format!("arithmetic on {}, which may hold something other than a number", quoted(name)));
        }
    }
}
