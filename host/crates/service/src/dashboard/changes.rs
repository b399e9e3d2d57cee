//! A session's commits, and its diff by file.

use std::sync::Arc;

use copilotd_core::text::{one_line, printable};
use copilotd_web::dashboard::ApiResult;
use copilotd_worktree::WorkSoFar;
use schemars::JsonSchema;
use serde::Serialize;

use super::api::SessionRef;
use super::backend::Backend;
use crate::daemon::wiring;
use crate::{Context, Failure};

const MAX_PATCH_BYTES: usize = 16 << 20;
const MAX_UNTRACKED: usize = 1000;

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Changes {
    /// The latest 200, oldest first.
    commits: Vec<CommitView>,
    /// What differs from the base, committed or not.
    files: Vec<FileDiff>,
    untracked: Vec<String>,
    /// True if the diff is larger than 16 MiB, or more than 1,000 files are untracked.
    is_cut: bool,
}

#[derive(Serialize, JsonSchema)]
struct CommitView {
    id: String,
    author: String,
    subject: String,
}

#[derive(Debug, Default, PartialEq, Serialize, JsonSchema)]
struct FileDiff {
    /// Quoted, as by git, if it has a control character.
    path: String,
    /// What git says beside the lines, such as that the file is new, renamed or binary.
    notes: Vec<String>,
    added: usize,
    removed: usize,
    /// The hunks of a unified diff.
    patch: String,
}

pub async fn read(backend: Arc<Backend>, SessionRef { id }: SessionRef) -> ApiResult<Changes> {
    let (session, configured) = (backend.session(&id).await?, backend.configured());
    backend.queries().require_here(&session, "its worktree").map_err(|failure| Failure::new(failure.message))?;
    let workspace = session.checkout.on_disk().ok_or_else(|| Failure::new("the session has no worktree now"))?;
    let confiner = configured.setup.policy.uses_sandbox().then(wiring::this_program).transpose()?;
    let worktrees = wiring::worktrees(&configured.config, None, confiner);
    let WorkSoFar { patch, untracked, commits } = worktrees.work_so_far(workspace).await.context("git failed")?;
    let line = |text: &String| one_line(text, 1000);
    let commits =
        commits.iter().map(|it| CommitView { id: line(&it.id), author: line(&it.author), subject: line(&it.subject) });
    Ok(Changes {
        commits: commits.collect(),
        files: by_file(&patch[..patch.floor_char_boundary(MAX_PATCH_BYTES)]),
        is_cut: patch.len() > MAX_PATCH_BYTES || untracked.len() > MAX_UNTRACKED,
        untracked: untracked.iter().take(MAX_UNTRACKED).map(line).collect(),
    })
}

fn by_file(patch: &str) -> Vec<FileDiff> {
    let mut files: Vec<FileDiff> = Vec::new();
    for line in patch.lines() {
        if let Some(names) = line.strip_prefix("diff --git ") {
            // Both halves name the same file, unless a later line says that it was renamed.
            let path = names.get(names.len() / 2 + 1..).unwrap_or(names).replacen("b/", "", 1);
            files.push(FileDiff { path: shown(&path), ..FileDiff::default() });
            continue;
        }
        let Some(file) = files.last_mut() else { continue };
        if line.starts_with("@@") || !file.patch.is_empty() {
            file.added += usize::from(line.starts_with('+'));
            file.removed += usize::from(line.starts_with('-'));
            file.patch.extend([&shown(line), "\n"]);
        } else if let Some(path) = line.strip_prefix("rename to ") {
            file.path = shown(path);
        } else if !["index ", "--- ", "+++ ", "similarity "].iter().any(|start| line.starts_with(start)) {
            file.notes.push(shown(line));
        }
    }
    files
}

/// A reviewer must see a character that hides or reorders code.
fn shown(line: &str) -> String {
    if printable(line) == line {
        return line.into();
    }
    let escaped =
        |c: char| if printable(&c.to_string()).is_empty() { c.escape_unicode().to_string() } else { c.into() };
    line.chars().map(escaped).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_files_own_lines_are_never_taken_for_gits() {
        let files = by_file(
            "diff --git a/a b/c b/a b/c\nindex 1..2\n--- a/a b/c\n+++ b/a b/c\n@@ -1 +1,2 @@\n--- x\n+diff --git a/y b/y\n+\u{202e}z\n\
             diff --git a/old b/longer\nsimilarity index 100%\nrename from old\nrename to longer\n",
        );
        let patch = "@@ -1 +1,2 @@\n--- x\n+diff --git a/y b/y\n+\\u{202e}z\n".into();
        let edited = FileDiff { path: "a b/c".into(), notes: Vec::new(), added: 2, removed: 1, patch };
        let renamed = FileDiff { path: "longer".into(), notes: vec!["rename from old".into()], ..FileDiff::default() };
        assert_eq!(files, [edited, renamed]);
    }
}
