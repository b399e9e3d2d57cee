use copilotd_config::Home;

use crate::failure::Result;
use crate::output;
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
    let (records, listing) = args.selection.read(home, usize::MAX).await?;
    let viewer = Viewer::new(home, records.brakes().await?)?;
    if args.json {
        return output::json(&listing.views(&viewer));
    }
    listing.print(&viewer);
    Ok(())
}
