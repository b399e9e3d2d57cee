//! Markdown as a list of elements and texts, so that the page never parses markup.

use copilotd_core::text::printable;
use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag};
use schemars::JsonSchema;
use serde::Serialize;

/// A browser gives up on elements that are nested without end.
const MAX_DEPTH: usize = 24;

#[derive(Serialize, JsonSchema)]
pub struct Markdown {
    text: String,
    parts: Vec<MarkdownPart>,
}

/// A text, the start of an HTML element, or `null` for the end of one.
#[derive(Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
enum MarkdownPart {
    Text(String),
    Start {
        tag: &'static str,
        /// A link's web address, a code block's language or a list's first number.
        #[serde(skip_serializing_if = "Option::is_none")]
        value: Option<String>,
    },
    End,
}

impl Markdown {
    /// HTML stays text, and an image becomes a link.
    pub fn of(text: String) -> Markdown {
        use MarkdownPart::{End, Start, Text};
        let text = printable(&text);
        let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
        let (mut parts, mut depth) = (Vec::new(), 0);
        let plain = |tag| Start { tag, value: None };
        for event in Parser::new_ext(&text, options) {
            match event {
                Event::Start(tag) => {
                    depth += 1;
                    parts.extend((depth <= MAX_DEPTH).then(|| start(&tag)));
                    parts.extend(matches!(tag, Tag::Image { .. }).then(|| Text("Image: ".into())));
                }
                Event::End(_) => {
                    parts.extend((depth <= MAX_DEPTH).then_some(End));
                    depth -= 1;
                }
                Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => parts.push(Text(printable(&text))),
                Event::Code(code) => parts.extend([plain("code"), Text(code.into_string()), End]),
                Event::SoftBreak | Event::HardBreak => parts.extend([plain("br"), End]),
                Event::Rule => parts.extend([plain("hr"), End]),
                Event::TaskListMarker(is_done) => parts.push(Text(if is_done { "☑ " } else { "☐ " }.into())),
                Event::InlineMath(_) | Event::DisplayMath(_) | Event::FootnoteReference(_) => {}
            }
        }
        Markdown { text, parts }
    }
}

fn start(tag: &Tag) -> MarkdownPart {
    let (tag, value) = match tag {
        Tag::Paragraph => ("p", None),
        Tag::Heading { level: HeadingLevel::H1 | HeadingLevel::H2 | HeadingLevel::H3, .. } => ("h3", None),
        Tag::Heading { .. } => ("h4", None),
        Tag::BlockQuote(_) => ("blockquote", None),
        Tag::CodeBlock(CodeBlockKind::Fenced(language)) => ("pre", Some(language.to_string())),
        Tag::CodeBlock(_) | Tag::HtmlBlock => ("pre", None),
        Tag::List(Some(first)) => ("ol", Some(first.to_string())),
        Tag::List(None) => ("ul", None),
        Tag::Item => ("li", None),
        Tag::Table(_) => ("table", None),
        Tag::TableHead | Tag::TableRow => ("tr", None),
        Tag::TableCell => ("td", None),
        Tag::Emphasis => ("em", None),
        Tag::Strong => ("strong", None),
        Tag::Strikethrough => ("del", None),
        Tag::Link { dest_url: url, .. } | Tag::Image { dest_url: url, .. }
            if url.starts_with("https://") || url.starts_with("http://") =>
        {
            ("a", Some(url.to_string()))
        }
        _ => ("span", None),
    };
    MarkdownPart::Start { tag, value }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn html_stays_text_and_only_a_web_address_is_a_link() {
        let parts = Markdown::of("<b>[a](javascript:x)![c](https://img.test/c)".into()).parts;
        let link = json!({ "tag": "a", "value": "https://img.test/c" });
        assert_eq!(
            json!(parts),
            json!([{ "tag": "p" }, "<b>", { "tag": "span" }, "a", null, link, "Image: ", "c", null, null])
        );
    }

    #[test]
    fn nesting_is_bounded_and_loses_no_text() {
        let parts = Markdown::of(format!("{}deep", "> ".repeat(500))).parts;
        assert_eq!((parts.len(), &parts[MAX_DEPTH]), (2 * MAX_DEPTH + 1, &MarkdownPart::Text("deep".into())));
    }
}
