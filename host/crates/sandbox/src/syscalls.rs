//! Shuts the ways out that namespaces leave open: the session's kernel keyring, and sockets to a virtual machine's
//! host.

use std::io;

use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

/// The same calls have a second number under x86-64's x32 convention.
const X32: i64 = 0x4000_0000;

/// Restricts the calling thread, and all that it starts.
pub fn restrict() -> io::Result<()> {
    filter().and_then(|filter| seccompiler::apply_filter(&filter)).map_err(io::Error::other)
}

fn filter() -> Result<BpfProgram, seccompiler::Error> {
    let is_vsock = SeccompCondition::new(0, SeccompCmpArgLen::Dword, SeccompCmpOp::Eq, libc::AF_VSOCK as u64)?;
    // io_uring can open a socket without calling `socket`.
    let always = [libc::SYS_keyctl, libc::SYS_add_key, libc::SYS_request_key, libc::SYS_io_uring_setup];
    let rules = always.map(|call| (call, Vec::new())).into_iter();
    let rules = rules.chain([(libc::SYS_socket, vec![SeccompRule::new(vec![is_vsock])?])]);
    let rules = rules.flat_map(|(call, rules)| [(call, rules.clone()), (X32 + call, rules)]).collect();
    let refusal = SeccompAction::Errno(libc::ENOSYS as u32);
    Ok(SeccompFilter::new(rules, SeccompAction::Allow, refusal, std::env::consts::ARCH.try_into()?)?.try_into()?)
}

#[cfg(test)]
mod tests {
    use rustix::io::Errno;
    use rustix::net::{AddressFamily, SocketType, socket};

    use super::*;

    #[test]
    fn a_socket_to_the_host_of_a_virtual_machine_cannot_be_made_and_others_can() {
        let restricted = std::thread::spawn(|| {
            restrict().unwrap();
            [AddressFamily::VSOCK, AddressFamily::UNIX].map(|family| socket(family, SocketType::STREAM, None).err())
        });
        assert_eq!(restricted.join().unwrap(), [Some(Errno::NOSYS), None]);
    }

    #[test]
    fn the_keyring_is_filtered_under_both_of_its_numbers() {
        let (filter, call) = (filter().unwrap(), libc::SYS_keyctl as u32);
        assert!([call, call | 1 << 30].iter().all(|number| filter.iter().any(|step| step.k == *number)));
    }
}
