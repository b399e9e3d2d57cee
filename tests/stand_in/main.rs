//! Checks the stand-ins themselves: first on their own, then in `real` against GitHub's schemas and the real programs.

mod accounts;
mod batches;
mod caching;
mod chat;
mod costs;
mod faults;
mod git;
mod issues;
mod model;
mod paging;
mod pulls;
mod real;
mod support;
mod webhooks;
