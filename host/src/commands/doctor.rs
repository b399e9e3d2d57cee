//! `doctor`: prints the result of every check.

use copilotd_config::Home;
use copilotd_service::doctor::diagnose;
use copilotd_service::{Failure, Result};

use crate::output;
use crate::output::diagnostics::print_diagnostics;

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn execute(home: &Home, args: Args) -> Result {
    let diagnostics = diagnose(home).await;
    output::json_or(args.json, &diagnostics, print_diagnostics)?;
    match diagnostics.errors() {
        0 => Ok(()),
        errors => Err(Failure::new(format!("{errors} of the checks failed"))),
    }
}
