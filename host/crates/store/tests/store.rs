//! One suite for both databases.

use std::collections::BTreeSet;
use std::time::Duration;

use copilotd_core::ports::chat::Message;
use copilotd_core::{
    AgentConversation, CommentTarget, Day, FleetOwner, ListGroup, Notification, OutcomeChange, ReviewOutcome, Schedule,
    Session, SessionId, SessionKey, SessionState, Spend, Subject, Timestamp,
};
use copilotd_store::mailbox::{Mailbox, RequestAction, SessionRequest};
use copilotd_store::*;
use copilotd_testkit::postgres::Postgres;
use sqlx::{Connection, Executor};

const NOW: Timestamp = Timestamp(1_800_000_000_000);
const HOUR: Duration = Duration::from_secs(3600);

macro_rules! on_both {
    ($($case:ident),* $(,)?) => {$(
        mod $case {
            #[tokio::test]
            async fn on_sqlite() {
                let scratch = tempfile::Builder::new().prefix("odd name?#%20").tempdir().unwrap();
                super::$case(super::DatabaseLocation::Sqlite(scratch.path().join("state.db"))).await;
            }

            #[tokio::test]
            #[ignore = "needs real programs: run `cargo xtask test-real`"]
            async fn on_postgres() {
                let server = super::Postgres::start();
                super::$case(super::DatabaseLocation::Postgres(server.url())).await;
            }
        }
    )*};
}

on_both!(
    a_copy_learns_of_each_deletion_however_far_behind_it_is,
    a_step_is_there_after_reopening,
    a_subject_has_one_session_and_a_failed_commit_stores_nothing,
    many_can_create_it_at_once_and_only_one_wins_each_write,
    a_database_from_a_newer_release_is_refused,
    a_lease_has_one_holder_and_a_name_one_daemon,
    a_nudge_outlives_the_removal_of_an_earlier_one,
    everything_is_copied_there_and_back,
    a_damaged_row_is_passed_over_until_it_is_archived,
    old_days_of_spending_become_one_row_with_their_sum,
    a_session_of_release_0_1_0_keeps_its_question_and_its_rescue,
);

#[derive(Debug, PartialEq, serde::Serialize, serde::Deserialize)]
struct Note(String);

impl ChatRecord for Note {
    const KIND: &'static str = "note";
}

fn session(id: &str, repo: &str) -> Session {
    let key = SessionKey { source: "github".into(), repo: repo.into(), id: "1".into() };
    let subject = Subject { title: "'; -- \0 é".into(), ..Subject::default() };
    let session = Session::new(SessionId(id.into()), key, "Default".into(), subject, Timestamp(1));
    Session { owner: FleetOwner { machine: Some("desk".into()), is_claimed: false }, ..session }
}

fn change(session: &Session) -> SessionChange<'_> {
    SessionChange::of(session, &[], NOW)
}

fn comment(id: &str, session: &Session) -> OutboxEntry {
    OutboxEntry {
        id: id.into(),
        session: session.id.clone(),
        to: CommentTarget::Issue,
        body: "Which one?".into(),
        attempts: 0,
    }
}

fn message() -> Message {
    let place = copilotd_core::ports::chat::ChatAddress { channel: "work".into(), thread: None };
    Message {
        id: "1".into(),
        place,
        text: "\0".into(),
        time: NOW,
        user_id: "u".into(),
        mentions_me: true,
        is_direct: false,
        attachments: Vec::new(),
    }
}

async fn open(location: &DatabaseLocation) -> Store {
    Store::open_at(location).await.unwrap()
}

fn merged(session: &Session) -> ReviewOutcome {
    let (key, title, rule) = (session.key.clone(), "A\0title".into(), session.rule.clone());
    let (url, author, opened_at, usage) = (None, None, None, Vec::new());
    ReviewOutcome { key, title, url, rule, author, is_merged: true, opened_at, ended_at: NOW, rounds: 1, usage }
}

