//! Reviews and their inline comments. Gitea has no threads: it shows the comments on one line together.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use copilotd_sdk::source::{Result, ReviewDecision};
use copilotd_sdk::{Activity, ActivityKind, Actor, Error, attributes};
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use crate::api::Repo;
use crate::wire::{Comment, User};

/// The most reviews whose inline comments are read. Each costs a request, and anyone can add a review. Beyond this
/// number, reviews by assignable users come first, and then the newest.
const MAX_REVIEWS: usize = 100;

#[derive(Deserialize)]
struct Review {
    id: u64,
    user: Option<User>,
    state: String,
    #[serde(deserialize_with = "crate::wire::text")]
    body: String,
    /// True if the review's author may approve a merge.
    official: bool,
    dismissed: bool,
    commit_id: Option<String>,
    comments_count: u32,
    /// This serves as the time of submission, since `submitted_at` stays at the time of the draft.
    updated_at: Timestamp,
    submitted_at: Timestamp,
}

#[derive(Deserialize)]
struct InlineComment {
    #[serde(flatten)]
    comment: Comment,
    path: String,
    /// The line in the new file, or 0.
    position: u32,
    /// The line in the old file, or 0.
    original_position: u32,
    diff_hunk: String,
    commit_id: String,
}

impl Review {
    /// `None` for a draft, which its author and administrators can see, and for a request for a review.
    fn kind(&self) -> Option<ActivityKind> {
        match self.state.as_str() {
            "APPROVED" => Some(ActivityKind::Approval),
            "REQUEST_CHANGES" => Some(ActivityKind::ChangesRequested),
            "COMMENT" => Some(ActivityKind::Review),
            _ => None,
        }
    }
}

impl Repo<'_> {
    fn reviews(&self, pull: u64) -> Result<Vec<Review>> {
        let mut reviews: Vec<Review> = self.all(&format!("/pulls/{pull}/reviews?"))?;
        let began_at = if reviews.is_empty() { Timestamp::MIN } else { self.created_at()? };
        // A review does not name its original author, but it keeps its time.
        for review in &mut reviews {
            review.user = User::unless_migrated(review.user.take(), review.submitted_at < began_at);
        }
        Ok(reviews)
    }

    /// The comments are sorted by id, so the first comment on a line comes first.
    fn inline_comments(&self, pull: u64, reviews: &[Review]) -> Result<Vec<InlineComment>> {
        let mut wanted: Vec<_> =
            reviews.iter().filter(|review| review.comments_count > 0 && review.kind().is_some()).collect();
        if wanted.len() > MAX_REVIEWS {
            let insiders = self.assignable()?;
            let is_insiders =
                |review: &Review| insiders.iter().any(|user| review.user.as_ref().is_some_and(|by| by.id == user.id));
            wanted.sort_by_cached_key(|review| Reverse((is_insiders(review), review.updated_at, review.id)));
            wanted.truncate(MAX_REVIEWS);
        }
        let mut all = Vec::new();
        for review in wanted {
            match self.get_rows::<InlineComment>(&format!("/pulls/{pull}/reviews/{}/comments", review.id)) {
                Err(Error::TooLarge) => {}
                // All comments of a review are by its author, which also holds for a migrated one.
                comments => all.extend(comments?.into_iter().map(|mut inline| {
                    inline.comment.user.clone_from(&review.user);
                    inline
                })),
            }
        }
        all.sort_by_key(|inline| inline.comment.id);
        Ok(all)
    }

    pub fn review_activity(&self, pull: u64) -> Result<Vec<Activity>> {
        let reviews = self.reviews(pull)?;
        let mut threads = BTreeMap::new();
        let inline = self.inline_comments(pull, &reviews)?.into_iter().map(|inline| {
            let InlineComment { comment, path, position, original_position, diff_hunk, .. } = inline;
            let thread = *threads.entry((path.clone(), position, original_position)).or_insert(comment.id);
            let mut activity = Activity { kind: ActivityKind::InlineComment, ..self.gitea.comment(comment) };
            activity.attributes.extend(attributes([
                ("path", Some(path)),
                ("line", Some(position.max(original_position).to_string())),
                ("hunk", Some(diff_hunk).filter(|hunk| !hunk.is_empty())),
                ("thread", Some(thread.to_string())),
            ]));
            activity
        });
        // Dismissed reviews are included: a later verdict dismisses an earlier one, which must still reach the agent.
        let verdicts = reviews.into_iter().filter_map(|review| {
            Some(Activity {
                kind: review.kind()?,
                attributes: attributes([
                    ("time", Some(review.updated_at.as_millisecond().to_string())),
                    ("commit", review.commit_id),
                    ("dismissed", review.dismissed.then(|| "true".into())),
                ]),
                ..Activity::comment(format!("review-{}", review.id), self.gitea.actor(review.user), review.body)
            })
        });
        Ok(verdicts.chain(inline).collect())
    }

    pub fn review_decision(&self, pull: u64) -> Result<Option<ReviewDecision>> {
        let counted = self.reviews(pull)?.into_iter().filter(|review| review.official && !review.dismissed);
        let kinds: Vec<ActivityKind> = counted.filter_map(|review| review.kind()).collect();
        let by_weight = [
            (ActivityKind::ChangesRequested, ReviewDecision::ChangesRequested),
            (ActivityKind::Approval, ReviewDecision::Approved),
        ];
        Ok(by_weight.into_iter().find(|(kind, _)| kinds.contains(kind)).map(|(_, decision)| decision))
    }

    /// Posts a reply, as a review with one comment on the thread's line. Returns false, and posts nothing, while the
    /// account has a draft review, which posting would publish.
    pub fn reply(&self, pull: u64, thread: &str, account: &Actor, body: &str) -> Result<bool> {
        let reviews = self.reviews(pull)?;
        let is_own = |review: &Review| review.user.as_ref().is_some_and(|user| account.is(&user.login));
        if reviews.iter().any(|review| review.state == "PENDING" && is_own(review)) {
            return Ok(false);
        }
        let first =
            self.inline_comments(pull, &reviews)?.into_iter().find(|inline| inline.comment.id.to_string() == thread);
        let first = first.ok_or_else(|| Error::Rejected(format!("there is no thread {thread}")))?;
        let comment = json!({ "path": first.path, "new_position": first.position, "old_position": first.original_position, "body": body });
        let review = json!({ "event": "COMMENT", "commit_id": first.commit_id, "comments": [comment] });
        self.api.post::<IgnoredAny>(&format!("/pulls/{pull}/reviews"), review).map(|_| true)
    }
}
