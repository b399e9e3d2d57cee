//! Who can write. Only an administrator may ask about others, and the answer leaves out a team's rights to single units.
//! Anyone may ask who can be assigned, but that includes the members of a team that only reads.

use std::collections::BTreeMap;

use copilotd_sdk::source::{Result, escape};
use copilotd_sdk::{Actor, Error, Role};
use serde::Deserialize;

use crate::api::Repo;
use crate::wire::User;

/// The status with which Gitea answers a request for the teams of a person's repository.
const NO_ORGANISATION: u16 = 405;

#[derive(Deserialize)]
struct Permission {
    permission: String,
}

#[derive(Deserialize)]
struct Team {
    id: u64,
    name: String,
    permission: String,
    units_map: Option<BTreeMap<String, String>>,
}

impl Team {
    fn writes_code(&self) -> bool {
        let code = self.units_map.as_ref().and_then(|units| units.get("repo.code"));
        role_named(&self.permission) == Role::Admin || code.is_some_and(|right| writes(role_named(right)))
    }
}

impl Repo<'_> {
    pub fn assignable(&self) -> Result<Vec<User>> {
        self.get_rows("/assignees")
    }

    pub fn role(&self, actor: &Actor) -> Result<Role> {
        let response = self.api.send("GET", &format!("/collaborators/{}/permission", escape(&actor.login)), None)?;
        let reported = match response.status {
            403 | 404 => None,
            _ => Some(role_named(&self.api.successful(response)?.json::<Permission>()?.permission)),
        };
        if reported.is_some_and(writes) || !self.assignable()?.iter().any(|user| actor.is(&user.login)) {
            return Ok(reported.unwrap_or(Role::None));
        }
        let (writing, reading): (Vec<Team>, Vec<Team>) = self.teams()?.into_iter().partition(Team::writes_code);
        if self.is_in(actor, reading.iter())? == Some(false) {
            return Ok(Role::Write);
        }
        let unreported = writing.iter().filter(|team| reported.is_none() || !writes(role_named(&team.permission)));
        let step = match (self.is_in(actor, unreported)?, reported) {
            (Some(true), _) => return Ok(Role::Write),
            (Some(false), Some(role)) => return Ok(role),
            (None, Some(_)) => "an owner of the organisation, and give its token the scope read:organization",
            (_, None) => "an administrator of the repository",
        };
        let teams: Vec<&str> = reading.iter().map(|team| team.name.as_str()).collect();
        Err(Error::Transient(format!(
            "Gitea does not say whether {} can write, or is only in a team that cannot ({}); make the account {step}",
            actor.login,
            teams.join(", ")
        )))
    }

    fn teams(&self) -> Result<Vec<Team>> {
        let response = self.api.send("GET", "/teams", None)?;
        if response.status == NO_ORGANISATION { Ok(Vec::new()) } else { self.api.successful(response)?.json() }
    }

    /// Whether `actor` is in one of `teams`. `None` if that depends on a team whose members are hidden.
    fn is_in<'t>(&self, actor: &Actor, teams: impl Iterator<Item = &'t Team>) -> Result<Option<bool>> {
        let site = Repo { gitea: self.gitea, api: self.gitea.api(self.api.host, "") };
        let (is_actor, mut answer) = (|user: &User| actor.is(&user.login), Some(false));
        for team in teams {
            match site.until(&format!("/teams/{}/members?", team.id), is_actor) {
                Err(Error::NotVisible(_)) => answer = None,
                Err(error) => return Err(error),
                Ok(members) if members.iter().any(is_actor) => return Ok(Some(true)),
                Ok(_) => {}
            }
        }
        Ok(answer)
    }
}

fn role_named(name: &str) -> Role {
    match name {
        "owner" | "admin" => Role::Admin,
        "write" => Role::Write,
        "read" => Role::Read,
        _ => Role::None,
    }
}

fn writes(role: Role) -> bool {
    matches!(role, Role::Write | Role::Admin)
}
