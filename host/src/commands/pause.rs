//! `pause` and `resume`.

use copilotd_config::Home;
use copilotd_service::requests::set_paused;
use copilotd_service::{Context, Result, database};

use crate::caller::Caller;
use crate::output::say;

pub async fn execute(home: &Home, is_paused: bool) -> Result {
    Caller::detect(home).refuse_agent("pause or resume the daemon")?;
    home.create().context(home.path().display())?;
    let store = database::open(&database::locate(home).await?).await?;
    say(match (is_paused, set_paused(home, &store, is_paused).await?) {
        (true, true) => "No new run starts until `copilotd resume`. Those under way carry on.",
        (true, false) => "New runs are already paused. `copilotd resume` lets them start.",
        (false, true) => "New runs can start again.",
        (false, false) => "New runs were not paused.",
    });
    Ok(())
}
