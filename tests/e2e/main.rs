//! End-to-end tests: the real binary and the real components, against stand-in servers and real git repositories.

mod bad_input;
mod commands;
mod control;
mod feedback;
mod git_setups;
mod init;
mod inspecting;
mod local;
mod logs;
mod outages;
mod pull_requests;
mod reactions;
mod real;
mod real_terminal;
mod remote;
mod rescue;
mod restarts;
mod reviews;
mod rules;
mod story;
mod support;
mod switching;