async fn fill(store: &Store) -> Result<()> {
    store.keep_command_windows(&["watched".into()].into(), NOW).await?;
    let turn = ScheduleRecord { schedule: Schedule::Once(NOW), turn_at: NOW, stage: TurnStage::Idle };
    store.replace_schedule("nightly", None, &turn).await?;
    store.add_notification(None, &Notification::trouble("It is down."), NOW).await?;
    let session = session("a", "acme/app");
    let reasons: Vec<String> = (0..250).map(|number| format!("{number}\0")).collect();
    let (comments, notices) = ([comment("z", &session), comment("b", &session)], ["It asks.".into()]);
    let decision = RequestVerdict { request_id: "request".into(), refusal: None };
    let step = SessionChange { reasons: &reasons, comments: &comments, notices: &notices, ..change(&session) };
    store
        .commit(&[SessionChange {
            decision: Some(&decision),
            spent: Spend::ONE_RUN,
            left_behind: Some(&session),
            ..step
        }])
        .await?;
    let outcome = OutcomeChange::Record("a/7".into(), Box::new(merged(&session)));
    store.commit(&[SessionChange { spent: Spend::ONE_RUN, outcome: Some(&outcome), ..change(&session) }]).await?;
    store.count_attempt("b").await?;
    store.set_paused(true, NOW).await?;
    store.nudge(&session.id, "first").await?;
    for (machine, repo, at) in [("desk", "acme/app", 2), ("lab", "acme/app", 1), ("attic", "acme/docs", 1)] {
        let health = SourceHealth {
            source: "github".into(),
            polled_at: [(repo.into(), Timestamp(at))].into(),
            ..SourceHealth::default()
        };
        store.record_polling(Some(machine), &[PollPosition::default()], &[health]).await?;
    }
    store.import_records("bridge", "{}", &[(Note::KIND, "old".into(), "\"old\"".into())], NOW).await?;
    store.put_record("new", &Note("é".into())).await?;
    assert!(
        store.record_message("bot", &message(), NOW).await? && !store.record_message("bot", &message(), NOW).await?
    );
    store
        .record_answer(PermissionAnswer { channel: "work", request: "ls", answer: "deny", user_id: None }, NOW)
        .await?;
    let (chain_id, caller, target, message) = ("1", "one", "other", "Hello");
    store
        .record_agent_call(
            AgentCall { chain_id, depth: 1, caller, target, persona: None, message, outcome: Ok("Hi"), duration: HOUR },
            NOW,
        )
        .await
}

async fn assert_filled(store: &Store) -> Result<()> {
    assert_eq!(store.outcomes_since(NOW).await?, [merged(&session("a", "acme/app"))]);
    let session = session("a", "acme/app");
    let timeline: Vec<String> = store.timeline(&session.id).await?.into_iter().map(|event| event.reason).collect();
    assert_eq!(timeline, (50..250).map(|number| number.to_string()).collect::<Vec<_>>());
    assert_eq!(store.outbox().await?, [comment("z", &session), OutboxEntry { attempts: 1, ..comment("b", &session) }]);
    assert_eq!(store.verdict("request").await?.map(|decision| decision.refusal), Some(None));
    assert_eq!(
        (store.count_by_group().await?, store.sessions_with_ambiguous_keys().await?),
        ([(ListGroup::Queued, 1)].into(), Vec::new())
    );
    for found in [
        store.sessions().await?,
        store.sessions_in(ListGroup::Queued, 0, usize::MAX).await?,
        Vec::from_iter(store.strays("desk").await?.into_iter().map(|(_, stray)| stray.unwrap())),
    ] {
        assert_eq!(found, std::slice::from_ref(&session));
    }
    assert_eq!(store.sessions_after(2).await?.0, [(session.clone(), store.counters().await?.revisions)]);
    assert_eq!((store.spending_since(Day::of(NOW)).await?[0].spend.runs, store.paused_since().await?), (2, Some(NOW)));
    assert_eq!((store.notices().await?.len(), store.positions().await?.len(), store.nudges().await?.len()), (1, 1, 1));
    let polled = [("acme/app".into(), Timestamp(2)), ("acme/docs".into(), Timestamp(1))];
    assert_eq!(store.source_health().await?.pop().unwrap().polled_at, polled.into());
    assert_eq!(store.records().await?, [("new".into(), Note("é".into())), ("old".into(), Note("old".into()))]);
    assert_eq!(
        (store.unhandled_messages("bot").await?, store.imported("bridge").await?),
        (vec![message()], Some("{}".into()))
    );
    assert_eq!(store.recent_threads("bot", "work").await?, ["1"]);
    Ok(())
}

