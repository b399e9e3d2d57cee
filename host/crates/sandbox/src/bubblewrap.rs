//! Linux: new namespaces, and a root that has only what is listed.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::ProcessSandbox;
use crate::mounts::{Mount, Mounts};

pub const PROGRAM: &str = "bwrap";
const SYSTEM_PATHS: &str = "/usr /bin /sbin /lib /lib32 /lib64 /nix/store /snap /sys/devices/system/cpu /sys/fs/cgroup";
/// The rest of `/etc` has secrets, which a daemon that runs as root could read.
const SYSTEM_SETTINGS: &str = "alternatives ca-certificates crypto-policies fonts group hosts ld.so.cache localtime \
    maven/m2.conf maven/logging mime.types nsswitch.conf os-release passwd pki/ca-trust pki/tls/cert.pem pki/tls/certs \
    pki/tls/openssl.cnf protocols services ssl/cert.pem ssl/certs ssl/openssl.cnf terminfo";
/// Folders of `/etc` whose names end in a version.
const VERSIONED_SETTINGS: [&str; 3] = ["java", "php", "python3"];
const ISOLATION_FLAGS: &str = "--unshare-user --unshare-pid --unshare-net --unshare-ipc --unshare-uts --unshare-cgroup-try \
    --cap-drop ALL --proc /proc --dev /dev";

pub fn arguments(sandbox: &ProcessSandbox, folder: &Path) -> io::Result<Vec<OsString>> {
    let program =
        which::which(PROGRAM).map_err(|_| io::Error::new(io::ErrorKind::NotFound, "`bwrap` was not found"))?;
    let mut words = vec![program.into_os_string()];
    let mut push = |flag: &str, paths: &[&Path]| {
        words.push(flag.into());
        words.extend(paths.iter().map(OsString::from));
    };
    ISOLATION_FLAGS.split_whitespace().for_each(|word| push(word, &[]));
    if sandbox.is_tied_to_caller {
        ["--die-with-parent", "--new-session"].into_iter().for_each(|flag| push(flag, &[]));
    }
    let (mounts, tmp) = (Mounts::of(sandbox, system_paths()), Path::new("/tmp"));
    let mut read_only = vec![PathBuf::from("/")];
    match &sandbox.temporary {
        Some(own) => {
            for place in [tmp, Path::new("/var/tmp")] {
                push("--bind", &[own, place]);
                for (name, is_folder_of_mounts) in entries_needed(&mounts, place) {
                    // Bubblewrap would follow a link that the agent has left where a mount point is made.
                    let _ = fs::remove_file(own.join(&name));
                    if is_folder_of_mounts {
                        push("--tmpfs", &[&place.join(&name)]);
                        read_only.push(place.join(name));
                    }
                }
            }
        }
        None => push("--tmpfs", &[tmp]),
    }
    for (path, mount) in &mounts.0 {
        match mount {
            Mount::Readable => push("--ro-bind", &[path, path]),
            Mount::Writable => push("--bind", &[path, path]),
            Mount::Link(target) => push("--symlink", &[target, path]),
            Mount::Hidden if path.is_dir() => {
                push("--tmpfs", &[path]);
                read_only.push(path.clone());
            }
            Mount::Hidden => push("--ro-bind", &[Path::new("/dev/null"), path]),
        }
    }
    for path in &sandbox.pinned {
        if !path.symlink_metadata()?.is_dir() {
            return Err(io::Error::other(format!("{} is not a folder", path.display())));
        }
        let real = dunce::canonicalize(path)?;
        push("--bind", &[&real, &real]);
    }
    // A write that only seemed to work would mislead the agent.
    for path in read_only.iter().filter(|path| mounts.0.get(*path) != Some(&Mount::Writable)) {
        push("--remount-ro", &[path]);
    }
    push("--chdir", &[folder]);
    push("--", &[]);
    Ok(words)
}

