//! A GitHub App as the identity: makes its installation tokens, and renews them in good time.
//!
//! The current token is in a file, so that the daemon, each run's relays and the command line share one.

use std::path::PathBuf;
use std::time::{Duration, SystemTime};
use std::{fs, io};

use anyhow::{Context, Result, anyhow, bail};
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use copilotd_config::{GitHubApp, Home, replace_file};
use copilotd_core::text::{checksum, one_line, same_name};
use copilotd_core::{Fault, FaultOwner};
use reqwest::{Client, Method, redirect};
use rustls_pki_types::PrivateKeyDer;
use rustls_pki_types::pem::PemObject;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

use crate::host::{now_millis, read_secret, root_cause};

const TIMEOUT: Duration = Duration::from_secs(15);
/// GitHub takes a JWT that lasts ten minutes at most. These allow for a clock that is some minutes off either way.
const JWT_BEFORE_SECONDS: u64 = 300;
const JWT_AFTER_SECONDS: u64 = 300;

/// The addresses of one GitHub host.
#[derive(Clone)]
pub struct GitHubSite {
    pub web: Url,
    api: String,
}

pub struct AppTokens {
    app: GitHubApp,
    site: GitHubSite,
    home: Home,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct InstallationToken {
    pub token: String,
    pub renew_at: SystemTime,
}

/// What GitHub has made of a manifest.
#[derive(Deserialize)]
pub struct CreatedApp {
    pub id: u64,
    pub pem: String,
    pub html_url: String,
}

impl GitHubSite {
    /// `address` is that of the site or of its API, as a source's `url` may be.
    pub fn at(address: &str) -> Result<GitHubSite> {
        let address = address.trim();
        let mut web = Url::parse(&if address.contains("://") { address.into() } else { format!("https://{address}") })?;
        web.set_path("");
        let host = web.host_str().unwrap_or_default().trim_start_matches("api.").trim_start_matches("www.").to_owned();
        if !is_hosted(&host) {
            return Ok(GitHubSite { api: format!("{web}api/v3"), web });
        }
        // `gh` reaches a development server under this name.
        let scheme = if host.ends_with(".localhost") { "http" } else { "https" };
        Ok(GitHubSite { web: format!("{scheme}://{host}").parse()?, api: format!("{scheme}://api.{host}") })
    }

    /// The last step of GitHub's manifest flow.
    pub async fn create_app(&self, code: &str) -> Result<CreatedApp> {
        let (created, _) = self.ask(Method::POST, &format!("/app-manifests/{code}/conversions"), None).await?;
        Ok(serde_json::from_value(created)?)
    }

    /// Also returns the server's time.
    async fn ask(&self, method: Method, path: &str, jwt: Option<&str>) -> Result<(Value, SystemTime)> {
        let agent = concat!("copilotd/", env!("CARGO_PKG_VERSION"));
        let client = Client::builder().user_agent(agent).redirect(redirect::Policy::none()).timeout(TIMEOUT).build();
        let request = client.map_err(root_cause)?.request(method, format!("{}{path}", self.api));
        let request = jwt
            .into_iter()
            .fold(request.header("accept", "application/vnd.github+json"), |it, jwt| it.bearer_auth(jwt));
        let response = request.send().await.map_err(root_cause)?;
        let date = response.headers().get("date").and_then(|date| httpdate::parse_http_date(date.to_str().ok()?).ok());
        let (status, body) = (response.status(), response.bytes().await.map_err(root_cause)?);
        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        if !status.is_success() {
            bail!(
                "GitHub answered {} ({})",
                status.as_u16(),
                one_line(body["message"].as_str().unwrap_or_default(), 200)
            );
        }
        Ok((body, date.unwrap_or_else(SystemTime::now)))
    }
}

/// Whether GitHub itself runs this site, whose API is then on a subdomain.
pub(crate) fn is_hosted(site: &str) -> bool {
    matches!(site, "github.com" | "github.localhost") || site.ends_with(".ghe.com")
}

impl AppTokens {
    pub fn new(app: GitHubApp, site: GitHubSite, home: &Home) -> AppTokens {
        AppTokens { app, site, home: home.clone() }
    }

