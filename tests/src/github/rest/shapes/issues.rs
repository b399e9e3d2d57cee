//! Issues and their comments.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::{Value, json};

use super::{Shapes, merged, url_fields};
use crate::github::rest::reactions::CONTENTS;
use crate::github::state::{IssueComment, Item, Stamp};

impl Shapes<'_> {
    /// The fields that an issue and a pull request have in common.
    pub(super) fn item(&self, item: &Item) -> Value {
        let assignees: Vec<_> = item.assignees.iter().map(|id| self.author(*id)).filter(Value::is_object).collect();
        json!({
            "number": item.number,
            "html_url": self.web_url(item),
            "comments_url": format!("{}/comments", self.issue_url(item)),
            "title": item.title,
            "body": Some(&item.body).filter(|body| !body.is_empty()),
            "state": if item.closed.is_some() { "closed" } else { "open" },
            "locked": false,
            "user": self.author(item.author),
            "author_association": self.association(item.author),
            "labels": item.labels.iter().map(|name| self.label(name)).collect::<Value>(),
            "assignee": assignees.first(),
            "assignees": assignees,
            "milestone": item.milestone.as_ref().map(|title| self.milestone(title)),
            "created_at": item.created.text(),
            "updated_at": item.updated.text(),
            "closed_at": item.closed.map(Stamp::text),
        })
    }

    pub(super) fn issue_url(&self, item: &Item) -> String {
        format!("{}/issues/{}", self.api_url(), item.number)
    }

    pub fn issue(&self, item: &Item) -> Value {
        let url = self.issue_url(item);
        let mut fields = json!({
            "id": item.id,
            "node_id": item.node_id(),
            "url": url,
            "repository_url": self.api_url(),
            "comments": item.comments.len(),
            "state_reason": item.closed.filter(|_| item.pull.is_none()).map(|_| "completed"),
            "type": item.issue_type.as_deref().map(issue_type),
        });
        if let Some(pull) = &item.pull {
            let page = self.web_url(item);
            fields["draft"] = pull.draft.into();
            fields["pull_request"] = json!({
                "url": self.pull_url(item),
                "html_url": page,
                "diff_url": format!("{page}.diff"),
                "patch_url": format!("{page}.patch"),
                "merged_at": pull.merged.as_ref().map(|(_, time)| time.text()),
            });
        }
        merged(merged(fields, self.item(item)), url_fields(&url, "events labels=labels{/name}"))
    }

    pub fn comment(&self, item: &Item, comment: &IssueComment) -> Value {
        json!({
            "id": comment.id,
            "node_id": format!("IC_{}", comment.id),
            "url": format!("{}/issues/comments/{}", self.api_url(), comment.id),
            "html_url": format!("{}#issuecomment-{}", self.web_url(item), comment.id),
            "issue_url": self.issue_url(item),
            "user": self.author(comment.author),
            "author_association": self.association(comment.author),
            "body": comment.body,
            "created_at": comment.created.text(),
            "updated_at": comment.edited.unwrap_or(comment.created).text(),
            "reactions": self.reaction_counts(&format!("issues/comments/{}", comment.id)),
        })
    }

    pub(super) fn reaction_counts(&self, on: &str) -> Value {
        let all = || self.repo.reactions.iter().filter(|reaction| reaction.on == on);
        let counts = CONTENTS.map(|content| (content, all().filter(|it| it.content == content).count()));
        let url = format!("{}/{on}/reactions", self.api_url());
        merged(counts.into_iter().collect(), json!({ "url": url, "total_count": all().count() }))
    }

    fn label(&self, name: &str) -> Value {
        let escaped = url::form_urlencoded::byte_serialize(name.as_bytes()).collect::<String>().replace('+', "%20");
        json!({
            "id": id_of(name),
            "node_id": format!("LA_{}", id_of(name)),
            "url": format!("{}/labels/{escaped}", self.api_url()),
            "name": name,
            "description": "",
            "color": "ededed",
            "default": false,
            "archived_at": null,
            "archived_by": null,
        })
    }

    fn milestone(&self, title: &str) -> Value {
        let number = 1 + self.repo.milestones.iter().take_while(|other| *other != title).count();
        let url = format!("{}/milestones/{number}", self.api_url());
        let members = self.repo.items.values().filter(|item| item.milestone.as_deref() == Some(title));
        let (open, closed): (Vec<_>, Vec<_>) = members.partition(|item| item.closed.is_none());
        json!({
            "id": id_of(title),
            "node_id": format!("MI_{}", id_of(title)),
            "number": number,
            "title": title,
            "description": null,
            "state": "open",
            "creator": self.author(self.repo.owner.id),
            "url": url,
            "labels_url": format!("{url}/labels"),
            "html_url": format!("{}/{}/milestone/{number}", self.site.web, self.repo.full_name()),
            "open_issues": open.len(),
            "closed_issues": closed.len(),
            "created_at": self.repo.created.text(),
            "updated_at": self.repo.created.text(),
            "closed_at": null,
            "due_on": null,
        })
    }
}

fn issue_type(name: &str) -> Value {
    json!({ "id": id_of(name), "node_id": format!("IT_{}", id_of(name)), "name": name, "description": null })
}

/// A steady id for something that the stand-in knows only by name.
fn id_of(name: &str) -> u32 {
    let mut hasher = DefaultHasher::new();
    name.hash(&mut hasher);
    hasher.finish() as u32
}
