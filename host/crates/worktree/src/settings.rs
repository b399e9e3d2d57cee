//! The git settings that the daemon writes for a worktree. They come from the clone's, by a list of what is allowed.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::Result;
use copilotd_core::BranchMode;
use url::Url;

use crate::git::{git, local_ref, remote_ref};
use crate::lfs;
use crate::record::WorktreeMark;
use crate::repo::SessionRepo;

/// The record's settings for every repository in the sandbox, in the role of the system's settings outside.
pub const SHARED_FILE: &str = "gitconfig";
/// The record's settings for the session. The agent's own config includes this file, so it can change from run to run.
pub const SESSION_FILE: &str = "session.gitconfig";
/// The record's settings that say where each submodule's mirror is.
pub const MIRRORS_FILE: &str = "mirrors.gitconfig";
/// Git runs `git-remote-copilotd` for `origin`.
const TRANSPORT: &str = "copilotd";
/// Git runs this program in place of gpg.
const SIGNER: &str = "copilotd-sign";
/// Only settings that the daemon wrote have this key.
pub const OWN_KEY: &str = "copilotd.reclaimed";

/// The operator's preferences, which hold no secret and run no program but git-lfs.
const PREFERENCES: &str = "core.autocrlf core.eol core.safecrlf core.whitespace core.longpaths core.quotepath \
    diff.algorithm diff.renames i18n.commitencoding init.defaultbranch merge.conflictstyle merge.ff pull.ff pull.rebase \
    rebase.autosquash rebase.autostash filter.lfs.clean filter.lfs.smudge filter.lfs.process filter.lfs.required";
/// What git has found out about the file system.
pub const FILE_SYSTEM: &str = "core.filemode core.symlinks core.ignorecase core.precomposeunicode";
/// How a person reaches the server and signs. These may hold secrets, so no agent sees them.
const PERSONAL: [&str; 8] =
    ["credential.", "http.", "url.", "user.", "gpg.", "commit.gpgsign", "core.sshcommand", "remote.origin.pushurl"];

#[derive(Default)]
pub struct GitConfigText(pub String);

/// The clone's git settings, from all scopes. The last value of each key is in force.
pub struct GitSettings(Vec<GitSetting>);

struct GitSetting {
    is_local: bool,
    key: String,
    value: String,
}

impl GitConfigText {
    pub fn set(&mut self, key: &str, value: impl AsRef<str>) {
        let quoted =
            |text: &str| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"));
        let Some((section, name)) = key.rsplit_once('.') else { return };
        let header = section.split_once('.').map_or(section.into(), |(main, sub)| format!("{main} {}", quoted(sub)));
        self.0 += &format!("[{header}]\n\t{name} = {}\n", quoted(value.as_ref()));
    }

    pub fn set_path(&mut self, key: &str, path: &Path) {
        self.set(key, path.to_string_lossy());
    }
}

/// The output of `git config --list -z`. A key with no value is true.
pub fn pairs(listing: &str) -> impl Iterator<Item = (&str, &str)> {
    listing.split_terminator('\0').map(|entry| entry.split_once('\n').unwrap_or((entry, "true")))
}

impl GitSettings {
    pub async fn of(clone: &Path) -> Result<Self> {
        let listing = git(clone, ["config", "--list", "-z", "--show-scope"]).without_settings().text().await?;
        let fields: Vec<&str> = listing.split_terminator('\0').collect();
        let setting = |fields: &[&str]| {
            let (key, value) = pairs(fields[1]).next()?;
            let is_local = ["local", "worktree"].contains(&fields[0]);
            Some(GitSetting { is_local, key: key.into(), value: value.into() })
        };
        Ok(Self(fields.chunks_exact(2).filter_map(setting).collect()))
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.all(key).last()
    }

    pub fn is_on(&self, key: &str) -> bool {
        self.get(key).is_some_and(|value| !["false", "no", "off", "0", ""].contains(&value.to_lowercase().as_str()))
    }

    /// Any remote can make a clone partial, not only `origin`.
    pub fn is_partial_clone(&self) -> bool {
        let mut keys = self.0.iter().map(|setting| setting.key.as_str());
        keys.any(|key| key == "extensions.partialclone" || (key.ends_with(".promisor") && self.is_on(key)))
    }

