mod agent;
mod output;
mod world;

pub use agent::Run;
pub use copilotd_testkit::wait::until;
pub use output::{Output, assert_has};
pub use world::{REPO, World, kill};
