//! Finds what the programs on the `PATH` need in order to run, and leaves out the settings and logins beside them.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::{env, fs};

/// What programs need from their prefix beside `bin`. `etc` and files such as `credentials.toml` are left out.
const BESIDE_BIN: [&str; 6] = ["lib", "lib64", "libexec", "include", "pyvenv.cfg", "x86_64-conda-linux-gnu"];
/// A path that marks a kind of installation, and what else such an installation needs.
const LAYOUTS: [(&str, &[&str]); 4] = [
    ("pkg/tool", &["pkg", "src", "api", "VERSION", "go.env"]),
    ("release", &["release", "conf", "jmods"]),
    ("conda-meta", &["share", "ssl", "aarch64-conda-linux-gnu"]),
    ("Cellar", &["Cellar", "opt", "share"]),
];

/// Version managers, whose shims find the real programs elsewhere: the variable that names the root, its usual place in
/// the home folder, and the parts that are needed.
const VERSION_MANAGERS: [(&str, &str, &[&str]); 6] = [
    ("PYENV_ROOT", ".pyenv", &["versions", "version", "libexec", "bin", "shims", "plugins", "pyenv.d"]),
    ("RBENV_ROOT", ".rbenv", &["versions", "version", "libexec", "bin", "shims", "plugins", "rbenv.d"]),
    ("NVM_DIR", ".nvm", &["nvm.sh", "nvm-exec", "alias"]),
    ("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python", &[""]),
    ("ASDF_DATA_DIR", ".asdf", &["installs", "plugins", "shims"]),
    ("VOLTA_HOME", ".volta", &["bin", "tools/image", "tools/user", "layout.v4"]),
];

const RUSTUP: &str = ".rustup";

/// What a sandbox needs in order to run the programs on the daemon's `PATH`.
pub struct Toolchains {
    pub readable: Vec<PathBuf>,
    /// The version managers' roots, since the sandbox has another home folder.
    pub variables: Vec<(&'static str, PathBuf)>,
    /// Links to make in the sandbox's home folder, each with its target.
    pub links: Vec<(PathBuf, PathBuf)>,
}

impl Toolchains {
    pub fn on_this_machine() -> Self {
        Self::of(&env::home_dir().unwrap_or_default(), |name| env::var_os(name))
    }

