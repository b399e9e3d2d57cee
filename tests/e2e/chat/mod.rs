//! The chat, against stand-ins for both platforms. Tests with a conversation use the real Copilot CLI.

/// A test for each platform.
macro_rules! on_both {
    ($(#[$mark:meta])* $story:ident) => {
        mod $story {
            use copilotd_testkit::chat::Platform;

            #[test]
            $(#[$mark])*
            fn on_mattermost() {
                super::$story(Platform::Mattermost);
            }

            #[test]
            $(#[$mark])*
            fn on_slack() {
                super::$story(Platform::Slack);
            }
        }
    };
}

mod admin;
mod bridge;
mod connection;
mod conversation;
mod delegation;
mod guards;
mod platforms;
pub mod scene;
mod scheduled;
mod sessions;
mod setup;

pub use scene::Scene;
