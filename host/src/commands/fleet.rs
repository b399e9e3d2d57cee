//! `fleet list` and `fleet drain`.

use copilotd_config::Home;
use copilotd_core::text::same_name;
use copilotd_service::clock::relative;
use copilotd_service::queries::{MemberView, Queries};
use copilotd_service::{Failure, Result};
use copilotd_store::{MemberPresence, MemberRecord};

use crate::caller::Caller;
use crate::output::{self, BAD, Cell, Format, GOOD, Terminal, WAITING, say, warn};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show each machine, and what it holds
    List(Format),
    /// Have a machine finish its runs, start no more, and hand its sessions to the others
    Drain {
        /// Its name in `fleet list`. Default: this one
        machine: Option<String>,
        /// Put it back in service
        #[arg(long)]
        undo: bool,
    },
}

pub async fn execute(home: &Home, command: Command) -> Result {
    let queries = Queries::load(home, &Terminal).await?;
    if !queries.is_shared() {
        return Err(Failure::new("this daemon is in no fleet, since its database is a file")
            .hint("set `database.url` to the same PostgreSQL on each machine"));
    }

    match command {
        Command::List(format) => format.print(&queries.fleet().await?, |all| list(all)),
        Command::Drain { machine, undo } => drain(home, &queries, machine, !undo).await,
    }
}

fn list(all: &[MemberView]) {
    if all.is_empty() {
        return say("No daemon has joined yet. `copilotd start` joins this one.");
    }
    output::list(["MACHINE", "STATE", "RUNS", "SESSIONS", "POLLS", "RULES", "TAGS", "BOTS"], all.iter().map(row));
    let mut rules = all.iter().filter(|one| one.presence == MemberPresence::Up).map(|one| &one.rules_checksum);
    if rules.next().is_some_and(|first| rules.any(|other| other != first)) {
        warn("the rules, caps or budgets differ between machines; give each the same ones");
    }
}

fn row(one: &MemberView) -> [Cell; 8] {
    let seen = format!("{}{}", relative(one.seen_at.0), if one.draining { ", and out of service" } else { "" });
    let state = match one.presence {
        MemberPresence::Up if one.draining && one.sessions + one.runs == 0 => Cell::styled("drained", WAITING),
        MemberPresence::Up if one.draining => Cell::styled("draining", WAITING),
        MemberPresence::Up => Cell::styled("up", GOOD),
        MemberPresence::Away => Cell::styled(format!("away, seen {seen}"), WAITING),
        MemberPresence::Gone => Cell::styled(format!("gone, seen {seen}"), BAD),
    };
    let joined = |names: &[String]| if names.is_empty() { "-".into() } else { names.join(", ").into() };
    [
        format!("{}{}", one.name, if one.is_this_machine { " (this one)" } else { "" }).into(),
        state,
        format!("{} of {}", one.runs, one.max_instances).into(),
        one.sessions.to_string().into(),
        one.polls.len().to_string().into(),
        (&one.rules_checksum).into(),
        joined(&one.tags),
        joined(&one.bots),
    ]
}

async fn drain(home: &Home, queries: &Queries, typed: Option<String>, is_draining: bool) -> Result {
    Caller::detect(home).require_operator("drain a machine")?;
    let members = queries.members().await?;
    let wanted = typed.or(home.stored_member_name());
    let found = members.iter().find(|it| wanted.as_ref().is_some_and(|name| same_name(&it.name, name.trim())));
    let Some(MemberRecord { name, is_draining: was_draining, .. }) = found else {
        let which = wanted.map_or("this machine".into(), |name| format!("`{name}`"));
        return Err(Failure::new(format!("{which} is not in the fleet")).hint("name one from `copilotd fleet list`"));
    };
    queries.query(async |store| store.set_draining(name, is_draining).await).await?;
    if !is_draining {
        say(format!("{name} {}.", if *was_draining { "takes work again" } else { "was not out of service" }));
        return Ok(());
    }
    let effect = "Its sessions move to the others as their runs end, with what they have pushed.";
    say(format!("{name} starts no new run. {effect}"));
    say("It can be stopped once `copilotd fleet list` shows it as drained. --undo puts it back in service.");
    if !members.iter().any(|other| other.name != *name && other.takes_work()) {
        warn("no other machine is up, so its sessions wait until one is");
    }
    Ok(())
}
