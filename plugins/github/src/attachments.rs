//! The links that GitHub makes for uploads.

use copilotd_sdk::source::{Attachments, Location};

use crate::GitHub;
use crate::api::TOKEN_SETTING;

impl Attachments for GitHub {
    fn locate(&self, repo: &str, link: &str) -> Option<Location> {
        let path = link.strip_prefix(&self.endpoints.site)?.strip_prefix('/')?;
        let own = path.get(..repo.len()).filter(|start| start.eq_ignore_ascii_case(repo));
        let rest = path.strip_prefix(own.unwrap_or("user-attachments"))?;
        let rest = rest.strip_prefix("/assets/").or(rest.strip_prefix("/files/"))?;
        // A dot segment, however written, would lead the token to another page.
        let is_name = |part: &str| {
            !part.to_lowercase().replace("%2e", ".").trim_matches('.').is_empty()
                && part.chars().all(|c| c.is_alphanumeric() || "-_.%+".contains(c))
        };
        (rest.split('/').count() <= 2 && rest.split('/').all(is_name))
            .then(|| Location { url: link.into(), credential: Some(TOKEN_SETTING.into()) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_links_of_uploads_are_attachments() {
        let github = GitHub { endpoints: Default::default() };
        let is = |path: &str| github.locate("acme/app", &format!("https://github.com{path}")).is_some();
        for path in ["/user-attachments/assets/1f-2e", "/user-attachments/files/7/a.log", "/Acme/app/assets/7/1f-2e"] {
            assert!(is(path), "{path}");
        }
        for path in [
            "/acme/app/issues/1",
            "/acme/secret/files/7/a.log",
            "/user-attachments/files/../settings",
            "/user-attachments/files/%2E%2e/settings",
            "/user-attachments/files/7/a?x=1",
            ".example.com/user-attachments/assets/1f",
            "@example.com/user-attachments/assets/1f",
        ] {
            assert!(!is(path), "{path}");
        }
    }
}
