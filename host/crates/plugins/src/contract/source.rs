//! The contract of a source, checked against a real repository that has an open subject.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use copilotd_core::ports::SourceError::{Gone, Moved, NotVisible, Rejected, Transient};
use copilotd_core::ports::{
    ChangeFeed, CheckState, Checks, CommentEdits, EditHistory, PullRequests, Reactions, Roles, Source, SourceError,
    SourceResult, SubjectPage, Sweep, Timeline, WebhookCheck, Webhooks, Workflow, owner_of,
};
use copilotd_core::{
    Activity, Actor, Emoji, HistoryEventKind, PullDetails, PullRequestState, Reaction, ReactionTarget, Role,
    StateCategory, Subject, marker,
};

use super::ContractCheck;
use crate::WasmSource;

const MAX_PAGES: usize = 50;
/// The seconds to wait before each look for a new comment among the changes.
const CHANGE_PAUSES: [u64; 5] = [0, 1, 2, 4, 8];
const POSTED: &str = "A check by `copilotd plugin test`:";
const UNKNOWN_NAME: &str = "no-such-name-0f3a";

/// Each method is one check, and returns what it saw.
struct SourceTester<'a> {
    source: &'a WasmSource,
    repo: &'a str,
}

/// Nothing is written unless `write_on` names a subject that may be commented on and reacted to.
pub async fn source(source: &WasmSource, repo: &str, write_on: Option<&str>) -> Vec<ContractCheck> {
    let test = SourceTester { source, repo };
    let found = source.repository(repo).await.map(|found| found.clone_url.unwrap_or("no clone URL".into()));
    let is_reached = found.is_ok();
    let mut checks = vec![
        ContractCheck::of("account", source.account().await.map(|account| account.login)),
        ContractCheck::of("repository", found),
    ];
    if !is_reached {
        checks.push(ContractCheck::skipped("the rest", "it needs the repository"));
        return checks;
    }
    let open = all_pages(async |page| Source::list_open(source, repo, page).await).await;
    checks.extend([
        ContractCheck::of("unknown repository", test.unknown_repository().await),
        ContractCheck::of("open subjects", open.as_ref().map(|open| open.len().to_string())),
        ContractCheck::of("changes", test.changes().await),
    ]);
    match open.unwrap_or_default().iter().find(|subject| subject.pull.is_none()) {
        None => checks.push(ContractCheck::skipped("one subject", "the repository needs an open issue")),
        Some(issue) => checks.extend(test.reading_checks(issue).await),
    }
    if let Some(pulls) = source.pull_requests() {
        checks.extend(test.pull_request_checks(pulls).await);
    }
    if let Some(feed) = source.change_feed() {
        checks.push(ContractCheck::of("change feed", test.change_feed(feed).await));
    }
    if let Some(sweep) = source.sweep() {
        checks.push(ContractCheck::of("sweep", test.sweep(sweep).await));
    }
    if source.takes_webhooks() {
        checks.push(ContractCheck::of("webhooks", test.webhooks().await));
    }
    let Some(id) = write_on else {
        checks.push(ContractCheck::skipped("writing", "--write-on names a subject that may be commented on"));
        return checks;
    };
    checks.push(ContractCheck::of("posting", test.post(id).await));
    if let Some(edits) = source.comment_edits() {
        checks.push(ContractCheck::of("editing", test.edit(edits, id).await));
    }
    if let Some(reactions) = source.reactions() {
        checks.push(ContractCheck::of("reactions", test.react(reactions, id).await));
    }
    checks
}