    fn all(&self, key: &str) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |setting| setting.key == key).map(|setting| setting.value.as_str())
    }

    fn copy(&self, keys: &str, into: &mut GitConfigText) {
        for key in keys.split_whitespace() {
            self.get(key).into_iter().for_each(|value| into.set(key, value));
        }
    }

    /// The keys by which git insists on a filter that cannot run in the sandbox.
    pub fn required_filters(&self) -> impl Iterator<Item = &str> {
        let keys = self.0.iter().map(|setting| setting.key.as_str()).filter(|key| *key != "filter.lfs.required");
        keys.filter(|key| key.starts_with("filter.") && key.ends_with(".required") && self.is_on(key))
    }

    /// The patterns that git ignores in the clone although no file in it says so.
    pub fn exclusions(&self, common: &Path) -> String {
        let home = env::home_dir().unwrap_or_default();
        let usual = env::var_os("XDG_CONFIG_HOME").map_or(home.join(".config"), PathBuf::from).join("git/ignore");
        let named = self.get("core.excludesfile").map(|path| home.join(path.trim_start_matches("~/")));
        let files = [named.unwrap_or(usual), common.join("info/exclude")];
        files.iter().filter_map(|file| fs::read_to_string(file).ok()).map(|text| text + "\n").collect()
    }
}

pub fn is_personal(key: &str) -> bool {
    PERSONAL.iter().any(|start| key.starts_with(start))
}

pub fn without_credentials(address: &str) -> String {
    match Url::parse(address) {
        Ok(mut url) if url.password().is_some() || (url.scheme().starts_with("http") && !url.username().is_empty()) => {
            let _ = (url.set_password(None), url.set_username(""));
            url.into()
        }
        _ => address.into(),
    }
}

