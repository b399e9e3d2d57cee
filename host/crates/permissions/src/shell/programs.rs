//! What a command does besides running its program: shells, builtins, and the way to the other special cases.

use super::wrappers::{is_runner, wrapper_named};
use super::{ShellCommand, ShellScan, Word, is_listed, show};
use crate::action::{AgentAction, FileAccess};
use crate::built_in::danger_of_unknown_target;

const BASH_LIKE: &str = "bash sh dash ash";
const BASH_ONLY: &[&str] = &["$'", "&>", "[[", "(("];
/// The code of these shells is searched for denies as if it were bash, but each shell needs its own rule.
const OTHER_SHELLS: &str = "zsh ksh mksh fish csh tcsh rbash";
const INTERPRETERS: &str = "python pypy node nodejs deno bun tsx ts-node ruby perl php lua Rscript awk gawk mawk \
                            sed osascript pwsh tclsh source .";
/// The parser takes these keywords for programs after `time` or `!`.
const KEYWORDS: &str = "! { } if then elif else fi while until do done for select case esac function coproc [[";

pub(crate) fn is_interpreter(program: &str) -> bool {
    let program = program.rsplit('/').next().unwrap_or(program);
    let without_version = program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    let lists = [BASH_LIKE, OTHER_SHELLS, INTERPRETERS];
    lists.iter().any(|list| is_listed(list, program) || is_listed(list, without_version))
}

