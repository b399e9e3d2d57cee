//! A session's own home and temporary folder, and what it shares with its repository's other sessions.

use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, io};

use copilotd_config::Home;
use copilotd_core::text::checksum;
use copilotd_core::{SandboxPolicy, Workspace, WorktreeAccess};
use copilotd_sandbox::{CA_VARIABLES, Toolchains, UntrustedDir, installation_of, remove_tree};
use copilotd_system::create_private_folder;

use crate::spec::{Confinement, HostLearning, NetworkPolicy, RunRole, RunSpec};

/// Package caches, by their paths in a home folder. Not all of `.cache`: an agent may load its own code from there.
const CACHES: &str = ".npm .cargo/registry .cargo/git .yarn/berry/cache .bun/install/cache .local/share/pnpm/store \
    Library/pnpm/store go/pkg/mod .m2/repository .gradle/caches .nuget/packages";
/// Package caches in the system's own cache folder.
const IN_CACHE_FOLDER: &str =
    "pip uv pypoetry yarn Yarn pnpm node node-gyp deno go-build composer ms-playwright pre-commit";
/// Cargo keeps these lock files beside its caches, and sessions that share the caches must share the locks.
const CACHE_LOCKS: [&str; 2] = [".cargo/.package-cache", ".cargo/.package-cache-mutate"];

/// Package managers only ever add to their caches, so these begin afresh after this long.
const CACHE_LIFE: Duration = Duration::from_secs(30 * 24 * 60 * 60);

const REPOSITORIES: &str = "repositories";
const CHECKED_FILE: &str = "hosts-checked";
/// Where git and `gh` keep their logins. They stay hidden in a folder that is listed.
const CREDENTIALS: [&str; 5] = [".ssh", ".gnupg", ".git-credentials", ".config/git/credentials", ".config/gh"];

/// Whose code runs in a sandbox.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CodeTrust {
    /// Only the operator's and the base branch's code. It may reach any public host until other code uses its caches.
    Trusted,
    Untrusted,
}

/// The folders below `sandboxes/` in copilotd's home folder that one session's sandboxes use.
#[derive(Clone)]
pub struct SandboxFolders {
    daemon_home: PathBuf,
    folder: PathBuf,
    /// The folder that a repository's sessions share. Only its `caches` are in the sandbox.
    shared: Option<PathBuf>,
    has_own_caches: bool,
}

/// Renames each repository's caches once they are old. Returns all folders that wait to be deleted.
pub fn set_aside_old_caches(home: &Home) -> io::Result<Vec<PathBuf>> {
    let mut expired = Vec::new();
    for entry in fs::read_dir(home.sandboxes().join(REPOSITORIES)).into_iter().flatten() {
        let shared = entry?.path();
        let [caches, since, old] = ["caches", "caches-since", "caches-expired"].map(|name| shared.join(name));
        match fs::metadata(&since).and_then(|found| found.modified()) {
            Ok(time) if time.elapsed().unwrap_or_default() < CACHE_LIFE || old.exists() => {}
            Ok(_) if caches.exists() => fs::rename(&caches, &old).and_then(|()| fs::write(&since, ""))?,
            _ => fs::write(&since, "")?,
        }
        expired.extend(old.exists().then_some(old));
    }
    Ok(expired)
}

impl SandboxFolders {
    /// `owner` is the session's id.
    pub fn of(home: &Home, owner: &str, workspace: Option<&Workspace>) -> Self {
        let name = |clone: &Path| {
            format!("{}-{}", clone.file_name().unwrap_or_default().display(), checksum(&clone.to_string_lossy()))
        };
        Self {
            daemon_home: home.path().into(),
            folder: home.sandboxes().join(owner),
            shared: workspace.map(|workspace| home.sandboxes().join(REPOSITORIES).join(name(&workspace.clone))),
            // A fork's code could poison the other sessions' caches.
            has_own_caches: workspace.is_some_and(|workspace| workspace.is_from_fork),
        }
    }

