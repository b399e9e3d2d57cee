//! A repository.

use serde_json::{Value, json};

use super::{Shapes, merged, url_fields, user};

const URLS: &str = "archive={archive_format}{/ref} assignees=assignees{/user} blobs=git/blobs{/sha}
    branches=branches{/branch} collaborators=collaborators{/collaborator} comments=comments{/number}
    commits=commits{/sha} compare=compare/{base}...{head} contents=contents/{+path} contributors deployments downloads
    events forks git_commits=git/commits{/sha} git_refs=git/refs{/sha} git_tags=git/tags{/sha} hooks
    issue_comment=issues/comments{/number} issue_events=issues/events{/number} issues=issues{/number}
    keys=keys{/key_id} labels=labels{/name} languages merges milestones=milestones{/number} notifications
    pulls=pulls{/number} releases=releases{/id} stargazers statuses=statuses/{sha} subscribers subscription tags teams
    trees=git/trees{/sha}";

const ALWAYS_ZERO: &str =
    "forks forks_count network_count size stargazers_count subscribers_count watchers watchers_count";
const ALWAYS_FALSE: &str = "archived disabled fork has_discussions has_downloads has_pages has_projects has_wiki";
const ALWAYS_NULL: &str = "description homepage language license mirror_url";

impl Shapes<'_> {
    pub fn repository(&self) -> Value {
        let (repo, name) = (self.repo, self.repo.full_name());
        let page = format!("{}/{name}", self.site.web);
        let host = self.site.web.trim_start_matches("http://");
        let open = repo.items.values().filter(|item| item.closed.is_none()).count();
        let mut fields = json!({
            "id": repo.id,
            "node_id": format!("R_{}", repo.id),
            "name": repo.name,
            "full_name": name,
            "owner": user(self.site, &repo.owner),
            "private": repo.private,
            "visibility": if repo.private { "private" } else { "public" },
            "default_branch": repo.default_branch,
            "url": self.api_url(),
            "html_url": page,
            "svn_url": page,
            "clone_url": format!("{page}.git"),
            "git_url": format!("git://{host}/{name}.git"),
            "ssh_url": format!("git@{host}:{name}.git"),
            "has_issues": true,
            "open_issues": open,
            "open_issues_count": open,
            "created_at": repo.created.text(),
            "updated_at": repo.created.text(),
            "pushed_at": repo.created.text(),
        });
        for (names, value) in [(ALWAYS_ZERO, json!(0)), (ALWAYS_FALSE, json!(false)), (ALWAYS_NULL, Value::Null)] {
            names.split_whitespace().for_each(|name| fields[name] = value.clone());
        }
        merged(fields, url_fields(&self.api_url(), URLS))
    }
}
