//! Uploads. Gitea shows each below its text, whether or not the text links to it.

use copilotd_sdk::source::{Attachments, Location};
use serde::Deserialize;

use crate::Gitea;

#[derive(Deserialize, Hash)]
pub struct Asset {
    name: String,
    uuid: String,
}

/// `text` with a link to each upload that it does not mention.
pub fn with_links(text: String, assets: Option<Vec<Asset>>) -> String {
    let unlinked: Vec<Asset> = assets.into_iter().flatten().filter(|asset| !text.contains(&asset.uuid)).collect();
    unlinked.into_iter().fold(text, |text, Asset { name, uuid }| {
        let name = name.replace(|c: char| !c.is_alphanumeric() && !" -_.".contains(c), " ");
        format!("{text}\n\n[{name}](/attachments/{uuid})")
    })
}

impl Attachments for Gitea {
    /// Only the route without a repository takes a token.
    fn locate(&self, repo: &str, link: &str) -> Option<Location> {
        let site = self.site();
        let path = link.strip_prefix(&format!("{site}/")).unwrap_or(link).trim_start_matches("./");
        let (before, uuid) = path.strip_prefix('/').unwrap_or(path).split_once("attachments/")?;
        let is_here = before.is_empty() || before.strip_suffix('/').is_some_and(|name| name.eq_ignore_ascii_case(repo));
        (is_here && uuid.len() == 36 && uuid.chars().all(|c| c.is_ascii_hexdigit() || c == '-'))
            .then(|| Location { url: format!("{site}/attachments/{uuid}"), credential: Some("token".into()) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_links_of_this_servers_uploads_are_attachments() {
        let (gitea, uuid) = (Gitea { url: "https://git.test/x".into(), bots: Vec::new() }, "1f".repeat(18));
        let url = |start: &str| gitea.locate("acme/app", &format!("{start}attachments/{uuid}")).map(|found| found.url);
        for start in ["", "/", "https://git.test/x/", "https://git.test/x/Acme/app/", "/acme/app/"] {
            assert_eq!(url(start), Some(format!("https://git.test/x/attachments/{uuid}")), "{start}");
        }
        for start in ["https://other.test/", "//other.test/", "https://git.test/", "/acme/secret/", "../"] {
            assert_eq!(url(start), None, "{start}");
        }
    }
}
