//! A plugin's requests: checked against its grants, given their credential, made conditional, and bounded.

use std::collections::VecDeque;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Method, RequestBuilder, redirect};
use tokio::sync::OnceCell;
use url::{Host, Origin, Url};

use super::HttpRecording;
use super::budget::RequestBudget;
use super::credential::Credential;
use super::rate_limit::RateLimitGate;
use super::response_cache::{IF_NONE_MATCH, ResponseCache};
pub use crate::bindings::imported::http::{Request, Response};
use crate::bindings::imported::types::Error;

const TIMEOUT: Duration = Duration::from_secs(15);
const TIMEOUT_WITH_FILES: Duration = Duration::from_secs(60);
pub const MAX_BODY_BYTES: usize = 32 << 20;
const MAX_END_BYTES: usize = 1 << 20;
const RESERVED_HEADERS: [&str; 4] = ["authorization", "proxy-authorization", "cookie", "host"];

/// The HTTP client of one source or bot.
#[derive(Default)]
pub struct PluginHttpClient {
    pub gate: RateLimitGate,
    pub budget: Arc<RequestBudget>,
    /// Set only for a daemon's sources. Nothing else caches responses.
    pub responses: OnceLock<ResponseCache>,
    pub origins: Vec<Origin>,
    pub recording: Option<Arc<HttpRecording>>,
    /// True for a chat platform, whose uploads and downloads need a longer timeout.
    pub carries_files: bool,
    /// True if a download may be redirected beyond `origins`.
    pub may_download: bool,
    pub(super) credentials: Vec<Credential>,
    /// The client is built on first use, since building it fails on a machine with no root certificates.
    pub(super) client: OnceCell<Client>,
}

/// A request that is within the plugin's grants.
struct CheckedRequest<'a> {
    method: Method,
    url: Url,
    headers: HeaderMap,
    credential: Option<&'a Credential>,
}

/// How much of a body is wanted.
#[derive(Clone, Copy, PartialEq)]
pub enum BodyExtent {
    Whole,
    AtMost(usize),
    End(u32),
}

impl PluginHttpClient {
    /// The outer error is for a request beyond the grants, and ends the plugin's call. The plugin gets the inner error.
    pub async fn send(&self, request: &Request, extent: BodyExtent) -> Result<Result<Response, Error>> {
        let checked = self.check(request)?;
        if let Some(recording) = self.recording.as_ref().filter(|recording| !recording.is_recording) {
            return recording.play(request).map(Ok);
        }
        let response = self.ask(checked, request, extent).await;
        self.recording.iter().zip(&response).for_each(|(recording, response)| recording.record(request, response));
        Ok(response)
    }

    async fn ask(&self, checked: CheckedRequest<'_>, request: &Request, extent: BodyExtent) -> Result<Response, Error> {
        let CheckedRequest { method, url, mut headers, credential } = checked;
        let is_open =
            || self.gate.closed_until(&request.url).map_or(Ok(()), |until| Err(Error::RateLimited(Some(until))));
        is_open()?;
        self.budget.spend().await;
        is_open()?;
        let cache = self.responses.get().filter(|_| extent == BodyExtent::Whole);
        let cache_entry = cache.and_then(|cache| Some((cache, cache.key(request)?)));
        let cached = cache_entry.as_ref().and_then(|(cache, key)| cache.get(key));
        let etag = cached.as_ref().and_then(|cached| cached.etag()?.parse::<HeaderValue>().ok());
        let plugin_has_body = headers.remove(IF_NONE_MATCH).is_some_and(|known| Some(known) == etag);
        headers.extend(etag.map(|etag| (HeaderName::from_static(IF_NONE_MATCH), etag)));
        let mut secret = None;
        if let Some(credential) = credential {
            let (name, value) = credential.header().await.map_err(|why| Error::Unauthorised(why.to_string()))?;
            headers.insert(name, secret.insert(value).clone());
        }
        let server = url.origin().ascii_serialization();
        let no_answer = |why| Error::Transient(format!("no answer from {server}: {why}"));
        let client = self.client().await.map_err(no_answer)?;
        let mut outgoing = client.request(method, url.clone()).headers(headers);
        if !request.body.is_empty() {
            outgoing = outgoing.body(request.body.clone());
        }
        let mut response = exchange(outgoing, extent).await;
        if let (BodyExtent::End(_), Ok(Some(first))) = (extent, &response)
            && let Some(elsewhere) = self.download_address(&url, first)?
        {
            response = exchange(client.get(elsewhere), extent).await;
        }
        let mut response = response.map_err(no_answer)?.ok_or(Error::TooLarge)?;
        credential.iter().zip(&secret).for_each(|(credential, secret)| credential.scrub(secret, &mut response));
        match (response.status, cached, cache_entry, credential) {
            (304, Some(cached), ..) if !plugin_has_body => {
                let unreadable = |error| Error::Transient(format!("a kept response could not be read: {error}"));
                return cached.into_response(response).map_err(unreadable);
            }
            (401, _, _, Some(credential)) => credential.forget().await,
            (_, _, Some((cache, key)), _) => cache.put(&key, &response).await,
            _ => {}
        }
        Ok(response)
    }

