//! Every line here is only a string that is classified. Nothing is run.

// On Windows every shell line is unclear.
#![cfg(unix)]

mod cases;
mod delegation;
mod files;
mod home;
mod properties;
mod remembering;
mod shell;
mod syntax;
