//! Sends a command's request to the daemon, and says what came of it.

use std::time::Duration;

use copilotd_config::Home;
use copilotd_core::markdown::as_seen;
use copilotd_core::text::{one_line, visible};
use copilotd_core::{Approval, Review, RunId, Session};
use copilotd_service::clock::wait_for;
use copilotd_service::daemon::wiring;
use copilotd_service::queries::Queries;
use copilotd_service::requests::{deliver, leave_in_mailbox};
use copilotd_service::{Failure, Result};
use copilotd_store::mailbox::RequestAction;

use crate::caller::Caller;
use crate::output::{self, Terminal, ask, paragraph, say};

const QUEUED: &str = "The request is queued, and takes effect when the daemon gets to it.";
const HOLD_TIMEOUT: Duration = Duration::from_secs(60);

pub async fn send(home: &Home, key: Option<String>, action: RequestAction) -> Result {
    use RequestAction::{Comment, Complete, CreatePullRequest, Plan, Review, Split, Verdict};
    let caller = Caller::detect(home);
    let ends_run = matches!(
        action,
        Comment { .. } | Review { .. } | CreatePullRequest { .. } | Plan { .. } | Split { .. } | Verdict(_) | Complete
    );
    let outcome = match (caller.queries_for_signal(home, key.as_deref()).await?, caller.run()) {
        (Some(ref queries), None)
            if action == RequestAction::Reset
                && let Some(damaged) = key.as_ref().and_then(|key| queries.find_damaged(key)) =>
        {
            match deliver(queries, &damaged.id, None, action).await? {
                true => format!("{} starts afresh if it still matches a rule.", damaged.short_key),
                false => QUEUED.into(),
            }
        }
        (Some(queries), run) => {
            send_to(&queries, caller.session_to_change(&queries, key.as_deref())?, run, action).await?
        }
        (None, run) => {
            run.iter().try_for_each(|run| leave_in_mailbox(home, run, action.clone())).map(|()| QUEUED.into())?
        }
    };
    let mut next_step = "";
    if ends_run && matches!(caller, Caller::Agent { .. }) {
        next_step = " This run is over: stop now.";
        // Without the mark the agent would only be reminded to signal.
        let _ = caller.run().map(|run| wiring::runner(home).map(|runner| runner.record_signal(&run)));
    }
    say(format!("{outcome}{next_step}"));
    Ok(())
}

async fn send_to(queries: &Queries, session: &Session, from: Option<RunId>, action: RequestAction) -> Result<String> {
    let key = &session.key;
    let result = match (&action, session.ending()) {
        (RequestAction::Reset, _) => "is queued to start again",
        (RequestAction::Dismiss, _) => "is dismissed",
        (RequestAction::Hold, _) => "is on hold",
        (RequestAction::Release, _) => "is no longer on hold",
        (RequestAction::Approve(_), None) => "is approved as it was shown; an edit since then needs approval again",
        (RequestAction::ApproveProposal(_), None) => "goes on as it proposed",
        (RequestAction::Plan { .. } | RequestAction::Split { .. }, None) => "now waits for an approval",
        (RequestAction::Verdict(_), None) => "has your verdict",
        (RequestAction::Tell { .. } | RequestAction::Say { .. } | RequestAction::TakeFeedback, None) => {
            "gets it as feedback"
        }
        (RequestAction::Push(_), None) => "is pushed",
        (RequestAction::Complete, None) if from.is_some() && session.has_own_review() => {
            "goes on waiting for its review"
        }
        (RequestAction::Complete, None) => "is complete",
        (RequestAction::Comment { .. }, None) => "now waits for a reply to the comment",
        (RequestAction::Reply { .. }, None) => "gets the comment in the daemon's name, which wakes nobody",
        (RequestAction::Review { .. } | RequestAction::CreatePullRequest { .. }, None) => "now waits for a review",
        (RequestAction::Complete, Some(_)) => return Ok(format!("{key} is already {}.", session.status())),
        (_, Some(ending)) => {
            return Err(Failure::new(format!("{key} is already {}: {}", session.status(), ending.reason))
                .hint(format!("the operator can start it again with `copilotd session reset {}`", key.for_shell())));
        }
    };
    let is_new_review = matches!(action, RequestAction::CreatePullRequest { .. });
    let is_hand_in = is_new_review || matches!(action, RequestAction::Review { .. });
    let is_decided = deliver(queries, &session.id, from, action).await?;
    if is_decided
        && is_hand_in
        && let Some(now) = queries.reread(&session.id).await.ok().flatten()
    {
        match (now.candidate(), &now.review) {
            (Some(candidate), _) => {
                return Ok(format!("{key} has handed in {:.10}, which is checked next.", candidate.commit));
            }
            (None, Some(Review::PullRequest { id, url })) if is_new_review => {
                say(url.clone().unwrap_or(format!("Pull request {id}")))
            }
            _ => {}
        }
    }
    Ok(if is_decided { format!("{key} {result}.") } else { QUEUED.into() })
}

/// Returns only once the worktree is free.
pub async fn hold(home: &Home, key: Option<String>) -> Result {
    let caller = Caller::detect(home);
    caller.refuse_agent("hold a session")?;
    let queries = Queries::load(home, &Terminal).await?;
    let session = caller.session(&queries, key.as_deref())?;
    let key = &session.key;
    if !deliver(&queries, &session.id, None, RequestAction::Hold).await? {
        say(QUEUED);
        if session.live_run().is_some() {
            say("Until then its agent may be at work. With no daemon, `copilotd stop` ends all runs.");
        }
        if session.worktree.is_lent {
            say("Run no git in its worktree before then: it has the agent's settings, which can run commands.");
        }
        return Ok(());
    }
    let freed = wait_for(HOLD_TIMEOUT, async || {
        let now = queries.reread(&session.id).await?;
        Result::Ok(now.filter(|session| session.live_run().is_none() && session.pending_work().is_none()))
    });
    let freed = freed.await?.ok_or_else(|| {
        Failure::new(format!("{key} is on hold, but its worktree is not yet safe to work in"))
            .hint(format!("`copilotd session info {}` shows why", key.for_shell()))
    })?;
    say(match freed.checkout.on_disk() {
        Some(workspace) => {
            let machine = queries.other_machine(&freed).map(|name| format!(" on {name}")).unwrap_or_default();
            format!("{key} is on hold. Its worktree{machine} is yours: {}", workspace.path.display())
        }
        None => format!("{key} is on hold. It has no worktree."),
    });
    say(format!("Hand it back with `copilotd session release {}`.", key.for_shell()));
    Ok(())
}

/// Shows an outsider's subject or a proposal, and approves exactly that text.
pub async fn approve(home: &Home, key: Option<String>, yes: bool) -> Result {
    let caller = Caller::detect(home);
    caller.require_operator("approve a session")?;
    let queries = Queries::load(home, &Terminal).await?;
    let session = caller.session(&queries, key.as_deref())?;
    if let Some(proposal) = session.proposal().filter(|_| session.task.missing_approval.is_none()) {
        return super::plan::approve(home, key, proposal, yes).await;
    }
    let subject = &session.subject;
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
    paragraph(2, visible(&as_seen(&subject.body)).trim());
    say("");
    if !(yes || ask::confirm("Give this to an agent that has your rights?", false)?) {
        return Err(Failure::new("it was not approved"));
    }
    send(home, key, RequestAction::Approve(approval)).await
}