    /// Downloads a file from one of the servers, or from the site of which one is the `api.` subdomain. A redirect is
    /// followed as for a log.
    pub async fn fetch_attachment(
        &self,
        address: &str,
        credential: Option<&str>,
        max_bytes: usize,
    ) -> Result<Response> {
        let url = Url::parse(address).context("its address is not valid")?;
        let server = self
            .server_of_site(&url)
            .with_context(|| format!("{} is none of the source's servers", url.origin().ascii_serialization()))?;
        let credential = credential.map(|name| self.credential(name, server)).transpose()?;
        let client = self.client().await?;
        let mut request = client.get(url.clone());
        if let Some(credential) = credential {
            request = credential.header().await.map(|(name, value)| request.header(name, value))?;
        }
        self.budget.spend().await;
        let fetch = async |request: RequestBuilder| {
            let response = exchange(request.timeout(TIMEOUT_WITH_FILES), BodyExtent::AtMost(max_bytes)).await?;
            response.with_context(|| format!("it is larger than the {} KiB that there is room for", max_bytes >> 10))
        };
        let first = fetch(request).await?;
        match self.download_address(&url, &first) {
            Ok(Some(elsewhere)) => fetch(client.get(elsewhere)).await,
            Ok(None) => Ok(first),
            Err(_) => bail!("the server sends it from a host that the source may not download from"),
        }
    }

    fn server_of_site(&self, url: &Url) -> Option<&Origin> {
        let api = Origin::Tuple(
            url.scheme().into(),
            Host::Domain(format!("api.{}", url.host_str()?)),
            url.port_or_known_default()?,
        );
        let server = self.origins.iter().find(|origin| **origin == url.origin() || **origin == api);
        server.filter(|_| url.username().is_empty() && url.password().is_none())
    }

    /// The address that `response` redirects to, if it is a redirect. An address beyond the grants is an error.
    fn download_address(&self, asked: &Url, response: &Response) -> Result<Option<Url>, Error> {
        let location = response.headers.iter().find(|(name, _)| name == "location" && response.status / 100 == 3);
        let Some(url) = location.and_then(|(_, location)| asked.join(location).ok()) else { return Ok(None) };
        match self.origins.contains(&url.origin()) || (self.may_download && url.scheme() == "https") {
            true => Ok(Some(url)),
            false => Err(Error::Rejected(format!("it may not download from {}", url.origin().ascii_serialization()))),
        }
    }

    /// Reads the secrets now, so that they can be masked. A missing secret is reported by the request that needs it.
    pub async fn find_secrets(&self) {
        for credential in &self.credentials {
            let _ = credential.header().await;
        }
    }

    pub fn is_app(&self) -> bool {
        self.credentials.iter().any(|credential| credential.app.is_some())
    }

    pub fn secrets(&self) -> Vec<String> {
        self.credentials.iter().flat_map(|credential| credential.seen.lock().clone()).collect()
    }

    pub(super) fn credential(&self, name: &str, origin: &Origin) -> Result<&Credential> {
        let found = self.credentials.iter().find(|credential| credential.is(name, origin));
        found.with_context(|| format!("it has no credential `{name}` for {}", origin.ascii_serialization()))
    }

    pub(super) async fn client(&self) -> Result<&Client> {
        let build = async || {
            let agent = concat!("copilotd/", env!("CARGO_PKG_VERSION"));
            let timeout = if self.carries_files { TIMEOUT_WITH_FILES } else { TIMEOUT };
            Client::builder().user_agent(agent).redirect(redirect::Policy::none()).timeout(timeout).build()
        };
        self.client.get_or_try_init(build).await.map_err(root_cause)
    }

