//! Every line here is only a string that is classified. Nothing is run.

mod cases;
mod delegation;
mod files;
mod home;
mod properties;
mod remembering;
mod shell;
mod syntax;
