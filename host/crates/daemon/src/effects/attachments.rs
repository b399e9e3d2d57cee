//! Puts the files that are attached to a prompt's text into the worktree.

use copilotd_core::text::checksum;
use copilotd_core::{AttachedFile, Attachment, Fault, Session, Workspace};

use crate::DaemonSetup;

/// Returns all attachments that the worktree has, and those that could not be had this time. A run starts without those.
pub async fn fetch(
    setup: &DaemonSetup,
    session: &Session,
    workspace: &Workspace,
    links: &[String],
) -> Result<Vec<Attachment>, Fault> {
    let mut all: Vec<Attachment> = session.worktree.attachments.iter().filter(|it| it.file.is_ok()).cloned().collect();
    let mut homes = vec![(session.key.source.as_str(), session.key.repo.as_str()), session.code()];
    homes.dedup();
    for (source, repo) in homes.into_iter().filter(|_| !links.is_empty()) {
        let Some(source) = setup.source(source)?.attachments() else { continue };
        for link in source.select(repo, links).await? {
            if all.iter().any(|known| known.link == link) {
                continue;
            }
            let used: usize = all.iter().flat_map(|known| &known.file).map(|file| file.bytes).sum();
            let room = Attachment::MAX_TOTAL_BYTES.saturating_sub(used).min(Attachment::MAX_BYTES);
            let download = match all.len() < Attachment::MAX_FILES {
                true => source.download(repo, &link, room).await.map_err(|error| error.to_string()),
                false => Err(format!("a session gets at most {} attachments", Attachment::MAX_FILES)),
            };
            let file = match download {
                Ok(download) => {
                    let path = format!("{}/{}-{}", Attachment::FOLDER, checksum(&link), download.name);
                    let bytes = download.content.len();
                    setup.worktrees.write_file(workspace, &path, download.content).await?;
                    Ok(AttachedFile { path, bytes })
                }
                Err(why) => Err(why),
            };
            all.push(Attachment { link, file });
        }
    }
    Ok(all)
}
