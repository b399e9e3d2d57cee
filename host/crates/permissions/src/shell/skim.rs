//! A rough look for denied commands in text that cannot be parsed with certainty. It ignores quoting, so what it
//! finds is asked, never denied.

use super::quoting::{self, Quoting};
use super::{ShellScan, Word, braces, show};
use crate::action::{AgentAction, Certainty};

/// How far after a program's name its arguments are looked at.
const MAX_ARGUMENTS: usize = 32;

/// Each word that could name a program, with the words that follow it.
pub(crate) fn possible_commands(words: &[Word]) -> impl Iterator<Item = &[Word]> {
    let starts = (0..words.len()).filter(|&at| words[at].program().is_some());
    starts.map(|at| &words[at..words.len().min(at + MAX_ARGUMENTS)])
}

impl ShellScan<'_> {
    pub(super) fn skim(&mut self, text: &str) {
        for words in self.rough_commands(text) {
            words.iter().for_each(|word| self.check_protected(word, Certainty::Maybe));
            self.check_possible_command(words);
        }
    }

    /// Skims the arguments of a program that runs some of them, as words or as one string.
    pub(super) fn may_run(&mut self, arguments: &[Word]) {
        self.check_possible_command(arguments.to_vec());
        for word in arguments.iter().filter(|word| word.text().contains([' ', '\t', '\n', ';', '='])) {
            self.skim(&word.as_code());
        }
    }

    /// `rm -rf "$dir"` is suspect if the line shows a critical folder anywhere, as in `dir=/`.
    pub(super) fn check_unknown_target(&mut self, line: &str) {
        let Some((danger, what)) = self.unknown_target.take() else { return };
        for word in self.rough_commands(line).iter().flatten() {
            if self.is_past_limit() {
                return;
            }
            if word.text().starts_with('/') && self.paths.names_critical(word, &self.folders, true) == Certainty::Yes {
                return self.dangerous(danger, Certainty::Maybe, what);
            }
        }
    }

    fn check_possible_command(&mut self, words: Vec<Word>) {
        for command in possible_commands(&words) {
            if self.is_past_limit() {
                return;
            }
            if let Some((danger, _)) = self.paths.danger_of_command(command, &self.folders) {
                self.dangerous(danger, Certainty::Maybe, show(command));
            }
        }
        self.actions.push(AgentAction::MayRun(words));
    }

    fn rough_commands(&self, text: &str) -> Vec<Vec<Word>> {
        let home = self.paths.user_home.to_string_lossy();
        let word = |token: &str| braces::finish_word(&quoting::read_text(token, Quoting::Bare, &home).pieces, &home);
        let bare = text.replace("\\\n", "").replace("\\n", "\n").replace(['\\', '\'', '"'], "");
        // `of=/dev/sda` is one word, but `run=mkfs` hides a name.
        let split = bare.contains(['=', ',', '!']).then(|| bare.replace(['=', ',', '!'], " "));
        let commands =
            [&bare].into_iter().chain(&split).flat_map(|text| text.split([';', '&', '|', '(', ')', '`', '\n']));
        let tokens = |command: &str| {
            command.split([' ', '\t', '<', '>']).filter(|token| !token.is_empty()).map(word).collect::<Vec<_>>()
        };
        commands.map(tokens).filter(|words| !words.is_empty()).collect()
    }
}
