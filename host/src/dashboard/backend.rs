//! The dashboard reads and asks just as a command does, so it never holds up the daemon's loop.

use async_trait::async_trait;
use copilotd_config::Home;
use copilotd_core::{Day, SessionId, Status};
use copilotd_store::mailbox::Action;
use copilotd_web::dashboard::view::{Detail, Figures, GroupKind, Overview};
use copilotd_web::dashboard::{Backend, Order};
use tokio::task::block_in_place;

use super::health::health;
use super::sessions::Board;
use crate::daemon::instance::DaemonInfo;
use crate::daemon::request::{deliver, set_paused};
use crate::failure::Failure;
use crate::records::Records;
use crate::view::Viewer;
use crate::{clock, spending};

const CHARTED_DAYS: u32 = 30;

pub struct HomeBackend(pub Home);

impl HomeBackend {
    async fn read(&self) -> Result<(Records, Viewer), Failure> {
        let records = Records::peek(&self.0).await?;
        let viewer = Viewer::new(&self.0, records.brakes().await?)?;
        Ok((records, viewer))
    }

    fn info(&self) -> Result<DaemonInfo, String> {
        DaemonInfo::read(&self.0).ok_or("the daemon is still starting".into())
    }
}

#[async_trait]
impl Backend for HomeBackend {
    async fn overview(&self) -> Result<Overview, String> {
        let ((records, viewer), today) = (self.read().await?, Day::of(clock::now()));
        let first = today.first_of_last(CHARTED_DAYS);
        let by_day = spending::by(&records.spending_since(first).await?, |row| row.day);
        let day = |day| (clock::date(day), by_day.get(&day).copied().unwrap_or_default());
        Ok(Overview {
            is_paused: viewer.brakes.paused_since.is_some(),
            groups: block_in_place(|| Board::new(&records.sessions, &viewer).groups()),
            days: (first.0..=today.0).map(Day).map(day).collect(),
            daily_budget: viewer.policy.as_ref().map(|policy| policy.daily_budget.clone()).unwrap_or_default(),
            health: health(&records, self.info()?).await?,
        })
    }

    async fn session(&self, id: &SessionId, run: Option<u32>) -> Result<Option<Detail>, String> {
        let (records, viewer) = self.read().await?;
        let Some(session) = records.sessions.iter().find(|session| session.id == *id) else { return Ok(None) };
        let (timeline, troubles) = (records.timeline(id).await?, records.troubles().await?);
        Ok(Some(block_in_place(|| Board::new(&records.sessions, &viewer).detail(session, run, timeline, troubles))))
    }

    async fn figures(&self) -> Result<Figures, String> {
        let ((records, viewer), info) = (self.read().await?, self.info()?);
        let listed = || records.sessions.iter().filter(|session| !session.is_pruned());
        let groups = block_in_place(|| Board::new(&records.sessions, &viewer).groups());
        let spent = spending::by(&records.spending_since(Day::default()).await?, |row| row.rule.clone());
        Ok(Figures {
            version: env!("CARGO_PKG_VERSION"),
            started_at: info.started_at,
            is_paused: viewer.brakes.paused_since.is_some(),
            sessions: Status::ALL
                .map(|status| (status, listed().filter(|session| session.status() == status).count()))
                .into(),
            needing_person: groups
                .iter()
                .find(|group| group.kind == GroupKind::NeedsPerson)
                .map_or(0, |group| group.count),
            spent: spent.into_iter().collect(),
            health: health(&records, info).await?,
        })
    }

    async fn check_health(&self) -> Result<(), String> {
        self.info()?;
        let reading = async { Records::open(&self.0).await?.brakes().await };
        // Anyone on this machine may ask, so the cause goes to the log.
        reading.await.map(drop).map_err(|failure| {
            tracing::debug!("{}", failure.message);
            "the database cannot be read".into()
        })
    }

    async fn request(&self, id: &SessionId, order: Order) -> Result<(), String> {
        let records = Records::peek(&self.0).await?;
        let session =
            records.sessions.iter().find(|session| session.id == *id).ok_or("the session no longer exists")?;
        let action = match order {
            Order::Reset => Action::Reset,
            Order::Complete => Action::Complete,
            Order::Approve(approval) => Action::Approve(approval),
        };
        Ok(deliver(&self.0, &records, &session.id, None, action).await.map(drop)?)
    }

    async fn set_paused(&self, is_paused: bool) -> Result<(), String> {
        Ok(set_paused(&self.0, is_paused).await.map(drop)?)
    }
}
