//! The dashboard: its API, its page in headless Chromium, `/metrics` and `/healthz`.

mod access;
mod api;
mod browser;
mod inbox;
mod outages;
mod safety;
mod serving;
mod session;
mod site;
mod tour;
