//! Passes connections on to a real server, and counts the requests to its API.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

pub struct Relay {
    pub address: SocketAddr,
    requests: Arc<AtomicUsize>,
}

impl Relay {
    pub fn to(server: String) -> Relay {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Relay { address: listener.local_addr().unwrap(), requests: Arc::default() };
        let requests = relay.requests.clone();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let (server, requests) = (TcpStream::connect(&server).unwrap(), requests.clone());
                let (mut from, mut to) = (server.try_clone().unwrap(), client.try_clone().unwrap());
                thread::spawn(move || io::copy(&mut from, &mut to).and_then(|_| to.shutdown(Shutdown::Both)));
                thread::spawn(move || pass_requests(client, server, &requests));
            }
        });
        relay
    }

    pub fn requests(&self) -> usize {
        self.requests.load(Ordering::Relaxed)
    }
}

/// A client waits for each answer, so a request begins with a read.
fn pass_requests(mut client: TcpStream, mut server: TcpStream, requests: &AtomicUsize) -> io::Result<()> {
    let mut buffer = vec![0; 64 << 10];
    client.set_nodelay(true).and(server.set_nodelay(true))?;
    while let length @ 1.. = client.read(&mut buffer)? {
        let target = buffer[..length].split(|byte| *byte == b' ').nth(1).unwrap_or_default();
        requests.fetch_add(usize::from(target.starts_with(b"/api/")), Ordering::Relaxed);
        server.write_all(&buffer[..length])?;
    }
    server.shutdown(Shutdown::Both)
}
