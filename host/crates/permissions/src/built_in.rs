//! The denies that nothing overrides.

use std::path::{Path, PathBuf};

use crate::PermissionPolicy;
use crate::action::{Certainty, FileAccess};
use crate::paths::{ResolvedPath, normalize, resolve};
use crate::shell::{Word, WorkingDirs, is_listed};

/// What a built-in deny guards against, in the words that people are shown.
pub(crate) type Danger = &'static str;
const REMOVAL: Danger = "removing /, a system folder or the home folder";
const OWNERSHIP: Danger = "changing the mode or owner of all in /, a system folder or the home folder";
const FORMAT: Danger = "making a file system";
pub(crate) const DEVICE: Danger = "writing to a device";
pub(crate) const FORK_BOMB: Danger = "a fork bomb";
const UNLOAD: Danger = "unloading a launchd service";
pub(crate) const OWN_FILES: Danger = "touching copilotd's own files";
pub const BUILT_IN_DENIES: &[&str] = &[REMOVAL, OWNERSHIP, FORMAT, DEVICE, FORK_BOMB, UNLOAD, OWN_FILES];

const SYSTEM_FOLDERS: &str = "/ /bin /boot /dev /etc /home /lib /lib64 /sbin /usr /var /Library /System /Users";
const HARMLESS_DEVICES: &str = "null zero stdin stdout stderr tty random urandom";

/// The folders that give a request's paths their meaning.
pub(crate) struct PathContext {
    pub workspace: PathBuf,
    pub user_home: PathBuf,
    protected: Vec<ResolvedPath>,
    /// The system's folders, the home folder, and the folders above it.
    critical: Vec<PathBuf>,
}

impl PathContext {
    pub fn of(agent: &PermissionPolicy, callers: &[&PermissionPolicy]) -> Self {
        let everyone = callers.iter().chain([&agent]);
        let protected =
            everyone.flat_map(|policy| policy.protected.iter().filter_map(|path| policy.locate(path))).collect();
        let homes = agent.user_home.ancestors().filter(|folder| folder.is_absolute());
        let critical = SYSTEM_FOLDERS.split(' ').map(Path::new).chain(homes).filter_map(ResolvedPath::of);
        let critical = critical.flat_map(|folder| [folder.named, folder.real]).collect();
        Self { workspace: agent.workspace.clone(), user_home: agent.user_home.clone(), protected, critical }
    }

    pub fn danger_of_file(&self, access: FileAccess, location: &ResolvedPath) -> Option<Danger> {
        if self.protected.iter().any(|root| location.touches(root)) {
            return Some(OWN_FILES);
        }
        (access == FileAccess::Write && is_device(&location.named, &location.real)).then_some(DEVICE)
    }

    /// Whether the word, or the value in `--file=PATH`, `-fPATH` or `@PATH`, names something protected.
    pub fn names_protected(&self, word: &Word, folders: &WorkingDirs) -> Certainty {
        if self.protected.is_empty() {
            return Certainty::No;
        }
        let names = |word: &Word| {
            let (start, rest) = word.split_path();
            folders.test(&start, |path| {
                ResolvedPath::of(path).is_some_and(|location| {
                    let mut roots = self.protected.iter();
                    roots.any(|root| location.touches(root) || rest.leads_into(&location.real, &root.real))
                })
            })
        };
        word.possible_paths().iter().map(names).max().unwrap_or(Certainty::No)
    }

    pub fn danger_of_command(&self, words: &[Word], folders: &WorkingDirs) -> Option<(Danger, Certainty)> {
        let (name, arguments) = words.split_first()?;
        let Some(program) = name.program() else {
            let candidates = ["rm", "chmod", "dd", "launchctl", "mkfs", "mkfs.ext4"].into_iter();
            let has_device = arguments.iter().any(|word| word.text().starts_with("/dev/"));
            return candidates
                .filter(|program| name.could_name(program) && (has_device || !program.starts_with("mkfs")))
                .filter_map(|program| self.danger_of(program, arguments, folders))
                .find(|(_, certainty)| *certainty == Certainty::Yes)
                .map(|(danger, _)| (danger, Certainty::Maybe));
        };
        self.danger_of(&program.to_lowercase(), arguments, folders)
    }