impl SessionRepo<'_> {
    /// Writes the record's settings files. `identity` is as in `Name <address>`.
    pub fn write_shared_settings(&self, identity: Option<&str>) -> Result<()> {
        let (mut shared, mut session, folder) =
            (GitConfigText::default(), GitConfigText::default(), &self.record.folder);
        let identity = identity.and_then(|identity| identity.trim_end_matches('>').split_once(" <"));
        for text in [&mut shared, &mut session] {
            if let Some((name, address)) = identity {
                text.set("user.name", name);
                text.set("user.email", address);
            }
            self.settings.copy(PREFERENCES, text);
            text.set_path("core.excludesfile", &folder.join("ignore"));
        }
        // The daemon's own git takes this file last, so a rescue saves such files as they are.
        self.settings.required_filters().for_each(|key| shared.set(key, "false"));
        shared.set_path("include.path", &folder.join(MIRRORS_FILE));
        if self.settings.is_on("commit.gpgsign") {
            session.set("commit.gpgsign", "true");
            session.set("gpg.format", "openpgp");
            session.set("gpg.openpgp.program", SIGNER);
        }
        // Hooks that the repository itself has. The clone's own are the operator's, and stay outside.
        let hooks =
            self.settings.get("core.hookspath").filter(|path| Path::new(path).is_relative() && !path.starts_with('~'));
        if let Some(hooks) = if self.workspace.is_from_fork { Some("/dev/null") } else { hooks } {
            session.set("core.hookspath", hooks);
        }
        if lfs::is_installed(self) {
            // Git LFS then leaves the uploading to the daemon.
            let address = |path: PathBuf| Url::from_file_path(path).map(String::from).unwrap_or_default();
            session.set("lfs.url", address(self.workspace.path.join(".git")));
        }
        if self.settings.is_on("remote.origin.promisor") {
            self.settings.copy("remote.origin.promisor remote.origin.partialclonefilter", &mut session);
        }
        self.record.write("ignore", &self.settings.exclusions(&self.record.common))?;
        self.record.write(SHARED_FILE, &shared.0)?;
        self.record.write(SESSION_FILE, &session.0)
    }

    /// Whether an agent's config still leads to the record, which it does not once it is cut short or the clone has moved.
    pub fn includes_session_settings(&self, listing: &str) -> bool {
        pairs(listing)
            .any(|(key, value)| key == "include.path" && Path::new(value) == self.record.folder.join(SESSION_FILE))
    }

    /// The agent's first config. From then on the config is the agent's own.
    pub fn agent_settings(&self) -> String {
        let mut text = self.basic_settings();
        if !matches!(self.workspace.work, BranchMode::Local { .. }) {
            text.set("remote.origin.vcs", TRANSPORT);
        }
        text.set_path("include.path", &self.record.folder.join(SESSION_FILE));
        text.0
    }

    /// The config for the time when no agent has the worktree. Git then runs nothing that is in the worktree.
    pub fn safe_settings(&self) -> String {
        let mut text = self.basic_settings();
        text.set(OWN_KEY, "true");
        text.set("core.fsmonitor", "false");
        // Hooks are redirected only where that protects, since tools that install hooks refuse this setting.
        if self.is_confined() && (self.record.has(WorktreeMark::LENT) || self.record.has(WorktreeMark::CONVERTED)) {
            text.set_path("core.hookspath", &lfs::hooks(&self.record));
        }
        let personal = self.settings.0.iter().filter(|setting| setting.is_local && is_personal(&setting.key));
        personal.for_each(|setting| text.set(&setting.key, &setting.value));
        self.settings.copy("remote.origin.promisor remote.origin.partialclonefilter", &mut text);
        text.0
    }

    fn basic_settings(&self) -> GitConfigText {
        let (mut text, settings, workspace) = (GitConfigText::default(), &self.settings, self.workspace);
        let format_version = if settings.get("extensions.objectformat").is_some() { "1" } else { "0" };
        text.set("core.repositoryformatversion", format_version);
        settings.copy("extensions.objectformat", &mut text);
        settings.copy(FILE_SYSTEM, &mut text);
        text.set("core.bare", "false");
        text.set("core.logallrefupdates", "true");
        // A converted worktree's files may be decrypted, and must not be committed so.
        if self.record.has(WorktreeMark::CONVERTED) {
            settings.required_filters().for_each(|key| text.set(key, "true"));
        }
        match workspace.is_from_fork {
            true => text.set("core.sparsecheckout", "true"),
            false => text.set("submodule.active", "."),
        }
        let Some(address) = settings.all("remote.origin.url").next() else { return text };
        text.set("remote.origin.url", without_credentials(address));
        settings.all("remote.origin.fetch").for_each(|refspec| text.set("remote.origin.fetch", refspec));
        // A single-branch clone would otherwise fetch neither.
        for branch in [workspace.base(), workspace.push_to()].into_iter().flatten() {
            text.set("remote.origin.fetch", format!("+{}*:{}*", local_ref(branch), remote_ref(branch)));
        }
        if let BranchMode::Pushed { branch, push_to } = &workspace.work {
            text.set("remote.origin.push", format!("{}:{}", local_ref(branch), local_ref(push_to)));
            text.set(&format!("branch.{branch}.remote"), "origin");
            text.set(&format!("branch.{branch}.pushremote"), "origin");
            text.set(&format!("branch.{branch}.merge"), local_ref(push_to));
        }
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_loses_its_token_and_keeps_its_ssh_account() {
        for address in ["https://canary@example.com/a/b.git", "https://me:canary@example.com/a/b.git"] {
            assert_eq!(without_credentials(address), "https://example.com/a/b.git");
        }
        for address in ["git@example.com:a/b.git", "ssh://git@example.com/a/b", "/srv/b"] {
            assert_eq!(without_credentials(address), address);
        }
    }

    #[tokio::test]
    async fn any_name_and_value_read_back_as_they_were_set() {
        let (key, value, mut text) =
            (r#"branch.a"b\c.d].merge"#, "x\"\n[core]\n\tpager = y\\", GitConfigText::default());
        text.set(key, value);
        let listing =
            git(Path::new("."), ["config", "--file", "-", "--list", "-z"]).input(text.0).text().await.unwrap();
        assert_eq!(pairs(&listing).collect::<Vec<_>>(), [(key, value)]);
    }
}