impl SourceTester<'_> {
    async fn reading_checks(&self, issue: &Subject) -> Vec<ContractCheck> {
        let mut checks = vec![
            ContractCheck::of("one subject", self.subject(issue).await),
            ContractCheck::of("unknown subject", self.unknown_subject(issue).await),
            ContractCheck::of("activity", stable_ids(async || self.activity(&issue.id).await).await),
            ContractCheck::of("roles", self.roles().await),
        ];
        if let Some(history) = self.source.edit_history() {
            checks.push(ContractCheck::of("edit history", self.edit_history(history, issue).await));
        }
        if let Some(timeline) = self.source.timeline() {
            checks.push(ContractCheck::of("timeline", self.timeline(timeline, issue).await));
        }
        if let Some(workflow) = self.source.workflow() {
            checks.push(ContractCheck::of("workflow", self.workflow(workflow, issue).await));
        }
        if let Some(blockers) = self.source.blockers() {
            let open = blockers.open_blockers(self.repo, &issue.id).await;
            checks.push(ContractCheck::of("blockers", open.map(|open| format!("open: {}", open.len()))));
        }
        checks
    }

    async fn pull_request_checks(&self, pulls: &dyn PullRequests) -> Vec<ContractCheck> {
        let first = match all_pages(async |page| pulls.list_open(self.repo, page).await).await {
            Ok(open) => open.into_iter().find_map(|subject| Some((subject.pull.clone()?, subject))),
            Err(why) => return vec![ContractCheck::failed("pull requests", why)],
        };
        let Some((pull, subject)) = first else {
            let needed = "the repository needs an open one, with `base`, `head`, `head-commit` and `head-ref`";
            return vec![ContractCheck::skipped("pull requests", needed)];
        };
        let mut checks = vec![ContractCheck::of("pull requests", self.pull_request(pulls, &subject, &pull).await)];
        if let Some(source) = self.source.checks() {
            checks.push(ContractCheck::of("checks", self.commit_checks(source, pulls, &subject.id).await));
        }
        checks
    }

    async fn activity(&self, id: &str) -> SourceResult<Vec<Activity>> {
        Source::activity(self.source, self.repo, id).await
    }

    /// A repository may be misspelled or hidden, and that must end no session.
    async fn unknown_repository(&self) -> Result<String> {
        let repo = format!("{}{UNKNOWN_NAME}", self.repo);
        ensure!(self.source.repository(&repo).await.is_err(), "it was found");
        ensure!(Source::list_open(self.source, &repo, None).await.is_err(), "its list must be an error, not empty");
        match self.source.subject(&repo, "1").await {
            Ok(_) | Err(Gone | Moved(_)) => bail!("a subject in it must be neither found nor gone"),
            Err(Transient(why)) if self.source.is_remote() => bail!("it must be not visible, but: {why}"),
            Err(error) => Ok(error.to_string()),
        }
    }

    async fn changes(&self) -> Result<String> {
        let first = Source::changes(self.source, self.repo, None).await?;
        let second = Source::changes(self.source, self.repo, Some(&first.cursor)).await?;
        // A cursor from an earlier version of the plugin may look just as strange.
        Source::changes(self.source, self.repo, Some("not a cursor")).await.context("with a strange cursor")?;
        Ok(format!("{} since the first cursor", second.ids.len()))
    }

    async fn change_feed(&self, feed: &dyn ChangeFeed) -> Result<String> {
        let owner = owner_of(self.repo);
        let first = match feed.changed_repositories(owner, None).await {
            Err(SourceError::NotVisible(_)) => return Ok(format!("{owner} has none")),
            first => first?,
        };
        ensure!(first.incomplete, "an answer without a cursor is not marked as incomplete");
        let second = feed.changed_repositories(owner, Some(&first.cursor)).await?;
        let stranger = first.repos.iter().chain(&second.repos).find(|repo| !owner_of(repo).eq_ignore_ascii_case(owner));
        ensure!(stranger.is_none(), "it names {}, which is not a repository of {owner}", stranger.map_or("", |it| it));
        Ok(format!("{} changed since the first cursor", second.repos.len()))
    }

    async fn sweep(&self, sweep: &dyn Sweep) -> Result<String> {
        let repos = [self.repo.to_owned(), format!("{}{UNKNOWN_NAME}", self.repo)];
        let (first, again) = (sweep.stamp_repositories(&repos).await?, sweep.stamp_repositories(&repos).await?);
        ensure!(first[0].is_some(), "the repository has no stamp");
        ensure!(first[1].is_none(), "a repository that does not exist has a stamp");
        ensure!(first == again, "the stamp differs between two sweeps");
        Ok("a steady stamp".into())
    }

    async fn webhooks(&self) -> Result<String> {
        let hints = self.source.decode(&[], b"not a delivery").await;
        ensure!(matches!(hints.as_deref(), Ok([]) | Err(Rejected(_))), "nonsense must be rejected, or give no hints");
        let checks = self.source.delivery_checks().await?;
        ensure!(!checks.is_empty(), "it names no check that this copilotd can make");
        Ok(format!("signed in `{}`", Vec::from_iter(checks.iter().map(WebhookCheck::header)).join("` or `")))
    }

    async fn subject(&self, listed: &Subject) -> Result<String> {
        let read = self.source.subject(self.repo, &listed.id).await?;
        ensure!(read == *listed, "it is listed as {listed:?}, but read as {read:?}");
        Ok(read.id)
    }

    async fn unknown_subject(&self, known: &Subject) -> Result<String> {
        let id = format!("{}99999999", known.id.trim_end_matches(|c: char| c.is_ascii_digit()));
        match self.source.subject(self.repo, &id).await {
            Err(Gone) => Ok("gone".into()),
            Err(NotVisible(_)) => Ok("not visible, so a deleted subject's session never ends".into()),
            Err(Transient(why)) => Ok(format!("not known yet: {why}")),
            other => bail!("it must be gone or not visible, but is {other:?}"),
        }
    }

    async fn roles(&self) -> Result<String> {
        let own = self.source.role(self.repo, &self.source.account().await?).await?;
        // A local source has no accounts, and trusts whoever can write its folder.
        if self.source.is_remote() {
            let strangers = self.source.role(self.repo, &Actor { login: UNKNOWN_NAME.into(), is_bot: false }).await?;
            ensure!(strangers < Role::Write, "a login that does not exist has write access");
        }
        Ok(format!("its own is {own:?}"))
    }

    async fn workflow(&self, workflow: &dyn Workflow, issue: &Subject) -> Result<String> {
        let (all, state) = (workflow.states(self.repo).await?, issue.state.as_ref().context("an issue needs `state`")?);
        let listed = all.iter().find(|it| it.name == state.name).context("the issue's state is not listed")?;
        ensure!(state.is_started == (listed.category == StateCategory::Started), "`started` does not fit its state");
        Ok(Vec::from_iter(all.into_iter().map(|it| it.name)).join(", "))
    }

    async fn edit_history(&self, history: &dyn EditHistory, issue: &Subject) -> Result<String> {
        let edits = history.last_edits(self.repo, &issue.id).await?;
        ensure!(edits.title == issue.title && edits.body == issue.body, "its text is not the subject's");
        Ok("agrees with the subject".into())
    }

    async fn timeline(&self, timeline: &dyn Timeline, issue: &Subject) -> Result<String> {
        let events = timeline.history(self.repo, &issue.id).await?.events;
        ensure!(events.is_sorted_by_key(|event| event.at), "the events are not oldest first");
        let mut seen = format!("events: {}", events.len());
        for label in &issue.labels {
            let event =
                events.iter().rfind(|event| matches!(&event.kind, HistoryEventKind::Labelled(name) if name == label));
            let actor = &event.with_context(|| format!("no event adds the label `{label}`"))?.actor;
            seen += &format!(", `{label}` by {}", actor.as_ref().map_or("a deleted account", |actor| &actor.login));
        }
        Ok(seen)
    }

    async fn pull_request(&self, pulls: &dyn PullRequests, subject: &Subject, pull: &PullDetails) -> Result<String> {
        let (repo, id) = (self.repo, &subject.id);
        self.subject(subject).await?;
        ensure!(pulls.get(repo, id).await?.state == PullRequestState::Open, "an open one is not open");
        let branch = pulls.find_open(repo, &pull.head).await?.and_then(|found| found.branch);
        ensure!(pull.is_from_fork || branch.as_ref() == Some(&pull.head), "it is not found by its branch");
        ensure!(pulls.find_open(repo, UNKNOWN_NAME).await?.is_none(), "a branch that does not exist has one");
        pulls.changes(repo, Some(&pulls.changes(repo, None).await?.cursor)).await?;
        let decision = pulls.review_decision(repo, id).await?;
        Ok(format!("{id}: {decision:?}, {}", stable_ids(async || pulls.activity(repo, id).await).await?))
    }

    async fn commit_checks(&self, source: &dyn Checks, pulls: &dyn PullRequests, id: &str) -> Result<String> {
        let ends = pulls.get(self.repo, id).await?.ends.context("a pull request needs `base` and `head-commit`")?;
        let found = source.list(self.repo, &ends.head_commit).await?;
        ensure!(are_distinct(found.iter().map(|check| &check.id)), "a check is listed twice");
        if let Some(failed) = found.iter().find(|check| check.state == CheckState::Failed) {
            source.log(self.repo, &ends.head_commit, &failed.id).await?;
        }
        let states: Vec<_> = found.iter().map(|check| format!(", {} {:?}", check.name, check.state)).collect();
        Ok(format!("checks: {}{}", found.len(), states.concat()))
    }

    async fn edit(&self, edits: &dyn CommentEdits, id: &str) -> Result<String> {
        let last = async || self.activity(id).await?.pop().context("it has no comments");
        let before = last().await?;
        let is_own = marker::is_own(&before.body) && before.body.starts_with(POSTED);
        ensure!(is_own, "the last comment is not the one that was posted");
        let message = "Edited by `copilotd plugin test`.";
        let body = marker::mark(message, "contract", "edit");
        edits.edit(self.repo, id, &before.id, &body).await?;
        let after = last().await?;
        let is_edited = after.id == before.id && after.body.starts_with(message) && marker::is_own(&after.body);
        ensure!(is_edited, "the comment does not read back with its id and its new text");
        edits.delete(self.repo, id, &before.id).await?;
        let left = self.activity(id).await?;
        ensure!(left.iter().all(|item| item.id != before.id), "the comment is still there after it was deleted");
        Ok("it is changed in place, and deleted".into())
    }

    async fn post(&self, id: &str) -> Result<String> {
        let cursor = Source::changes(self.source, self.repo, None).await?.cursor;
        let key = format!("contract-{}", self.activity(id).await?.len());
        let body = marker::mark(&format!("{POSTED} <b>\"é\"</b> & 日本\n\n> More."), "contract", &key);
        Source::post(self.source, self.repo, id, &body).await?;
        let after = self.activity(id).await?;
        let is_there = marker::was_posted(&key, &after) && after.last().is_some_and(|last| marker::is_own(&last.body));
        ensure!(is_there, "the comment is not the last activity, with its text and its last line as they were posted");
        // A server's search may lag behind its writes.
        for pause in CHANGE_PAUSES {
            tokio::time::sleep(Duration::from_secs(pause)).await;
            let changes = Source::changes(self.source, self.repo, Some(&cursor)).await?;
            if changes.incomplete || changes.ids.iter().any(|changed| changed.eq_ignore_ascii_case(id)) {
                return Ok("it reads back, and shows in the changes".into());
            }
        }
        bail!("the changes do not show the comment")
    }

    async fn react(&self, reactions: &dyn Reactions, id: &str) -> Result<String> {
        let reaction = Reaction { emoji: Emoji::Eyes, anchor: ReactionTarget { id: id.into(), activity: None } };
        let (first, again) = (reactions.add(self.repo, &reaction).await?, reactions.add(self.repo, &reaction).await?);
        reactions.remove(self.repo, &reaction.anchor, &first).await?;
        ensure!(first == again, "adding one twice gives two handles");
        Ok("added twice, and removed".into())
    }
}

