//! `session approve`: shows an outsider's subject, and approves exactly that text.

use copilotd_config::Home;
use copilotd_core::Approval;
use copilotd_core::text::{as_rendered, one_line, visible};
use copilotd_service::queries::Queries;
use copilotd_service::{Failure, Result};
use copilotd_store::mailbox::RequestAction;

use super::{SessionKeyArg, request};
use crate::caller::Caller;
use crate::output::{self, Terminal, ask, paragraph, say};

#[derive(clap::Args)]
#[group(skip)]
pub struct Args {
    #[command(flatten)]
    session: SessionKeyArg,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

pub async fn execute(home: &Home, args: Args) -> Result {
    let caller = Caller::detect(home);
    caller.require_operator("approve a session")?;
    let queries = Queries::load(home, &Terminal).await?;
    let subject = &caller.session(&queries, args.session.key.as_deref())?.subject;
    let approval = Approval::of(subject, "the operator".into());
    let author = subject.author.as_ref().map_or("a deleted account", |author| &author.login);
    let rows = [
        ("Title", Some(one_line(&subject.title, 1000))),
        ("By", Some(author.into())),
        ("URL", subject.url.clone()),
        ("Fork's head", approval.head.clone()),
    ];
    output::fields(0, rows.into_iter().filter_map(|(name, value)| Some((name, value?))));
    say("");
    paragraph(2, visible(&as_rendered(&subject.body)).trim());
    say("");
    if !(args.yes || ask::confirm("Give this to an agent that has your rights?", false)?) {
        return Err(Failure::new("it was not approved"));
    }
    request::send(home, args.session.key, RequestAction::Approve(approval)).await
}
