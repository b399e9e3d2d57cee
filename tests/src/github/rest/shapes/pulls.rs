//! Pull requests, reviews and review comments.

use serde_json::{Value, json};

use super::{Shapes, merged, user};
use crate::github::state::{HeadRepo, Inline, Item, Pull, Review, User};

impl Shapes<'_> {
    pub(super) fn pull_url(&self, item: &Item) -> String {
        format!("{}/pulls/{}", self.api_url(), item.number)
    }

    /// A pull request in a list, which says nothing of mergeability.
    pub fn pull_row(&self, item: &Item, pull: &Pull) -> Value {
        let (url, page, issue) = (self.pull_url(item), self.web_url(item), self.issue_url(item));
        let (commits, review_comments) = (format!("{url}/commits"), format!("{url}/comments"));
        let review_comment = format!("{}/pulls/comments{{/number}}", self.api_url());
        let statuses = format!("{}/statuses/{}", self.api_url(), pull.head_sha);
        let mut head = self.branch(&pull.head, &pull.head_sha);
        match &pull.head_repo {
            HeadRepo::Same => {}
            HeadRepo::Fork(name) => {
                head["repo"] = merged(self.repository(), json!({ "full_name": name, "fork": true }))
            }
            HeadRepo::Deleted => head = merged(head, json!({ "label": null, "user": null, "repo": null })),
        }
        let fields = json!({
            "id": pull.id,
            "node_id": item.node_id(),
            "url": url,
            "diff_url": format!("{page}.diff"),
            "patch_url": format!("{page}.patch"),
            "issue_url": issue,
            "commits_url": commits,
            "review_comments_url": review_comments,
            "review_comment_url": review_comment,
            "statuses_url": statuses,
            "head": head,
            "base": self.branch(&pull.base, &pull.base_sha),
            "draft": pull.draft,
            "auto_merge": null,
            "requested_reviewers": [],
            "requested_teams": [],
            "updated_at": item.pull_updated().text(),
            "merged_at": pull.merged.as_ref().map(|(_, time)| time.text()),
            "merge_commit_sha": pull.merged.as_ref().map(|(commit, _)| commit),
            "_links": links(&[
                ("self", &url),
                ("html", &page),
                ("issue", &issue),
                ("comments", &format!("{issue}/comments")),
                ("commits", &commits),
                ("review_comments", &review_comments),
                ("review_comment", &review_comment),
                ("statuses", &statuses),
            ]),
        });
        merged(self.item(item), fields)
    }

    /// A pull request asked for by number. The size of its diff is not measured.
    pub fn pull(&self, item: &Item, pull: &Pull, mergeable: Option<bool>) -> Value {
        // Here the description allows no null author.
        let ghost = User { id: 10137, login: "ghost".to_owned(), token: String::new(), created: item.created };
        let fields = json!({
            "user": user(self.site, self.state.user(item.author).unwrap_or(&ghost)),
            "merged": pull.merged.is_some(),
            "merged_by": pull.merged.as_ref().map(|_| user(self.site, &self.repo.owner)),
            "mergeable": mergeable,
            "mergeable_state": match mergeable {
                None => "unknown",
                Some(true) => "clean",
                Some(false) => "dirty",
            },
            "maintainer_can_modify": false,
            "comments": item.comments.len(),
            "review_comments": pull.reviews_seen_by(None).map(|review| review.comments.len()).sum::<usize>(),
            "commits": self.repo.bare.commits_between(&pull.base_sha, &pull.head_sha),
            "additions": 0,
            "deletions": 0,
            "changed_files": 0,
        });
        merged(self.pull_row(item, pull), fields)
    }

    pub fn review(&self, item: &Item, review: &Review) -> Value {
        let (pull_url, page) = (self.pull_url(item), format!("{}#pullrequestreview-{}", self.web_url(item), review.id));
        let mut fields = json!({
            "id": review.id,
            "node_id": format!("PRR_{}", review.id),
            "user": self.author(review.author),
            "author_association": self.association(review.author),
            "body": review.body,
            "state": review.state.name(),
            "commit_id": review.commit,
            "html_url": page,
            "pull_request_url": pull_url,
            "_links": links(&[("html", &page), ("pull_request", &pull_url)]),
        });
        if let Some(time) = review.submitted {
            fields["submitted_at"] = time.text().into();
        }
        fields
    }

    pub fn review_comment(&self, item: &Item, review: &Review, comment: &Inline) -> Value {
        let url = format!("{}/pulls/comments/{}", self.api_url(), comment.id);
        let (pull_url, page) = (self.pull_url(item), format!("{}#discussion_r{}", self.web_url(item), comment.id));
        let mut fields = json!({ "id": comment.id,
            "node_id": format!("PRRC_{}", comment.id),
            "pull_request_review_id": review.id,
            "user": self.author(review.author),
            "author_association": self.association(review.author),
            "body": comment.body,
            "path": comment.path,
            "line": comment.line,
            "original_line": comment.line,
            "side": "RIGHT",
            "diff_hunk": format!("@@ -{0} +{0} @@", comment.line),
            "commit_id": review.commit,
            "original_commit_id": review.commit,
            "created_at": review.created.text(),
            "updated_at": review.submitted.unwrap_or(review.created).text(),
            "url": url,
            "html_url": page,
            "pull_request_url": pull_url,
            "_links": links(&[("self", &url), ("html", &page), ("pull_request", &pull_url)]), });
        fields["reactions"] = self.reaction_counts(&format!("pulls/comments/{}", comment.id));
        if let Some(first) = comment.in_reply_to {
            fields["in_reply_to_id"] = first.into();
        }
        fields
    }

    fn branch(&self, name: &str, sha: &str) -> Value {
        json!({
            "label": format!("{}:{name}", self.repo.owner.login),
            "ref": name,
            "sha": sha,
            "user": user(self.site, &self.repo.owner),
            "repo": self.repository(),
        })
    }
}

fn links(targets: &[(&str, &String)]) -> Value {
    targets.iter().map(|(name, href)| (*name, json!({ "href": href }))).collect()
}
