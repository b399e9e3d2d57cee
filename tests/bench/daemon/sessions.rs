//! Sessions written straight into the store, since playing thousands through would take hours.

use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use copilotd_core::{
    Actor, AgentConversation, ReactionState, Review, Session, SessionEnding, SessionId, SessionKey, SessionOutcome,
    SessionState, Subject, Timestamp,
};
use copilotd_store::{SessionChange, Store};
use sqlx::sqlite::SqliteConnectOptions;
use sqlx::{Connection, SqliteConnection};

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

/// Release 0.1.0 has its own form of a session's record, which differs in the fields that are set here.
pub fn write_as_old(database: &Path, sessions: &[Session]) {
    let folder = tempfile::tempdir().unwrap();
    let current = folder.path().join("state.db");
    write(&current, sessions);
    let copy = "ATTACH $1 AS current;
        INSERT INTO sessions (id, subject_key, created_at, short_key, standing, document)
        SELECT id, subject_key, created_at, short_key, standing, json_set(
            json_remove(document, '$.version'), '$.has_moved', json('false'), '$.agent_outages', 0,
            '$.reply_count', 0, '$.remote_failures', 0,
            '$.conversation', json_object('id', document ->> '$.conversation.id', 'begun', json('true'))
        ) FROM current.sessions";
    execute(database, copy, &current);
}

pub fn read(database: &Path) -> Vec<Session> {
    with_copy(database, async |store| store.sessions().await.unwrap())
}

/// How many repositories have a stamp from a sweep.
pub fn swept_repos(database: &Path) -> usize {
    with_copy(database, async |store| store.positions().await.unwrap().iter().filter(|it| it.stamp.is_some()).count())
}

/// Opening the database itself would migrate an old one.
fn with_copy<T>(database: &Path, work: impl AsyncFnOnce(&Store) -> T) -> T {
    let folder = tempfile::tempdir().unwrap();
    let copy = folder.path().join("state.db");
    execute(database, "VACUUM INTO $1", &copy);
    with_store(&copy, work)
}

fn execute(database: &Path, script: &'static str, other: &Path) {
    block_on(async {
        let mut connection =
            SqliteConnection::connect_with(&SqliteConnectOptions::new().filename(database)).await.unwrap();
        sqlx::query(script).bind(other.to_str()).execute(&mut connection).await.unwrap();
        connection.close().await.unwrap();
    })
}

fn with_store<T>(database: &Path, work: impl AsyncFnOnce(&Store) -> T) -> T {
    block_on(async {
        let store = Store::open(database).await.unwrap();
        let result = work(&store).await;
        store.close().await;
        result
    })
}

fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(work)
}

fn with_reaction_shown(mut session: Session) -> Session {
    session.indicators.reaction =
        ReactionState::Added { reaction: session.wanted_reaction().unwrap(), handle: "1".into() };
    session
}

fn random_id() -> String {
    format!("{:08x}-0000-4000-8000-{:012x}", fastrand::u32(..), fastrand::u64(..1 << 48))
}
