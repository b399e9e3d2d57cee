//! Lists with a search and pages, and the figures of a period.

use std::cmp::Reverse;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use copilotd_core::text::same_name;
use copilotd_core::{Session, Timestamp};
use copilotd_web::dashboard::ApiResult;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::task::block_in_place;

use super::backend::Backend;
use super::board::{Board, Group, Need, SessionItem};
use crate::queries::{OutcomeReport, OutcomeView, UsageReport};
use crate::{Failure, clock};

const MAX_PER_PAGE: u32 = 200;
const MAX_DAYS: u32 = copilotd_store::SPENDING_DAYS;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SessionQuery {
    /// Words that the key, the title, the author or the rule must have, in any letter case.
    q: Option<String>,
    /// `needsYou` and `queued` are in the order in which to take them. Any other list has the latest change first.
    group: Option<Group>,
    outcome: Option<OutcomeFilter>,
    repo: Option<String>,
    rule: Option<String>,
    /// Counted from 1. One past the end gives the last page.
    page: Option<NonZeroU32>,
    /// Default: 50.
    #[schemars(range(max = MAX_PER_PAGE))]
    per_page: Option<NonZeroU32>,
}

#[derive(Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
enum OutcomeFilter {
    Merged,
    Rejected,
    Completed,
    Unmatched,
    Failed,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct OutcomeQuery {
    /// Words that the key, the title or the rule must have, in any letter case.
    q: Option<String>,
    page: Option<NonZeroU32>,
    #[schemars(range(max = MAX_PER_PAGE))]
    per_page: Option<NonZeroU32>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Period {
    /// Default: 30.
    #[schemars(range(max = MAX_DAYS))]
    days: Option<NonZeroU32>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "{T}Page")]
pub struct Page<T> {
    /// On all pages together.
    total: usize,
    page: usize,
    pages: usize,
    items: Vec<T>,
}

pub async fn sessions(backend: Arc<Backend>, query: SessionQuery) -> ApiResult<Page<SessionItem>> {
    let queries = backend.with_sessions().await?;
    let (viewer, words) = (queries.viewer().await?, words_of(query.q.as_deref()));
    let outcome = query.outcome.map(|outcome| serde_json::json!(outcome));
    block_in_place(|| {
        let board = Board::new(&queries.sessions, &viewer);
        let is_wanted = |session: &&Session| {
            let author = session.subject.author.as_ref().map_or("", |author| &author.login);
            query.group.is_none_or(|group| board.group(session) == group)
                && outcome.as_ref().is_none_or(|it| session.ending().is_some_and(|end| it == end.outcome.name()))
                && query.repo.as_ref().is_none_or(|repo| same_name(repo, &session.key.repo))
                && query.rule.as_ref().is_none_or(|rule| same_name(rule, &session.rule))
                && has_all(&words, || format!("{} {} {author} {}", session.key, session.task.text.title, session.rule))
        };
        let mut found: Vec<&Session> = board.listed().filter(is_wanted).collect();
        found.sort_by_cached_key(|session| {
            let rank = match query.group {
                // A review is expected to take its time.
                Some(Group::NeedsYou) => (usize::from(board.need(session) == Some(Need::Review)), session.created_at.0),
                Some(Group::Queued) => (board.place_in_queue(session).unwrap_or(usize::MAX), session.created_at.0),
                Some(Group::Working) => (0, session.created_at.0),
                _ => (0, -session.updated_at.0),
            };
            (rank, session.key.id.len(), &session.key.id, &session.id)
        });
        paginate(found, query.page, query.per_page, |session| board.item(session))
    })
}

pub async fn outcomes(backend: Arc<Backend>, query: OutcomeQuery) -> ApiResult<Page<OutcomeView>> {
    let mut all = backend.queries().outcomes(Timestamp::default(), &backend.configured().config.prices).await?;
    let words = words_of(query.q.as_deref());
    all.retain(|it| has_all(&words, || format!("{} {} {}", it.key, it.title, it.rule)));
    all.sort_by_key(|it| Reverse(it.ended_at.0));
    paginate(all, query.page, query.per_page, |it| it)
}

pub async fn report(backend: Arc<Backend>, period: Period) -> ApiResult<OutcomeReport> {
    let since = clock::now() - Duration::from_secs(24 * 60 * 60) * period.days()?;
    Ok(backend.with_sessions().await?.report(since, &backend.configured().config.prices).await?)
}

pub async fn usage(backend: Arc<Backend>, period: Period) -> ApiResult<UsageReport> {
    Ok(backend.queries().usage(period.days()?, &backend.configured().setup.policy).await?)
}

impl Period {
    fn days(&self) -> ApiResult<u32> {
        at_most("days", self.days.map_or(30, u32::from), MAX_DAYS)
    }
}

fn at_most(name: &str, value: u32, most: u32) -> ApiResult<u32> {
    if value <= most { Ok(value) } else { Err(Failure::usage(format!("`{name}` can be at most {most}")).into()) }
}

fn words_of(search: Option<&str>) -> Vec<String> {
    search.unwrap_or_default().split_whitespace().map(str::to_lowercase).collect()
}

fn has_all(words: &[String], text: impl FnOnce() -> String) -> bool {
    let text = if words.is_empty() { String::new() } else { text().to_lowercase() };
    words.iter().all(|word| text.contains(word))
}

fn paginate<A, T>(
    all: Vec<A>,
    page: Option<NonZeroU32>,
    size: Option<NonZeroU32>,
    show: impl Fn(A) -> T,
) -> ApiResult<Page<T>> {
    let (total, size) = (all.len(), at_most("perPage", size.map_or(50, u32::from), MAX_PER_PAGE)? as usize);
    let pages = total.div_ceil(size).max(1);
    let page = page.map_or(1, |page| page.get() as usize).min(pages);
    Ok(Page { total, page, pages, items: all.into_iter().skip((page - 1) * size).take(size).map(show).collect() })
}
