use copilotd_config::Home;

use crate::failure::Result;
use crate::output;
use crate::records::Records;
use crate::selection::Selection;
use crate::view::Viewer;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub async fn execute(home: &Home, args: Args) -> Result {
    let sessions = Records::load(home).await?.sessions;
    let viewer = Viewer::new(home)?;
    if args.json {
        return output::json(&args.selection.apply(&viewer, &sessions));
    }
    args.selection.print(&viewer, &sessions);
    Ok(())
}
