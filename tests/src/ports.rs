//! Ports for real servers, which bind one only some time after it was chosen.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering};

/// Below those that the system hands out, one of which another test could get meanwhile.
const PORTS: Range<u32> = 20_000..32_768;
/// Keeps processes that run at once from trying the same ports.
const PORTS_A_PROCESS: u32 = 101;

/// A free address on loopback. No two calls get the same.
pub fn free_address() -> SocketAddr {
    static TRIED: AtomicU32 = AtomicU32::new(0);
    let bind_next = |_| {
        let position =
            std::process::id().wrapping_mul(PORTS_A_PROCESS).wrapping_add(TRIED.fetch_add(1, Ordering::Relaxed));
        TcpListener::bind((Ipv4Addr::LOCALHOST, (PORTS.start + position % (PORTS.end - PORTS.start)) as u16)).ok()
    };
    PORTS.into_iter().find_map(bind_next).expect("find a free port").local_addr().unwrap()
}
