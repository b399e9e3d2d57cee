//! A rough look for denied commands in text that cannot be parsed with certainty. It ignores quoting, so what it
//! finds is asked, never denied.

use std::collections::BTreeMap;

use super::quoting::{self, Context};
use super::{Scan, Word, braces, show};
use crate::action::{Action, Match};

/// How far after a program's name its arguments are looked at.
const WINDOW: usize = 32;

impl Scan<'_> {
    pub(super) fn skim(&mut self, text: &str) {
        for words in self.rough_commands(text) {
            words.iter().for_each(|word| self.mention(word, Match::Maybe));
            self.suspect(words);
        }
    }

    /// For the arguments of a program that runs some of them, as words or as one string.
    pub(super) fn may_run(&mut self, arguments: &[Word]) {
        self.suspect(arguments.to_vec());
        for word in arguments.iter().filter(|word| word.text().contains([' ', '\t', '\n', ';', '='])) {
            self.skim(&word.as_code());
        }
    }

    /// `rm -rf "$dir"` is suspect if the line shows a vital folder anywhere, as in `dir=/`.
    pub(super) fn check_open_target(&mut self, line: &str) {
        let Some((danger, what)) = self.open_target.take() else { return };
        for word in self.rough_commands(line).iter().flatten() {
            if self.is_past_limit() {
                return;
            }
            if word.text().starts_with('/') && self.around.names_vital(word, &self.folders, true) == Match::Yes {
                return self.dangerous(danger, Match::Maybe, what);
            }
        }
    }

    fn suspect(&mut self, words: Vec<Word>) {
        for at in (0..words.len()).filter(|at| words[*at].program().is_some()) {
            if self.is_past_limit() {
                return;
            }
            let command = &words[at..words.len().min(at + WINDOW)];
            if let Some((danger, _)) = self.around.danger_of_command(command, &self.folders) {
                self.dangerous(danger, Match::Maybe, show(command));
            }
        }
        self.actions.push(Action::MayRun(words));
    }

    fn rough_commands(&self, text: &str) -> Vec<Vec<Word>> {
        let home = self.around.user_home.to_string_lossy();
        let word = |token: &str| {
            braces::settle(&quoting::read(token, 0..token.len(), Context::Bare, &BTreeMap::new(), &home).pieces, &home)
        };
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
