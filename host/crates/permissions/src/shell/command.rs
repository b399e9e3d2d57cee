//! One command, and how the words of a `shell(…)` rule match it.

use super::{Word, git, is_listed};
use crate::action::Certainty;

#[derive(Debug, Default)]
pub(crate) struct ShellCommand {
    pub words: Vec<Word>,
    /// False for a wrapper that adds nothing to the command inside it.
    pub needs_rule: bool,
    /// The wrappers' words, so that `shell(sudo apt update)` also covers the `apt update` inside.
    pub(super) wrappers: Vec<Word>,
}

impl ShellCommand {
    pub(super) fn new(words: &[Word], wrappers: &[Word], needs_rule: bool) -> Self {
        Self { words: words.to_vec(), needs_rule, wrappers: wrappers.to_vec() }
    }

    pub fn is_one_of(&self, programs: &str) -> bool {
        self.words.first().and_then(Word::literal).is_some_and(|name| is_listed(programs, name))
    }

    /// The words, without those options before a subcommand that are known not to change what it does.
    pub fn plain_words(&self) -> Vec<&Word> {
        let skipped = if self.is_one_of("git") { git::harmless_options(&self.words[1..]) } else { 0 };
        self.words.iter().take(1).chain(self.words.iter().skip(1 + skipped)).collect()
    }

    /// How an allow rule matches.
    pub fn starts_with(&self, start: &[String]) -> bool {
        fn has<'a>(start: &[String], mut words: impl Iterator<Item = &'a Word>) -> bool {
            start.iter().all(|expected| words.next().is_some_and(|word| word.is(expected)))
        }
        has(start, self.words.iter())
            || has(start, self.plain_words().into_iter())
            || (0..self.wrappers.len()).any(|at| {
                start.len() > self.wrappers.len() - at && has(start, self.wrappers[at..].iter().chain(&self.words))
            })
    }
}

/// How a deny rule matches: the program in any folder, the rule's options anywhere, and its other words in order.
pub(crate) fn matches_deny(rule: &[String], words: &[Word]) -> Certainty {
    let Some((denied, rest)) = rule.split_first() else { return Certainty::Yes };
    let Some((name, arguments)) = words.split_first() else { return Certainty::No };
    let denied = denied.rsplit('/').next().unwrap_or(denied);
    let by_name = match name.program() {
        Some(program) => program.eq_ignore_ascii_case(denied).into(),
        None => Certainty::maybe_if(name.could_name(denied)),
    };
    if by_name == Certainty::No {
        return Certainty::No;
    }
    let (options, operands): (Vec<&str>, Vec<&str>) = rest.iter().map(String::as_str).partition(|word| is_option(word));
    let by_options = options.iter().map(|option| has_option(arguments, option));
    by_options.fold(by_name.min(has_operands(arguments, &operands, denied == "git")), Certainty::min)
}

fn is_option(word: &str) -> bool {
    word.len() > 1 && word.starts_with(['-', '+'])
}

fn has_option(arguments: &[Word], option: &str) -> Certainty {
    let known = || arguments.iter().map(Word::text).filter(|text| is_option(text));
    let has_letter = |letter| known().any(|text| !text.starts_with("--") && text[1..].contains(letter));
    let is_short = !option.starts_with("--") && option.len() <= 4;
    if known().any(|text| text == option || text.split('=').next() == Some(option))
        || (is_short && option[1..].chars().all(has_letter))
    {
        return Certainty::Yes;
    }
    // Many programs take the start of a long option for the whole.
    let is_shortened = known().any(|text| text.len() > 2 && text.starts_with("--") && option.starts_with(text));
    let is_hidden = arguments.iter().any(|word| word.has_unknown() && word.could_be(option));
    Certainty::maybe_if(is_shortened || is_hidden)
}

/// Whether the command's first operands are these. The word after an option may be that option's value.
fn has_operands(arguments: &[Word], operands: &[&str], is_git: bool) -> Certainty {
    // How certain it is that the first `n` operands were seen, and no other.
    let mut seen = vec![Certainty::No; operands.len() + 1];
    seen[0] = Certainty::Yes;
    let mut may_be_value = false;
    for word in arguments {
        let text = word.text();
        let is_skipped = is_option(text) || may_be_value;
        for n in (0..operands.len()).rev() {
            if word.is(operands[n]) {
                seen[n + 1] = seen[n + 1].max(seen[n]);
            } else if word.literal().is_none() && word.could_be(operands[n]) && (word.may_split() || !may_be_value) {
                seen[operands.len()] = seen[operands.len()].max(seen[n].min(Certainty::Maybe));
            }
            if !is_skipped {
                seen[n] = Certainty::No;
            }
        }
        let is_before_git_subcommand = is_git && seen[0] != Certainty::No;
        may_be_value = match is_before_git_subcommand {
            true => git::takes_value(text),
            false => is_option(text) && !text.contains('='),
        };
    }
    seen[operands.len()]
}