async fn a_step_is_there_after_reopening(location: DatabaseLocation) {
    let store = open(&location).await;
    fill(&store).await.unwrap();
    store.close().await;
    let (store, session) = (Store::open_existing(&location).await.unwrap().unwrap(), session("a", "acme/app"));
    assert_filled(&store).await.unwrap();

    let emptying = async {
        let scratch = tempfile::tempdir()?;
        let mailbox = Mailbox::at(scratch.path().into());
        let request = SessionRequest {
            session: session.id.clone(),
            from: None,
            action: RequestAction::Reset,
            sent_at: NOW,
            awaited_until: NOW,
        };
        let request_id = store.send(&mailbox, request, NOW).await?;
        assert_eq!(store.requests().await?.len() + mailbox.waiting()?.len(), 1);
        store.store_verdict(&RequestVerdict { request_id, refusal: Some("no".into()) }, NOW).await?;
        let trouble =
            Trouble { about: "polling".into(), session: None, polled_source: None, since: NOW, message: "502".into() };
        store.replace_troubles(None, std::slice::from_ref(&trouble)).await?;
        assert_eq!(store.troubles(NOW).await?, [trouble]);
        assert!(store.dequeue("z").await? && !store.dequeue("z").await? && store.set_paused(false, NOW).await?);
        store.mark_handled("bot", &message()).await?;
        store.delete_record::<Note>("old").await?;
        store.prune_audit(NOW).await?;
        let report =
            StrayReport { rescues: vec!["saved".into()], remarks: vec!["removed".into()], spent: Spend::ONE_RUN };
        store.settle_stray(&session, &report, NOW).await?;
        let latest = store
            .timeline(&session.id)
            .await?
            .into_iter()
            .rev()
            .take(2)
            .map(|entry| (entry.reason, entry.is_stray_rescue));
        assert_eq!(Vec::from_iter(latest), [("removed".into(), false), ("saved".into(), true)]);
        store.forget(&session, None).await?;
        assert!(
            store.session_ids().await?.is_empty()
                && store.outbox().await?.is_empty()
                && store.requests().await?.is_empty()
        );
        assert!(store.unhandled_messages("bot").await?.is_empty() && store.strays("desk").await?.is_empty());
        store.forget_messages(NOW + HOUR).await?;
        assert!(store.record_message("bot", &message(), NOW).await?);
        assert_eq!(store.import("state", "{}", &[change(&session)], NOW).await?, 1);
        Result::Ok(())
    };
    emptying.await.unwrap();
}

async fn a_subject_has_one_session_and_a_failed_commit_stores_nothing(location: DatabaseLocation) {
    let store = open(&location).await;
    let (first, twin) = (session("a", "acme/app"), session("b", "ACME/app"));
    let comments = [comment("c", &first)];
    for precondition in [None, Some(Precondition::default())] {
        let outcome = store
            .commit(&[
                SessionChange { comments: &comments, ..change(&first) },
                SessionChange { precondition, ..change(&twin) },
            ])
            .await;
        assert_eq!(matches!(outcome.unwrap_err(), StoreError::Conflict), precondition.is_some());
        assert!(store.sessions().await.unwrap().is_empty() && store.outbox().await.unwrap().is_empty());
    }
}

async fn many_can_create_it_at_once_and_only_one_wins_each_write(location: DatabaseLocation) {
    let count_ten = async || {
        let (store, mut counted) = (open(&location).await, 0);
        while counted < 10 {
            let (admissions, stored) = (store.counters().await?.admissions, store.sessions_after(0).await?.0.pop());
            let precondition = Some(Precondition {
                revision: stored.as_ref().map(|(_, revision)| *revision),
                admissions: Some(admissions),
            });
            let mut session = stored.map_or_else(|| session("a", "acme/app"), |(session, _)| session);
            session.runs.count += 1;
            match store.commit(&[SessionChange { precondition, ..change(&session) }]).await {
                Err(StoreError::Conflict) => {}
                outcome => counted += outcome.map(|_| 1)?,
            }
        }
        Result::Ok(())
    };
    let count_ten = || tokio::runtime::Runtime::new().unwrap().block_on(count_ten()).unwrap();
    std::thread::scope(|scope| drop([(); 8].map(|()| scope.spawn(count_ten))));
    let store = open(&location).await;
    assert_eq!((store.sessions().await.unwrap()[0].runs.count, store.counters().await.unwrap().admissions), (80, 80));
}

