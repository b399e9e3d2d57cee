//! Tests that the sandbox starts on this machine and really confines. An installed `bwrap` proves neither.

use std::ffi::OsString;
use std::net::{TcpListener, TcpStream};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::{fs, io};

use crate::{MECHANISM, ProcessSandbox, bubblewrap};

/// The hidden subcommand that calls [`self_test_inside`].
pub const SELF_TEST_SUBCOMMAND: &str = "probe-sandbox";
/// A setting of the kernel, the value with which it forbids user namespaces, and what to do.
const KERNEL_SETTINGS: [(&str, &str, &str); 3] = [
    (
        "kernel/apparmor_restrict_unprivileged_userns",
        "1",
        "AppArmor restricts user namespaces here; give bwrap a profile that allows them, as docs/guides/sandbox.md shows",
    ),
    ("kernel/unprivileged_userns_clone", "0", "run `sudo sysctl kernel.unprivileged_userns_clone=1`"),
    ("user/max_user_namespaces", "0", "run `sudo sysctl user.max_user_namespaces=15000`"),
];

#[derive(Debug, thiserror::Error)]
#[error("agents cannot be confined here: {cause}; {}", self.advice())]
pub struct SandboxUnavailable {
    pub cause: String,
    remedy: &'static str,
}

impl SandboxUnavailable {
    pub fn advice(&self) -> String {
        let command = "copilotd config --set sandbox.enabled=false";
        format!("{}. Or let agents run with all your rights, with `sandbox.enabled: false` (`{command}`)", self.remedy)
    }
}

/// Runs `program`, the copilotd binary, in a test sandbox. A success holds for the life of this process.
pub fn self_test(program: &Path) -> Result<(), SandboxUnavailable> {
    static HAS_PASSED: OnceLock<()> = OnceLock::new();
    if cfg!(not(any(target_os = "linux", target_os = "macos"))) {
        return Err(SandboxUnavailable { cause: "this system has no sandbox".into(), remedy: "run copilotd in WSL 2" });
    }
    if cfg!(target_os = "linux") && which::which(bubblewrap::PROGRAM).is_err() {
        let remedy = "install it, as with `sudo apt install bubblewrap` or `sudo dnf install bubblewrap`";
        return Err(SandboxUnavailable { cause: "bubblewrap (`bwrap`) is not on the PATH".into(), remedy });
    }
    if HAS_PASSED.get().is_none() {
        let failed = |error| format!("{MECHANISM} failed its test ({error})");
        run_test(program).map_err(|error| SandboxUnavailable { cause: failed(error), remedy: remedy("/".as_ref()) })?;
        HAS_PASSED.get_or_init(|| ());
    }
    Ok(())
}

fn run_test(program: &Path) -> io::Result<()> {
    let scratch = tempfile::tempdir()?;
    let (own, canary) = (scratch.path().join("own"), scratch.path().join("canary"));
    fs::create_dir(&own)?;
    fs::write(&canary, "canary")?;
    let server = TcpListener::bind("127.0.0.1:0")?;
    let sandbox = ProcessSandbox { program: program.into(), writable: vec![own.clone()], ..ProcessSandbox::default() };
    let words = [program.into(), SELF_TEST_SUBCOMMAND.into(), canary.into(), server.local_addr()?.to_string().into()];
    let words = sandbox.wrap(&own, words)?;
    let output =
        Command::new(&words[0]).args(&words[1..]).env_clear().current_dir("/").stdin(Stdio::null()).output()?;
    match (output.status.success(), own.join("written").exists()) {
        (true, true) => Ok(()),
        (true, false) => Err(io::Error::other("a confined process could not write its own folder")),
        (false, _) => Err(io::Error::other(match String::from_utf8_lossy(&output.stderr).trim() {
            "" => output.status.to_string(),
            stderr => stderr.trim_start_matches("error: ").replace('\n', " "),
        })),
    }
}

/// The half of the test that runs in the sandbox. Takes the arguments after the subcommand.
pub fn self_test_inside(words: &[OsString]) -> io::Result<()> {
    let [canary, server] = words else { return Err(io::ErrorKind::InvalidInput.into()) };
    if fs::read(canary).is_ok() {
        return Err(io::Error::other("a confined process could read a file outside its folder"));
    }
    if TcpStream::connect(&*server.to_string_lossy()).is_ok() {
        return Err(io::Error::other("a confined process could reach a server on this machine"));
    }
    fs::write("written", "")
}

fn remedy(root: &Path) -> &'static str {
    let is_set = |(name, value, _): &(&str, &str, &str)| {
        fs::read_to_string(root.join("proc/sys").join(name)).is_ok_and(|found| found.trim() == *value)
    };
    if cfg!(target_os = "macos") {
        "run copilotd outside any other sandbox"
    } else if [".dockerenv", "run/.containerenv"].iter().any(|mark| root.join(mark).exists()) {
        "most containers forbid the namespaces that it needs, so run copilotd on the host or in a virtual machine"
    } else {
        let usual = "see that bubblewrap is 0.4 or later, and that this account may create user namespaces";
        KERNEL_SETTINGS.into_iter().find(is_set).map_or(usual, |(.., remedy)| remedy)
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::os::unix::fs::PermissionsExt;
    use std::path::PathBuf;

    use super::*;

    #[test]
    #[ignore = "needs real programs: run `cargo xtask test-real`"]
    fn it_passes_only_if_the_program_starts_inside_and_writes_its_folder() {
        let scratch = tempfile::tempdir().unwrap();
        let with_script = |line: &str| {
            let program = scratch.path().join("program");
            fs::write(&program, format!("#!/bin/sh\n{line}\n")).unwrap();
            fs::set_permissions(&program, PermissionsExt::from_mode(0o755)).unwrap();
            self_test(&program).map_err(|error| error.to_string())
        };
        for (line, cause) in [("echo 'error: it leaks' >&2; exit 1", "(it leaks)"), ("true", "could not write")] {
            let message = with_script(line).unwrap_err();
            assert!(message.contains(cause) && message.contains("sandbox.enabled=false"), "{message}");
        }
        assert_eq!(with_script(": >written"), Ok(()));
    }

    #[test]
    fn the_remedy_fits_what_forbids_namespaces() {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir_all(root.path().join("proc/sys/user")).unwrap();
        let limit = "proc/sys/user/max_user_namespaces";
        for (file, text, part) in
            [(limit, "9\n", "0.4 or later"), (limit, "0\n", "sysctl"), (".dockerenv", "", "containers")]
        {
            fs::write(root.path().join(file), text).unwrap();
            assert!(remedy(root.path()).contains(part), "{part}");
        }
    }

    #[test]
    fn outside_a_sandbox_its_inner_half_finds_the_file_and_the_server() {
        let (canary, server) = (tempfile::NamedTempFile::new().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
        let address = server.local_addr().unwrap().to_string();
        let found = |file: PathBuf| self_test_inside(&[file.into(), address.clone().into()]).unwrap_err().to_string();
        assert!(found(canary.path().into()).contains("could read a file"));
        assert!(found(canary.path().with_extension("gone")).contains("could reach a server"));
    }
}
