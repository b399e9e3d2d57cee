use copilotd_core::{Destination, Session, SessionId, SessionKey, Subject, Timestamp};
use copilotd_store::{Change, Decision, Outgoing, SCHEMA_VERSION, Store, StoreError};
use sqlx::{Connection, Executor};

fn session(id: &str, repo: &str) -> Session {
    let key = SessionKey { source: "github".into(), repo: repo.into(), id: "1".into() };
    let subject = Subject { title: "'; -- \0 é".into(), ..Subject::default() };
    Session::new(SessionId(id.into()), key, "Default".into(), subject, Timestamp(1))
}

fn change(session: &Session) -> Change<'_> {
    Change::of(session, &[], Timestamp(2))
}

fn comment(id: &str, session: &Session) -> Outgoing {
    Outgoing {
        id: id.into(),
        session: session.id.clone(),
        to: Destination::Issue,
        body: "Which one?".into(),
        attempts: 0,
    }
}

#[tokio::test]
async fn a_step_is_there_after_reopening() {
    let scratch = tempfile::Builder::new().prefix("odd name?#%20").tempdir().unwrap();
    let path = scratch.path().join("state.db");
    let session = session("a", "acme/app");
    let reasons: Vec<String> = (0..250).map(|number| number.to_string()).collect();
    let comments = [comment("z", &session), comment("b", &session)];
    let decision = Decision { request_id: "request".into(), refusal: None };
    let store = Store::open(&path).await.unwrap();
    let step = Change { reasons: &reasons, comments: &comments, decision: Some(&decision), ..change(&session) };
    store.commit(&[step]).await.unwrap();
    store.close().await;

    let store = Store::open_existing(&path).await.unwrap().unwrap();
    let timeline: Vec<String> =
        store.timeline(&session.id).await.unwrap().into_iter().map(|event| event.reason).collect();
    assert_eq!(timeline, reasons[50..]);
    assert_eq!(store.outbox().await.unwrap(), comments);
    assert_eq!(store.decision("request").await.unwrap(), Some(decision));
    assert_eq!(store.sessions().await.unwrap(), [session]);
}

#[tokio::test]
async fn a_subject_has_one_session_and_a_failed_commit_stores_nothing() {
    let scratch = tempfile::tempdir().unwrap();
    let store = Store::open(&scratch.path().join("state.db")).await.unwrap();
    let (first, twin) = (session("a", "acme/app"), session("b", "ACME/app"));
    let comments = [comment("c", &first)];
    assert!(store.commit(&[Change { comments: &comments, ..change(&first) }, change(&twin)]).await.is_err());
    assert!(store.sessions().await.unwrap().is_empty() && store.outbox().await.unwrap().is_empty());
}

#[test]
fn many_can_create_it_at_once() {
    let scratch = tempfile::tempdir().unwrap();
    let path = scratch.path().join("state.db");
    let open =
        || tokio::runtime::Runtime::new().unwrap().block_on(async { Store::open(&path).await?.sessions().await });
    std::thread::scope(|scope| {
        for opening in [(); 8].map(|()| scope.spawn(open)) {
            assert_eq!(opening.join().unwrap().unwrap(), []);
        }
    });
}

#[tokio::test]
async fn a_database_from_a_newer_release_is_refused_and_left_alone() {
    let scratch = tempfile::tempdir().unwrap();
    let path = scratch.path().join("state.db");
    Store::open(&path).await.unwrap().close().await;
    let mut connection = sqlx::AnyConnection::connect(&format!("sqlite://{}", path.display())).await.unwrap();
    connection.execute("INSERT INTO migrations SELECT MAX(version) + 1 FROM migrations").await.unwrap();
    connection.close().await.unwrap();
    let before = std::fs::read(&path).unwrap();

    assert!(matches!(Store::open(&path).await, Err(StoreError::Newer(version)) if version == SCHEMA_VERSION + 1));
    assert_eq!(std::fs::read(&path).unwrap(), before);
}
