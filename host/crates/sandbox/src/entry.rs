//! The first code inside a sandbox. It hands its listeners to the shim, and then becomes the command.
//!
//! On Linux the sandbox has a loopback interface of its own. A socket that was bound there can be served from outside,
//! so no helper process stays inside.

use std::convert::Infallible;
use std::env;
use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::Command;

use copilotd_system::{LocalSocket, connect_socket, replace_process};

use crate::ProcessSandbox;

/// The hidden subcommand that calls [`enter`].
pub const SUBCOMMAND: &str = "enter-sandbox";
/// Whether a sandbox has loopback addresses of its own. If not, it may use the machine's listed addresses.
pub const HAS_OWN_LOOPBACK: bool = cfg!(target_os = "linux");
/// One message can carry 253 descriptors.
pub const MAX_LISTENERS: usize = 200;

/// The socket and addresses by which a sandbox reaches its shim.
#[derive(Clone, Debug)]
pub struct ShimLink {
    pub socket: PathBuf,
    /// The proxy's address, and the forwarded addresses.
    pub loopback: Vec<SocketAddr>,
}

/// What the shim learns from the first connection to its socket, which comes before any of the agent's code has run.
pub struct SandboxHandover {
    /// The command's process, as the shim sees it.
    pub pid: Option<u32>,
    pub listeners: Vec<TcpListener>,
}

pub(crate) fn arguments(sandbox: &ProcessSandbox, folder: &Path) -> [OsString; 5] {
    let addresses: Vec<String> = sandbox.link.iter().flat_map(|link| &link.loopback).map(ToString::to_string).collect();
    let socket = sandbox.link.as_ref().map(|link| link.socket.clone()).unwrap_or_default();
    [sandbox.program.clone().into(), SUBCOMMAND.into(), folder.into(), socket.into(), addresses.join(",").into()]
}

/// Takes the arguments after the subcommand, and returns only if the command could not be started.
pub fn enter(words: &[OsString]) -> io::Result<Infallible> {
    let [folder, socket, addresses, program, args @ ..] = words else { return Err(io::ErrorKind::InvalidInput.into()) };
    #[cfg(target_os = "linux")]
    crate::syscalls::restrict()?;
    let mut shim = (!socket.is_empty()).then(|| connect_socket(Path::new(socket))).transpose()?;
    let started = (|| {
        if let Some(shim) = &shim {
            let addresses = addresses.to_string_lossy();
            let addresses = addresses.split_terminator(',').filter(|_| HAS_OWN_LOOPBACK);
            send(shim, &addresses.filter_map(listen).collect::<Vec<_>>())?;
        }
        env::set_current_dir(folder)?;
        let mut command = Command::new(program);
        command.args(args);
        replace_process(command)
    })();
    // A successful start closes the connection in silence, so any text tells the shim of a failure.
    started.inspect_err(|error| shim.iter_mut().for_each(|shim| drop(write!(shim, "{error}"))))
}

fn listen(address: &str) -> Option<TcpListener> {
    let warn = |error: &io::Error| eprintln!("copilotd: {address} cannot appear in the sandbox: {error}");
    TcpListener::bind(address).inspect_err(warn).ok()
}

/// Returns once the command has started, or with the reason why it could not.
pub fn take_handover(mut connection: LocalSocket) -> io::Result<SandboxHandover> {
    let handover = receive(&connection)?;
    let mut problem = String::new();
    connection.read_to_string(&mut problem)?;
    if problem.is_empty() { Ok(handover) } else { Err(io::Error::other(problem)) }
}

#[cfg(target_os = "linux")]
fn send(shim: &LocalSocket, listeners: &[TcpListener]) -> io::Result<()> {
    use std::os::fd::AsFd;

    use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};

    let descriptors: Vec<_> = listeners.iter().map(AsFd::as_fd).collect();
    let mut space = [std::mem::MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_LISTENERS))];
    let mut attached = SendAncillaryBuffer::new(&mut space);
    if !attached.push(SendAncillaryMessage::ScmRights(&descriptors)) {
        return Err(io::Error::other(format!("`sandbox.hosts` has more than {MAX_LISTENERS} loopback addresses")));
    }
    Ok(sendmsg(shim, &[io::IoSlice::new(b"\0")], &mut attached, SendFlags::empty()).map(drop)?)
}

#[cfg(target_os = "linux")]
fn receive(connection: &LocalSocket) -> io::Result<SandboxHandover> {
    use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg, sockopt};

    let mut space = [std::mem::MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MAX_LISTENERS))];
    let mut attached = RecvAncillaryBuffer::new(&mut space);
    recvmsg(connection, &mut [io::IoSliceMut::new(&mut [0])], &mut attached, RecvFlags::CMSG_CLOEXEC)?;
    let mut listeners = Vec::new();
    for message in attached.drain() {
        if let RecvAncillaryMessage::ScmRights(descriptors) = message {
            listeners.extend(descriptors.map(TcpListener::from));
        }
    }
    let pid = sockopt::socket_peercred(connection)?.pid.as_raw_nonzero().get().unsigned_abs();
    Ok(SandboxHandover { pid: Some(pid), listeners })
}

#[cfg(not(target_os = "linux"))]
fn send(_: &LocalSocket, _: &[TcpListener]) -> io::Result<()> {
    Ok(())
}

#[cfg(not(target_os = "linux"))]
fn receive(_: &LocalSocket) -> io::Result<SandboxHandover> {
    Ok(SandboxHandover { pid: None, listeners: Vec::new() })
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::os::unix::net::UnixListener;

    use super::*;

    #[test]
    fn the_shim_gets_the_listeners_and_then_hears_why_the_command_did_not_start() {
        let scratch = tempfile::tempdir().unwrap();
        let (socket, missing) = (scratch.path().join("socket"), scratch.path().join("missing"));
        let shim = UnixListener::bind(&socket).unwrap();
        shim.set_nonblocking(true).unwrap();
        let words = [missing.into(), socket.into(), "127.0.0.1:0".into(), "agent".into()];
        // The thread keeps the filter of system calls from the other tests.
        let Err(error) = std::thread::spawn(move || enter(&words)).join().unwrap();
        let mut connection = shim.accept().unwrap().0;
        let SandboxHandover { pid, listeners } = receive(&connection).unwrap();
        assert_eq!((pid, listeners.len()), (Some(std::process::id()), 1));
        assert_eq!(io::read_to_string(&mut connection).unwrap(), error.to_string());
    }
}
