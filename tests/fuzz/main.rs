//! What must hold for any input to the parsers that copilotd has of its own. `cargo xtask fuzz` builds this with
//! libFuzzer. Otherwise it repeats a find, and its test tries each target on splices of its seeds.

#![cfg_attr(fuzzing, no_main)]

mod agent_events;
mod comment_commands;
mod hidden_text;
mod proxy_requests;
mod shell_lines;
mod socket_calls;
mod task_files;

// A plugin is no library, so its files are compiled in here.
#[path = "../../plugins/local/src/conversation.rs"]
mod conversation;
#[path = "../../plugins/local/src/task.rs"]
mod task;

fn user() -> copilotd_sdk::Actor {
    copilotd_sdk::Actor::person("user")
}

struct Target {
    name: &'static str,
    /// Panics at a find.
    check: fn(&str),
    /// Where the search begins. Each earlier find is one of them.
    seeds: &'static [&'static str],
}

const TARGETS: [Target; 7] = [
    agent_events::TARGET,
    comment_commands::TARGET,
    hidden_text::TARGET,
    proxy_requests::TARGET,
    shell_lines::TARGET,
    socket_calls::TARGET,
    task_files::TARGET,
];

fn target(name: &str) -> &'static Target {
    let unknown = || panic!("`{name}` is no target; choose from {:?}", TARGETS.map(|target| target.name));
    TARGETS.iter().find(|target| target.name == name).unwrap_or_else(unknown)
}

#[cfg(fuzzing)]
static CHOSEN: std::sync::LazyLock<&Target> =
    std::sync::LazyLock::new(|| target(&std::env::var("FUZZ_TARGET").unwrap_or_default()));

// The working folder is the corpus.
#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(
    init: CHOSEN.seeds.iter().enumerate().for_each(|(at, seed)| std::fs::write(format!("seed-{at}"), seed).unwrap()),
    |input: &[u8]| (CHOSEN.check)(&String::from_utf8_lossy(input))
);

#[cfg(not(fuzzing))]
fn main() {
    let [_, name, file] = &std::env::args().collect::<Vec<_>>()[..] else { panic!("name a target and a file") };
    let (target, input) = (target(name), std::fs::read(file).unwrap());
    target.seeds.iter().copied().chain([&*String::from_utf8_lossy(&input)]).for_each(target.check);
}

#[cfg(test)]
mod tests {
    use std::panic::catch_unwind;

    use fastrand::Rng;

    use super::TARGETS;

    const SPLICES: usize = 1500;

    /// A seed in which a piece is replaced by a piece of another.
    fn splice(seeds: &[&str], rng: &mut Rng) -> String {
        let mut cut = || {
            let seed = seeds[rng.usize(..seeds.len())];
            let start = seed.floor_char_boundary(rng.usize(..=seed.len()));
            (seed, start..seed.floor_char_boundary(start + rng.usize(..24)))
        };
        let ((outer, gap), (inner, piece)) = (cut(), cut());
        [&outer[..gap.start], &inner[piece], &outer[gap.end..]].concat()
    }

    #[test]
    fn each_target_holds_for_its_seeds_and_their_splices() {
        let mut rng = Rng::with_seed(1);
        for target in TARGETS {
            let splices = (0..SPLICES).map(|_| splice(target.seeds, &mut rng));
            for input in target.seeds.iter().map(|seed| seed.to_string()).chain(splices) {
                assert!(catch_unwind(|| (target.check)(&input)).is_ok(), "{}: {input:?}", target.name);
            }
        }
    }
}
