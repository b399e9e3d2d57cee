//! The parts of a `find` that run, remove or write something.

use super::word::WordPiece;
use super::{ShellScan, Word, is_listed};
use crate::action::FileAccess;

const TAKE_A_VALUE: &str = "-name -iname -path -ipath -regex -iregex -newer -type -user -group -perm -size -mtime \
                            -mmin -maxdepth -mindepth -printf";

impl ShellScan<'_> {
    pub(super) fn find(&mut self, arguments: &[Word]) {
        let flags = arguments.iter().take_while(|word| is_listed("-H -L -P", word.text())).count();
        let is_start = |word: &&Word| !word.text().starts_with(['-', '(', '!']);
        let mut starts: Vec<Word> = arguments[flags..].iter().take_while(is_start).cloned().collect();
        if starts.is_empty() {
            starts.push(Word::plain("."));
        }
        let found: Vec<_> =
            starts.iter().map(|start| start.followed_by(&[WordPiece::Char('/'), WordPiece::Value])).collect();
        let could_act = |word: &Word| word.literal().is_none() && (word.could_be("-exec") || word.could_be("-delete"));

        let mut rest = &arguments[flags..];
        let mut is_value = true;
        while let Some((word, after)) = rest.split_first().filter(|_| !self.is_past_limit()) {
            rest = after;
            match word.literal() {
                _ if could_act(word) && (word.may_split() || !is_value) => {
                    self.unclear("an argument of `find` that could be `-exec` or `-delete`");
                }
                Some("-delete") => self.run(&[&[Word::plain("rm"), Word::plain("-r")], &found[..]].concat(), &[]),
                Some("-fprint" | "-fprint0" | "-fprintf" | "-fls") => {
                    after.iter().take(1).for_each(|file| self.open_file(FileAccess::Write, file));
                }
                Some(action @ ("-exec" | "-execdir" | "-ok" | "-okdir")) => {
                    let ends = |at: usize| after[at].is(";") || (after[at].is("+") && at > 0 && after[at - 1].is("{}"));
                    let command;
                    (command, rest) = after.split_at((0..after.len()).find(|at| ends(*at)).unwrap_or(after.len()));
                    // An unknown word may be the `;` that starts another action.
                    let could_end = |word: &Word| word.literal().is_none() && word.could_be(";");
                    let is_action = |word: &Word| is_listed("-exec -execdir -ok -okdir -delete", word.text());
                    if command.iter().any(|word| is_action(word) || (could_end(word) && word.may_split())) {
                        self.unclear("a `find -exec` whose end is uncertain");
                    }
                    for file in &found {
                        self.in_subshell(|scan| {
                            if action.ends_with("dir") {
                                scan.folders.enter(None);
                            }
                            scan.run(&command.iter().map(|word| word.replacing("{}", file)).collect::<Vec<_>>(), &[]);
                        });
                        if self.is_past_limit() {
                            return;
                        }
                    }
                }
                _ => {}
            }
            is_value = is_listed(TAKE_A_VALUE, word.text());
        }
    }
}
