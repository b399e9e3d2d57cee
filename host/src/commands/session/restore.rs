//! `session restore`: brings rescued work back as a branch.

use copilotd_config::Home;
use copilotd_core::{Rescue, RescueKind};
use copilotd_service::clock::relative;
use copilotd_service::queries::Queries;
use copilotd_service::{Context, Failure, Result};

use super::SessionKeyArg;
use crate::caller::Caller;
use crate::output::{Terminal, say};

const WHEN_RESCUED: &str = "work is rescued only if it was on no remote branch when its worktree was removed, \
    and is kept for `keepRescuesDays`";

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
    let rescues = copilotd_worktree::remaining_rescues(&session.rescues).await;
    let dated = |rescue: &Rescue| format!("\n  {}, saved {}", rescue.description(), relative(rescue.saved_at));
    let all: String = rescues.iter().map(dated).collect();
    let wanted = args.reference.as_deref().unwrap_or_default().trim();
    let key = &session.key;
    let (refs, folders): (Vec<&Rescue>, Vec<&Rescue>) = rescues.iter().partition(|it| it.kind == RescueKind::Ref);
    folders.iter().for_each(|folder| say(format!("Files that no branch can hold are in {}.", folder.description())));
    if refs.is_empty() && !folders.is_empty() {
        return Ok(());
    }
    let found: Vec<&Rescue> = refs.into_iter().filter(|rescue| rescue.reference.ends_with(wanted)).collect();
    let rescue = match found[..] {
        [only] => Ok(only),
        _ if rescues.is_empty() => Err(format!("{key} has no rescued work")).or_hint(WHEN_RESCUED),
        [] => {
            Err(format!("no rescue ref of {key} ends in `{wanted}`. It has:{all}")).or_hint("give --ref one of these")
        }
        _ => Err(format!("{key} has these rescue refs:{all}")).or_hint("choose one with --ref"),
    }?;
    let branch = args.branch.unwrap_or_else(|| rescue.reference.replacen(Rescue::REFS, "rescued/", 1));
    copilotd_worktree::restore(rescue, &branch).await.or_hint("--branch gives it another name")?;
    say(format!("The branch {branch} in {} has the work.", rescue.clone.display()));
    Ok(())
}
