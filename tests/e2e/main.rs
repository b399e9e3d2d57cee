//! End-to-end tests: the real binary and the real components, against stand-in servers and real git repositories.

mod bad_input;
mod commands;
mod feedback;
mod git_setups;
mod local;
mod outages;
mod real;
mod rescue;
mod restarts;
mod story;
mod support;
