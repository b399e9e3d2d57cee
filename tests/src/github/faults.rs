//! Failures that a test switches on, and hooks that run just before an answer.

use std::sync::{Condvar, Mutex, PoisonError};
use std::time::SystemTime;

use super::{GitHub, LoggedRequest, Service};
use crate::lock;

/// A way for a request to go wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    /// Answers with this status and does nothing.
    Status(u16),
    /// Does the work, then sends a well-formed response with half the body and the whole body's ETag. Never a 304.
    HalfBody,
    /// Holds the request until [`GitHub::clear_faults`], then answers as usual if the client is still there.
    Hang,
    /// The primary limit is spent: 403 from REST, and an error inside a 200 from GraphQL.
    RateLimit {
        /// When the fault lifts by itself, rounded up to a whole second.
        reset: SystemTime,
    },
    /// Like [`Fault::RateLimit`], but it passes over REST requests.
    GraphqlRateLimit {
        /// When the fault lifts by itself, rounded up to a whole second.
        reset: SystemTime,
    },
    /// A 403 that names the secondary limit.
    SecondaryLimit {
        /// Seconds for the `retry-after` header, if there is to be one.
        retry_after: Option<u64>,
    },
    /// Does the work, then closes the connection without an answer.
    LostResponse,
}

impl Fault {
    fn can_hit(self, request: &LoggedRequest) -> bool {
        let before = |reset| super::limits::whole_second(reset) > request.time;
        match self {
            Self::RateLimit { reset } => before(reset),
            Self::GraphqlRateLimit { reset } => before(reset) && request.service == Service::Graphql,
            _ => true,
        }
    }
}

/// Selects the requests for a fault or a hook.
#[derive(Clone, Debug)]
pub struct On {
    git: bool,
    text: String,
    remaining: Option<usize>,
}

impl On {
    /// Every REST and GraphQL request.
    pub fn api() -> Self {
        Self { git: false, text: String::new(), remaining: None }
    }

    /// Every git request. A fetch has `upload-pack` in its path or query, and a push `receive-pack`.
    pub fn git() -> Self {
        Self { git: true, ..Self::api() }
    }

    /// Only requests that [contain](LoggedRequest::contains) each word of `text`, as in `POST /comments`.
    pub fn containing(self, text: &str) -> Self {
        Self { text: text.to_owned(), ..self }
    }

    /// Only the next `count` such requests.
    pub fn times(self, count: usize) -> Self {
        Self { remaining: Some(count), ..self }
    }

    fn selects(&self, request: &LoggedRequest) -> bool {
        self.remaining != Some(0) && self.git == (request.service == Service::Git) && request.contains(&self.text)
    }
}

type Hook = Box<dyn FnOnce(&GitHub) + Send>;

#[derive(Default)]
pub(super) struct Faults {
    switches: Mutex<Switches>,
    cleared: Condvar,
}

#[derive(Default)]
struct Switches {
    faults: Vec<(On, Fault)>,
    hooks: Vec<(On, Hook)>,
    times_cleared: u64,
    stopping: bool,
}

impl GitHub {
    /// Switches a fault on. If several select a request, the oldest applies.
    pub fn fail(&self, on: On, fault: Fault) {
        lock(&self.shared.faults.switches).faults.push((on, fault));
    }

    /// Switches every fault off, and releases the requests that hang.
    pub fn clear_faults(&self) {
        let mut switches = lock(&self.shared.faults.switches);
        switches.faults.clear();
        switches.times_cleared += 1;
        self.shared.faults.cleared.notify_all();
    }

    /// Runs `hook` once, before the next selected request is looked at. Its changes show in that request's answer.
    pub fn before(&self, on: On, hook: impl FnOnce(&GitHub) + Send + 'static) {
        lock(&self.shared.faults.switches).hooks.push((on, Box::new(hook)));
    }
}

impl Faults {
    pub fn take_hooks(&self, request: &LoggedRequest) -> Vec<Hook> {
        lock(&self.switches).hooks.extract_if(.., |(on, _)| on.selects(request)).map(|(_, hook)| hook).collect()
    }

    /// Picks the fault for a request. A hang happens in here, and has ended when this returns.
    pub fn suffer(&self, request: &LoggedRequest, announce: impl FnOnce()) -> Option<Fault> {
        let mut switches = lock(&self.switches);
        // Under the lock, so that a test which sees the request and then clears faults knows which one it met.
        announce();
        let (on, fault) =
            switches.faults.iter_mut().find(|(on, fault)| on.selects(request) && fault.can_hit(request))?;
        on.remaining = on.remaining.map(|count| count - 1);
        let fault = *fault;
        if fault == Fault::Hang {
            let seen = switches.times_cleared;
            let waited = self.cleared.wait_while(switches, |now| now.times_cleared == seen && !now.stopping);
            drop(waited.unwrap_or_else(PoisonError::into_inner));
        }
        Some(fault)
    }

    /// Releases hung requests for good.
    pub fn stop(&self) {
        lock(&self.switches).stopping = true;
        self.cleared.notify_all();
    }
}
