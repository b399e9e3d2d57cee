//! A plugin's requests: checked against its grants, given their credential, made conditional, and bounded.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Method, redirect};
use tokio::sync::OnceCell;
use url::{Origin, Url};

use super::Tape;
use super::budget::Budget;
use super::credential::Credential;
use super::gate::Gate;
use super::revalidate::{IF_NONE_MATCH, Kept, Responses};
pub use crate::bindings::imported::http::{Request, Response};
use crate::bindings::imported::types::Error;

const TIMEOUT: Duration = Duration::from_secs(15);
const TIMEOUT_WITH_FILES: Duration = Duration::from_secs(60);
pub const LARGEST_BODY: usize = 32 << 20;
const LARGEST_END: usize = 1 << 20;
const RESERVED_HEADERS: [&str; 4] = ["authorization", "proxy-authorization", "cookie", "host"];

pub struct Http {
    pub gate: Gate,
    pub budget: Arc<Budget>,
    /// Only a daemon's sources keep any.
    pub responses: OnceLock<Responses>,
    pub origins: Vec<Origin>,
    pub tape: Option<Arc<Tape>>,
    /// So it waits longer.
    pub carries_files: bool,
    /// A download may be redirected beyond `origins`.
    pub may_download: bool,
    credentials: Vec<Credential>,
    /// Built on first use, since that fails on a machine with no root certificates.
    client: OnceCell<Client>,
}

struct Checked<'a> {
    method: Method,
    url: Url,
    headers: HeaderMap,
    credential: Option<&'a Credential>,
}

/// How much of a body is wanted.
#[derive(Clone, Copy, PartialEq)]
pub enum Extent {
    Whole,
    End(u32),
}

impl Http {
    pub fn new(origins: Vec<Origin>, credentials: Vec<Credential>, tape: Option<Arc<Tape>>) -> Http {
        Http {
            gate: Gate::default(),
            budget: Arc::default(),
            responses: OnceLock::new(),
            origins,
            tape,
            carries_files: false,
            may_download: false,
            credentials,
            client: OnceCell::new(),
        }
    }

    /// The outer error is a request beyond the grants, which ends the call.
    pub async fn send(&self, request: &Request, extent: Extent) -> Result<Result<Response, Error>, String> {
        let checked = self.check(request)?;
        if let Some(played) = self.tape.as_ref().and_then(|tape| tape.play(request)) {
            return played.map(Ok);
        }
        let response = self.ask(checked, request, extent).await;
        self.tape.iter().zip(&response).for_each(|(tape, response)| tape.record(request, response));
        Ok(response)
    }

    async fn ask(&self, checked: Checked<'_>, request: &Request, extent: Extent) -> Result<Response, Error> {
        let Checked { method, url, mut headers, credential } = checked;
        let is_open =
            || self.gate.closed_until(&request.url).map_or(Ok(()), |until| Err(Error::RateLimited(Some(until))));
        is_open()?;
        self.budget.spend().await;
        is_open()?;
        let place = self
            .responses
            .get()
            .filter(|_| extent == Extent::Whole)
            .and_then(|responses| Some((responses, responses.key(request)?)));
        let kept = match &place {
            Some((responses, key)) => responses.get(key).await,
            None => None,
        };
        let etag: Option<HeaderValue> = kept.as_ref().and_then(Kept::etag).and_then(|etag| etag.parse().ok());
        let has_it_already = headers.remove(IF_NONE_MATCH).is_some_and(|known| Some(known) == etag);
        headers.extend(etag.map(|etag| (HeaderName::from_static(IF_NONE_MATCH), etag)));
        let mut secret = None;
        if let Some(credential) = credential {
            let (name, value) = credential.header().await.map_err(Error::Unauthorised)?;
            headers.insert(name, secret.insert(value).clone());
        }
        let server = url.origin().ascii_serialization();
        let mut response = self.exchange(method, url.clone(), headers, request.body.clone(), extent).await;
        if let (Extent::End(_), Ok(Some(first))) = (extent, &response)
            && let Some(elsewhere) = self.download_address(&url, first)?
        {
            response = self.exchange(Method::GET, elsewhere, HeaderMap::new(), Vec::new(), extent).await;
        }
        let response = response.map_err(|why| Error::Transient(format!("no answer from {server}: {why}")))?;
        let mut response = response.ok_or(Error::TooLarge)?;
        credential.iter().zip(&secret).for_each(|(credential, secret)| credential.scrub(secret, &mut response));
        match (response.status, kept, place, credential) {
            (304, Some(kept), ..) if !has_it_already => {
                let unreadable = |error| Error::Transient(format!("a kept response could not be read: {error}"));
                return kept.stand_in_for(response).await.map_err(unreadable);
            }
            (401, _, _, Some(credential)) => credential.forget().await,
            (_, _, Some((responses, key)), _) => responses.put(&key, &response).await,
            _ => {}
        }
        Ok(response)
    }

