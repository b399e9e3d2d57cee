//! Sets up a run's boundary: its socket, its proxy, its environment and its sandbox.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::path::PathBuf;
use std::process::Command;
use std::sync::mpsc::{self, Receiver};
use std::{env, io, thread};

use copilotd_agent::ModelEndpoint;
use copilotd_config::Home;
use copilotd_sandbox::entry::{HAS_OWN_LOOPBACK, ShimLink, take_handover};
use copilotd_sandbox::{CA_VARIABLES, ProcessSandbox, inherited_environment};
use copilotd_system::bind_socket;
use portable_pty::CommandBuilder;

use crate::folder::RunFolder;
use crate::proxy::Proxy;
use crate::spec::{Confinement, RunRole, RunSpec};
use crate::{RUN_VARIABLE, SESSION_VARIABLE, USAGE_VARIABLE, socket};

/// Nobody is there to answer a prompt, close an editor or look at a browser.
pub const UNATTENDED_VARIABLES: [(&str, &str); 5] = [
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_EDITOR", "true"),
    ("GH_PROMPT_DISABLED", "1"),
    ("BROWSER", "true"),
    ("GH_BROWSER", "true"),
];
/// The proxy's port on a sandbox's own loopback. No well-known server has it, and the kernel hands out higher ones.
const PROXY_PORT: u16 = 28128;

/// Reports that the confined command has started, with its process id if that differs from the outer command's.
pub type InnerStart = Receiver<io::Result<Option<u32>>>;

/// The command that starts a run within its boundary.
pub struct RunBoundary {
    argv: Vec<OsString>,
    variables: BTreeMap<OsString, OsString>,
    worktree: PathBuf,
    pub inner_start: Option<InnerStart>,
}

impl RunBoundary {
    /// The socket and the proxy are served from now until this process ends.
    pub fn open(spec: &RunSpec, folder: &RunFolder, endpoints: Vec<ModelEndpoint>) -> io::Result<Self> {
        let (listener, confinement) = (bind_socket(&folder.socket())?, spec.confinement.as_ref());
        let mut variables = environment(spec, folder)?;
        let mut argv: Vec<OsString> = [&spec.program].into_iter().chain(&spec.args).map(OsString::from).collect();
        if let Some(client) = &spec.client {
            argv.splice(..0, [spec.copilotd.clone().into()].into_iter().chain(client.iter().map(OsString::from)));
        }
        let (mut proxy, mut listeners) = (None, Vec::new());
        if confinement.is_some() || !endpoints.is_empty() {
            let proxy = proxy.insert(Proxy::new(confinement.map(|it| it.network.clone()), endpoints, folder.clone())?);
            let mut loopback = proxy.forwarded();
            if confinement.is_some() && HAS_OWN_LOOPBACK {
                let addresses = (PROXY_PORT..).map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port)));
                proxy.address = addresses.take(1000).find(|it| !loopback.contains(it)).unwrap_or(proxy.address);
            } else {
                listeners.push(TcpListener::bind(proxy.address)?);
                proxy.address = listeners[0].local_addr()?;
                loopback.retain(|address| !proxy.is_model_at(address));
            }
            variables.extend(proxy_variables(proxy, listeners.is_empty())?);
            if let Some(confinement) = confinement {
                loopback.push(proxy.address);
                let sandbox = sandbox(spec, confinement, folder, ShimLink { socket: folder.socket(), loopback });
                variables.insert("TMPDIR".into(), sandbox.temporary_inside().into());
                argv = sandbox.wrap(&spec.worktree, argv)?;
            }
        }
        let (on_start, inner_start) = mpsc::channel();
        let (relay, is_confined) = (socket::relay_command(spec, folder), confinement.is_some());
        thread::spawn(move || {
            let start = || -> io::Result<Option<u32>> {
                let handover = is_confined.then(|| take_handover(listener.accept()?.0)).transpose()?;
                let (pid, inside) = handover.map(|it| (it.pid, it.listeners)).unwrap_or_default();
                listeners.extend(inside);
                proxy.map_or(Ok(()), |proxy| proxy.start(listeners)).map(|()| pid)
            };
            let _ = on_start.send(start());
            socket::serve(listener, relay);
        });
        Ok(Self { argv, variables, worktree: spec.worktree.clone(), inner_start: is_confined.then_some(inner_start) })
    }

    pub fn command(&self) -> Command {
        let mut command = copilotd_system::command(&self.argv[0].to_string_lossy());
        command.args(&self.argv[1..]).current_dir(&self.worktree).env_clear().envs(&self.variables);
        command
    }

    pub fn terminal_command(&self) -> io::Result<CommandBuilder> {
        // For a missing folder, portable-pty would start the agent in the user's home folder instead.
        self.worktree.read_dir()?;
        let found = self.command();
        if copilotd_system::is_batch_file(found.get_program().as_ref()) {
            return Err(io::Error::other(
                "on a terminal, a batch file would read a title as commands; install it with npm",
            ));
        }
        let mut command = CommandBuilder::new(found.get_program());
        command.args(found.get_args());
        command.cwd(&self.worktree);
        command.env_clear();
        self.variables.iter().for_each(|(name, value)| command.env(name, value));
        command.env("TERM", "xterm-256color");
        Ok(command)
    }
}

