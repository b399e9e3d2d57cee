//! One GitHub App: its manifest flow, and installation tokens that expire.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use aws_lc_rs::signature::{RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use rcgen::{KeyPair, PKCS_RSA_SHA256, RsaKeySize};
use serde_json::{Value, json};

use super::address::Target;
use super::state::{State, new_id};
use super::{GitHub, Permission, Service, errors};
use crate::server::{Reply, Request};

/// The login of the app's bot.
pub const APP_BOT: &str = "copilotd-test[bot]";
const ID: u64 = 4711;
const CODE: &str = "a180b1a3d263c81bc6441d7b990bae27d4c10679";
/// What PKCS#8 puts before a key of this size. GitHub's files are PKCS#1.
const PKCS8_HEADER_BYTES: usize = 26;

pub(super) struct App {
    key: KeyPair,
    /// The owner that it is installed on, and how long its tokens last.
    installation: Option<(String, Duration)>,
    tokens: Vec<(String, SystemTime)>,
}

impl App {
    pub fn has_token(&self, token: &str) -> bool {
        self.tokens.iter().any(|(issued, expiry)| issued == token && SystemTime::now() < *expiry)
    }

    fn pem(&self) -> String {
        let key = BASE64_STANDARD.encode(&self.key.serialized_der()[PKCS8_HEADER_BYTES..]);
        format!("-----BEGIN RSA PRIVATE KEY-----\n{key}\n-----END RSA PRIVATE KEY-----\n")
    }

    fn has_signed(&self, request: &Request) -> Option<bool> {
        let (signed, signature) = request.header("authorization")?.strip_prefix("Bearer ")?.rsplit_once('.')?;
        let key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, self.key.public_key_raw());
        key.verify(signed.as_bytes(), &BASE64_URL_SAFE_NO_PAD.decode(signature).ok()?).ok()?;
        let claims: Value =
            serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(signed.split_once('.')?.1).ok()?).ok()?;
        let now = UNIX_EPOCH.elapsed().ok()?.as_secs();
        Some(
            claims["iss"].as_str()?.parse() == Ok(ID)
                && claims["iat"].as_u64()? <= now
                && (now..=now + 600).contains(&claims["exp"].as_u64()?),
        )
    }
}

impl GitHub {
    /// Makes the app, as a person does who submits a manifest. Returns the code for its `redirect_url`.
    pub fn create_app(&self) -> &'static str {
        let key = KeyPair::generate_rsa_for(&PKCS_RSA_SHA256, RsaKeySize::_2048).expect("generate a key");
        self.state().app = Some(App { key, installation: None, tokens: Vec::new() });
        CODE
    }

    /// The app's id and private key.
    pub fn app_key(&self) -> (u64, String) {
        (ID, self.state().app.as_ref().expect("an app").pem())
    }

    /// Installs the app on a repository. Each token lasts for `life`, where GitHub's last an hour.
    pub fn install_app(&self, repo: &str, life: Duration) {
        self.set_permission(repo, APP_BOT, Permission::Write);
        let owner = repo.split('/').next().unwrap_or_default();
        self.state().app.as_mut().expect("an app").installation = Some((owner.into(), life));
    }

    /// Each token so far, with whether it still works.
    pub fn app_tokens(&self) -> Vec<(String, bool)> {
        let state = self.state();
        state
            .app
            .iter()
            .flat_map(|app| app.tokens.iter().map(|(token, _)| (token.clone(), app.has_token(token))))
            .collect()
    }
}

/// `None` for a request that is not about the app.
pub(super) fn answer(state: &mut State, request: &Request, target: &Target) -> Option<Reply> {
    let app = state.app.as_mut().filter(|_| target.service == Service::Rest)?;
    let is_bot = request.header("authorization").is_some_and(|header| header.contains(" ghs_"));
    Some(match (request.head.method.as_str(), &*Vec::from_iter(target.path.split('/').skip(1))) {
        ("POST", ["app-manifests", CODE, "conversions"]) => {
            let page = format!("{}/apps/copilotd-test", target.site.web);
            Reply::json(201, &json!({ "id": ID, "pem": app.pem(), "html_url": page }))
        }
        ("GET", ["user"] | ["user", "repos"] | ["orgs", _, "issues"]) if is_bot => {
            errors::error(403, "Resource not accessible by integration")
        }
        (_, ["app", ..]) if app.has_signed(request) != Some(true) => {
            errors::error(401, "A JSON web token could not be decoded")
        }
        ("GET", ["app", "installations"]) => Reply::json(
            200,
            &app.installation.iter().map(|(owner, _)| json!({ "id": 7, "account": { "login": owner } })).collect(),
        ),
        ("POST", ["app", "installations", "7", "access_tokens"]) => {
            let (token, expiry) = (format!("ghs_{:0>36}", new_id()), SystemTime::now() + app.installation.as_ref()?.1);
            app.tokens.push((token.clone(), expiry));
            Reply::json(
                201,
                &json!({ "token": token, "expires_at": humantime::format_rfc3339_seconds(expiry).to_string() }),
            )
        }
        _ => return None,
    })
}
