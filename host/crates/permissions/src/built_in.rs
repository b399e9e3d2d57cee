//! The denies that nothing overrides.

use std::path::{Path, PathBuf};

use crate::Standing;
use crate::action::{Access, Match};
use crate::paths::{Location, resolve, tidy};
use crate::shell::{Folders, Word, is_listed};

/// A short description of each built-in deny.
pub const BUILT_IN_DENIES: &[&str] = &[
    "removing /, a system folder or the home folder",
    "changing the mode or owner of all in /, a system folder or the home folder",
    "making a file system",
    "writing to a device",
    "a fork bomb",
    "unloading a launchd service",
    "touching copilotd's own files",
];

/// In the order of [`BUILT_IN_DENIES`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Danger {
    Removal,
    Ownership,
    Format,
    Device,
    ForkBomb,
    Unload,
    OwnFiles,
}

impl Danger {
    pub fn description(self) -> &'static str {
        BUILT_IN_DENIES[self as usize]
    }
}

const SYSTEM_FOLDERS: &str = "/ /bin /boot /dev /etc /home /lib /lib64 /sbin /usr /var /Library /System /Users";
const HARMLESS_DEVICES: &str = "null zero stdin stdout stderr tty random urandom";

/// The places that give a request's paths their meaning.
pub(crate) struct Surroundings {
    pub workspace: PathBuf,
    pub user_home: PathBuf,
    protected: Vec<Location>,
    vital: Vec<PathBuf>,
}

impl Surroundings {
    pub fn of(agent: &Standing, callers: &[&Standing]) -> Self {
        let everyone = callers.iter().chain([&agent]);
        let protected = everyone.flat_map(|one| one.protected.iter().filter_map(|path| one.locate(path))).collect();
        let homes = agent.user_home.ancestors().filter(|folder| folder.is_absolute());
        let vital = SYSTEM_FOLDERS.split(' ').map(Path::new).chain(homes).filter_map(Location::of);
        Self {
            workspace: agent.workspace.clone(),
            user_home: agent.user_home.clone(),
            protected,
            vital: vital.flat_map(|folder| [folder.named, folder.real]).collect(),
        }
    }

    pub fn danger_of_file(&self, access: Access, location: &Location) -> Option<Danger> {
        if self.protected.iter().any(|root| location.touches(root)) {
            return Some(Danger::OwnFiles);
        }
        (access == Access::Write && is_device(&location.named, &location.real)).then_some(Danger::Device)
    }

    /// Whether the word, or the value in `--file=PATH`, `-fPATH` or `@PATH`, names something protected.
    pub fn names_protected(&self, word: &Word, folders: &Folders) -> Match {
        if self.protected.is_empty() {
            return Match::No;
        }
        let names = |word: &Word| {
            let (start, rest) = word.split_path();
            folders.test(&start, |path| {
                Location::of(path).is_some_and(|location| {
                    let mut roots = self.protected.iter();
                    roots.any(|root| location.touches(root) || rest.leads_into(&location.real, &root.real))
                })
            })
        };
        word.possible_paths().iter().map(names).max().unwrap_or(Match::No)
    }

    pub fn danger_of_command(&self, words: &[Word], folders: &Folders) -> Option<(Danger, Match)> {
        let (name, arguments) = words.split_first()?;
        let Some(program) = name.program() else {
            let candidates = ["rm", "chmod", "dd", "launchctl", "mkfs", "mkfs.ext4"].into_iter();
            let has_device = arguments.iter().any(|word| word.text().starts_with("/dev/"));
            return candidates
                .filter(|program| name.could_name(program) && (has_device || !program.starts_with("mkfs")))
                .filter_map(|program| self.danger_of_program(program, arguments, folders))
                .find(|(_, certainty)| *certainty == Match::Yes)
                .map(|(danger, _)| (danger, Match::Maybe));
        };
        self.danger_of_program(&program.to_lowercase(), arguments, folders)
    }

