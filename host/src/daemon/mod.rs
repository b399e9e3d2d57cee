//! Everything around the daemon's loop: building it from the config, checking before it starts, and reaching it.

mod bot_leases;
pub mod chat;
pub mod checks;
pub mod control_session;
mod doorbell;
pub mod implicit;
pub mod instance;
pub mod listen;
pub mod port;
pub mod precompile;
pub mod reload;
pub mod request;
pub mod serve;
pub mod webhooks;
pub mod wiring;
