//! The ways in which git runs something other than its subcommand.

use super::{ShellScan, Word, is_listed, show};

const HARMLESS_FLAGS: &str = "--no-pager -P --no-optional-locks --literal-pathspecs";
const HARMLESS_SETTINGS: &str = "user. color. advice. init.defaultbranch= commit.gpgsign= core.quotepath=";
/// Settings whose value is a command, or says where commands come from.
const COMMAND_SETTINGS: &str = "alias. include filter. pager. credential. core.hookspath core.fsmonitor \
                                core.sshcommand core.pager core.editor diff.external sequence.editor";

pub(super) fn takes_value(option: &str) -> bool {
    is_listed("-C -c --git-dir --work-tree --namespace --config-env --attr-source --super-prefix", option)
}

fn starts_with_any(list: &str, word: &Word) -> bool {
    list.split_ascii_whitespace().any(|start| word.text().to_lowercase().starts_with(start))
}

fn is_harmless_setting(word: &Word) -> bool {
    let is_no_program = word.is("core.pager=cat") || word.is("core.editor=true");
    !word.may_split() && (is_no_program || starts_with_any(HARMLESS_SETTINGS, word))
}

/// How many words at the start leave the subcommand doing what its name says.
pub(super) fn harmless_options(arguments: &[Word]) -> usize {
    let mut at = 0;
    loop {
        at += match &arguments[at..] {
            [flag, ..] if is_listed(HARMLESS_FLAGS, flag.text()) => 1,
            [option, folder, ..] if option.is("-C") && !folder.may_split() => 2,
            [option, setting, ..] if option.is("-c") && is_harmless_setting(setting) => 2,
            _ => return at,
        };
    }
}

impl ShellScan<'_> {
    pub(super) fn git(&mut self, words: &[Word]) {
        let mut at = 1;
        let mut runs_more = false;
        while let Some(option) = words.get(at).map(Word::text).filter(|text| text.starts_with('-')) {
            runs_more |= option.starts_with("--config-env") || option.starts_with("--exec-path=");
            runs_more |= option == "-c" && !words.get(at + 1).is_some_and(is_harmless_setting);
            at += if takes_value(option) { 2 } else { 1 };
        }
        let arguments = words.get(at + 1..).unwrap_or_default();
        let has =
            |starts: &str| arguments.iter().any(|word| starts.split(' ').any(|start| word.text().starts_with(start)));
        runs_more |= match words.get(at).map_or("", Word::text) {
            "rebase" | "difftool" => has("-x -ix --ex"),
            "submodule" => has("foreach"),
            "bisect" => has("run"),
            "grep" => has("-O --op"),
            "clone" => has("-u -c --upl --config --template"),
            "fetch" | "pull" | "push" | "ls-remote" | "archive" => has("--upl --receive --exec"),
            "config" => arguments.iter().rev().skip(1).any(|word| starts_with_any(COMMAND_SETTINGS, word)),
            "filter-branch" => true,
            _ => false,
        };
        if runs_more {
            self.unclear(format!("{}, which can make git run another command", show(words)));
            self.may_run(&words[1..]);
        }
    }
}
