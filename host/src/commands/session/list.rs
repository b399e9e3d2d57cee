//! `session list`.

use copilotd_config::Home;
use copilotd_core::SessionStatus;
use copilotd_service::Result;
use copilotd_service::queries::{Queries, SessionFilter};

use crate::output::sessions::print_list;
use crate::output::{Format, Terminal};

// `status` takes these too.
#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// Show only sessions with this status: waitingforapproval, pending, dispatching, running, waitingforfeedback,
    /// waitingforreview, orphaned, held (or joined), completed or failed
    #[arg(long, value_name = "STATUS", value_parser = parse_status)]
    filter: Option<SessionStatus>,
    /// Include sessions that have ended
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    pub format: Format,
}

impl Args {
    /// `limit` holds only for the text, and only without flags.
    pub fn session_filter(&self, limit: usize) -> SessionFilter {
        match self.filter {
            Some(status) => SessionFilter::WithStatus(status),
            None if self.all => SessionFilter::All,
            None => SessionFilter::Unfinished { limit: if self.format.json { usize::MAX } else { limit } },
        }
    }
}

pub async fn execute(home: &Home, args: Args) -> Result {
    let (_, list) = Queries::open_with_list(home, args.session_filter(usize::MAX), &Terminal).await?;
    args.format.print(&list.shown, |_| print_list(&list))
}

fn parse_status(typed: &str) -> std::result::Result<SessionStatus, String> {
    let wanted = typed.trim().to_lowercase().replace(['-', '_'], "").replace("joined", "held");
    let found = SessionStatus::ALL.into_iter().find(|status| status.to_string().eq_ignore_ascii_case(&wanted));
    let names = SessionStatus::ALL.map(|status| status.to_string().to_lowercase());
    found.ok_or_else(|| format!("the statuses are {}", names.join(", ")))
}