fn sandbox(spec: &RunSpec, confinement: &Confinement, folder: &RunFolder, link: ShimLink) -> ProcessSandbox {
    ProcessSandbox {
        program: spec.copilotd.clone(),
        readable: [&confinement.readable[..], &[folder.given()]].concat(),
        writable: [&confinement.writable[..], &[folder.output()]].concat(),
        pinned: spec
            .workspace
            .iter()
            .filter(|_| spec.role != RunRole::Reviewer)
            .map(|it| it.path.join(".git"))
            .collect(),
        hidden: confinement.hidden.clone(),
        temporary: Some(confinement.temporary.clone()),
        link: Some(link),
        is_tied_to_caller: spec.role == RunRole::Trial,
    }
}

fn environment(spec: &RunSpec, folder: &RunFolder) -> io::Result<BTreeMap<OsString, OsString>> {
    let inherited = match &spec.confinement {
        Some(confinement) => inherited_environment(&confinement.passed_variables),
        None => env::vars_os().collect(),
    };
    let is_named =
        |name: &OsString, wanted: &str| if cfg!(windows) { name.eq_ignore_ascii_case(wanted) } else { name == wanted };
    let left_out = || spec.secret_variables.iter().map(String::as_str).chain(["PATH", SESSION_VARIABLE]);
    let inherited = inherited.into_iter().filter(|(name, _)| !left_out().any(|unwanted| is_named(name, unwanted)));
    // On Windows the link in `bin` would stay the old program through an update.
    let installed = spec.copilotd.parent().filter(|_| cfg!(windows)).map(PathBuf::from);
    let path = env::var_os("PATH").unwrap_or_default();
    let path = env::join_paths(installed.into_iter().chain([folder.bin()]).chain(env::split_paths(&path)));
    let own = [
        ("PATH", path.map_err(io::Error::other)?),
        ("PWD", spec.worktree.clone().into()),
        (Home::VARIABLE, spec.home.clone().into()),
        (RUN_VARIABLE, spec.run.clone().into()),
        (socket::VARIABLE, folder.socket().into()),
        (USAGE_VARIABLE, folder.usage_file().into()),
    ];
    let key = spec.session_key.iter().filter(|_| spec.role.is_of_session()).map(|key| (SESSION_VARIABLE, key.into()));
    let own = own.into_iter().chain(key).chain(UNATTENDED_VARIABLES.map(|(name, value)| (name, value.into())));
    let added = spec.variables.iter().map(|(name, value)| (name.into(), value.into()));
    Ok(inherited.chain(own.map(|(name, value)| (name.into(), value))).chain(added).collect())
}

fn proxy_variables(proxy: &Proxy, has_own_loopback: bool) -> io::Result<Vec<(OsString, OsString)>> {
    // On the machine's own loopback, only the proxy can put the key into a request for a model that is there.
    let has_local_model = proxy.forwarded().iter().any(|address| proxy.is_model_at(address));
    let direct = if has_local_model && !has_own_loopback { "" } else { "localhost,127.0.0.1,::1" };
    let address = format!("http://{}", proxy.address);
    let mut variables = vec![("NODE_USE_ENV_PROXY".into(), "1".into())];
    let names = [("HTTP_PROXY", &*address), ("HTTPS_PROXY", &address), ("ALL_PROXY", &address), ("NO_PROXY", direct)];
    for (name, value) in names {
        variables.extend([(name.into(), value.into()), (name.to_lowercase().into(), value.into())]);
    }
    if let Some(bundle) = proxy.write_certificates()? {
        variables.extend(CA_VARIABLES.map(|name| (name.into(), bundle.clone().into())));
    }
    Ok(variables)
}