    /// Folders for one run of the session's `afterCreate`, apart from all that any agent has written.
    pub fn for_host_learning(home: &Home, owner: &str, workspace: Option<&Workspace>) -> Self {
        Self { has_own_caches: true, ..Self::of(home, &format!("{owner}-setup"), workspace) }
    }

    /// Folders for `verify` or the reviewer, in which the session's agent has had no say. Remove them before each use.
    pub fn for_gate(home: &Home, owner: &str, workspace: Option<&Workspace>) -> Self {
        Self::of(home, &format!("{owner}-gate"), workspace)
    }

    pub fn home(&self) -> PathBuf {
        self.folder.join("home")
    }

    pub fn create(&self) -> io::Result<()> {
        [self.home(), self.temporary(), self.caches()].iter().try_for_each(|folder| create_private_folder(folder))
    }

    pub fn remove(&self) -> io::Result<()> {
        remove_tree(&self.folder)
    }

    /// Removes all that an earlier agent left but its conversations, since a file there could configure a package
    /// manager.
    fn clear(&self) -> io::Result<()> {
        remove_tree(&self.temporary())?;
        for entry in fs::read_dir(self.home()).into_iter().flatten() {
            let entry = entry?;
            if !copilotd_agent::STATE_FOLDERS.iter().any(|name| entry.file_name() == *name) {
                if entry.file_type()?.is_dir() { remove_tree(&entry.path()) } else { fs::remove_file(entry.path()) }?;
            }
        }
        Ok(())
    }

    /// The file that lists the hosts which the repository's `afterCreate` has used.
    fn hosts_file(&self) -> Option<PathBuf> {
        self.shared.as_ref().map(|shared| shared.join("hosts"))
    }

    pub fn learnt_hosts(&self) -> Vec<String> {
        let text = self.hosts_file().and_then(|file| fs::read_to_string(file).ok()).unwrap_or_default();
        text.lines().map(String::from).collect()
    }

    /// The fingerprint of the commit and command for which the learnt hosts were last found complete, if ever.
    pub fn hosts_checked_for(&self) -> Option<String> {
        fs::read_to_string(self.shared.as_ref()?.join(CHECKED_FILE)).ok()
    }

    pub fn note_hosts_checked(&self, fingerprint: &str) -> io::Result<()> {
        let Some(shared) = &self.shared else { return Ok(()) };
        create_private_folder(shared).and_then(|()| fs::write(shared.join(CHECKED_FILE), fingerprint))
    }

    /// Whether any code but the base branch's `afterCreate` has used the caches.
    pub fn have_caches_been_used(&self) -> bool {
        self.caches_used_marker().exists()
    }

    fn caches_used_marker(&self) -> PathBuf {
        self.caches().with_file_name("caches-used")
    }

