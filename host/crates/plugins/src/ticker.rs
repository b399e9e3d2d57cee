//! Advances wasmtime's epoch, which is what interrupts a plugin. The thread sleeps while no plugin computes.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::thread::{self, Thread};
use std::time::Duration;

use wasmtime::Engine;

/// The length of an epoch, and so the longest that a busy plugin keeps a thread from other work.
pub const TICK: Duration = Duration::from_millis(10);

pub struct EpochTicker {
    /// Each call holds a clone while it is polled, so the reference count shows whether any plugin computes.
    calls: Arc<()>,
    thread: Thread,
}

impl EpochTicker {
    pub fn start(engine: &Engine) -> EpochTicker {
        let calls = Arc::new(());
        let (watched, engine) = (Arc::downgrade(&calls), engine.clone());
        let ticking = thread::spawn(move || {
            loop {
                match watched.strong_count() {
                    0 => return,
                    1 => thread::park(),
                    _ => {}
                }
                thread::sleep(TICK);
                engine.increment_epoch();
            }
        });
        EpochTicker { calls, thread: ticking.thread().clone() }
    }

    /// Keeps the epoch advancing while `call` runs. Most of a call is waiting for a server, which needs no ticks.
    pub async fn drive<T>(&self, call: impl Future<Output = T>) -> T {
        let mut call = pin!(call);
        poll_fn(|context| {
            let _computing = self.calls.clone();
            self.thread.unpark();
            call.as_mut().poll(context)
        })
        .await
    }
}

impl Drop for EpochTicker {
    fn drop(&mut self) {
        self.calls = Arc::new(());
        self.thread.unpark();
    }
}
