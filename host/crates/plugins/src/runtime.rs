//! Compiles components, and runs each call in a fresh instance with bounded time and memory.

use std::borrow::Cow;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use parking_lot::Mutex;
use semver::Version;
use wasmtime::component::{HasSelf, Instance, InstancePre, Linker};
use wasmtime::{Config, Engine, OptLevel, Store, UpdateDeadline};

use crate::bindings::AnyPlugin;
use crate::host::{CallPurpose, CallState};
use crate::ticker::{EpochTicker, TICK};
use crate::{INTERFACE_VERSION, compile_cache, version};

/// The most that a plugin may pass to the host at once, as a result or as an import's arguments.
const MAX_BYTES_OUT: usize = 32 << 20;

/// Calls one function of an exported interface through [`CompiledPlugin::call`].
macro_rules! call_export {
    ($compiled:expr, $purpose:expr, $interface:ident::$function:ident($($argument:expr),*)) => {
        $compiled.call($purpose, async |store, instance| {
            let guest = $interface::GuestIndices::new(&$compiled.instance)?.load(&mut *store, &instance)?;
            guest.$function(store, $($argument),*).await
        })
    };
}
pub(crate) use call_export;

#[derive(Clone, Copy)]
pub(crate) struct CallLimits {
    /// The time that a call may spend in the plugin's own code.
    pub computing: Duration,
    /// The time for the whole call, its requests included.
    pub deadline: Duration,
    pub memory_bytes: usize,
}

impl Default for CallLimits {
    fn default() -> CallLimits {
        CallLimits { computing: Duration::from_secs(10), deadline: Duration::from_secs(120), memory_bytes: 128 << 20 }
    }
}

/// By plugin, why its latest call failed: it crashed, passed a limit or gave an answer that was refused.
#[derive(Clone, Default)]
pub struct PluginFailures(Arc<Mutex<HashMap<String, String>>>);

impl PluginFailures {
    pub fn of(&self, plugin: &str) -> Option<String> {
        self.0.lock().get(plugin).cloned()
    }

    pub(crate) fn record<T>(&self, plugin: &str, outcome: Result<T>) -> Result<T> {
        match &outcome {
            Ok(_) => self.0.lock().remove(plugin),
            Err(error) => self.0.lock().insert(plugin.into(), format!("{error:#}")),
        };
        outcome
    }
}

pub(crate) struct WasmRuntime {
    linker: Linker<CallState>,
    cache: Option<PathBuf>,
    limits: CallLimits,
    ticker: EpochTicker,
    pub failures: PluginFailures,
}

/// A component that is compiled and linked, ready to be instantiated for each call.
#[derive(Clone)]
pub(crate) struct CompiledPlugin {
    pub name: Arc<str>,
    pub instance: InstancePre<CallState>,
    /// The version of the WIT that the component was built for.
    pub built_for: Option<Version>,
    pub runtime: Arc<WasmRuntime>,
}

impl WasmRuntime {
    pub fn new(cache: Option<&Path>, limits: CallLimits) -> wasmtime::Result<Arc<WasmRuntime>> {
        let mut config = Config::new();
        config.epoch_interruption(true);
        // No backtrace is ever shown, and these tables are much of what a load reads. Windows needs its unwind tables.
        config.generate_address_map(false).debug_symbols(false).native_unwind_info(cfg!(windows));
        if cfg!(debug_assertions) {
            // The compiler itself is slow in such a build, so it is given less to do.
            config.cranelift_opt_level(OptLevel::None);
        }
        let engine = Engine::new(&config)?;
        let mut linker = Linker::new(&engine);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        AnyPlugin::add_to_linker::<_, HasSelf<_>>(&mut linker, |call| call)?;
        let (cache, ticker) = (cache.map(PathBuf::from), EpochTicker::start(&engine));
        Ok(Arc::new(WasmRuntime { linker, cache, limits, ticker, failures: PluginFailures::default() }))
    }

