//! Sessions written straight into the store, since playing thousands through would take hours.

use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use copilotd_core::{
    Actor, AgentConversation, ReactionState, Review, Session, SessionEnding, SessionId, SessionKey, SessionOutcome,
    SessionState, Subject, Timestamp,
};
use copilotd_store::{SessionChange, Store};

use crate::forge::{self, ISSUE_LABEL, InReview, MAINTAINER, QUIET_FOR, TITLE};

pub const RULE: &str = "Issues";
/// How the GitHub plugin names a comment among the rest of the activity.
const COMMENT_PREFIX: &str = "comment-";

/// One that leaves the daemon nothing to do: its comments are answered and its reaction is shown. It has no worktree.
pub fn waiting_for_review(review: &InReview) -> Session {
    let InReview { issue, pull, .. } = review;
    let page = |kind, number| Some(format!("http://github.localhost/{}/{kind}/{number}", issue.repo));
    let key = SessionKey { source: "github".into(), repo: issue.repo.clone(), id: issue.number.to_string() };
    let subject = Subject {
        id: key.id.clone(),
        open: true,
        title: TITLE.into(),
        body: forge::body(),
        url: page("issues", issue.number),
        author: Some(Actor { login: MAINTAINER.into(), is_bot: false }),
        labels: vec![ISSUE_LABEL.into()],
        ..Subject::default()
    };
    let then = Timestamp((SystemTime::now() - QUIET_FOR).duration_since(UNIX_EPOCH).unwrap().as_millis() as i64);
    let mut session = Session::new(SessionId(random_id()), key, RULE.into(), subject, then);
    session.state = SessionState::WaitingForReview;
    session.review = Some(Review::PullRequest { id: pull.to_string(), url: page("pull", *pull) });
    session.conversation.agent = Some(AgentConversation {
        id: random_id(),
        has_begun: true,
        is_replacement: false,
        is_lost: false,
        agent: None,
    });
    (session.runs.count, session.runs.gone_by) = (1, Some(then));
    session.conversation.judged.extend(review.issue_comments.iter().map(|id| format!("{COMMENT_PREFIX}{id}")));
    session.conversation.judged.extend(review.pull_comments.iter().map(|id| format!("pr/{pull}/{COMMENT_PREFIX}{id}")));
    with_reaction_shown(session)
}

pub fn ended(mut session: Session) -> Session {
    let (reason, at) = ("its pull request was merged".into(), session.updated_at);
    session.state = SessionState::Ended(SessionEnding {
        is_announced: false,
        is_dismissed: false,
        outcome: SessionOutcome::Completed,
        reason,
        at,
        released: false,
        pruned: false,
    });
    with_reaction_shown(session)
}

pub fn write(database: &Path, sessions: &[Session]) {
    let change = |session| SessionChange::of(session, &[], session.updated_at);
    let changes: Vec<_> = sessions.iter().map(change).collect();
    with_store(database, async |store| store.commit(&changes).await.unwrap());
}

pub fn read(database: &Path) -> Vec<Session> {
    with_store(database, async |store| store.sessions().await.unwrap())
}

fn with_store<T>(database: &Path, work: impl AsyncFnOnce(&Store) -> T) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        let store = Store::open(database).await.unwrap();
        let result = work(&store).await;
        store.close().await;
        result
    })
}

fn with_reaction_shown(mut session: Session) -> Session {
    session.indicators.reaction =
        ReactionState::Added { reaction: session.wanted_reaction().unwrap(), handle: "1".into() };
    session
}

fn random_id() -> String {
    format!("{:08x}-0000-4000-8000-{:012x}", fastrand::u32(..), fastrand::u64(..1 << 48))
}