async fn a_copy_learns_of_each_deletion_however_far_behind_it_is(location: DatabaseLocation) {
    let store = open(&location).await;
    let sessions: Vec<Session> =
        (0..72).map(|number| session(&number.to_string(), &format!("acme/{number}"))).collect();
    store.commit(&Vec::from_iter(sessions.iter().map(change))).await.unwrap();
    for session in &sessions[..70] {
        store.forget(session, None).await.unwrap();
    }
    store.commit(&[change(&sessions[69])]).await.unwrap();

    let ids = |range: std::ops::Range<usize>| sessions[range].iter().map(|session| &session.id);
    for count in [0, 5, 6, 60] {
        let deleted = store.deleted_since(count as i64, ids(count..72)).await.unwrap();
        assert_eq!(deleted, ids(count..69).cloned().collect(), "after {count}");
    }
}

async fn execute(location: &DatabaseLocation, script: &str) {
    let url = match location {
        DatabaseLocation::Sqlite(path) => {
            url::Url::from_file_path(path).unwrap().as_str().replacen("file", "sqlite", 1)
        }
        DatabaseLocation::Postgres(url) => url.clone(),
    };
    let mut connection = sqlx::AnyConnection::connect(&url).await.unwrap();
    connection.execute(sqlx::raw_sql(sqlx::AssertSqlSafe(script))).await.unwrap();
}

async fn a_damaged_row_is_passed_over_until_it_is_archived(location: DatabaseLocation) {
    let (store, damaged, sound) = (open(&location).await, session("a", "acme/app"), session("b", "acme/docs"));
    store.commit(&[change(&damaged), change(&sound)]).await.unwrap();
    execute(&location, "UPDATE sessions SET document = SUBSTR(document, 1, 40) WHERE id = 'a'").await;
    assert_eq!(store.sessions().await.unwrap(), [sound]);
    let (id, [found]) =
        (damaged.id, <[DamagedSession; 1]>::try_from(store.sessions_after(0).await.unwrap().1).unwrap());
    assert_eq!((&found.id, &*found.qualified_key, &*found.short_key), (&id, "github:acme/app#1", "acme/app#1"));
    assert!(found.advice().contains("EOF while parsing"), "{}", found.advice());

    let successor = session("c", "acme/app");
    assert!(store.commit(&[change(&successor)]).await.is_err());
    store.archive_damaged(&id).await.unwrap();
    store.commit(&[change(&successor)]).await.unwrap();
    let scratch = tempfile::tempdir().unwrap();
    let copied = store.copy_to(&Store::open(&scratch.path().join("copy.db")).await.unwrap()).await.unwrap();
    assert!(copied.contains(&("damaged_sessions", 1)));
}

/// The frozen fixtures have real rows for SQLite. This turns today's rows back, to cover PostgreSQL and `strays` too.
async fn a_session_of_release_0_1_0_keeps_its_question_and_its_rescue(location: DatabaseLocation) {
    let (store, mut waiting) = (open(&location).await, session("a", "acme/app"));
    waiting.state = SessionState::WaitingForFeedback { question: Some("Which?".into()) };
    waiting.conversation.agent =
        Some(AgentConversation { id: "c".into(), has_begun: false, is_replacement: true, is_lost: false, agent: None });
    let reasons = ["desk has saved unpushed work as refs/copilotd/rescue/1 in /app".into(), "pruned".into()];
    store
        .commit(&[SessionChange { reasons: &reasons, left_behind: Some(&waiting), ..change(&waiting) }])
        .await
        .unwrap();
    store.close().await;
    let old = r#"document = REPLACE(REPLACE(REPLACE(REPLACE(document, '"version":"2",', ''), '"is_lent":false,', ''),
        '{"WaitingForFeedback":{"question":"Which?"}}', '"WaitingForFeedback","question":"Which?"'),
        '"has_begun":false,"has_moved":true,"is_lost":false,"agent":null}', '"begun":false},"has_moved":true')"#;
    let script = "DROP TABLE damaged_sessions; DROP TABLE outcomes; ALTER TABLE timeline DROP COLUMN kind;
        ALTER TABLE troubles DROP COLUMN polled_source; ALTER TABLE spending DROP COLUMN credit_millionths;
        DROP TABLE command_windows; DROP TABLE schedules; DROP TABLE notifications; DROP TABLE deletions;
        ALTER TABLE nudges DROP COLUMN token; DELETE FROM migrations WHERE version > 4";
    execute(&location, script).await;

    let store = open(&location).await;
    // The old daemon may still be running when a new command migrates the tables.
    execute(&location, &format!("UPDATE sessions SET {old}; UPDATE strays SET {old}")).await;
    let timeline = store.timeline(&waiting.id).await.unwrap();
    assert_eq!(Vec::from_iter(timeline.iter().map(|entry| entry.is_stray_rescue)), [true, false]);
    assert_eq!(store.strays("desk").await.unwrap().remove(0).1.unwrap(), waiting);
    assert_eq!(store.sessions().await.unwrap(), [waiting]);
}

