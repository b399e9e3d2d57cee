//! Requests, redirects and pages.

use copilotd_sdk::Error;
use copilotd_sdk::source::{Host, Quota, Request, Response, Result, issue_number};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::GitHub;
use crate::failure::{self, ApiError};

pub const TOKEN_SETTING: &str = "token";
const MAX_REDIRECTS: usize = 4;
const MAX_PAGES: usize = 50;

/// The whole API, or one repository's part of it.
pub struct Api<'a> {
    host: &'a dyn Host,
    /// What each path is appended to.
    base: String,
    graphql: &'a str,
}

impl GitHub {
    pub(crate) fn api<'a>(&'a self, host: &'a dyn Host) -> Api<'a> {
        Api { host, base: self.endpoints.rest.clone(), graphql: &self.endpoints.graphql }
    }

    pub(crate) fn repo<'a>(&'a self, host: &'a dyn Host, repo: &str) -> Result<Api<'a>> {
        let (owner, name) = split_repo(repo)?;
        Ok(Api { base: format!("{}/repos/{owner}/{name}", self.endpoints.rest), ..self.api(host) })
    }
}

impl Api<'_> {
    pub fn url(&self, path: &str) -> String {
        format!("{}{path}", self.base)
    }

    pub fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        parse(&self.call("GET", path, None)?)
    }

    /// Sends a GET, and returns a response of any status.
    pub fn try_get(&self, path: &str) -> Result<Response> {
        self.try_call("GET", path, None)
    }

    pub fn try_call(&self, method: &str, path: &str, body: Option<Value>) -> Result<Response> {
        self.exchange(new_request(method, &self.url(path), body))
    }

    /// `None` if the resource still has this ETag.
    pub fn get_if_changed(&self, path: &str, etag: Option<&str>) -> Result<Option<Response>> {
        let mut request = new_request("GET", &self.url(path), None);
        request.headers.extend(etag.map(|etag| ("if-none-match".into(), etag.into())));
        let changed = Some(self.exchange(request)?).filter(|response| response.status != 304);
        changed.map(|response| self.successful(response)).transpose()
    }

    /// Any status other than a success is an error.
    pub fn call(&self, method: &str, path: &str, body: Option<Value>) -> Result<Response> {
        self.successful(self.try_call(method, path, body)?)
    }

    /// Reads a whole address, such as the link to a next page.
    pub fn fetch(&self, url: &str) -> Result<Response> {
        self.successful(self.exchange(new_request("GET", url, None))?)
    }

    /// Follows redirects, and returns a response of any other status. A renamed repository redirects every request,
    /// writes included.
    fn exchange(&self, mut request: Request) -> Result<Response> {
        for _ in 0..MAX_REDIRECTS {
            let response = self.host.send(&request)?;
            quota(&response).into_iter().for_each(|quota| self.host.report_quota(quota));
            match (response.status, response.header("location")) {
                (301 | 302 | 307 | 308, Some(location)) => request.url = location.into(),
                _ => return Ok(response),
            }
        }
        Err(Error::Transient("GitHub redirected too often".into()))
    }

    pub fn successful(&self, response: Response) -> Result<Response> {
        match response.status {
            200..300 => Ok(response),
            _ => Err(failure::of_status(&response, self.host.now())),
        }
    }

    pub fn download_end(&self, path: &str, bytes: u32) -> Result<Vec<u8>> {
        Ok(self.successful(self.host.download_end(&new_request("GET", &self.url(path), None), bytes)?)?.body)
    }

    /// Every row of a list that grows at its end.
    pub fn get_all<T: DeserializeOwned>(&self, list: &str) -> Result<Vec<T>> {
        self.get_all_in(list, |rows| rows)
    }

    /// Like [`Api::get_all`], for a list whose pages are objects around the rows.
    pub fn get_all_in<P: DeserializeOwned, T>(&self, list: &str, rows_of: fn(P) -> Vec<T>) -> Result<Vec<T>> {
        const PER_PAGE: usize = 100;
        let list_url = self.url(list);
        let first_page = format!("{list_url}{}per_page={PER_PAGE}", if list.contains('?') { '&' } else { '?' });
        let mut url = first_page.clone();
        let mut rows = Vec::new();
        for page in 1..=MAX_PAGES {
            let response = self.fetch(&url)?;
            let found = rows_of(parse(&response)?);
            let is_full = found.len() == PER_PAGE;
            rows.extend(found);
            url = match next_page(&response) {
                Some(next) => next,
                // A full page keeps its ETag when a row lands behind it, so its remembered links may be outdated.
                None if is_full => format!("{first_page}&page={}", page + 1),
                None => return Ok(rows),
            };
        }
        Err(Error::Rejected(format!("{list_url} has more than {} entries", MAX_PAGES * PER_PAGE)))
    }

    /// Runs a query about one issue or pull request, and reads the repository's `field` from the answer.
    pub fn query<T: DeserializeOwned>(&self, query: &str, repo: &str, id: &str, field: &str) -> Result<T> {
        let data = self.query_despite(query, item_variables(repo, id)?, |_| false)?;
        T::deserialize(&data["repository"][field]).map_err(unreadable)
    }

    /// Runs a query and returns the parts that could be answered, provided that all errors are `harmless`.
    pub fn query_despite(&self, query: &str, variables: Value, harmless: fn(&ApiError) -> bool) -> Result<Value> {
        #[derive(Deserialize)]
        struct Reply {
            #[serde(default)]
            data: Value,
            #[serde(default)]
            errors: Vec<ApiError>,
        }
        let body = json!({ "query": query, "variables": variables });
        let response = self.successful(self.exchange(new_request("POST", self.graphql, Some(body)))?)?;
        let Reply { data, errors } = parse(&response)?;
        match errors.into_iter().find(|api_error| data.is_null() || !harmless(api_error)) {
            Some(api_error) => Err(failure::of_graphql_error(api_error, &response, self.host.now())),
            None => Ok(data),
        }
    }
}

