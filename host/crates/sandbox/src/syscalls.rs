//! Shuts the ways out that namespaces leave open: the session's kernel keyring, and sockets to a virtual machine's
//! host.

use std::io;

use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

/// The same calls have a second number under x86-64's x32 convention.
const X32: i64 = 0x4000_0000;

pub fn restrict() -> io::Result<()> {
    let filter = || -> Result<(), seccompiler::Error> {
        let is_vsock = SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Eq, libc::AF_VSOCK as u64)?;
        // io_uring can open a socket without calling `socket`.
        let always = [libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key, libc::SYS_io_uring_setup];
        let rules = always.map(|call| (call, Vec::new())).into_iter();
        let rules = rules.chain([(libc::SYS_socket, vec![SeccompRule::new(vec![is_vsock])?])]);
        let rules = rules.flat_map(|(call, rules)| [(call, rules.clone()), (call | X32, rules)]).collect();
        let refusal = SeccompAction::Errno(libc::ENOSYS as u32);
        let filter = SeccompFilter::new(rules, SeccompAction::Allow, refusal, std::env::consts::ARCH.try_into()?)?;
        seccompiler::apply_filter(&BpfProgram::try_from(filter)?)
    };
    filter().map_err(io::Error::other)
}