async fn a_database_from_a_newer_release_is_refused(location: DatabaseLocation) {
    let store = open(&location).await;
    execute(&location, "INSERT INTO migrations SELECT MAX(version) + 1 FROM migrations").await;
    assert!(
        matches!(Store::open_at(&location).await, Err(StoreError::Newer(version)) if version == SCHEMA_VERSION + 1)
    );
    assert!(matches!(store.counters().await, Err(StoreError::Newer(_))));
}

async fn a_lease_has_one_holder_and_a_name_one_daemon(location: DatabaseLocation) {
    let store = open(&location).await;
    let hold = async |holder, wanted: &[&str], life| {
        let wanted: BTreeSet<String> = wanted.iter().map(|name| name.to_string()).collect();
        Vec::from_iter(store.hold_leases(LeaseKind::Bot, holder, &wanted, life, NOW).await.unwrap())
    };
    assert_eq!(hold("desk", &["a", "b"], HOUR).await, ["a", "b"]);
    assert_eq!(hold("lab", &["a", "b", "c"], Duration::ZERO).await, ["c"]);
    assert_eq!(hold("desk", &["b", "c"], HOUR).await, ["b", "c"]);
    assert_eq!(hold("lab", &["a", "b", "c"], HOUR).await, ["a"]);

    let profile = &MemberProfile::default();
    let beat = async |incarnation, is_first| {
        store.heartbeat(Heartbeat { name: "desk", incarnation, is_first, profile }, NOW).await
    };
    assert!(beat("1", true).await.is_ok() && beat("1", false).await.is_ok());
    store.set_draining("desk", true).await.unwrap();
    assert!(beat("2", true).await.is_ok() && matches!(beat("1", false).await, Err(StoreError::NameInUse(_))));
    assert!(matches!(&store.members(NOW).await.unwrap()[..], [only] if only.is_draining && only.silent_for < HOUR));
}

async fn a_nudge_outlives_the_removal_of_an_earlier_one(location: DatabaseLocation) {
    let (store, id) = (open(&location).await, SessionId("a".into()));
    store.nudge(&id, "first").await.unwrap();
    store.nudge(&id, "second").await.unwrap();
    store.remove_nudge(&id, "first").await.unwrap();
    assert_eq!(store.nudges().await.unwrap(), [(id.clone(), "second".into())].into());
    store.remove_nudge(&id, "second").await.unwrap();
    assert_eq!(store.nudges().await.unwrap(), [].into());
}

async fn everything_is_copied_there_and_back(location: DatabaseLocation) {
    let scratch = tempfile::tempdir().unwrap();
    let file = async |name| Store::open(&scratch.path().join(name)).await.unwrap();
    let (first, middle, last) = (file("first.db").await, open(&location).await, file("last.db").await);
    fill(&first).await.unwrap();
    let counts = first.copy_to(&middle).await.unwrap();
    assert!(
        counts.iter().all(|(table, rows)| *rows > 0 || ["requests", "damaged_sessions"].contains(table)),
        "{counts:?}"
    );
    assert_eq!(middle.copy_to(&last).await.unwrap(), counts);
    assert!(matches!(first.copy_to(&middle).await, Err(StoreError::NotEmpty(_))));
    for store in [middle, last] {
        assert_filled(&store).await.unwrap();
    }
}

async fn old_days_of_spending_become_one_row_with_their_sum(location: DatabaseLocation) {
    let store = open(&location).await;
    for day in [100, 101, 102, 101 + i64::from(copilotd_store::SPENDING_DAYS)] {
        let spent = Spend { tokens: 5, ..Spend::default() };
        store.charge_chat("slack", "bot", spent, Timestamp(day * 86_400_000)).await.unwrap();
    }
    let rows = store.spending_since(Day::default()).await.unwrap();
    assert_eq!(Vec::from_iter(rows.iter().map(|row| (row.day.0, row.spend.tokens))), [(0, 10), (102, 5), (831, 5)]);
}
