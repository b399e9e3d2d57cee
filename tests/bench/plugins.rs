//! What the WASM runtime costs: `cargo bench --package copilotd-plugins`.

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use copilotd_config::{Config, Home};
use copilotd_core::ports::{DefaultBranch, Roles, SourceResult, TrustPolicy, TrustQuestion};
use copilotd_core::{Actor, Role, Rule, Subject, TrustVerdict};
use copilotd_plugins::{PluginCatalogue, PolicyPlugins, built_in_names};

const LOADS: usize = 50;
const DECISIONS: usize = 10_000;

/// As with the role in the daemon's cache.
struct Known;

#[async_trait]
impl Roles for Known {
    async fn role(&self, _: &str, _: &Actor) -> SourceResult<Role> {
        Ok(Role::Write)
    }
}

#[async_trait]
impl DefaultBranch for Known {
    async fn read(&self, _: &str) -> anyhow::Result<Option<String>> {
        Ok(None)
    }
}

#[tokio::main(worker_threads = 2)]
async fn main() -> anyhow::Result<()> {
    let scratch = tempfile::tempdir()?;
    let load_all = async || {
        let mut catalogue = PluginCatalogue::new(Home::at(scratch.path().into()), Some(&scratch.path().join("cache")))?;
        catalogue.load_ahead(&built_in_names().collect::<Vec<_>>()).await;
        for name in built_in_names() {
            catalogue.named(name, &[]).await?;
        }
        anyhow::Ok(catalogue)
    };
    measure("compiling all built-ins", 1, async || load_all().await.map(drop)).await?;
    measure("a new engine, and all built-ins from the cache", LOADS, async || load_all().await.map(drop)).await?;

    let config = Config::default();
    let policies = PolicyPlugins::new(&mut load_all().await?, &config, &config.policy()).await?;
    let question = TrustQuestion {
        actor: Actor { login: "maintainer".into(), is_bot: false },
        is_on_code_host: true,
        repo: "acme/app".into(),
        subject: Subject { body: "Some text. ".repeat(200), ..Subject::default() },
        rule: Rule { trust_level: "issueAuthorAndCollaborators".into(), ..Rule::default() },
        roles: Arc::new(Known),
        files: Arc::new(Known),
    };
    measure("a trust decision in a fresh instance", DECISIONS, async || match policies.decide(question.clone()).await {
        TrustVerdict::Allow(_) => Ok(()),
        other => anyhow::bail!("the verdict is {other:?}"),
    })
    .await
}

async fn measure(what: &str, samples: usize, work: impl AsyncFn() -> anyhow::Result<()>) -> anyhow::Result<()> {
    let mut times: Vec<Duration> = Vec::new();
    for _ in 0..samples {
        let began = Instant::now();
        work().await?;
        times.push(began.elapsed());
    }
    times.sort();
    println!(
        "{what}: median {:.3?}, 95th percentile {:.3?}, of {samples}",
        times[samples / 2],
        times[samples * 95 / 100]
    );
    Ok(())
}