    fn danger_of_program(&self, program: &str, arguments: &[Word], folders: &Folders) -> Option<(Danger, Match)> {
        let any = |test: &dyn Fn(&Word) -> Match| arguments.iter().map(test).max().unwrap_or(Match::No);
        let vital = |follows_link| any(&|word| self.names_vital(word, folders, follows_link));
        let holds_protected = |word: &Word| {
            let Some(path) = word.literal().filter(|path| !path.is_empty()) else { return Match::No };
            let holds = |real: PathBuf| self.protected.iter().any(|root| root.real.starts_with(&real));
            folders.test(path, |path| entry(path).is_some_and(holds))
        };
        let found = match program {
            "rm" if is_recursive(arguments) == Match::No => return None,
            "rm" => match vital(false) {
                Match::No => (Danger::OwnFiles, any(&holds_protected).min(is_recursive(arguments))),
                certainty => (Danger::Removal, certainty.min(is_recursive(arguments))),
            },
            "chmod" | "chown" | "chgrp" => (Danger::Ownership, vital(true).min(is_recursive(arguments))),
            "dd" => (Danger::Device, any(&|word| writes_device(word, folders))),
            "launchctl" => (Danger::Unload, any(&|word| is_listed("unload bootout", word.text()).into())),
            _ if is_listed("mkfs mke2fs mkdosfs newfs", program.split(['.', '_']).next()?) => {
                (Danger::Format, Match::Yes)
            }
            _ => return None,
        };
        (found.1 != Match::No).then_some(found)
    }

    /// Whether the word is a vital folder, or all that is in one.
    pub fn names_vital(&self, word: &Word, folders: &Folders, follows_link: bool) -> Match {
        if word.has_unknown() {
            // `"$dir"/*` with an empty variable is the classic accident.
            return self.names_vital(&word.with_empty_values(), folders, follows_link).min(Match::Maybe);
        }
        if word.text().is_empty() {
            return Match::No;
        }
        let (start, rest) = word.split_path();
        let is_followed = follows_link || start.is_empty() || start.ends_with('/') || start.ends_with("/.");
        folders.test(&start, |path| {
            (if is_followed { resolve(path) } else { entry(path) }).is_some_and(|real| {
                self.vital.iter().any(|vital| (*vital == real && rest.is_nameless()) || rest.leads_to(&real, vital))
            })
        })
    }
}

/// The danger of a recursive command whose target is decided elsewhere, as in `rm -rf "$dir"`.
pub(crate) fn danger_of_open_target(words: &[Word], folders: &Folders) -> Option<Danger> {
    let (name, arguments) = words.split_first()?;
    let danger = match name.program() {
        Some("rm") | None => Danger::Removal,
        Some("chmod" | "chown" | "chgrp") => Danger::Ownership,
        _ => return None,
    };
    let is_open = |word: &Word| word.is_nameless() && (word.has_unknown() || folders.is_lost());
    (is_recursive(arguments) != Match::No && arguments.iter().any(is_open)).then_some(danger)
}

pub(crate) fn is_harmless_device(path: &Path) -> bool {
    let name = path.strip_prefix("/dev").ok().and_then(Path::to_str).unwrap_or_default();
    is_listed(HARMLESS_DEVICES, name) || name.strip_prefix("fd/").is_some_and(|number| number.parse::<u8>().is_ok())
}

fn is_device(named: &Path, real: &Path) -> bool {
    let is_no_disk = ["/dev/shm", "/dev/pts", "/dev/tcp", "/dev/udp"].iter().any(|folder| real.starts_with(folder));
    real.starts_with("/dev") && !is_no_disk && !is_harmless_device(named) && !is_harmless_device(real)
}

fn writes_device(word: &Word, folders: &Folders) -> Match {
    let Some(path) = word.text().strip_prefix("of=") else { return Match::No };
    folders.test(path, |path| resolve(path).is_some_and(|real| is_device(&tidy(path), &real)))
}

fn is_recursive(arguments: &[Word]) -> Match {
    let says = |word: &Word| match word.literal() {
        Some(long) if long.starts_with("--") => (long.len() > 2 && "--recursive".starts_with(long)).into(),
        Some(short) => (short.starts_with('-') && short.contains(['r', 'R'])).into(),
        None if word.has_unknown() && word.could_be("-r") && arguments.len() > 1 => Match::Maybe,
        None => Match::No,
    };
    arguments.iter().map(says).max().unwrap_or(Match::No)
}

/// The entry itself, which is what `rm` removes, rather than what it links to.
fn entry(path: &Path) -> Option<PathBuf> {
    match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) => Some(resolve(folder)?.join(name)),
        _ => resolve(path),
    }
}
