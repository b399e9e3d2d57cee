//! Which service a request is for, and by which of the two styles of address it came.

use std::net::SocketAddr;

use super::Service;
use super::state::{Item, Repo};
use crate::server::Request;

pub(super) const WEB_HOST: &str = "github.localhost";
const API_HOST: &str = "api.github.localhost";

/// The roots of the URLs in a reply.
pub(super) struct Site {
    pub web: String,
    pub api: String,
}

impl Site {
    pub fn proxied() -> Self {
        Self { web: format!("http://{WEB_HOST}"), api: format!("http://{API_HOST}") }
    }

    /// The web page of an issue or a pull request.
    pub fn page_of(&self, repo: &Repo, item: &Item) -> String {
        let kind = if item.pull.is_some() { "pull" } else { "issues" };
        format!("{}/{}/{kind}/{}", self.web, repo.full_name(), item.number)
    }
}

pub(super) struct Target {
    pub service: Service,
    pub site: Site,
    /// Without `/api/v3` or `/api`, so that it is the same in both styles.
    pub path: String,
    pub query: String,
}

impl Target {
    /// `None` for a tunnel or for another host.
    pub fn of(request: &Request, own_address: SocketAddr) -> Option<Self> {
        let uri = &request.head.uri;
        if request.head.method == "CONNECT" || uri.scheme_str().is_some_and(|scheme| scheme != "http") {
            return None;
        }
        let own_host = own_address.to_string();
        // Only a request to a proxy has a host in its first line.
        let host = uri.authority().map_or(own_host.clone(), |host| host.as_str().to_ascii_lowercase());
        let path = uri.path();
        let (service, site, path) = match host.strip_suffix(":80").unwrap_or(&host) {
            API_HOST if path == "/graphql" => (Service::Graphql, Site::proxied(), path),
            API_HOST => (Service::Rest, Site::proxied(), path),
            WEB_HOST => (Service::Git, Site::proxied(), path),
            host if host == own_host => {
                let site = Site { web: format!("http://{host}"), api: format!("http://{host}/api/v3") };
                match path.strip_prefix("/api/v3") {
                    Some("") => (Service::Rest, site, "/"),
                    Some(rest) => (Service::Rest, site, rest),
                    None if path == "/api/graphql" => (Service::Graphql, site, "/graphql"),
                    None => (Service::Git, site, path),
                }
            }
            _ => return None,
        };
        Some(Self { service, site, path: path.to_owned(), query: uri.query().unwrap_or_default().to_owned() })
    }

    pub fn parameters(&self) -> impl Iterator<Item = (String, String)> {
        url::form_urlencoded::parse(self.query.as_bytes()).into_owned()
    }

    pub fn parameter(&self, name: &str) -> Option<String> {
        self.parameters().find(|(key, _)| key == name).map(|(_, value)| value)
    }

    /// The query with its `?`, or nothing.
    pub fn query_suffix(&self) -> String {
        if self.query.is_empty() { String::new() } else { format!("?{}", self.query) }
    }
}
