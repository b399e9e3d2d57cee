//! Several home folders on one PostgreSQL and one GitHub stand-in.

use copilotd_testkit::postgres::Postgres;
use serde_json::{Value, json};

use super::World;

/// They are called `m0`, `m1` and so on. No daemon runs yet.
pub fn fleet<const N: usize>(server: &Postgres, change: impl FnOnce(&mut Value)) -> [World; N] {
    let mut first = World::new();
    first.configure(|config| {
        (config["database"], config["enableControlSession"]) = (json!({ "url": server.url() }), json!(false));
        change(config);
    });
    std::array::from_fn(|number| {
        let world = first.neighbour();
        world.write(".copilotd/member-name", &format!("m{number}\r\n"));
        world
    })
}

/// Lets the daemon pace itself as it does for users, but with a cap that never holds it back.
pub fn start_unhurried(world: &mut World) {
    world.configure(|config| config["sources"]["github"]["requestsPerMinute"] = json!(60_000));
    world.start_with(&["run"]);
}
