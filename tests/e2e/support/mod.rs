mod agent;
pub mod disk;
pub mod fleet;
mod output;
pub mod system;
mod terminal;
mod world;

pub use agent::Run;
pub use copilotd_testkit::wait::until;
pub use output::{Output, assert_has, logged_in};
pub use system::{kill, symlink};
pub use terminal::Terminal;
pub use world::{BINARY, REPO, World, rogue, sql};
