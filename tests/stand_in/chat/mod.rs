//! The chat plugins, run natively against the stand-ins.

/// Makes a test for each platform of each generic function.
macro_rules! on_both_platforms {
    ($($test:ident),* $(,)?) => {
        mod mattermost {
            $(#[test] fn $test() { super::$test::<copilotd_plugin_mattermost::Mattermost>() })*
        }
        mod slack {
            $(#[test] fn $test() { super::$test::<copilotd_plugin_slack::Slack>() })*
        }
    };
}

mod accounts;
mod catching_up;
mod hearing;
mod host;
mod posting;
pub mod scene;