    /// Where `response` redirects to, if it does.
    fn download_address(&self, asked: &Url, response: &Response) -> Result<Option<Url>, Error> {
        let location =
            response.headers.iter().find(|(name, _)| name == "location").filter(|_| response.status / 100 == 3);
        let Some(url) = location.and_then(|(_, location)| asked.join(location).ok()) else { return Ok(None) };
        match self.origins.contains(&url.origin()) || (self.may_download && url.scheme() == "https") {
            true => Ok(Some(url)),
            false => Err(Error::Rejected(format!("it may not download from {}", url.origin().ascii_serialization()))),
        }
    }

    /// One that is missing is reported by the request that needs it.
    pub async fn find_secrets(&self) {
        for credential in &self.credentials {
            let _ = credential.header().await;
        }
    }

    pub fn secrets(&self) -> Vec<String> {
        self.credentials
            .iter()
            .flat_map(|credential| credential.seen.lock().map(|seen| seen.clone()).unwrap_or_default())
            .collect()
    }

    pub(super) fn credential(&self, name: &str, origin: &Origin) -> Result<&Credential, String> {
        let found = self.credentials.iter().find(|credential| credential.is(name, origin));
        found.ok_or_else(|| format!("it has no credential `{name}` for {}", origin.ascii_serialization()))
    }

    pub(super) async fn client(&self) -> Result<&Client, String> {
        let build = async || {
            let agent = concat!("copilotd/", env!("CARGO_PKG_VERSION"));
            let timeout = if self.carries_files { TIMEOUT_WITH_FILES } else { TIMEOUT };
            Client::builder().user_agent(agent).redirect(redirect::Policy::none()).timeout(timeout).build()
        };
        self.client.get_or_try_init(build).await.map_err(root_cause)
    }

    fn check(&self, request: &Request) -> Result<Checked<'_>, String> {
        let url = Url::parse(&request.url).map_err(|error| format!("it sent a bad URL: {error}"))?;
        let origin = url.origin();
        if !self.origins.contains(&origin) || !url.username().is_empty() || url.password().is_some() {
            return Err(format!("it may not reach {}", origin.ascii_serialization()));
        }
        let header = |(name, value): &(String, String)| match (name.parse::<HeaderName>(), value.parse::<HeaderValue>())
        {
            (Ok(name), Ok(value)) if !RESERVED_HEADERS.contains(&name.as_str()) => Ok((name, value)),
            _ => Err(format!("it may not set the header `{name}`")),
        };
        Ok(Checked {
            method: request.method.parse().map_err(|_| format!("`{}` is not an HTTP method", request.method))?,
            headers: request.headers.iter().map(header).collect::<Result<_, _>>()?,
            credential: request.credential.as_ref().map(|name| self.credential(name, &origin)).transpose()?,
            url,
        })
    }

    /// `None` if the response is too large.
    async fn exchange(
        &self,
        method: Method,
        url: Url,
        headers: HeaderMap,
        body: Vec<u8>,
        extent: Extent,
    ) -> Result<Option<Response>, String> {
        let mut request = self.client().await?.request(method, url).headers(headers);
        if !body.is_empty() {
            request = request.body(body);
        }
        let incoming = request.send().await.map_err(root_cause)?;
        let shown = incoming.headers().iter().filter(|(name, _)| *name != "set-cookie");
        let headers = shown.filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.into()))).collect();
        let status = incoming.status().as_u16();
        let body = match extent {
            Extent::Whole => read_body(incoming, LARGEST_BODY, |_| {}).await?,
            Extent::End(bytes) => Some(read_end(incoming, LARGEST_END.min(bytes as usize)).await?),
        };
        Ok(body.map(|body| Response { status, headers, body }))
    }
}

