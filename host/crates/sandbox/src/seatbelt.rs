//! macOS: a profile for `sandbox-exec` that denies all but what is listed. In a profile, a later rule wins.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use crate::ProcessSandbox;
use crate::mounts::{Mount, Mounts};

const SYSTEM_PATHS: &str = "/usr /bin /sbin /System/Library /System/Cryptexes /System/Volumes/Preboot/Cryptexes /Library/Apple \
    /Library/Developer /Library/Frameworks /Library/Java /Applications/Xcode.app /nix/store /opt/homebrew/Cellar \
    /opt/homebrew/opt /opt/homebrew/etc/openssl@3 /opt/homebrew/etc/ca-certificates /var/db/timezone /var/db/dyld \
    /var/db/xcode_select_link /var/select /etc/group /etc/hosts /etc/localtime /etc/passwd /etc/protocols \
    /etc/services /etc/ssl/cert.pem /etc/ssl/openssl.cnf";

/// The process can look up no service that would act for it, such as the keychain, the pasteboard or `open`.
const BASE_PROFILE: &str = r#"(version 1)
(deny default)
(allow process-exec process-fork pseudo-tty ipc-posix-sem file-read-metadata)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read)
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo" "com.apple.system.logger"))
(allow file-read* (literal "/" "/dev/random" "/dev/urandom"))
(allow file-read* file-write* file-ioctl (literal "/dev/null" "/dev/zero" "/dev/tty" "/dev/ptmx") (subpath "/dev/fd"))
(allow file-read* file-write* (require-all (regex #"^/dev/ttys[0-9]+") (extension "com.apple.sandbox.pty")))
(allow file-ioctl (regex #"^/dev/ttys[0-9]+"))
(allow system-socket (socket-domain AF_UNIX))
(allow network-bind network-inbound (local ip "localhost:*"))
"#;

pub fn arguments(sandbox: &ProcessSandbox) -> io::Result<Vec<OsString>> {
    Ok(["/usr/bin/sandbox-exec", "-p", &profile(sandbox)?].map(OsString::from).into())
}

fn profile(sandbox: &ProcessSandbox) -> io::Result<String> {
    let mut sandbox = sandbox.clone();
    sandbox.writable.extend(sandbox.temporary.take());
    let mut profile = String::from(BASE_PROFILE);
    for (path, mount) in Mounts::of(&sandbox, SYSTEM_PATHS.split_whitespace().map(PathBuf::from)).0 {
        let path = quoted(&path)?;
        profile += &match mount {
            Mount::Readable => format!("(allow file-read* file-map-executable (subpath {path}))\n"),
            Mount::Writable => format!(
                "(allow file-read* file-map-executable file-write* network-bind network-outbound (subpath {path}))\n\
                 (deny file-write-unlink (literal {path}))\n"
            ),
            Mount::Hidden => format!("(deny file-read-data file-write* (subpath {path}))\n"),
            Mount::Link(_) => continue,
        };
    }
    for path in &sandbox.pinned {
        profile += &format!("(deny file-write-unlink (literal {}))\n", quoted(&dunce::canonicalize(path)?)?);
    }
    if let Some(link) = &sandbox.link {
        profile += &format!("(allow network-outbound (literal {}))\n", quoted(&dunce::canonicalize(&link.socket)?)?);
        for address in &link.loopback {
            profile += &format!("(allow network-outbound (remote ip \"localhost:{}\"))\n", address.port());
        }
    }
    Ok(profile)
}

fn quoted(path: &Path) -> io::Result<String> {
    let text = path.to_str().ok_or_else(|| io::Error::other(format!("{} is not UTF-8", path.display())))?;
    Ok(format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"")))
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_folders_name_cannot_add_a_rule() {
        let scratch = tempfile::tempdir().unwrap();
        let folder = scratch.path().join(r#"a")) (allow default) \"#);
        std::fs::create_dir(&folder).unwrap();
        let sandbox = ProcessSandbox { writable: vec![folder], ..ProcessSandbox::default() };
        let profile = arguments(&sandbox).unwrap()[2].to_string_lossy().into_owned();
        assert!(profile.starts_with("(version 1)\n(deny default)"), "{profile}");
        assert!(profile.contains(r#"/a\")) (allow default) \\"))"#), "{profile}");
        assert!(!profile.contains(r#"/a"))"#), "{profile}");
    }
}