impl ShellScan<'_> {
    pub(super) fn run(&mut self, words: &[Word], wrappers: &[Word]) {
        let Some(name) = words.first() else { return };
        if let Some((danger, certainty)) = self.paths.danger_of_command(words, &self.folders) {
            self.dangerous(danger, certainty, show(words));
        }
        if let Some(danger) = danger_of_unknown_target(words, &self.folders) {
            self.unknown_target = Some((danger, show(words)));
        }
        if name.literal().is_none() {
            self.unclear(format!("{}, whose program is known only when it runs", show(words)));
            self.may_run(&words[1..]);
        }
        let mut is_only_wrapper = false;
        if let Some(program) = name.program() {
            self.one_deeper(|scan| is_only_wrapper = scan.scan_arguments(program, words, wrappers));
        }
        // `./env` could be anything.
        let is_genuine = name.text().rsplit_once('/').is_none_or(|(folder, _)| is_listed("/bin /usr/bin", folder));
        let needs_rule = !(is_only_wrapper && is_genuine);
        self.actions.push(AgentAction::Run(ShellCommand::new(words, wrappers, needs_rule)));
    }

    /// Returns whether all that the command does has now been judged by itself.
    fn scan_arguments(&mut self, program: &str, words: &[Word], wrappers: &[Word]) -> bool {
        let arguments = &words[1..];
        let operands = || arguments.iter().filter(|word| !word.text().starts_with('-') || word.is("-"));
        let has = |options| arguments.iter().any(|word| is_listed(options, word.text()));
        let is_export_option = |word: &Word| word.text().starts_with('-') && word.text().contains(['a', 'k']);
        match program {
            _ if let Some(wrapper) = wrapper_named(program) => return self.unwrap(wrapper, words, wrappers),
            _ if is_listed(BASH_LIKE, program) => return self.shell(words),
            _ if is_listed(OTHER_SHELLS, program) => drop(self.shell(words)),
            _ if is_runner(program, arguments) => self.may_run(arguments),
            _ if is_listed(KEYWORDS, program) => {
                self.unclear(format!("the keyword `{program}` in this place"));
                self.run(arguments, &[]);
            }
            "eval" => {
                let skipped = usize::from(arguments.first().is_some_and(|word| word.is("--")));
                self.code(&arguments[skipped..]);
                return true;
            }
            "trap" => {
                // A trap runs later, in whatever folder the shell is in by then.
                self.folders.enter(None);
                operands().take(1).filter(|code| !code.is("-")).for_each(|code| self.code(std::slice::from_ref(code)));
            }
            "source" | "." => operands().take(1).for_each(|file| self.script_file(file, words)),
            "cd" | "pushd" | "popd" => self.change_folder(program, &operands().collect::<Vec<_>>(), arguments),
            "export" | "declare" | "typeset" | "local" | "readonly" | "unset" | "read" | "mapfile" | "readarray" => {
                self.set_variables(program, arguments);
                return program == "export" && operands().next().is_some();
            }
            "printf" if arguments.first().is_some_and(|word| word.text().starts_with("-v") || word.could_be("-v")) => {
                self.unclear(format!("{}, which may set a variable", show(words)));
            }
            "echo" | "printf" => {
                let printed: Vec<_> = operands().map(|word| word.as_code().replace("\\n", "\n")).collect();
                self.inputs.push(printed.join(if program == "echo" { " " } else { "\n" }));
            }
            "test" | "[" if has("-v -R") => self.unclear(format!("{}, which evaluates a name", show(words))),
            "set" if has("allexport keyword") || arguments.iter().any(is_export_option) => {
                self.unclear(format!("{}, which passes variables on to programs", show(words)));
            }
            "alias" | "hash" | "enable" | "let" | "getopts" | "fc" | "bind" | "complete" | "compgen"
                if operands().next().is_some() =>
            {
                self.unclear(format!("{}, which can change what runs", show(words)));
                self.may_run(arguments);
            }
            "tee" => operands().for_each(|file| self.open_file(FileAccess::Write, file)),
            "find" => self.find(arguments),
            "git" => self.git(words),
            _ => {}
        }
        false
    }

    /// Returns whether the shell runs nothing but the code in its arguments.
    fn shell(&mut self, words: &[Word]) -> bool {
        let mut has_code = false;
        let mut reads_input = false;
        let mut at = 1;
        while let Some(option) = words.get(at).map(Word::text).filter(|text| text.starts_with(['-', '+'])) {
            at += 1;
            match option {
                "--" | "-" => break,
                "--version" | "--help" => return false,
                "--login" | "--noprofile" | "--norc" => {}
                _ => {
                    let is_long = option.starts_with("--");
                    has_code |= !is_long && option.contains('c');
                    reads_input |= !is_long && option.contains('s');
                    let count = match is_long {
                        true => usize::from(is_listed("--rcfile --init-file", option)),
                        false => option.matches(['o', 'O']).count(),
                    };
                    let mut values = words.iter().skip(at).take(count);
                    if !option[1..].chars().all(|flag| "cefnlosuvx".contains(flag))
                        || !values.all(|value| is_listed("pipefail errexit nounset xtrace", value.text()))
                    {
                        self.unclear(format!("the options in {}", show(words)));
                    }
                    at += count;
                }
            }
        }
        match words.get(at) {
            Some(code) if has_code => {
                // To dash, `ls &>log rm a` is two commands.
                let plain = code.text().replace("$((", "");
                if words[0].program() != Some("bash") && BASH_ONLY.iter().any(|syntax| plain.contains(syntax)) {
                    self.unclear(format!("{}, which shells read in different ways", show(words)));
                    self.may_run(&words[1..]);
                }
                self.in_subshell(|scan| scan.code(std::slice::from_ref(code)));
                return true;
            }
            Some(file) if !reads_input => self.script_file(file, words),
            _ => self.script_file(&Word::plain("/dev/stdin"), words),
        }
        false
    }

    fn script_file(&mut self, file: &Word, words: &[Word]) {
        if file.literal().is_none_or(|path| ["/dev/", "/proc/"].iter().any(|folder| path.contains(folder))) {
            self.unclear(format!("{}, which runs code that is known only then", show(words)));
            self.may_run(&words[1..]);
            self.runs_its_input = true;
        }
    }

    fn code(&mut self, words: &[Word]) {
        let code = words.iter().map(Word::as_code).collect::<Vec<_>>().join(" ");
        if words.iter().all(|word| word.literal().is_some()) {
            self.script(&code);
        } else {
            self.unclear(format!("the code {}, which is put together when it runs", show(words)));
            self.runs_its_input = true;
            self.possible_script(&code);
        }
    }

    fn change_folder(&mut self, program: &str, operands: &[&Word], arguments: &[Word]) {
        let home = self.paths.user_home.to_string_lossy();
        let has_odd_option =
            arguments.iter().any(|word| word.text().starts_with('-') && !is_listed("-- -L", word.text()));
        let folder = match (program, operands) {
            _ if has_odd_option => None,
            ("cd", []) => Some(&*home),
            ("cd" | "pushd", [folder]) => folder.literal().filter(|folder| !folder.starts_with('+')),
            _ => None,
        };
        self.folders.enter(folder);
        self.has_repeated_cd |= self.is_in_loop;
    }
}
