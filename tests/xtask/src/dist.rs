//! Makes this system's part of a release, in the layout that the installers and `copilotd update` read.

use std::env::consts::{ARCH, EXE_SUFFIX, OS};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use sha2::{Digest, Sha256};

use crate::tools::{self, output};
use crate::{target_folder, workspace_root};

/// The one setting that gives the project an address. The program reads it too, as it is compiled.
const RELEASES_VARIABLE: &str = "COPILOTD_RELEASES";
const COMPLETIONS: [(&str, &str); 4] = [
    ("bash", "bash-completion/completions/copilotd"),
    ("zsh", "zsh/site-functions/_copilotd"),
    ("fish", "fish/vendor_completions.d/copilotd.fish"),
    ("powershell", "copilotd/completions.ps1"),
];

pub fn run(options: &[&str]) -> Result<()> {
    let (mut key, mut program, mut out) = (None, None, target_folder().join("releases"));
    for pair in options.chunks(2) {
        match *pair {
            ["--key", file] => key = Some(PathBuf::from(file)),
            ["--binary", file] => program = Some(std::path::absolute(file)?),
            ["--out", folder] => out = folder.into(),
            _ => bail!("usage: cargo xtask dist --key FILE [--binary FILE] [--out FOLDER]"),
        }
    }
    let key = key.context("a release is signed: give --key FILE, which `ssh-keygen -t ed25519 -f FILE` makes")?;
    let releases = env::var(RELEASES_VARIABLE).unwrap_or_default();
    let publisher = Publisher::new(&key, &releases)?;
    let version = publisher.publish(&program.map_or_else(build, Ok)?, &out)?;
    println!("Version {version} is in {}", out.display());
    if releases.is_empty() {
        println!("{RELEASES_VARIABLE} is not set, so its installers need COPILOTD_UPDATE_SOURCE.");
    }
    Ok(())
}

fn build() -> Result<PathBuf> {
    tools::run(tools::cargo(env!("CARGO")).args(["build", "--profile=dist", "--locked", "--package", "copilotd"]))?;
    Ok(target_folder().join(format!("dist/copilotd{EXE_SUFFIX}")))
}

pub struct Publisher {
    key: PathBuf,
    public_key: String,
    releases: String,
}

impl Publisher {
    pub fn new(key: &Path, releases: &str) -> Result<Publisher> {
        let is_plain = |c: char| c.is_ascii_graphic() && c != '\'';
        ensure!(
            releases.chars().all(is_plain),
            "{RELEASES_VARIABLE} must be an address in ASCII, with no space or quote"
        );
        let printed = output(Command::new("ssh-keygen").arg("-y").arg("-f").arg(key))?;
        let ["ssh-ed25519", encoded, ..] = printed.split_whitespace().collect::<Vec<_>>()[..] else {
            bail!("{} is no Ed25519 key; make one with `ssh-keygen -t ed25519`", key.display());
        };
        Ok(Publisher { key: key.into(), public_key: format!("ssh-ed25519 {encoded}"), releases: releases.into() })
    }

    /// Adds it to what is in `out`, as the newest. Returns its version.
    pub fn publish(&self, program: &Path, out: &Path) -> Result<String> {
        let said = output(Command::new(program).arg("--version"))?;
        let version = said.trim().strip_prefix("copilotd ").context("that binary is not copilotd")?;
        let (name, folder) = (format!("copilotd-{ARCH}-{OS}"), out.join(format!("v{version}")));
        let archive = archive(program)?;
        let digest = format!("{:x}", Sha256::digest(&archive));
        write(&folder.join(format!("{name}.tar.gz")), archive)?;
        write(&folder.join(format!("{name}.tar.gz.sha256")), format!("{digest}  {name}.tar.gz\n"))?;
        let statement = folder.join(format!("{name}.txt"));
        write(&statement, format!("format 1\nversion {version}\ntarget {ARCH}-{OS}\nsha256 {digest}\n"))?;
        let _ = fs::remove_file(statement.with_added_extension("sig"));
        let signing = ["-q", "-Y", "sign", "-n", "copilotd-release", "-f"];
        tools::run(Command::new("ssh-keygen").args(signing).arg(&self.key).arg(&statement))?;

        for installer in ["install.sh", "install.ps1"] {
            let template = fs::read_to_string(workspace_root().join("install").join(installer))?;
            let filled = template.replace("@KEY@", &self.public_key).replace("@RELEASES@", &self.releases);
            write(&out.join("channels").join(installer), filled)?;
        }
        for channel in ["pre-release"].into_iter().chain((!version.contains('-')).then_some("stable")) {
            write(&out.join("channels").join(channel), format!("{version}\n"))?;
        }
        Ok(version.into())
    }
}

/// It unpacks into a prefix such as `~/.local`.
fn archive(program: &Path) -> Result<Vec<u8>> {
    let scratch = tempfile::tempdir()?;
    let (bin, share) = (scratch.path().join("bin"), scratch.path().join("share"));
    for folder in [&bin, &share.join("man/man1"), &share.join("doc/copilotd")] {
        fs::create_dir_all(folder)?;
    }
    fs::copy(program, bin.join(format!("copilotd{EXE_SUFFIX}")))?;
    fs::copy(workspace_root().join("LICENSE"), share.join("doc/copilotd/LICENSE"))?;
    tools::run(Command::new(program).arg("manual").arg(share.join("man/man1")))?;
    for (shell, file) in COMPLETIONS {
        write(&share.join(file), output(Command::new(program).args(["completions", shell]))?)?;
    }
    // The variable keeps macOS from adding files of its own.
    let mut tar = Command::new("tar");
    tools::run(tar.args(["-czf", "archive", "bin", "share"]).env("COPYFILE_DISABLE", "1").current_dir(&scratch))?;
    Ok(fs::read(scratch.path().join("archive"))?)
}

fn write(file: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    fs::create_dir_all(file.parent().unwrap_or(file))
        .and_then(|()| fs::write(file, content))
        .with_context(|| file.display().to_string())
}
