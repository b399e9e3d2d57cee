use std::collections::BTreeMap;

use copilotd_config::{Home, Machine};
use copilotd_core::text::same_name;
use copilotd_store::{LeaseKind, Member, Presence};
use serde::Serialize;

use crate::caller::Caller;
use crate::clock::{self, relative};
use crate::failure::{Failure, Result};
use crate::output::{self, BAD, Cell, GOOD, WAITING, say, warn};
use crate::records::Records;
use crate::view::Time;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Show each machine, and what it holds
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Have a machine finish its runs, start no more, and hand its sessions to the others
    Drain {
        /// Its name in `fleet list`. Default: this one
        machine: Option<String>,
        /// Put it back in service
        #[arg(long)]
        undo: bool,
    },
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Listed {
    name: String,
    is_this_machine: bool,
    presence: Presence,
    draining: bool,
    seen_at: Time,
    version: String,
    tags: Vec<String>,
    max_instances: u32,
    runs: usize,
    /// Those that have not ended, and are not just waiting for any machine.
    sessions: usize,
    polls: Vec<String>,
    bots: Vec<String>,
    /// The same where the rules, caps and budgets are.
    rules_checksum: String,
}

pub async fn execute(home: &Home, command: Command) -> Result {
    let records = Records::load(home).await?;
    if !records.is_shared() {
        return Err(Failure::new("this daemon is in no fleet, since its database is a file")
            .hint("set `database.url` to the same PostgreSQL on each machine"));
    }
    let members = records.query(async |store| store.members(clock::now()).await).await?;
    match command {
        Command::List { json } => list(home, &records, members, json).await,
        Command::Drain { machine, undo } => drain(home, &records, &members, machine, !undo).await,
    }
}

async fn list(home: &Home, records: &Records, members: Vec<Member>, json: bool) -> Result {
    let (now, own) = (clock::now(), Machine::stored_member_name(home));
    let holders = async |kind| records.query(async |store| store.lease_holders(kind, now).await).await;
    let (repos, bots) = (holders(LeaseKind::Repository).await?, holders(LeaseKind::Bot).await?);
    let listed = |member: Member| {
        let held = |all: &BTreeMap<String, String>| {
            all.iter().filter(|(_, by)| **by == member.name).map(|(name, _)| name.clone()).collect()
        };
        let sessions = records.sessions.iter().filter(|session| session.machine.as_ref() == Some(&member.name));
        Listed {
            is_this_machine: own.as_ref() == Some(&member.name),
            presence: member.presence(),
            draining: member.is_draining,
            seen_at: Time(now - member.silent_for),
            runs: sessions.clone().filter(|session| session.holds_slot()).count(),
            sessions: sessions.filter(|session| session.ending().is_none() && !session.is_up_for_claim()).count(),
            polls: held(&repos),
            bots: held(&bots),
            version: member.profile.version,
            tags: member.profile.tags,
            max_instances: member.profile.max_instances,
            rules_checksum: member.profile.checksum_of_rules,
            name: member.name,
        }
    };
    let all: Vec<Listed> = members.into_iter().map(listed).collect();
    if json {
        return output::json(&all);
    }
    if all.is_empty() {
        say("No daemon has joined yet. `copilotd start` joins this one.");
        return Ok(());
    }
    output::list(["MACHINE", "STATE", "RUNS", "SESSIONS", "POLLS", "RULES", "TAGS", "BOTS"], all.iter().map(row));
    let mut rules = all.iter().filter(|one| one.presence == Presence::Up).map(|one| &one.rules_checksum);
    if rules.next().is_some_and(|first| rules.any(|other| other != first)) {
        warn("the rules, caps or budgets differ between machines; give each the same ones");
    }
    Ok(())
}

fn row(one: &Listed) -> [Cell; 8] {
    let seen = format!("{}{}", relative(one.seen_at.0), if one.draining { ", and out of service" } else { "" });
    let state = match one.presence {
        Presence::Up if one.draining && one.sessions + one.runs == 0 => Cell::styled("drained", WAITING),
        Presence::Up if one.draining => Cell::styled("draining", WAITING),
        Presence::Up => Cell::styled("up", GOOD),
        Presence::Away => Cell::styled(format!("away, seen {seen}"), WAITING),
        Presence::Gone => Cell::styled(format!("gone, seen {seen}"), BAD),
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

async fn drain(home: &Home, records: &Records, members: &[Member], typed: Option<String>, is_draining: bool) -> Result {
    Caller::detect(home).require_operator("drain a machine")?;
    let wanted = typed.or(Machine::stored_member_name(home));
    let Some(Member { name, .. }) =
        members.iter().find(|it| wanted.as_ref().is_some_and(|name| same_name(&it.name, name.trim())))
    else {
        let which = wanted.map_or("this machine".into(), |name| format!("`{name}`"));
        return Err(Failure::new(format!("{which} is not in the fleet")).hint("name one from `copilotd fleet list`"));
    };
    records.query(async |store| store.set_draining(name, is_draining).await).await?;
    if !is_draining {
        say(format!("{name} takes work again."));
        return Ok(());
    }
    say(format!(
        "{name} starts no new run. Its sessions move to the others as their runs end, with what they have pushed."
    ));
    say("It can be stopped once `copilotd fleet list` shows it as drained. --undo puts it back in service.");
    if !members.iter().any(|other| other.name != *name && other.takes_work()) {
        warn("no other machine is up, so its sessions wait until one is");
    }
    Ok(())
}
