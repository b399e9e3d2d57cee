use copilotd_config::Home;

use crate::caller::Caller;
use crate::daemon::request::set_paused;
use crate::failure::Result;
use crate::output::say;

pub async fn execute(home: &Home, is_paused: bool) -> Result {
    Caller::detect(home).refuse_agent("pause or resume the daemon")?;
    say(match (is_paused, set_paused(home, is_paused).await?) {
        (true, true) => "No new run starts until `copilotd resume`. Those under way carry on.",
        (true, false) => "New runs are already paused. `copilotd resume` lets them start.",
        (false, true) => "New runs can start again.",
        (false, false) => "New runs were not paused.",
    });
    Ok(())
}
