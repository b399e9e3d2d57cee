//! Checks what a plugin returns, before it can reach git, a path or a command line.

use anyhow::{Result, bail, ensure};
use copilotd_core::ports::{BranchQuestion, Repository};
use copilotd_core::text::one_line;
use copilotd_core::{Activity, BranchMode, PullRequest, StartPoint, Subject};
use url::{Origin, Position, Url};

const MAX_COMMENTS: usize = 20_000;
const MAX_ID_BYTES: usize = 200;

pub fn id(id: &str) -> Result<()> {
    let has_odd_letters = id.contains(|c: char| c.is_control() || c == '/' || c == '\\');
    let is_wrong = id.trim_matches('.').is_empty() || id.starts_with('-') || id.len() > MAX_ID_BYTES || has_odd_letters;
    ensure!(!is_wrong, "`{}` cannot be an id", one_line(id, 80));
    Ok(())
}

pub fn subject(subject: &Subject) -> Result<()> {
    id(&subject.id)?;
    subject.pull.as_ref().map_or(Ok(()), |pull| match pull.head_ref.strip_prefix("refs/") {
        Some(rest) => branch(rest),
        None => bail!("`{}` is not a ref", one_line(&pull.head_ref, 80)),
    })
}

pub fn pull_request(found: &PullRequest) -> Result<()> {
    id(&found.id)?;
    let Some(ends) = &found.ends else { return Ok(()) };
    let commit = &ends.head_commit;
    ensure!(commit.chars().all(|c| c.is_ascii_hexdigit()), "`{}` is not a commit", one_line(commit, 80));
    branch(&ends.base)
}

pub fn activity(all: &[Activity]) -> Result<()> {
    ensure!(all.len() <= MAX_COMMENTS, "a subject may have {MAX_COMMENTS} comments");
    Ok(())
}

/// Git is sent only to the source's own servers, or to their domain without `api.`.
pub fn repository(found: &Repository, servers: &[Origin]) -> Result<()> {
    found.default_branch.iter().try_for_each(|name| branch(name))?;
    let Some(address) = &found.clone_url else { return Ok(()) };
    let is_on = |url: &Url, server: &Origin| {
        let Origin::Tuple(_, host, port) = server else { return false };
        let host = host.to_string();
        let is_host = url.host_str().is_some_and(|asked| asked == host || host.strip_prefix("api.") == Some(asked));
        let is_http_port = url.scheme().starts_with("http") && url.port_or_known_default() == Some(*port);
        is_host && (url.scheme() == "ssh" || is_http_port)
    };
    // Git and this parser must agree on the host. Git decodes a user's name before it looks for the host.
    let is_plain = |url: &Url| {
        let usual_port = if url.scheme() == "https" { ":443/" } else { ":80/" };
        [address, &address.replacen(usual_port, "/", 1)].iter().any(|typed| url.as_str().eq_ignore_ascii_case(typed))
            && matches!(url.scheme(), "http" | "https" | "ssh")
            && url.username().chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
            && !url.username().starts_with('-')
            && url.password().is_none()
            // Git takes `@[` anywhere as the start of the host.
            && !(url.scheme() == "ssh" && url[Position::BeforePath..].contains(['@', '%']))
    };
    let is_allowed = Url::parse(address).is_ok_and(|url| is_plain(&url) && servers.iter().any(|it| is_on(&url, it)));
    ensure!(is_allowed, "`{}` is not an HTTP or SSH address on its server", one_line(address, 200));
    Ok(())
}

pub fn plan(start: &StartPoint, work: &BranchMode, question: &BranchQuestion) -> Result<()> {
    if let StartPoint::Branch(name) = start {
        branch(name)?;
    }
    let BranchMode::Pushed { branch: name, push_to } = work else { return Ok(()) };
    [name, push_to].into_iter().try_for_each(|name| branch(name))?;
    let own_head = question.subject.pull.as_ref().filter(|pull| !pull.is_from_fork).map(|pull| &pull.head);
    let is_allowed = push_to == name || Some(push_to) == own_head;
    ensure!(is_allowed, "it would push to `{push_to}`, which is neither its new branch nor the pull request's");
    Ok(())
}

fn branch(name: &str) -> Result<()> {
    let is_ref = gix_validate::reference::name(format!("refs/heads/{name}").as_str().into()).is_ok();
    let is_plain = !name.starts_with('-') && !name.starts_with("refs/") && name != "HEAD" && name.len() <= MAX_ID_BYTES;
    ensure!(is_ref && is_plain, "`{}` cannot be the name of a branch", one_line(name, 80));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn git_is_sent_only_to_the_sources_own_server() {
        let servers = [Url::parse("https://api.forge.test").unwrap().origin()];
        let is_fine =
            |url: &str| repository(&Repository { clone_url: Some(url.into()), default_branch: None }, &servers).is_ok();
        assert!(is_fine("https://forge.test/a/b.git") && is_fine("ssh://git@api.forge.test:2222/a/b.git"));
        assert!(is_fine("https://forge.test:443/a/b.git"));
        for url in [
            "ssh://other.test%2F@forge.test/a",
            "ssh://git:other.test%2F@forge.test/a",
            "ssh://-oX@forge.test/a",
            "ssh://forge.test/@[other.test]/a",
            "https://other.test/a",
            "https://forge.test:8443/a",
            "/srv/a",
            "ext::sh",
            "--upload-pack=x",
            "https://forge.test\\@other.test/a",
        ] {
            assert!(!is_fine(url), "{url}");
        }
    }
}