    /// Puts `spec` in a sandbox. `named` are the files that its command names, its program first.
    pub fn confine(
        &self,
        spec: &mut RunSpec,
        policy: &SandboxPolicy,
        access: &WorktreeAccess,
        named: &[&str],
        trust: CodeTrust,
    ) -> io::Result<()> {
        let Toolchains { mut readable, variables: roots, links } = Toolchains::on_this_machine();
        let operator_home = env::home_dir().unwrap_or_default();
        match trust {
            CodeTrust::Trusted => self.clear().and_then(|()| self.create())?,
            CodeTrust::Untrusted => self.create().and_then(|()| fs::write(self.caches_used_marker(), ""))?,
        }
        let home = UntrustedDir::open(&self.home())?;
        links.iter().try_for_each(|(name, target)| home.link(name, target))?;
        // The agent can itself make a writable folder within another, and may have put a link on the way.
        let is_outermost = |path: &&PathBuf| policy.writable.iter().all(|it| it == *path || !path.starts_with(it));
        policy.writable.iter().filter(is_outermost).for_each(|path| drop(fs::create_dir_all(path)));
        self.link(policy.readable.iter().chain(&policy.writable).filter(|path| path.exists()), &operator_home)?;

        let program = named.first().and_then(|name| which::which(name).ok().filter(|_| !name.starts_with('.')));
        readable.extend(program.iter().flat_map(|program| installation_of(program)));
        let arguments = named.iter().flat_map(|word| [*word, word.split_once('=').unwrap_or_default().1]);
        readable.extend(arguments.map(PathBuf::from).filter(|path| path.is_absolute() && path.is_file()));
        readable.extend(CA_VARIABLES.iter().chain(&["SSL_CERT_DIR"]).filter_map(env::var_os).map(PathBuf::from));
        readable.extend(policy.readable.iter().chain(&access.readable).cloned());
        let git_config = spec.workspace.is_some().then(|| ("GIT_CONFIG_SYSTEM", access.git_config.clone()));
        let paths = roots.into_iter().chain([("HOME", self.home())]).chain(git_config);
        spec.variables.extend(paths.map(|(name, path)| (name.into(), path.display().to_string())));

        let mut hidden = [&policy.secret_files[..], &CREDENTIALS.map(|name| operator_home.join(name))].concat();
        hidden.extend([operator_home, self.daemon_home.clone()]);
        let hosts_file = self.hosts_file().filter(|_| trust == CodeTrust::Trusted);
        let mut writable = [&policy.writable[..], &[self.home(), self.caches()]].concat();
        if spec.role == RunRole::Reviewer { &mut readable } else { &mut writable }.push(spec.worktree.clone());
        spec.confinement = Some(Confinement {
            readable,
            writable,
            hidden,
            temporary: self.temporary(),
            passed_variables: policy.env.clone(),
            network: NetworkPolicy {
                listed: policy.hosts.clone(),
                learnt: self.learnt_hosts().iter().filter_map(|line| line.parse().ok()).collect(),
                allows_public_hosts: policy.allows_public_hosts,
                learning: hosts_file.map(|into| HostLearning { into, until: self.caches_used_marker() }),
                owned_ids: Some(self.folder.join("owned-ids")),
            },
        });
        Ok(())
    }

    fn temporary(&self) -> PathBuf {
        self.folder.join("tmp")
    }

    fn caches(&self) -> PathBuf {
        self.shared.as_ref().filter(|_| !self.has_own_caches).unwrap_or(&self.folder).join("caches")
    }

    /// Makes `~` lead to the caches, and to what is `granted` in the operator's home folder.
    fn link<'a>(&self, granted: impl Iterator<Item = &'a PathBuf>, operator_home: &Path) -> io::Result<()> {
        let (home, caches) = (UntrustedDir::open(&self.home())?, UntrustedDir::open(&self.caches())?);
        let cache_folder = Path::new(if cfg!(target_os = "macos") { "Library/Caches" } else { ".cache" });
        let in_cache_folder = IN_CACHE_FOLDER.split_whitespace().map(|name| cache_folder.join(name));
        let shared: Vec<PathBuf> = CACHES.split_whitespace().map(PathBuf::from).chain(in_cache_folder).collect();
        for name in shared.iter().map(PathBuf::as_path).chain(CACHE_LOCKS.map(Path::new)) {
            home.link(name, &self.caches().join(name))?;
        }
        // Errors are ignored: another session may be making the same folders just now, or may have put anything there.
        shared.iter().for_each(|name| drop(caches.make_folder(name)));
        let mut names: Vec<&Path> = granted.filter_map(|path| path.strip_prefix(operator_home).ok()).collect();
        names.retain(|name| !name.as_os_str().is_empty() && !copilotd_agent::STATE_FOLDERS.iter().any(|it| name == it));
        names.sort();
        names.dedup_by(|inner, outer| inner.starts_with(outer));
        for (name, target) in names.into_iter().map(|name| (name, operator_home.join(name))) {
            match shared.iter().any(|cache| name.starts_with(cache) && name != cache) {
                true => drop(caches.link(name, &target)),
                false => home.link(name, &target)?,
            }
        }
        Ok(())
    }
}