/// `None` if it is larger.
pub async fn read_body(
    mut incoming: reqwest::Response,
    largest: usize,
    progress: impl Fn(u64),
) -> Result<Option<Vec<u8>>, String> {
    let mut body = Vec::new();
    while let Some(chunk) = incoming.chunk().await.map_err(root_cause)? {
        if body.len() + chunk.len() > largest {
            return Ok(None);
        }
        body.extend_from_slice(&chunk);
        progress(body.len() as u64);
    }
    Ok(Some(body))
}

async fn read_end(mut incoming: reqwest::Response, bytes: usize) -> Result<Vec<u8>, String> {
    let mut end = VecDeque::new();
    while let Some(chunk) = incoming.chunk().await.map_err(root_cause)? {
        end.extend(&chunk[..]);
        end.drain(..end.len().saturating_sub(bytes));
    }
    Ok(end.into())
}

pub fn root_cause(error: reqwest::Error) -> String {
    let first: &dyn std::error::Error = &error;
    std::iter::successors(Some(first), |error| error.source()).last().unwrap_or(first).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(url: &str, header: &str, credential: Option<&str>) -> Option<String> {
        let servers = ["http://127.0.0.1:1", "http://127.0.0.1:2"].map(|server| Url::parse(server).unwrap());
        let text = String::new;
        let slot =
            copilotd_config::CredentialSlot { setting: "token".into(), header: text(), prefix: text(), fallback: None };
        let credentials = vec![Credential::new(slot, None, &servers[0])];
        let request = Request {
            method: "GET".into(),
            url: url.into(),
            headers: vec![(header.into(), "value".into())],
            body: Vec::new(),
            credential: credential.map(String::from),
        };
        Http::new(servers.iter().map(Url::origin).collect(), credentials, None).check(&request).err()
    }

    #[test]
    fn a_download_leaves_the_granted_servers_only_with_the_capability_and_encryption() {
        let asked = Url::parse("http://forge.test/logs").unwrap();
        let mut http = Http::new(vec![asked.origin()], Vec::new(), None);
        let follows = |http: &Http| {
            ["/file", "https://files.test/a", "http://files.test/a", "file:///a"].map(|to| {
                let response =
                    Response { status: 302, headers: vec![("location".into(), to.into())], body: Vec::new() };
                http.download_address(&asked, &response).is_ok_and(|url| url.is_some())
            })
        };
        assert_eq!(follows(&http), [true, false, false, false]);
        http.may_download = true;
        assert_eq!(follows(&http), [true, true, false, false]);
    }

    #[test]
    fn a_request_stays_within_its_grants() {
        assert_eq!(refusal("http://127.0.0.1:1/a", "accept", Some("token")), None);
        assert_eq!(refusal("http://127.0.0.1:2/a", "accept", None), None);
        assert!(refusal("http://127.0.0.1:2/a", "accept", Some("token")).unwrap().contains("no credential"));
        assert!(refusal("http://127.0.0.1:1/a", "Authorization", None).unwrap().contains("may not set"));
        for url in ["http://127.0.0.1:3/", "https://127.0.0.1:1/", "http://user@127.0.0.1:1/", "file:///a"] {
            assert!(refusal(url, "accept", None).unwrap().contains("may not reach"), "{url}");
        }
    }
}
