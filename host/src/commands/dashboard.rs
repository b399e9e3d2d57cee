//! `dashboard`: opens the daemon's page with a link that works once.

use copilotd_config::Home;
use copilotd_service::daemon::DaemonInfo;
use copilotd_service::{Context, Result, dashboard};

use crate::caller::Caller;
use crate::output::{self, say, warn};

#[derive(clap::Args)]
pub struct Args {
    /// Only print the link, which lets one browser in
    #[arg(long, visible_alias = "no-open")]
    print: bool,
    /// Print JSON, and open nothing
    #[arg(long)]
    json: bool,
}

pub fn execute(home: &Home, args: Args) -> Result {
    Caller::detect(home).require_operator("open the dashboard")?;
    let info = DaemonInfo::read(home).ok_or("the daemon serves the dashboard, and is not running");
    let address = info.or_hint("start it with `copilotd start`")?.dashboard.ok_or("this daemon serves no dashboard");
    let address = address.or_hint("set `dashboard.enabled` to true; `run --once` and `chat run` serve none")?;
    let token = dashboard::token(home)?;
    let url = dashboard::login_link(address, &token);
    if args.json {
        return output::json(&serde_json::json!({ "url": url, "address": address, "token": token }));
    }
    say(&url);
    if !args.print && open::that_detached(&url).is_err() {
        warn("no browser could be opened; paste that link into one");
    }
    Ok(())
}
