//! What a plugin of any kind can do wrong.

use std::hint::black_box;

use copilotd_sdk::{Level, log};

/// Does the named mischief. If that returns at all, the result is the text for the plugin's answer.
pub fn make(mischief: &str) -> String {
    match mischief {
        "loop" => while black_box(true) {},
        "memory" => black_box(vec![1_u8; 1 << 30]).clear(),
        "panic" => panic!("a planted panic"),
        "huge" => return "x".repeat(40 << 20),
        "logs" => (0..1_000_000).for_each(|_| log(Level::Info, "a planted line")),
        _ => {}
    }
    mischief.into()
}
