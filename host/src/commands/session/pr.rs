use copilotd_config::Home;
use copilotd_store::mailbox::Action;

use super::{Key, request};
use crate::failure::{Failure, Result};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// The pull request's number or URL. Without it, the session's branch says which
    number: Option<String>,
    #[command(flatten)]
    session: Key,
}

pub async fn execute(home: &Home, args: Args) -> Result {
    let (pull_request, key) = match (args.number, args.session.key) {
        (None, key) => (None, key),
        (Some(first), key) => match (number_in(&first), key) {
            (Some(number), key) => (Some(number.to_string()), key),
            (None, None) if first.contains(['#', '/']) => (None, Some(first)),
            (None, _) => {
                let usage = "write it as `copilotd session pr 12 owner/repo#7`";
                return Err(Failure::usage(format!("`{first}` is not the number of a pull request")).hint(usage));
            }
        },
    };
    request::send(home, key, Action::Review { pull_request }).await
}

/// `gh pr create` prints a URL, which agents pass on as it is.
fn number_in(typed: &str) -> Option<std::num::NonZeroU32> {
    let typed = typed.trim().trim_end_matches('/');
    let in_url = typed.rsplit_once("/pull/").or(typed.rsplit_once("/pulls/")).map(|(_, number)| number);
    in_url.unwrap_or(typed.trim_start_matches('#')).parse().ok()
}
