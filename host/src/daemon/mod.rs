//! Everything around the daemon's loop: building it from the config, checking before it starts, and reaching it.

pub mod checks;
pub mod control;
mod implicit;
pub mod listen;
pub mod wiring;
