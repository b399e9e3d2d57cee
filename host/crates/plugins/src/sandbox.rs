//! Compiles components, and runs each call in a fresh instance with bounded time and memory.

use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use wasmtime::component::{Component, HasSelf, Instance, InstancePre, Linker};
use wasmtime::{Cache, CacheConfig, Config, Engine, Store, UpdateDeadline};

use crate::bindings::AnyPlugin;
use crate::bindings::exported::plugin;
use crate::bindings::imported::description::Manifest;
use crate::host::{Call, Context};

const TICK: Duration = Duration::from_millis(100);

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
}

#[derive(Clone)]
pub(crate) struct Plugin {
    name: Arc<str>,
    pub instance: InstancePre<Call>,
    limits: Limits,
}

impl Sandbox {
    /// Without a usable `cache` folder, components are compiled at every start.
    pub fn new(cache: Option<&Path>, limits: Limits) -> wasmtime::Result<Sandbox> {
        let mut config = Config::new();
        config.epoch_interruption(true);
        if let Some(folder) = cache {
            let mut cache = CacheConfig::new();
            cache.with_directory(folder);
            config.cache(Cache::new(cache).inspect_err(|error| tracing::warn!("no compile cache: {error}")).ok());
        }
        let engine = Engine::new(&config)?;
        let ticked = engine.weak();
        thread::spawn(move || {
            while let Some(()) = ticked.upgrade().map(|engine| engine.increment_epoch()) {
                thread::sleep(TICK);
            }
        });
        let mut linker = Linker::new(&engine);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        AnyPlugin::add_to_linker::<_, HasSelf<_>>(&mut linker, |call| call)?;
        Ok(Sandbox { linker, limits })
    }

    pub async fn load(&self, name: &str, bytes: impl AsRef<[u8]> + Send + 'static) -> wasmtime::Result<Plugin> {
        let engine = self.linker.engine().clone();
        let component = tokio::task::spawn_blocking(move || Component::new(&engine, bytes)).await??;
        Ok(Plugin { name: name.into(), instance: self.linker.instantiate_pre(&component)?, limits: self.limits })
    }
}

impl Plugin {
    /// A trap or a missed deadline costs this call only.
    pub async fn call<T>(
        &self,
        context: Context,
        body: impl AsyncFnOnce(&mut Store<Call>, Instance) -> wasmtime::Result<T>,
    ) -> Result<T, String> {
        let Limits { mut computing, deadline, memory_bytes } = self.limits;
        let mut store = Store::new(self.instance.engine(), Call::new(self.name.clone(), context, memory_bytes));
        store.limiter(|call| &mut call.limits);
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(move |_| {
            computing = computing.checked_sub(TICK).ok_or_else(|| wasmtime::format_err!("it computed for too long"))?;
            Ok(UpdateDeadline::Yield(1))
        });
        let run = async {
            let instance = self.instance.instantiate_async(&mut store).await?;
            body(&mut store, instance).await
        };
        match tokio::time::timeout(deadline, run).await {
            Ok(result) => result.map_err(|error| format!("the plugin `{}` failed: {}", self.name, error.root_cause())),
            Err(_) => Err(format!("the plugin `{}` did not answer within {} s", self.name, deadline.as_secs())),
        }
    }

    pub async fn describe(&self) -> Result<Manifest, String> {
        self.call(Context::Nothing, async |store, instance| {
            let guest = plugin::GuestIndices::new(&self.instance)?.load(&mut *store, &instance)?;
            guest.call_describe(store).await
        })
        .await
    }

    /// Returns the origins that the settings need.
    pub async fn check_settings(&self, settings: &str) -> Result<Vec<String>, String> {
        self.call(Context::Nothing, async |store, instance| {
            let guest = plugin::GuestIndices::new(&self.instance)?.load(&mut *store, &instance)?;
            guest.call_check_settings(store, settings).await
        })
        .await?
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
