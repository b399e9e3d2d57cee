//! Files that people have attached to the text that an agent is given.

use pulldown_cmark::{Event, Parser, Tag, TagEnd, TextMergeStream};
use serde::{Deserialize, Serialize};

use crate::markdown::as_rendered;
use crate::{FeedbackContent, Session};

const MAX_LINKS: usize = 500;
const IMAGE_ENDINGS: [&str; 5] = [".png", ".jpg", ".jpeg", ".gif", ".webp"];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Attachment {
    /// As it stands in the text.
    pub link: String,
    /// An error says why there is no file.
    pub file: Result<AttachedFile, String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AttachedFile {
    /// Relative to the worktree.
    pub path: String,
    pub bytes: usize,
}

impl Attachment {
    /// In `.git`, so that no attachment is ever committed.
    pub const FOLDER: &str = ".git/copilotd-attachments";
    /// The limits for one worktree.
    pub const MAX_FILES: usize = 20;
    pub const MAX_BYTES: usize = 10 << 20;
    pub const MAX_TOTAL_BYTES: usize = 50 << 20;
}

impl Session {
    /// The images of the next prompt, apart from the task's own once the conversation has those.
    pub(crate) fn new_images(&self) -> Vec<String> {
        let is_resumed = self.conversation.agent.as_ref().is_some_and(|it| it.has_begun && !it.is_replacement);
        let (links, known) =
            (self.links(), if is_resumed { links_in(&self.task.shown_text().body) } else { Vec::new() });
        let new = self.worktree.attachments.iter().filter(|it| links.contains(&it.link) && !known.contains(&it.link));
        let is_image = |path: &String| IMAGE_ENDINGS.iter().any(|ending| path.to_lowercase().ends_with(ending));
        new.flat_map(|attachment| &attachment.file).map(|file| file.path.clone()).filter(is_image).collect()
    }

    /// Each link in the task and in the comments for the next prompt, once. Only the source knows which are attachments.
    pub fn links(&self) -> Vec<String> {
        let comments = self.conversation.inbox.iter().filter_map(|feedback| match &feedback.message {
            FeedbackContent::Comment(_, comment) => Some(comment.body.clone()),
            _ => None,
        });
        let mut links = Vec::new();
        for link in [self.task.shown_text().body].into_iter().chain(comments).flat_map(|text| links_in(&text)) {
            links.extend((links.len() < MAX_LINKS && !links.contains(&link)).then_some(link));
        }
        links
    }
}

pub(crate) fn links_in(markdown: &str) -> Vec<String> {
    let (mut links, mut is_in_code) = (Vec::new(), false);
    for event in TextMergeStream::new(Parser::new(&as_rendered(markdown))) {
        match event {
            Event::Start(Tag::CodeBlock(_)) => is_in_code = true,
            Event::End(TagEnd::CodeBlock) => is_in_code = false,
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => links.push(dest_url.to_string()),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) if !is_in_code => {
                let words = text.split(|c: char| c.is_whitespace() || "\"'<>()".contains(c));
                let addresses = words.filter(|word| word.contains('/'));
                links.extend(addresses.map(|word| word.trim_end_matches(['.', ',', ';']).to_owned()));
            }
            _ => {}
        }
    }
    links
}
