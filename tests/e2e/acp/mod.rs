//! Agents over the Agent Client Protocol.

#[cfg(unix)]
mod protocol;
mod real;
