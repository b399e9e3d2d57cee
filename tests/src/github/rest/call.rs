//! A REST request that has found its route.

use super::shapes::Shapes;
use crate::github::address::Target;
use crate::github::errors;
use crate::github::state::{Gone, Item, Pull, Repo, State, UserId};
use crate::server::{Reply, Request};

pub(super) struct Call<'a> {
    pub state: &'a mut State,
    pub request: &'a Request,
    pub target: &'a Target,
    pub viewer: Option<UserId>,
    pub repo: Option<usize>,
    /// The path after the repository.
    pub tail: String,
    /// The last number or login in the path.
    pub argument: String,
}

impl Call<'_> {
    pub fn repo(&self) -> &Repo {
        &self.state.repos[self.repo.expect("the route is under a repository")]
    }

    pub fn shapes(&self) -> Shapes<'_> {
        Shapes { state: self.state, site: &self.target.site, repo: self.repo() }
    }

    pub fn signed_in(&self) -> Result<UserId, Reply> {
        self.viewer.ok_or_else(|| errors::error(401, "Requires authentication"))
    }

    /// The issue or pull request in the path, or the reply that says what became of it.
    pub fn item(&self) -> Result<&Item, Reply> {
        let number = self.argument.parse().map_err(|_| errors::status(404))?;
        self.repo().items.get(&number).ok_or_else(|| match self.repo().gone.get(&number) {
            Some(Gone::Deleted) => errors::error(410, "This issue was deleted"),
            Some(Gone::Transferred { repo, number }) if self.state.repos[*repo].is_visible_to(self.viewer) => {
                let tail = self.tail.replacen(&self.argument, &number.to_string(), 1);
                let (api, name) = (&self.target.site.api, self.state.repos[*repo].full_name());
                errors::moved(self.request, &format!("{api}/repos/{name}{tail}{}", self.target.query_suffix()))
            }
            _ => errors::status(404),
        })
    }

    pub fn item_mut(&mut self) -> Result<&mut Item, Reply> {
        let (repo, number) = (self.repo().full_name(), self.item()?.number);
        Ok(self.state.item(&repo, number))
    }

    pub fn pull(&self) -> Result<(&Item, &Pull), Reply> {
        self.item().ok().and_then(|item| Some((item, item.pull.as_ref()?))).ok_or_else(|| errors::status(404))
    }

    /// From the JSON body.
    pub fn field(&self, name: &str) -> Result<serde_json::Value, Reply> {
        let input: serde_json::Value =
            serde_json::from_slice(&self.request.body).map_err(|_| errors::error(400, "Problems parsing JSON"))?;
        Ok(input[name].clone())
    }

    /// Empty if it is missing.
    pub fn text_field(&self, name: &str) -> Result<String, Reply> {
        Ok(self.field(name)?.as_str().unwrap_or_default().to_owned())
    }

    pub fn list_field(&self, name: &str) -> Result<Vec<String>, Reply> {
        Ok(serde_json::from_value(self.field(name)?).unwrap_or_default())
    }

    /// A query parameter with a fixed set of values, of which the first is the default.
    pub fn choice(&self, name: &str, values: &[&'static str]) -> Result<&'static str, Reply> {
        let Some(given) = self.target.parameter(name) else { return Ok(values[0]) };
        let invalid = || errors::invalid(name, &format!("{name} must be one of {}", values.join(", ")));
        values.iter().copied().find(|value| *value == given).ok_or_else(invalid)
    }

    /// The repository's issues and pull requests that pass the `state` parameter.
    pub fn items_in_state(&self) -> Result<impl Iterator<Item = &Item>, Reply> {
        let wanted = self.choice("state", &["open", "closed", "all"])?;
        Ok(self
            .repo()
            .items
            .values()
            .filter(move |item| wanted == "all" || item.closed.is_some() == (wanted == "closed")))
    }
}
