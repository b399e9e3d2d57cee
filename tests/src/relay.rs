//! Passes connections on to a real server. It counts the requests to its API, and can play an outage.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread;

pub struct Relay {
    pub address: SocketAddr,
    state: Arc<State>,
}

#[derive(Default)]
struct State {
    requests: AtomicUsize,
    is_down: AtomicBool,
}

impl Relay {
    pub fn to(server: String) -> Relay {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Relay { address: listener.local_addr().unwrap(), state: Arc::default() };
        let state = relay.state.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (server, state) = (TcpStream::connect(&server).unwrap(), state.clone());
                let (mut from, mut to) = (server.try_clone().unwrap(), client.try_clone().unwrap());
                thread::spawn(move || io::copy(&mut from, &mut to).and_then(|_| to.shutdown(Shutdown::Both)));
                thread::spawn(move || {
                    let _ = pass_requests(&client, &server, &state);
                    [client, server].map(|stream| stream.shutdown(Shutdown::Both))
                });
            }
        });
        relay
    }

    /// Those that met an outage count too.
    pub fn requests(&self) -> usize {
        self.state.requests.load(Relaxed)
    }

    /// While it is down, it hangs up on each request.
    pub fn set_down(&self, is_down: bool) {
        self.state.is_down.store(is_down, Relaxed);
    }
}

/// A client waits for each answer, so a request begins with a read.
fn pass_requests(mut client: &TcpStream, mut server: &TcpStream, state: &State) -> io::Result<()> {
    let mut buffer = vec![0; 64 << 10];
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    while let length @ 1.. = client.read(&mut buffer)? {
        let target = buffer[..length].split(|byte| *byte == b' ').nth(1).unwrap_or_default();
        state.requests.fetch_add(usize::from(target.starts_with(b"/api/")), Relaxed);
        if state.is_down.load(Relaxed) {
            break;
        }
        server.write_all(&buffer[..length])?;
    }
    Ok(())
}
