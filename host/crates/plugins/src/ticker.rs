//! Advances wasmtime's epoch, which is what interrupts a plugin. The thread sleeps while no call is under way.

use std::sync::Arc;
use std::thread::{self, Thread};
use std::time::Duration;

use wasmtime::Engine;

/// The length of an epoch, and so the longest that a busy plugin keeps a thread from other work.
pub const TICK: Duration = Duration::from_millis(10);

pub struct EpochTicker {
    /// Each call holds a clone, so the reference count shows whether any call is under way.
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
                    _ => {
                        thread::sleep(TICK);
                        engine.increment_epoch();
                    }
                }
            }
        });
        EpochTicker { calls, thread: ticking.thread().clone() }
    }

    /// Keeps the epoch advancing until the result is dropped.
    pub fn wake(&self) -> Arc<()> {
        let call = self.calls.clone();
        self.thread.unpark();
        call
    }
}

impl Drop for EpochTicker {
    fn drop(&mut self) {
        self.calls = Arc::new(());
        self.thread.unpark();
    }
}