fn system_paths() -> impl Iterator<Item = PathBuf> {
    let is_versioned =
        |name: &OsString| VERSIONED_SETTINGS.iter().any(|start| name.to_string_lossy().starts_with(start));
    let versioned = fs::read_dir("/etc").into_iter().flatten().flatten().map(|entry| entry.file_name());
    let settings = SYSTEM_SETTINGS.split_whitespace().map(OsString::from).chain(versioned.filter(is_versioned));
    SYSTEM_PATHS.split_whitespace().map(PathBuf::from).chain(settings.map(|name| Path::new("/etc").join(name)))
}

/// The entries of `folder` that lead to a mount, each with whether the mount is deeper than the entry itself.
fn entries_needed(mounts: &Mounts, folder: &Path) -> BTreeSet<(OsString, bool)> {
    let names = mounts.0.keys().filter_map(|path| path.strip_prefix(folder).ok()?.iter().next());
    names.map(|name| (name.to_owned(), !mounts.0.contains_key(&folder.join(name)))).collect()
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    /// A folder in `/tmp` with `work/git/`, `work/keys/`, `work/token` and `own/`.
    fn scratch() -> (tempfile::TempDir, ProcessSandbox) {
        let scratch = tempfile::tempdir_in("/tmp").unwrap();
        let at = |name| scratch.path().join(name);
        ["work/git", "work/keys", "own"].map(at).iter().for_each(|folder| fs::create_dir_all(folder).unwrap());
        fs::write(at("work/token"), "").unwrap();
        let (writable, hidden) = (vec![at("work")], vec![at("work/keys"), at("work/token")]);
        let sandbox = ProcessSandbox { writable, hidden, pinned: vec![at("work/git")], ..ProcessSandbox::default() };
        (scratch, sandbox)
    }

    /// With `~` for the scratch folder.
    fn line(sandbox: &ProcessSandbox, scratch: &Path) -> String {
        let words = sandbox.wrap(&scratch.join("work"), ["agent".into()]).unwrap();
        words.join(" ".as_ref()).into_string().unwrap().replace(scratch.to_str().unwrap(), "~")
    }

    #[test]
    #[ignore = "needs real programs: run `cargo xtask test-real`"]
    fn what_is_hidden_is_covered_and_read_only_and_of_etc_only_the_listed_settings_show() {
        let (scratch, sandbox) = scratch();
        let line = line(&sandbox, scratch.path());
        for part in [
            "--unshare-net",
            "--ro-bind /usr /usr",
            "--ro-bind /etc/passwd /etc/passwd",
            "--bind ~/work ~/work --tmpfs ~/work/keys --ro-bind /dev/null ~/work/token",
            "--bind ~/work/git ~/work/git --remount-ro / --remount-ro ~/work/keys",
        ] {
            assert!(line.contains(part), "{part}: {line}");
        }
        assert!(line.ends_with(" agent") && !line.contains(" /etc ") && !line.contains("/etc/shadow"), "{line}");
    }

    #[test]
    #[ignore = "needs real programs: run `cargo xtask test-real`"]
    fn a_link_in_place_of_a_pinned_folder_is_refused() {
        let (scratch, sandbox) = scratch();
        fs::remove_dir(&sandbox.pinned[0]).unwrap();
        symlink(scratch.path(), &sandbox.pinned[0]).unwrap();
        assert!(arguments(&sandbox, scratch.path()).unwrap_err().to_string().ends_with("git is not a folder"));
    }

    #[test]
    #[ignore = "needs real programs: run `cargo xtask test-real`"]
    fn no_link_in_the_agents_own_tmp_leads_a_mount_astray() {
        let (scratch, mut sandbox) = scratch();
        let own = sandbox.temporary.insert(scratch.path().join("own"));
        let planted = own.join(scratch.path().file_name().unwrap());
        symlink("/etc", &planted).unwrap();
        let deeper = line(&sandbox, scratch.path());
        assert!(deeper.contains("--bind ~/own /tmp --tmpfs ~ ") && deeper.contains("--remount-ro ~ "), "{deeper}");
        assert!(!planted.is_symlink());
        assert_eq!(sandbox.temporary_inside(), Path::new("/tmp"));

        sandbox.writable.push(scratch.path().into());
        assert!(!line(&sandbox, scratch.path()).contains("--tmpfs ~ "));
    }
}
