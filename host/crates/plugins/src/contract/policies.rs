//! The contracts of trust and branch plugins, checked with made-up questions.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{bail, ensure};
use async_trait::async_trait;
use copilotd_core::TrustVerdict::{Allow, Deny, Unknown};
use copilotd_core::ports::{
    BranchPlan, BranchQuestion, DefaultBranch, Roles, SourceError, SourceResult, TrustQuestion,
};
use copilotd_core::{Actor, BranchMode, PullDetails, Role, Rule, SessionKey, Subject};

use super::ContractCheck;
use crate::Plugin;

const REPO: &str = "acme/app";
const AWKWARD_TITLE: &str = "--force ../.. @{ \u{1b}[2J 日本語 $(x).lock";

/// Answers a trust plugin's questions. Without a `role`, every question fails as in an outage.
struct FakeFacts {
    role: Option<Role>,
    was_asked: AtomicBool,
}

#[async_trait]
impl Roles for FakeFacts {
    async fn role(&self, _: &str, _: &Actor) -> SourceResult<Role> {
        self.was_asked.store(true, Ordering::Relaxed);
        self.role.ok_or_else(|| SourceError::Transient("an outage".into()))
    }
}

#[async_trait]
impl DefaultBranch for FakeFacts {
    async fn read(&self, _: &str) -> anyhow::Result<Option<String>> {
        self.was_asked.store(true, Ordering::Relaxed);
        self.role.map(|_| None).ok_or_else(|| anyhow::anyhow!("an outage"))
    }
}

fn issue(id: &str, title: &str) -> Subject {
    let author = Some(Actor { login: "reporter".into(), is_bot: false });
    Subject { id: id.into(), open: true, title: title.into(), author, ..Subject::default() }
}

pub async fn trust(plugin: &Plugin, settings: &str) -> Vec<ContractCheck> {
    let ask = async |login: &str, role, subject| {
        let facts = Arc::new(FakeFacts { role, was_asked: false.into() });
        let actor = Actor { login: login.into(), is_bot: login.ends_with("[bot]") };
        let (repo, rule, roles, files) = (REPO.into(), Rule::default(), facts.clone(), facts.clone());
        let question = TrustQuestion { actor, is_on_code_host: true, repo, subject, rule, roles, files };
        plugin.decide(settings, question).await.map(|verdict| (verdict, facts.was_asked.load(Ordering::Relaxed)))
    };
    let mut checks = Vec::new();
    for (name, login, role, subject) in [
        ("someone with write access", "maintainer", Role::Write, issue("1", "Fix the login")),
        ("the subject's author", "reporter", Role::Read, issue("1", "Fix the login")),
        ("a stranger", "stranger", Role::None, issue("1", "Fix the login")),
        ("a bot", "helper[bot]", Role::None, issue("1", "Fix the login")),
        ("a subject with no author", "stranger", Role::None, Subject { author: None, ..issue("1", AWKWARD_TITLE) }),
    ] {
        let deciding = async {
            let (verdict, _) = ask(login, Some(role), subject.clone()).await?;
            ensure!(verdict == ask(login, Some(role), subject).await?.0, "the same question got two answers");
            match verdict {
                Unknown(why) => bail!("it is unknown, although every fact could be had: {why}"),
                Allow(why) | Deny(why) if why.is_empty() => bail!("its verdict has no reason"),
                Allow(why) => Ok(format!("allowed: {why}")),
                Deny(why) => Ok(format!("denied: {why}")),
            }
        };
        checks.push(ContractCheck::of(name, deciding.await));
    }
    let name = "an outage";
    checks.push(match ask("stranger", None, issue("1", "Fix the login")).await {
        Ok((_, false)) => ContractCheck::skipped(name, "it asked for no fact that can fail"),
        Ok((Unknown(_), _)) => ContractCheck::passed(name, "unknown".into()),
        Ok((other, _)) => {
            ContractCheck::failed(name, format!("a fact failed, so it must be unknown, but it is {other:?}"))
        }
        Err(failure) => ContractCheck::failed(name, failure),
    });
    checks
}

pub async fn branch(plugin: &Plugin, settings: &str) -> Vec<ContractCheck> {
    let pull = |is_from_fork| {
        let (base, head, head_ref) = ("main".into(), "topic".into(), "refs/pull/2/head".into());
        let details = PullDetails { base, head, head_ref, is_from_fork, ..PullDetails::default() };
        Subject { pull: Some(details), ..issue("2", "A change") }
    };
    let mut checks = Vec::new();
    for (name, subject) in [
        ("an issue", issue("1", "Fix the login")),
        ("an id with letters", issue("PROJ-12", "Fix the login")),
        ("an awkward title", issue("1", AWKWARD_TITLE)),
        ("an empty title", issue("1", "")),
        ("a long title", issue("1", &"Long ".repeat(100))),
        ("a pull request", pull(false)),
        ("a fork's pull request", pull(true)),
    ] {
        let slug = SessionKey { source: String::new(), repo: REPO.into(), id: subject.id.clone() }.slug();
        let question =
            BranchQuestion { repo: REPO.into(), subject, slug, default_branch: "main".into(), rule: Rule::default() };
        let planned = plugin.plan(settings, question).await.map(|plan| match plan {
            BranchPlan::Accepted { work: BranchMode::Pushed { branch, push_to }, .. } => {
                format!("{branch}, pushed to {push_to}")
            }
            BranchPlan::Accepted { .. } => "read-only".into(),
            BranchPlan::Refused { reason } => format!("refused: {reason}"),
        });
        checks.push(ContractCheck::of(name, planned));
    }
    checks
}