    fn check(&self, request: &Request) -> Result<CheckedRequest<'_>> {
        let url = Url::parse(&request.url).context("it sent a bad URL")?;
        let origin = url.origin();
        let is_granted = self.origins.contains(&origin) && url.username().is_empty() && url.password().is_none();
        ensure!(is_granted, "it may not reach {}", origin.ascii_serialization());
        let header = |(name, value): &(String, String)| match (name.parse::<HeaderName>(), value.parse::<HeaderValue>())
        {
            (Ok(name), Ok(value)) if !RESERVED_HEADERS.contains(&name.as_str()) => Ok((name, value)),
            _ => bail!("it may not set the header `{name}`"),
        };
        Ok(CheckedRequest {
            method: request.method.parse().map_err(|_| anyhow!("`{}` is not an HTTP method", request.method))?,
            headers: request.headers.iter().map(header).collect::<Result<_>>()?,
            credential: request.credential.as_ref().map(|name| self.credential(name, &origin)).transpose()?,
            url,
        })
    }
}

/// `None` if the response is too large.
async fn exchange(request: RequestBuilder, extent: BodyExtent) -> Result<Option<Response>> {
    let incoming = request.send().await.map_err(root_cause)?;
    let shown = incoming.headers().iter().filter(|(name, _)| *name != "set-cookie");
    let headers = shown.filter_map(|(name, value)| Some((name.to_string(), value.to_str().ok()?.into()))).collect();
    let status = incoming.status().as_u16();
    let body = match extent {
        BodyExtent::Whole => read_body(incoming, MAX_BODY_BYTES, |_| {}).await?,
        BodyExtent::AtMost(bytes) => read_body(incoming, bytes, |_| {}).await?,
        BodyExtent::End(bytes) => Some(read_end(incoming, MAX_END_BYTES.min(bytes as usize)).await?),
    };
    Ok(body.map(|body| Response { status, headers, body }))
}

/// `None` if the body has more than `max_bytes`.
pub async fn read_body(
    mut incoming: reqwest::Response,
    max_bytes: usize,
    progress: impl Fn(u64),
) -> Result<Option<Vec<u8>>> {
    let mut body = Vec::new();
    while let Some(chunk) = incoming.chunk().await.map_err(root_cause)? {
        if body.len() + chunk.len() > max_bytes {
            return Ok(None);
        }
        body.extend_from_slice(&chunk);
        progress(body.len() as u64);
    }
    Ok(Some(body))
}

async fn read_end(mut incoming: reqwest::Response, bytes: usize) -> Result<Vec<u8>> {
    let mut end = VecDeque::new();
    while let Some(chunk) = incoming.chunk().await.map_err(root_cause)? {
        end.extend(&chunk[..]);
        end.drain(..end.len().saturating_sub(bytes));
    }
    Ok(end.into())
}

/// Keeps only the innermost cause. The outer ones add little but the URL, which may hold a secret.
pub fn root_cause(error: reqwest::Error) -> anyhow::Error {
    anyhow!("{}", anyhow::Error::new(error).root_cause())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(url: &str, header: &str, credential: Option<&str>) -> Option<String> {
        let servers = ["http://127.0.0.1:1", "http://127.0.0.1:2"].map(|server| Url::parse(server).unwrap());
        let text = String::new;
        let slot =
            copilotd_config::CredentialSlot { setting: "token".into(), header: text(), prefix: text(), fallback: None };
        let credentials = vec![Credential::new(slot, None, &servers[0], "".as_ref())];
        let request = Request {
            method: "GET".into(),
            url: url.into(),
            headers: vec![(header.into(), "value".into())],
            body: Vec::new(),
            credential: credential.map(String::from),
        };
        let origins = servers.iter().map(Url::origin).collect();
        let http = PluginHttpClient { origins, credentials, ..PluginHttpClient::default() };
        http.check(&request).err().map(|error| error.to_string())
    }

    #[test]
    fn a_download_leaves_the_granted_servers_only_with_the_capability_and_encryption() {
        let asked = Url::parse("http://forge.test/logs").unwrap();
        let mut http = PluginHttpClient { origins: vec![asked.origin()], ..PluginHttpClient::default() };
        let follows = |http: &PluginHttpClient| {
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
    fn an_attachment_comes_only_from_a_granted_server_or_its_site() {
        let origins = vec![Url::parse("https://api.forge.test").unwrap().origin()];
        let http = PluginHttpClient { origins, ..PluginHttpClient::default() };
        let may = |url| http.server_of_site(&Url::parse(url).unwrap()).is_some();
        assert!(may("https://forge.test/a") && may("https://api.forge.test/a"));
        for url in [
            "http://forge.test/a",
            "https://forge.test:8/a",
            "https://files.forge.test/a",
            "https://me@forge.test/a",
            "https://test/a",
            "file:///a",
        ] {
            assert!(!may(url), "{url}");
        }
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
