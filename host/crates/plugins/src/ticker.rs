//! Moves wasmtime's epoch, which is what interrupts a plugin. It sleeps while no call is under way.

use std::sync::Arc;
use std::thread::{self, Thread};
use std::time::Duration;

use wasmtime::Engine;

/// Also the longest that a busy plugin keeps a thread from other work.
pub const TICK: Duration = Duration::from_millis(10);

pub struct Ticker {
    /// Each call holds a clone.
    calls: Arc<()>,
    thread: Thread,
}

impl Ticker {
    pub fn start(engine: &Engine) -> Ticker {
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
        Ticker { calls, thread: ticking.thread().clone() }
    }

    /// It ticks until the result is dropped.
    pub fn wake(&self) -> Arc<()> {
        let call = self.calls.clone();
        self.thread.unpark();
        call
    }
}

impl Drop for Ticker {
    fn drop(&mut self) {
        self.calls = Arc::new(());
        self.thread.unpark();
    }
}
