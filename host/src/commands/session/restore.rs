//! `session restore`: brings rescued work back as a branch.

use copilotd_config::Home;
use copilotd_core::Rescue;
use copilotd_service::clock::relative;
use copilotd_service::queries::Queries;
use copilotd_service::{Failure, Result};

use super::SessionKeyArg;
use crate::caller::Caller;
use crate::output::{Terminal, say};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    session: SessionKeyArg,
    /// Which of those in `session info`, or the end of its name. It is needed if there are several
    #[arg(long = "ref", value_name = "REF")]
    reference: Option<String>,
    /// The new branch. Default: one under rescued/
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
}

pub async fn execute(home: &Home, args: Args) -> Result {
    let queries = Queries::load(home, &Terminal).await?;
    let session = Caller::detect(home).session_to_change(&queries, args.session.key.as_deref())?;
    if !session.rescues.is_empty() {
        queries.require_here(session, "its clone")?;
    } else if let Some(saved) = queries.timeline(&session.id).await?.iter().rfind(|event| event.is_stray_rescue) {
        return Err(Failure::new(format!("{} has changed machines, and {}", session.key, saved.reason))
            .hint("in that clone, `git branch NAME REF` brings it back"));
    }
    let dated = |rescue: &Rescue| format!("\n  {}, saved {}", rescue.reference, relative(rescue.saved_at));
    let all: String = session.rescues.iter().map(dated).collect();
    let wanted = args.reference.as_deref().unwrap_or_default().trim();
    let rescue = match &session.rescues.iter().filter(|rescue| rescue.reference.ends_with(wanted)).collect::<Vec<_>>()[..]
    {
        [only] => *only,
        _ if session.rescues.is_empty() => {
            return Err(Failure::new(format!("{} has no rescued work", session.key))
                    .hint("work is rescued only if it was on no remote branch when its worktree was removed, and is kept for `keepRescuesDays`"));
        }
        [] => {
            return Err(Failure::new(format!("no rescue ref of {} ends in `{wanted}`. It has:{all}", session.key))
                .hint("give --ref one of these"));
        }
        _ => {
            return Err(
                Failure::new(format!("{} has these rescue refs:{all}", session.key)).hint("choose one with --ref")
            );
        }
    };
    let branch = args.branch.unwrap_or_else(|| rescue.reference.replacen(Rescue::REFS, "rescued/", 1));
    copilotd_worktree::restore(rescue, &branch)
        .await
        .map_err(|why| Failure::new(why).hint("--branch gives it another name"))?;
    say(format!("The branch {branch} in {} has the work.", rescue.clone.display()));
    Ok(())
}
