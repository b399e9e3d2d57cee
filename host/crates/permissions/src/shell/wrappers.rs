//! Programs whose arguments are another command.

use super::word::WordPiece;
use super::{ShellScan, Word, is_listed, show};

pub(super) struct WrapperProgram {
    name: &'static str,
    flags: &'static str,
    /// Options that take a value.
    options: &'static str,
}

const fn wrapper(name: &'static str, flags: &'static str, options: &'static str) -> WrapperProgram {
    WrapperProgram { name, flags, options }
}

/// An option that is not listed makes the line unclear.
const WRAPPERS: &[WrapperProgram] = &[
    wrapper("builtin", "", ""),
    wrapper("busybox", "", ""),
    wrapper("caffeinate", "-d -i -m -s -u", "-t -w"),
    wrapper("command", "-p", ""),
    wrapper("doas", "-n", "-u"),
    wrapper("env", "- -i -v --ignore-environment", "-u -C --unset --chdir"),
    wrapper("exec", "-c", ""),
    wrapper("ionice", "-t", "-c -n --class --classdata"),
    wrapper("nice", "", "-n --adjustment"),
    wrapper("nohup", "", ""),
    wrapper("setsid", "-c -f -w --fork --wait", ""),
    wrapper("stdbuf", "", "-i -o -e --input --output --error"),
    wrapper("sudo", "-A -b -E -H -k -n -P -S --non-interactive --preserve-env", "-u -g -p -D --user --group --chdir"),
    wrapper("taskset", "-a -c --cpu-list", ""),
    wrapper("time", "-p -v -l --verbose", "-f --format"),
    wrapper("timeout", "-v --foreground --preserve-status --verbose", "-k -s --kill-after --signal"),
    wrapper(
        "xargs",
        "-0 -r -t -x --null --no-run-if-empty --verbose",
        "-d -E -I -L -n -P -s --delimiter --max-args --max-procs",
    ),
];

/// Programs that run a command somewhere in their arguments. Each needs a rule of its own.
const RUNNERS: &str = "bunx bwrap chroot chrt chronic entr faketime fakeroot firejail flock gdb hyperfine ltrace \
                       npx nsenter parallel perf pkexec prlimit runuser screen script setpriv sg ssh strace su \
                       systemd-run tmux unbuffer unshare uvx valgrind watch xvfb-run";
/// Programs that run a command when they are given one of [`RUNNING_SUBCOMMANDS`].
const TOOLS_THAT_RUN: &str = "bun bundle conda direnv docker fd kubectl micromamba mise nix npm pipenv pipx pnpm \
                              podman poetry rustup uv yarn";
const RUNNING_SUBCOMMANDS: &str = "run exec x dlx -x -X --exec --command";

/// An option with its value, which is `None` if that is not a literal.
type OptionValue<'w> = (String, Option<&'w str>);

pub(crate) fn runs_other_commands(program: &str) -> bool {
    wrapper_named(program).is_some() || is_listed(RUNNERS, program) || is_listed("eval trap", program)
}

pub(super) fn is_runner(program: &str, arguments: &[Word]) -> bool {
    let runs = |word: &Word| is_listed(RUNNING_SUBCOMMANDS, word.text());
    is_listed(RUNNERS, program) || (is_listed(TOOLS_THAT_RUN, program) && arguments.iter().any(runs))
}

pub(super) fn wrapper_named(program: &str) -> Option<&'static WrapperProgram> {
    WRAPPERS.iter().find(|wrapper| wrapper.name == program)
}

impl WrapperProgram {
    /// Where the wrapped command starts, and the options with values before it.
    fn unwrap<'w>(&self, words: &'w [Word]) -> Option<(usize, Vec<OptionValue<'w>>)> {
        let mut values = Vec::new();
        let mut at = 1;
        while let Some(word) = words.get(at).filter(|word| word.text().starts_with('-')) {
            let text = word.literal()?;
            at += 1;
            if text == "--" {
                break;
            }
            if is_listed(self.flags, text) || (self.name == "nice" && text.parse::<i8>().is_ok()) {
                continue;
            }
            let (option, attached) = if text.starts_with("--") {
                text.split_once('=').map_or((text.into(), None), |(option, value)| (option.into(), Some(value)))
            } else {
                let mut letters =
                    text.char_indices().skip(1).map(|(at, c)| (format!("-{c}"), &text[at + c.len_utf8()..]));
                let Some((option, rest)) = letters.find(|(flag, _)| !is_listed(self.flags, flag)) else { continue };
                (option, Some(rest).filter(|rest| !rest.is_empty()))
            };
            if !is_listed(self.options, &option) {
                return None;
            }
            at += usize::from(attached.is_none());
            values.push((option, if attached.is_some() { attached } else { words.get(at - 1)?.literal() }));
        }
        // A CPU mask or a duration comes before the command.
        let start = words.len().min(at + usize::from(is_listed("taskset timeout", self.name)));
        (!words[1..start].iter().any(Word::may_split)).then_some((start, values))
    }
}

impl ShellScan<'_> {
    /// Judges the command inside. Returns whether that is all that the wrapper does.
    pub(super) fn unwrap(&mut self, wrapper: &WrapperProgram, words: &[Word], outer: &[Word]) -> bool {
        let is_inquiry = |word: &Word| match wrapper.name {
            "command" => word.is("-v") || word.is("-V"),
            _ => word.is("--version") || word.is("--help"),
        };
        if words.get(1).is_some_and(is_inquiry) {
            return false;
        }
        let Some((mut start, values)) = wrapper.unwrap(words) else {
            self.unclear(format!("the options in {}", show(words)));
            self.may_run(&words[1..]);
            return false;
        };
        let value_of =
            |options| values.iter().rev().find(|(option, _)| is_listed(options, option)).map(|(_, value)| *value);
        let takes_variables = is_listed("env sudo time", wrapper.name);
        while let Some(word) = words.get(start).filter(|word| takes_variables && word.text().contains('=')) {
            if word.may_split() {
                self.unclear(format!("an unquoted value in {}", show(words)));
            }
            self.assign_by_word(word, true);
            start += 1;
        }
        let mut inner = words[start..].to_vec();
        if inner.is_empty() {
            return false;
        }
        if wrapper.name == "xargs" {
            match value_of("-I") {
                Some(Some(placeholder)) => {
                    let unknown = Word::new(vec![WordPiece::Value]);
                    inner = inner.iter().map(|word| word.replacing(placeholder, &unknown)).collect();
                }
                Some(None) => self.unclear(format!("the placeholder in {}", show(words))),
                None => {}
            }
            // A later `-L` or `-n` cancels `-I`.
            if value_of("-I").is_none() || value_of("-L -n --max-args").is_some() {
                inner.push(Word::new(vec![WordPiece::Values]));
            }
        }
        let before = self.folders.likely.clone();
        if let Some(folder) = value_of("-C -D --chdir") {
            self.folders.enter(folder);
        }
        self.run(&inner, &[outer, &words[..start]].concat());
        if !is_listed("builtin command time", wrapper.name) {
            self.folders.likely = before;
        }
        !is_listed("sudo doas", wrapper.name)
    }
}