fn new_request(method: &str, url: &str, body: Option<Value>) -> Request {
    let headers = [
        ("accept", "application/vnd.github+json"),
        ("content-type", "application/json"),
        ("x-github-api-version", "2022-11-28"),
    ];
    Request {
        method: method.into(),
        url: url.into(),
        headers: headers.map(|(name, value)| (name.into(), value.into())).into(),
        body: body.map(|body| body.to_string().into()).unwrap_or_default(),
        credential: Some(TOKEN_SETTING.into()),
    }
}

/// `None` on a server that has its rate limits turned off.
fn quota(response: &Response) -> Option<Quota> {
    let header = |name: &str| response.header(&format!("x-ratelimit-{name}")).map(str::trim);
    Some(Quota {
        pool: header("resource")?.into(),
        remaining: header("remaining")?.parse().ok()?,
        limit: header("limit")?.parse().ok()?,
        resets: header("reset")?.parse::<u64>().ok()?.saturating_mul(1000),
    })
}

pub fn parse<T: DeserializeOwned>(response: &Response) -> Result<T> {
    serde_json::from_slice(&response.body).map_err(unreadable)
}

fn unreadable(error: serde_json::Error) -> Error {
    Error::Transient(format!("GitHub's answer could not be read: {error}"))
}

pub fn next_page(response: &Response) -> Option<String> {
    response.header("link")?.split('<').find_map(|link| {
        let (url, parameters) = link.split_once('>')?;
        parameters.contains(r#"rel="next""#).then(|| url.to_owned())
    })
}

pub fn split_repo(repo: &str) -> Result<(&str, &str)> {
    let is_name = |name: &str| {
        !matches!(name, "" | "." | "..") && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    repo.split_once('/')
        .filter(|(owner, name)| is_name(owner) && is_name(name))
        .ok_or_else(|| Error::BadSettings(format!("`{repo}` is not a GitHub repository; write it as owner/name")))
}

/// The variables of a query about one issue or pull request.
pub fn item_variables(repo: &str, id: &str) -> Result<Value> {
    let (owner, name) = split_repo(repo)?;
    Ok(json!({ "owner": owner, "name": name, "number": issue_number(id)? }))
}
