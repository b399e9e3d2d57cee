use copilotd_config::Home;
use copilotd_store::mailbox::Action;

use super::{Key, request};
use crate::caller::Caller;
use crate::failure::{Failure, Result};
use crate::records::Records;

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    /// The pull request's number or URL. Without it, the session's branch says which
    number: Option<String>,
    #[command(flatten)]
    session: Key,
}

pub async fn execute(home: &Home, args: Args) -> Result {
    let Some(first) = args.number else {
        return request::send(home, None, Action::Review { pull_request: None }).await;
    };
    // `gh pr create` prints a URL, which agents pass on as it is.
    let typed = first.trim().trim_end_matches('/');
    let in_url = typed.rsplit_once("/pull/").or(typed.rsplit_once("/pulls/"));
    let number = in_url.map_or(typed.trim_start_matches('#'), |(_, number)| number).parse::<std::num::NonZeroU32>();
    let (pull_request, key) = match (number, args.session.key) {
        (Ok(number), key) => (Some(number.to_string()), key),
        (Err(_), None) if first.contains(['#', '/']) => (None, Some(first.clone())),
        (Err(_), _) => {
            let usage = "write it as `copilotd session pr 12 owner/repo#7`";
            return Err(Failure::usage(format!("`{first}` is not the number of a pull request")).hint(usage));
        }
    };
    if let Some((repo_url, _)) = in_url {
        let records = Records::load(home).await?;
        let session = Caller::detect(home).session(&records, key.as_deref())?;
        let is_beside = |url: &String| url.to_lowercase().starts_with(&format!("{}/", repo_url.to_lowercase()));
        if !session.subject.url.as_ref().is_none_or(is_beside) {
            return Err(Failure::new(format!("{first} is not in {}", session.key.repo))
                .hint("report the pull request that was opened there"));
        }
    }
    request::send(home, key, Action::Review { pull_request }).await
}