    pub async fn current(&self) -> Result<InstallationToken, Fault> {
        let kept =
            fs::read(self.file()).ok().and_then(|bytes| serde_json::from_slice::<InstallationToken>(&bytes).ok());
        if let Some(kept) = kept.filter(|kept| SystemTime::now() < kept.renew_at) {
            return Ok(kept);
        }
        let failed = |why| FaultOwner::Source.fault(format!("the GitHub App {} gets no token: {why:#}", self.app.id));
        let new = self.create().await.map_err(failed)?;
        // On a full disk the token still works.
        let _ = self.save(&new);
        Ok(new)
    }

    /// For a token that the server has refused.
    pub(crate) fn forget(&self) {
        let _ = fs::remove_file(self.file());
    }

    fn file(&self) -> PathBuf {
        let GitHubApp { id, owner, .. } = &self.app;
        self.home.apps().join(format!("{id}-{}.token", checksum(&format!("{} {owner:?}", self.site.api))))
    }

    fn save(&self, token: &InstallationToken) -> io::Result<()> {
        copilotd_system::create_private_folder(&self.home.apps())?;
        replace_file(&self.file(), serde_json::to_vec(token)?)
    }

    async fn create(&self) -> Result<InstallationToken> {
        let key =
            Box::pin(read_secret(&self.app.key)).await.with_context(|| format!("{} gave no key", self.app.key))?;
        let jwt = signed_jwt(self.app.id, &key)
            .with_context(|| format!("{} does not hold the app's .pem file", self.app.key))?;
        let listing = self.site.ask(Method::GET, "/app/installations?per_page=100", Some(&jwt)).await;
        let path = format!("/app/installations/{}/access_tokens", self.installation_among(&listing?.0)?);
        let (created, servers_time) = self.site.ask(Method::POST, &path, Some(&jwt)).await?;
        let (token, expiry) =
            created["token"].as_str().zip(created["expires_at"].as_str()).context("GitHub sent none")?;
        let life = humantime::parse_rfc3339(expiry)?.duration_since(servers_time).unwrap_or_default();
        // What is left must do for a long clone.
        Ok(InstallationToken { token: token.into(), renew_at: SystemTime::now() + life / 2 })
    }

    fn installation_among(&self, listing: &Value) -> Result<u64> {
        let owner_of = |installation: &Value| installation["account"]["login"].as_str().unwrap_or_default().to_owned();
        let is_meant = |it: &&Value| self.app.owner.as_ref().is_none_or(|owner| same_name(owner, &owner_of(it)));
        match Vec::from_iter(listing.as_array().into_iter().flatten().filter(is_meant))[..] {
            [only] => only["id"].as_u64().context("its installation has no id"),
            [] => bail!("it is not installed on {}; install it", self.app.owner.as_deref().unwrap_or("any account")),
            ref several => {
                let owners = Vec::from_iter(several.iter().map(|it| owner_of(it))).join(", ");
                bail!("it is installed on {owners}; name one as its `owner`")
            }
        }
    }
}

fn signed_jwt(app: u64, pem: &str) -> Result<String> {
    let key = match PrivateKeyDer::from_pem_slice(pem.as_bytes()).map_err(|_| anyhow!("it has no private key"))? {
        PrivateKeyDer::Pkcs1(key) => RsaKeyPair::from_der(key.secret_pkcs1_der()),
        other => RsaKeyPair::from_pkcs8(other.secret_der()),
    }?;
    let now = now_millis() / 1000;
    let claims = json!({ "iss": app.to_string(), "iat": now - JWT_BEFORE_SECONDS, "exp": now + JWT_AFTER_SECONDS });
    let signed = [json!({ "alg": "RS256", "typ": "JWT" }), claims]
        .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()))
        .join(".");
    let mut signature = vec![0; key.public_modulus_len()];
    key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature)?;
    Ok(format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_site_is_known_by_its_own_address_or_its_apis() {
        for (typed, web, api) in [
            ("github.com", "https://github.com/", "https://api.github.com"),
            ("https://api.acme.ghe.com/", "https://acme.ghe.com/", "https://api.acme.ghe.com"),
            ("http://api.git.test:81/api/v3", "http://api.git.test:81/", "http://api.git.test:81/api/v3"),
        ] {
            let site = GitHubSite::at(typed).unwrap();
            assert_eq!((site.web.as_str(), site.api.as_str()), (web, api));
        }
    }
}
