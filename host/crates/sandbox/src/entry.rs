//! The first code inside a sandbox. It hands its listeners to the shim, and then becomes the command.
//!
//! On Linux the sandbox has a loopback interface of its own. A socket that was bound there can be served from outside, so
//! no helper process stays inside.

use std::convert::Infallible;
use std::env;
use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::Command;

use copilotd_system::{Socket, connect_socket, replace_process};

use crate::Sandbox;

/// The hidden subcommand that calls [`enter`].
pub const SUBCOMMAND: &str = "enter-sandbox";
/// Whether a sandbox has loopback addresses of its own. Elsewhere it may use the listed ones of the machine.
pub const HAS_OWN_LOOPBACK: bool = cfg!(target_os = "linux");
/// One message can carry 253 descriptors.
pub const MOST_LISTENERS: usize = 200;

/// A sandbox's way to its shim.
#[derive(Clone, Debug)]
pub struct Link {
    pub socket: PathBuf,
    /// The proxy's address, and those that are forwarded.
    pub loopback: Vec<SocketAddr>,
}

/// What the shim learns from the first connection to its socket, which comes before any of the agent's code has run.
pub struct Handover {
    /// The command's process, as the shim sees it.
    pub pid: Option<u32>,
    pub listeners: Vec<TcpListener>,
}

pub(crate) fn words(sandbox: &Sandbox, folder: &Path) -> [OsString; 5] {
    let addresses: Vec<String> = sandbox.link.iter().flat_map(|link| &link.loopback).map(ToString::to_string).collect();
    let socket = sandbox.link.as_ref().map(|link| link.socket.clone()).unwrap_or_default();
    [sandbox.program.clone().into(), SUBCOMMAND.into(), folder.into(), socket.into(), addresses.join(",").into()]
}

/// Takes the words after the subcommand, and returns only if the command could not be started.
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
    // Starting the command would have closed the connection without a word.
    started.inspect_err(|error| shim.iter_mut().for_each(|shim| drop(write!(shim, "{error}"))))
}

fn listen(address: &str) -> Option<TcpListener> {
    let warn = |error: &io::Error| eprintln!("copilotd: {address} cannot appear in the sandbox: {error}");
    TcpListener::bind(address).inspect_err(warn).ok()
}

/// Returns once the command has started. An error says why it could not be.
pub fn take_handover(mut connection: Socket) -> io::Result<Handover> {
    let handover = receive(&connection)?;
    let mut problem = String::new();
    connection.read_to_string(&mut problem)?;
    if problem.is_empty() { Ok(handover) } else { Err(io::Error::other(problem)) }
}

#[cfg(target_os = "linux")]
fn send(shim: &Socket, listeners: &[TcpListener]) -> io::Result<()> {
    use std::os::fd::AsFd;

    use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};

    let descriptors: Vec<_> = listeners.iter().map(AsFd::as_fd).collect();
    let mut space = [std::mem::MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST_LISTENERS))];
    let mut attached = SendAncillaryBuffer::new(&mut space);
    if !attached.push(SendAncillaryMessage::ScmRights(&descriptors)) {
        return Err(io::Error::other(format!("`sandbox.hosts` has more than {MOST_LISTENERS} loopback addresses")));
    }
    Ok(sendmsg(shim, &[io::IoSlice::new(b"\0")], &mut attached, SendFlags::empty()).map(drop)?)
}

#[cfg(target_os = "linux")]
fn receive(connection: &Socket) -> io::Result<Handover> {
    use rustix::net::{RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, recvmsg, sockopt};

    let mut space = [std::mem::MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST_LISTENERS))];
    let mut attached = RecvAncillaryBuffer::new(&mut space);
    recvmsg(connection, &mut [io::IoSliceMut::new(&mut [0])], &mut attached, RecvFlags::CMSG_CLOEXEC)?;
    let mut listeners = Vec::new();
    for message in attached.drain() {
        if let RecvAncillaryMessage::ScmRights(descriptors) = message {
            listeners.extend(descriptors.map(TcpListener::from));
        }
    }
    let pid = sockopt::socket_peercred(connection)?.pid.as_raw_nonzero().get().unsigned_abs();
    Ok(Handover { pid: Some(pid), listeners })
}

#[cfg(not(target_os = "linux"))]
fn send(_: &Socket, _: &[TcpListener]) -> io::Result<()> {
    Ok(())
}

#[cfg(not(target_os = "linux"))]
fn receive(_: &Socket) -> io::Result<Handover> {
    Ok(Handover { pid: None, listeners: Vec::new() })
}
