//! Everything around the daemon's loop: building it from the config, checking before it starts, and reaching it.

pub mod chat;
pub mod checks;
pub mod control_session;
pub mod implicit;
pub mod instance;
pub mod listen;
pub mod precompile;
pub mod wiring;
