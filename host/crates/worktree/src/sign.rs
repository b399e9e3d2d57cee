//! Signs a commit for a sandbox, which has no key, as git in the clone would.

use std::path::Path;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, bail, ensure};
use copilotd_core::Workspace;

use crate::git::{GitCommand, git};
use crate::repo::checked_id;
use crate::settings::GitSettings;

pub const SIGNING_TIMEOUT: Duration = Duration::from_secs(20);

/// Returns the signature. Anything but a commit is refused, since the same key may vouch for tags, releases or mail.
pub async fn sign_commit(workspace: &Workspace, payload: Vec<u8>) -> Result<String> {
    let (clone, settings) = (&workspace.clone, GitSettings::of(&workspace.clone).await?);
    let identity = git(clone, ["var", "GIT_COMMITTER_IDENT"]).text().await?;
    let identity = identity.split_inclusive('>').next().unwrap_or_default();
    ensure!(settings.is_on("commit.gpgsign"), "commits in this repository are not signed");
    let is_own_commit = is_commit_by(&String::from_utf8_lossy(&payload), identity);
    ensure!(is_own_commit, "only a commit can be signed, and only with {identity} as its committer");
    let (format, key) = (settings.get("gpg.format").unwrap_or("openpgp"), settings.get("user.signingkey"));
    let program = settings.get(&format!("gpg.{format}.program"));
    let program = match format {
        "ssh" => return with_ssh(clone, &settings, program.unwrap_or("ssh-keygen"), &payload).await,
        "x509" => program.unwrap_or("gpgsm"),
        _ => program.or(settings.get("gpg.program")).unwrap_or("gpg"),
    };
    let signing = GitCommand::helper(program, clone).args(["--status-fd=2", "-bsau", key.unwrap_or(identity)]);
    signing.input(payload).timeout(SIGNING_TIMEOUT).text().await
}

async fn with_ssh(clone: &Path, settings: &GitSettings, program: &str, payload: &[u8]) -> Result<String> {
    let key_command = settings.get("gpg.ssh.defaultkeycommand").and_then(shlex::split);
    let key = match (settings.get("user.signingkey"), key_command) {
        (Some(key), _) => key.to_owned(),
        (None, Some(words)) if !words.is_empty() => {
            let printed = GitCommand::helper(&words[0], clone).args(&words[1..]).text().await?;
            printed.lines().next().unwrap_or_default().into()
        }
        _ => bail!("git has no key to sign with; set `user.signingKey`"),
    };
    let scratch = tempfile::tempdir()?;
    let (commit, mut key_file) = (scratch.path().join("commit"), scratch.path().join("key"));
    let mut signing = GitCommand::helper(program, clone).args(["-Y", "sign", "-n", "git"]);
    if let Some(public_key) = key.strip_prefix("key::").or(key.starts_with("ssh-").then_some(&key)) {
        fs::write(&key_file, public_key)?;
        signing = signing.arg("-U");
    } else {
        key_file = key.strip_prefix("~/").map_or(key.clone().into(), |it| env::home_dir().unwrap_or_default().join(it));
    }
    fs::write(&commit, payload)?;
    signing.arg("-f").arg(key_file).arg(&commit).timeout(SIGNING_TIMEOUT).run().await?;
    fs::read_to_string(commit.with_extension("sig")).with_context(|| format!("`{program}` wrote no signature"))
}

pub fn is_commit_by(payload: &str, committer: &str) -> bool {
    let headers = payload.split_once("\n\n").map_or("", |(headers, _)| headers);
    let mut lines = headers.split('\n');
    let is_id = |line: &str, key: &str| line.strip_prefix(key).is_some_and(|id| checked_id(id).is_ok());
    lines.next().is_some_and(|line| is_id(line, "tree "))
        && lines.find(|line| !is_id(line, "parent ")).is_some_and(|line| line.starts_with("author "))
        && lines.next().is_some_and(|line| line.starts_with(&format!("committer {committer} ")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_operators_commit_is_signed() {
        let (id, who) = ("1".repeat(40), "operator <operator@example.com>");
        let commit = format!("tree {id}\nparent {id}\nauthor {who} 1 +0000\ncommitter {who} 1 +0000\n\nMend\n");
        assert!(is_commit_by(&commit, who) && !is_commit_by(&commit, "other <other@example.com>"));
        let tag = format!("object {id}\ntype commit\ntag v1\ntagger {who} 1 +0000\n\n{commit}");
        assert!([tag, format!("A letter\n{commit}"), String::new()].iter().all(|other| !is_commit_by(other, who)));
    }
}