    pub async fn load(self: &Arc<Self>, name: &str, bytes: Cow<'static, [u8]>) -> Result<CompiledPlugin> {
        let (engine, cache) = (self.linker.engine().clone(), self.cache.clone());
        let compile = move || {
            compile_cache::load_or_compile(&engine, cache.as_deref(), &bytes)
                .map_err(|error| version::not_a_component(&bytes, &error))
        };
        let refusal = |why| anyhow!("the plugin `{name}` {why}");
        let component = tokio::task::spawn_blocking(compile).await.unwrap_or_else(|panic| Err(panic.into()));
        let component = component.map_err(refusal)?;
        let built_for = version::built_for(&component);
        let instance = match (self.linker.instantiate_pre(&component), &built_for) {
            (_, Some(other)) if !version::is_on_our_track(other) => Err(version::mismatch(other)),
            (Err(_), Some(newer)) if *newer > INTERFACE_VERSION => Err(version::mismatch(newer)),
            (linked, _) => linked.map_err(|error| anyhow!("needs something that copilotd does not provide: {error}")),
        };
        Ok(CompiledPlugin { name: name.into(), instance: instance.map_err(refusal)?, built_for, runtime: self.clone() })
    }
}

impl CompiledPlugin {
    /// Runs `body` on a fresh instance, so a trap or a missed deadline costs this call only.
    pub async fn call<T>(
        &self,
        purpose: CallPurpose,
        body: impl AsyncFnOnce(&mut Store<CallState>, Instance) -> wasmtime::Result<T>,
    ) -> Result<T> {
        let CallLimits { mut computing, deadline, memory_bytes } = self.runtime.limits;
        let mut store = Store::new(self.instance.engine(), CallState::new(self.name.clone(), purpose, memory_bytes));
        store.limiter(|call| &mut call.limits);
        store.set_hostcall_fuel(MAX_BYTES_OUT);
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(move |_| {
            computing = computing.checked_sub(TICK).ok_or_else(|| wasmtime::format_err!("it computed for too long"))?;
            Ok(UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now())))
        });
        let run = async {
            let instance = self.instance.instantiate_async(&mut store).await?;
            body(&mut store, instance).await
        };
        let outcome = tokio::time::timeout(deadline, self.runtime.ticker.drive(run)).await;
        let panic_message = store.data().finish();
        let late = |_| anyhow!("the plugin `{}` did not answer within {} s", self.name, deadline.as_secs());
        let (out_mib, mib) = (MAX_BYTES_OUT >> 20, memory_bytes >> 20);
        let describe = |error: wasmtime::Error| {
            // wasmtime has no error types for the two limits, so its wording picks ours. Nothing else depends on that.
            let cause = match (error.root_cause().to_string(), panic_message) {
                (_, Some(message)) if error.is::<wasmtime::Trap>() => message,
                (cause, _) if cause.contains("fuel") => format!("it passed more than {out_mib} MiB to the host"),
                (cause, _) if cause.contains("growing memory") => format!("it wanted more than {mib} MiB of memory"),
                (cause, _) => cause,
            };
            anyhow!("the plugin `{}` failed: {cause}", self.name)
        };
        self.runtime.failures.record(&self.name, outcome.map_err(late).and_then(|result| result.map_err(describe)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn run(instructions: &str, limits: CallLimits) -> Result<(), String> {
        let component = format!(
            r#"(component
                (core module $m (memory 1) (func (export "run") {instructions}))
                (core instance $i (instantiate $m))
                (func (export "run") (canon lift (core func $i "run"))))"#
        );
        let plugin = WasmRuntime::new(None, limits)
            .unwrap()
            .load("test", wat::parse_str(component).unwrap().into())
            .await
            .unwrap();
        let running = plugin.call(CallPurpose::Inspection, async |store, instance| {
            instance.get_typed_func::<(), ()>(&mut *store, "run")?.call_async(store, ()).await
        });
        running.await.map_err(|error| error.to_string())
    }

    #[tokio::test]
    async fn an_endless_loop_is_stopped_by_whichever_limit_comes_first() {
        let by_computing = run("(loop br 0)", CallLimits { computing: TICK, ..CallLimits::default() }).await;
        assert_eq!(by_computing.unwrap_err(), "the plugin `test` failed: it computed for too long");
        let by_deadline = run("(loop br 0)", CallLimits { deadline: TICK, ..CallLimits::default() }).await;
        assert!(by_deadline.unwrap_err().contains("did not answer"));
    }

    #[tokio::test]
    async fn memory_can_grow_to_the_cap_and_no_further() {
        let limits = CallLimits { memory_bytes: 4 << 16, ..CallLimits::default() };
        assert_eq!(run("(drop (memory.grow (i32.const 3)))", limits).await, Ok(()));
        assert!(run("(drop (memory.grow (i32.const 4)))", limits).await.unwrap_err().contains("memory"));
    }
}
