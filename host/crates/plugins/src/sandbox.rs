//! Compiles components, and runs each call in a fresh instance with bounded time and memory.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use semver::Version;
use wasmtime::component::{Component, HasSelf, Instance, InstancePre, Linker};
use wasmtime::{Cache, CacheConfig, Config, Engine, OptLevel, Store, UpdateDeadline};

use crate::bindings::AnyPlugin;
use crate::host::{Call, Context};
use crate::ticker::{TICK, Ticker};
use crate::{INTERFACE_VERSION, version};

/// Of one result, or of what one import is passed.
const MOST_BYTES_OUT: usize = 32 << 20;

#[derive(Clone, Copy)]
pub(crate) struct Limits {
    /// Time spent in the plugin's own code.
    pub computing: Duration,
    /// The whole call, with its requests.
    pub deadline: Duration,
    pub memory_bytes: usize,
}

impl Default for Limits {
    fn default() -> Limits {
        Limits { computing: Duration::from_secs(10), deadline: Duration::from_secs(120), memory_bytes: 128 << 20 }
    }
}

pub(crate) struct Sandbox {
    linker: Linker<Call>,
    limits: Limits,
    ticker: Arc<Ticker>,
}

#[derive(Clone)]
pub(crate) struct Compiled {
    pub name: Arc<str>,
    pub instance: InstancePre<Call>,
    pub built_for: Option<Version>,
    limits: Limits,
    ticker: Arc<Ticker>,
}

impl Sandbox {
    /// Without a usable `cache` folder, components are compiled at every start.
    pub fn new(cache: Option<&Path>, limits: Limits) -> wasmtime::Result<Sandbox> {
        let mut config = Config::new();
        config.epoch_interruption(true);
        // No backtrace is ever shown, and these tables are much of what a load reads. Windows needs its unwind tables.
        config.generate_address_map(false).debug_symbols(false).native_unwind_info(cfg!(windows));
        if cfg!(debug_assertions) {
            // The compiler itself is slow in such a build, so it is given less to do.
            config.cranelift_opt_level(OptLevel::None);
        }
        if let Some(folder) = cache {
            let mut cache = CacheConfig::new();
            cache.with_directory(folder);
            config.cache(Cache::new(cache).inspect_err(|error| tracing::warn!("no compile cache: {error}")).ok());
        }
        let engine = Engine::new(&config)?;
        let mut linker = Linker::new(&engine);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        AnyPlugin::add_to_linker::<_, HasSelf<_>>(&mut linker, |call| call)?;
        Ok(Sandbox { linker, limits, ticker: Arc::new(Ticker::start(&engine)) })
    }

    pub async fn load(&self, name: &str, bytes: Vec<u8>) -> Result<Compiled, String> {
        let engine = self.linker.engine().clone();
        let compile =
            move || Component::from_binary(&engine, &bytes).map_err(|error| version::not_a_component(&bytes, &error));
        let refusal = |why: String| format!("the plugin `{name}` {why}");
        let component =
            tokio::task::spawn_blocking(compile).await.map_err(|error| refusal(error.to_string()))?.map_err(refusal)?;
        let built_for = version::built_for(&component);
        let instance = match (self.linker.instantiate_pre(&component), &built_for) {
            (_, Some(other)) if !version::is_on_our_track(other) => Err(version::mismatch(other)),
            (Err(_), Some(newer)) if *newer > INTERFACE_VERSION => Err(version::mismatch(newer)),
            (linked, _) => linked.map_err(|error| format!("needs something that copilotd does not provide: {error}")),
        };
        Ok(Compiled {
            name: name.into(),
            instance: instance.map_err(refusal)?,
            built_for,
            limits: self.limits,
            ticker: self.ticker.clone(),
        })
    }
}

impl Compiled {
    /// A trap or a missed deadline costs this call only.
    pub async fn call<T>(
        &self,
        context: Context,
        body: impl AsyncFnOnce(&mut Store<Call>, Instance) -> wasmtime::Result<T>,
    ) -> Result<T, String> {
        let Limits { mut computing, deadline, memory_bytes } = self.limits;
        let _ticking = self.ticker.wake();
        let mut store = Store::new(self.instance.engine(), Call::new(self.name.clone(), context, memory_bytes));
        store.limiter(|call| &mut call.limits);
        store.set_hostcall_fuel(MOST_BYTES_OUT);
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(move |_| {
            computing = computing.checked_sub(TICK).ok_or_else(|| wasmtime::format_err!("it computed for too long"))?;
            Ok(UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now())))
        });
        let run = async {
            let instance = self.instance.instantiate_async(&mut store).await?;
            body(&mut store, instance).await
        };
        let outcome = tokio::time::timeout(deadline, run).await;
        let last_words = store.data().finish();
        let late = |_| format!("the plugin `{}` did not answer within {} s", self.name, deadline.as_secs());
        outcome.map_err(late)?.map_err(|error| {
            let cause = match (error.root_cause().to_string(), last_words) {
                (_, Some(words)) if error.is::<wasmtime::Trap>() => words,
                (cause, _) if cause.contains("fuel") => {
                    format!("it passed more than {} MiB to the host", MOST_BYTES_OUT >> 20)
                }
                (cause, _) if cause.contains("growing memory") => {
                    format!("it wanted more than {} MiB of memory", memory_bytes >> 20)
                }
                (cause, _) => cause,
            };
            format!("the plugin `{}` failed: {cause}", self.name)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn run(instructions: &str, limits: Limits) -> Result<(), String> {
        let component = format!(
            r#"(component
                (core module $m (memory 1) (func (export "run") {instructions}))
                (core instance $i (instantiate $m))
                (func (export "run") (canon lift (core func $i "run"))))"#
        );
        let plugin =
            Sandbox::new(None, limits).unwrap().load("test", wat::parse_str(component).unwrap()).await.unwrap();
        plugin
            .call(Context::Nothing, async |store, instance| {
                instance.get_typed_func::<(), ()>(&mut *store, "run")?.call_async(store, ()).await
            })
            .await
    }

    #[tokio::test]
    async fn an_endless_loop_is_stopped_by_whichever_limit_comes_first() {
        let by_computing = run("(loop br 0)", Limits { computing: TICK, ..Limits::default() }).await;
        assert_eq!(by_computing.unwrap_err(), "the plugin `test` failed: it computed for too long");
        let by_deadline = run("(loop br 0)", Limits { deadline: TICK, ..Limits::default() }).await;
        assert!(by_deadline.unwrap_err().contains("did not answer"));
    }

    #[tokio::test]
    async fn memory_can_grow_to_the_cap_and_no_further() {
        let limits = Limits { memory_bytes: 4 << 16, ..Limits::default() };
        assert_eq!(run("(drop (memory.grow (i32.const 3)))", limits).await, Ok(()));
        assert!(run("(drop (memory.grow (i32.const 4)))", limits).await.unwrap_err().contains("memory"));
    }
}
