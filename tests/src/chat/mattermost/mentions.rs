//! When Mattermost notifies a whole channel.

use pulldown_cmark::{Event, Parser, Tag, TagEnd, TextMergeStream};

/// The server looks at all but code, after it has resolved entities and escapes. It knows no HTML.
pub fn pings_channel(markdown: &str) -> bool {
    let (markdown, mut is_code) = (markdown.replace('<', "‹"), false);
    TextMergeStream::new(Parser::new(&markdown)).any(|event| {
        match event {
            Event::Start(Tag::CodeBlock(_)) => is_code = true,
            Event::End(TagEnd::CodeBlock) => is_code = false,
            Event::Text(text) if !is_code => return has_keyword(&text.to_lowercase()),
            _ => {}
        }
        false
    })
}

fn has_keyword(text: &str) -> bool {
    let mut words = text.split(|c: char| !c.is_alphanumeric() && !"@_.-:".contains(c));
    let is_keyword = |word: &str| matches!(word, "@all" | "@channel" | "@here");
    words.any(|word| {
        let word = word.trim_matches(['_', '.', '-', ':']);
        is_keyword(word) || !word.starts_with('@') && word.split(['.', '-', ':']).any(is_keyword)
    })
}