    fn danger_of(&self, program: &str, arguments: &[Word], folders: &WorkingDirs) -> Option<(Danger, Certainty)> {
        let any = |test: &dyn Fn(&Word) -> Certainty| arguments.iter().map(test).max().unwrap_or(Certainty::No);
        let critical = |follows_link| any(&|word| self.names_critical(word, folders, follows_link));
        let holds_protected = |word: &Word| {
            let Some(path) = word.literal().filter(|path| !path.is_empty()) else { return Certainty::No };
            let holds = |real: PathBuf| self.protected.iter().any(|root| root.real.starts_with(&real));
            folders.test(path, |path| entry(path).is_some_and(holds))
        };
        let found = match program {
            "rm" if is_recursive(arguments) == Certainty::No => return None,
            "rm" => match critical(false) {
                Certainty::No => (OWN_FILES, any(&holds_protected).min(is_recursive(arguments))),
                certainty => (REMOVAL, certainty.min(is_recursive(arguments))),
            },
            "chmod" | "chown" | "chgrp" => (OWNERSHIP, critical(true).min(is_recursive(arguments))),
            "dd" => (DEVICE, any(&|word| writes_device(word, folders))),
            "launchctl" => (UNLOAD, any(&|word| is_listed("unload bootout", word.text()).into())),
            _ if is_listed("mkfs mke2fs mkdosfs newfs", program.split(['.', '_']).next()?) => (FORMAT, Certainty::Yes),
            _ => return None,
        };
        (found.1 != Certainty::No).then_some(found)
    }

    /// Whether the word names a critical folder, or everything in such a folder.
    pub fn names_critical(&self, word: &Word, folders: &WorkingDirs, follows_link: bool) -> Certainty {
        if word.has_unknown() {
            // `"$dir"/*` with an empty variable is the classic accident.
            return self.names_critical(&word.with_empty_values(), folders, follows_link).min(Certainty::Maybe);
        }
        if word.text().is_empty() {
            return Certainty::No;
        }
        let (start, rest) = word.split_path();
        let is_followed = follows_link || start.is_empty() || start.ends_with('/') || start.ends_with("/.");
        let names = |real: &Path, folder: &Path| (folder == real && rest.is_nameless()) || rest.leads_to(real, folder);
        let is_critical = |real: PathBuf| self.critical.iter().any(|folder| names(&real, folder));
        folders.test(&start, |path| (if is_followed { resolve(path) } else { entry(path) }).is_some_and(is_critical))
    }
}

/// The danger of a recursive command whose target is decided elsewhere, as in `rm -rf "$dir"`.
pub(crate) fn danger_of_unknown_target(words: &[Word], folders: &WorkingDirs) -> Option<Danger> {
    let (name, arguments) = words.split_first()?;
    let danger = match name.program() {
        Some("rm") | None => REMOVAL,
        Some("chmod" | "chown" | "chgrp") => OWNERSHIP,
        _ => return None,
    };
    let is_open = |word: &Word| word.is_nameless() && (word.has_unknown() || folders.may_be_unknown);
    (is_recursive(arguments) != Certainty::No && arguments.iter().any(is_open)).then_some(danger)
}

pub(crate) fn is_harmless_device(path: &Path) -> bool {
    let name = path.strip_prefix("/dev").ok().and_then(Path::to_str).unwrap_or_default();
    is_listed(HARMLESS_DEVICES, name) || name.strip_prefix("fd/").is_some_and(|number| number.parse::<u8>().is_ok())
}

fn is_device(named: &Path, real: &Path) -> bool {
    let is_no_disk = ["/dev/shm", "/dev/pts", "/dev/tcp", "/dev/udp"].iter().any(|folder| real.starts_with(folder));
    real.starts_with("/dev") && !is_no_disk && !is_harmless_device(named) && !is_harmless_device(real)
}

fn writes_device(word: &Word, folders: &WorkingDirs) -> Certainty {
    let Some(path) = word.text().strip_prefix("of=") else { return Certainty::No };
    folders.test(path, |path| resolve(path).is_some_and(|real| is_device(&normalize(path), &real)))
}

fn is_recursive(arguments: &[Word]) -> Certainty {
    let says = |word: &Word| match word.literal() {
        Some(long) if long.starts_with("--") => (long.len() > 2 && "--recursive".starts_with(long)).into(),
        Some(short) => (short.starts_with('-') && short.contains(['r', 'R'])).into(),
        None if word.has_unknown() && word.could_be("-r") && arguments.len() > 1 => Certainty::Maybe,
        None => Certainty::No,
    };
    arguments.iter().map(says).max().unwrap_or(Certainty::No)
}

/// The entry itself, which is what `rm` removes, rather than what it links to.
fn entry(path: &Path) -> Option<PathBuf> {
    match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) => Some(resolve(folder)?.join(name)),
        _ => resolve(path),
    }
}