fn are_distinct<'a>(mut names: impl Iterator<Item = &'a String>) -> bool {
    let mut seen = BTreeSet::new();
    names.all(|name| seen.insert(name.to_lowercase()))
}

async fn all_pages(list: impl AsyncFn(Option<&str>) -> SourceResult<SubjectPage>) -> Result<Vec<Subject>> {
    let (mut subjects, mut next) = (Vec::new(), None);
    for _ in 0..MAX_PAGES {
        let page = list(next.as_deref()).await?;
        subjects.extend(page.subjects);
        ensure!(subjects.iter().all(|subject| subject.open), "one of them is closed");
        ensure!(are_distinct(subjects.iter().map(|subject| &subject.id)), "one is listed twice");
        next = page.next;
        if next.is_none() {
            return Ok(subjects);
        }
    }
    bail!("there are more than {MAX_PAGES} pages; choose a smaller repository")
}

/// The host delivers each id once, so an id that changes would repeat its comment.
async fn stable_ids(list: impl AsyncFn() -> SourceResult<Vec<Activity>>) -> Result<String> {
    let ids = async || list().await.map(|all| all.into_iter().map(|item| item.id).collect::<Vec<_>>());
    let (first, second) = (ids().await?, ids().await?);
    ensure!(are_distinct(first.iter()), "two comments have the same id");
    ensure!(first == second, "the ids differ between two reads");
    Ok(format!("comments and reviews: {}", first.len()))
}