    fn of(home: &Path, value_of: impl Fn(&str) -> Option<OsString>) -> Self {
        let mut readable = on_path(&value_of("PATH").unwrap_or_default(), home);
        readable.extend(value_of("JAVA_HOME").into_iter().flat_map(|root| parts_of(Path::new(&root))));
        let mut variables = Vec::new();
        for (variable, usual, parts) in VERSION_MANAGERS {
            let root = value_of(variable).map_or(home.join(usual), PathBuf::from);
            if root.is_dir() {
                readable.extend(parts.iter().map(|part| root.join(part)));
                variables.push((variable, root));
            }
        }
        let mut links = rustup_links(&value_of("RUSTUP_HOME").map_or(home.join(RUSTUP), PathBuf::from));
        links.push((".tool-versions".into(), home.join(".tool-versions")));
        links.retain(|(_, target)| target.exists());
        readable.extend(links.iter().map(|(_, target)| target.clone()));
        readable.retain(|path| !home.starts_with(path));
        Self { readable: readable.into_iter().collect(), variables, links }
    }
}

/// Rustup runs nothing unless it can write to its root. So the sandbox has a root of its own, with links to the
/// toolchains.
fn rustup_links(root: &Path) -> Vec<(PathBuf, PathBuf)> {
    let toolchains = fs::read_dir(root.join("toolchains")).into_iter().flatten().flatten();
    let parts = toolchains.map(|entry| Path::new("toolchains").join(entry.file_name())).chain(["settings.toml".into()]);
    parts.map(|part| (Path::new(RUSTUP).join(&part), root.join(part))).collect()
}

fn on_path(path: &OsStr, home: &Path) -> BTreeSet<PathBuf> {
    // The system's folders are mounted anyway, and the Windows folders that WSL adds are of no use.
    let is_own = |folder: &PathBuf| {
        let real = dunce::canonicalize(folder).unwrap_or_default();
        let is_system = ["/usr/bin", "/usr/sbin", "/bin", "/sbin", "/mnt/c"].iter().any(|it| real.starts_with(it));
        folder.is_absolute() && real.is_dir() && !is_system && !home.starts_with(real)
    };
    let mut readable = BTreeSet::new();
    for folder in env::split_paths(path).filter(is_own) {
        readable.extend(installation_around(&folder).unwrap_or_default());
        let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
        let links = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
        readable.extend(links.flat_map(|link| installation_of(&link.path())));
        readable.insert(folder);
    }
    readable
}

/// A program, with the package or prefix that it is a part of.
pub fn installation_of(program: &Path) -> Vec<PathBuf> {
    let Some(real) = dunce::canonicalize(program).ok().filter(|real| real.is_file()) else { return Vec::new() };
    // A virtual environment's `python` is a link out of it.
    let folders = [program.parent(), real.parent()].into_iter().flatten();
    folders.filter_map(installation_around).flatten().chain([program.into()]).collect()
}

fn installation_around(folder: &Path) -> Option<Vec<PathBuf>> {
    match folder.ancestors().filter(|ancestor| ancestor.ends_with("node_modules")).last() {
        Some(packages) => Some(vec![packages.into()]),
        None => folder.parent().filter(|_| folder.ends_with("bin")).map(parts_of),
    }
}

fn parts_of(prefix: &Path) -> Vec<PathBuf> {
    let special = LAYOUTS.iter().filter(|(mark, _)| prefix.join(mark).exists()).flat_map(|(_, parts)| *parts);
    ["bin"].iter().chain(&BESIDE_BIN).chain(special).map(|part| prefix.join(part)).collect()
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn programs_come_with_their_libraries_and_without_the_logins_beside_them() {
        let scratch = tempfile::tempdir().unwrap();
        let home = dunce::canonicalize(scratch.path()).unwrap();
        let needed = [".cargo/bin/cargo", "node/lib/npm.js", ".local/share/tool/bin/x", ".local/share/tool/lib/x.py"];
        let secret = [".cargo/credentials.toml", "node/etc/npmrc", ".local/share/keyrings/login", ".ssh/id_ed25519"];
        for file in needed.iter().chain(&secret).chain(&["node/bin/node", ".local/bin/own"]).map(|file| home.join(file))
        {
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, "").unwrap();
        }
        std::os::unix::fs::symlink(home.join(needed[2]), home.join(".local/bin/x")).unwrap();
        std::os::unix::fs::symlink(home.join(".ssh"), home.join(".local/bin/folder")).unwrap();
        let path = env::join_paths([".cargo/bin", "node/bin", ".local/bin", ""].map(|folder| home.join(folder)));
        let readable = on_path(&path.unwrap(), &home);
        let is_open = |file: &str| readable.iter().any(|open| home.join(file).starts_with(open));
        assert_eq!((needed.map(is_open), secret.map(is_open)), ([true; 4], [false; 4]));
    }

    #[test]
    fn rustups_toolchains_are_linked_and_a_root_that_is_the_home_folder_does_not_open_it() {
        let scratch = tempfile::tempdir().unwrap();
        let (home, stable) = (scratch.path(), Path::new(".rustup/toolchains/stable"));
        fs::create_dir_all(home.join(stable)).unwrap();
        let found = Toolchains::of(home, |name| (name == "UV_PYTHON_INSTALL_DIR").then(|| home.into()));
        assert_eq!((found.readable, found.links), (vec![home.join(stable)], vec![(stable.into(), home.join(stable))]));
    }
}
