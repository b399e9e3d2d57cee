mod agent;
pub mod fleet;
mod output;
mod terminal;
mod world;

pub use agent::Run;
pub use copilotd_testkit::wait::until;
pub use output::{Output, assert_has, logged_in};
pub use terminal::Terminal;
pub use world::{BINARY, REPO, World, kill, rogue, sql};
