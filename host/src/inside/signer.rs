//! Plays gpg for git. Whatever kind of key the operator has, the signature is made outside.

use std::env;
use std::io::{self, Read};

use copilotd_runner::socket::SocketCall;
use copilotd_service::{Context, Failure, Result};

use super::ask;

pub fn sign() -> Result {
    if !env::args().any(|arg| arg == "-bsau") {
        return Err(Failure::new("signatures cannot be checked within a run"));
    }
    let mut commit = Vec::new();
    io::stdin().read_to_end(&mut commit).context("the commit cannot be read")?;
    println!("{}", ask(&SocketCall::Sign { commit }).context("the commit cannot be signed")?.map_err(Failure::new)?);
    // Git looks for this line.
    eprintln!("\n[GNUPG:] SIG_CREATED ");
    Ok(())
}
