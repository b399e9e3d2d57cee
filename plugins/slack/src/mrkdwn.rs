//! From Markdown to Slack's mrkdwn. Only a `<` can notify, and the only one left unescaped opens a link to the web.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd, TextMergeStream};

const ZERO_WIDTH_SPACE: &str = "\u{200b}";
/// Columns are padded to at most this width, or one long cell would pad every row.
const MAX_COLUMN_WIDTH: usize = 40;

/// The result is never blank, which Slack would refuse.
pub fn render(markdown: &str) -> String {
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let mut writer = Writer { open: vec![Element::default()] };
    TextMergeStream::new(Parser::new_ext(markdown, options)).for_each(|event| writer.take(event));
    match writer.current().text.trim_end() {
        "" => ZERO_WIDTH_SPACE.to_owned() + &prose(markdown.trim()),
        text => text.into(),
    }
}

/// Keeps open elements on a stack in place of recursing, so that deep nesting cannot overflow.
struct Writer<'a> {
    open: Vec<Element<'a>>,
}

#[derive(Default)]
struct Element<'a> {
    tag: Option<Tag<'a>>,
    text: String,
    /// True inside code, a table or a link, where marks would show. The text is escaped when that element ends.
    is_plain: bool,
    is_bold: bool,
    ends_with_block: bool,
    /// The rows, if the element is a table.
    rows: Vec<Vec<String>>,
}

impl<'a> Writer<'a> {
    fn current(&mut self) -> &mut Element<'a> {
        self.open.last_mut().expect("the document is never closed")
    }

    fn take(&mut self, event: Event<'a>) {
        let current = self.current();
        // In a tight list, text follows a block without a paragraph of its own.
        let is_inline = match &event {
            Event::Start(tag) => {
                matches!(tag, Tag::Strong | Tag::Emphasis | Tag::Strikethrough | Tag::Link { .. } | Tag::Image { .. })
            }
            other => !matches!(other, Event::End(_) | Event::Rule),
        };
        if is_inline && std::mem::take(&mut current.ends_with_block) {
            current.text.push('\n');
        }
        match event {
            Event::Start(tag) => {
                let is_plain = current.is_plain
                    || matches!(tag, Tag::CodeBlock(_) | Tag::Table(_) | Tag::Link { .. } | Tag::Image { .. });
                let is_bold = current.is_bold || matches!(tag, Tag::Strong | Tag::Heading { .. });
                self.open.push(Element { tag: Some(tag), is_plain, is_bold, ..Element::default() });
            }
            Event::End(TagEnd::TableCell) => {
                let cell = self.open.pop().unwrap_or_default().text;
                let rows = &mut self.current().rows;
                rows.resize(1, Vec::new());
                rows[0].push(cell);
            }
            Event::End(_) => {
                let element = self.open.pop().unwrap_or_default();
                self.current().add(element);
            }
            Event::Text(text) | Event::Code(text) | Event::InlineHtml(text) if current.is_plain => {
                current.text += &text
            }
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => current.text += &prose(&text),
            Event::Code(code) => current.text += &format!("`{}`", escaped(&code)),
            Event::SoftBreak | Event::HardBreak => current.text.push(if current.is_plain { ' ' } else { '\n' }),
            Event::Rule => current.add_block("———"),
            Event::TaskListMarker(is_done) => current.text += if is_done { "☑ " } else { "☐ " },
            _ => {}
        }
    }
}

impl Element<'_> {
    fn add(&mut self, child: Element) {
        let text = child.text;
        match child.tag.unwrap_or(Tag::Paragraph) {
            Tag::TableHead | Tag::TableRow => self.rows.extend(child.rows),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.text += &if self.is_plain { spelled_link(&text, &dest_url) } else { link(&text, &dest_url) }
            }
            _ if self.is_plain => self.text += &text,
            Tag::Strong if self.is_bold => self.text += &text,
            Tag::Strong => self.text += &marked(&text, '*'),
            Tag::Emphasis => self.text += &marked(&text, '_'),
            Tag::Strikethrough => self.text += &marked(&text, '~'),
            Tag::Heading { .. } => self.add_block(&marked(&text, '*')),
            Tag::CodeBlock(_) => self.add_block(&code_block(&text)),
            Tag::Table(_) => self.add_block(&code_block(&table(&child.rows))),
            Tag::BlockQuote(_) => self.add_block(&format!("> {}", prefixed(&text, "> "))),
            Tag::Item => {
                let mut mark = "•".to_owned();
                if let Some(Tag::List(Some(number))) = &mut self.tag {
                    mark = format!("{number}.");
                    *number += 1;
                }
                self.add_block(&format!("{mark} {}", prefixed(&text, "    ")));
            }
            _ => self.add_block(text.trim_end()),
        }
    }

    fn add_block(&mut self, block: &str) {
        if !self.text.is_empty() {
            self.text += if matches!(self.tag, Some(Tag::List(_) | Tag::Item)) { "\n" } else { "\n\n" };
        }
        self.text += block;
        self.ends_with_block = true;
    }
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// Escapes text and breaks up `@here` and its like. They notify only if Slack links names, which is off, but this does
/// not rely on that.
fn prose(text: &str) -> String {
    let is_keyword = |after: &str| {
        let word = after.split(|c: char| !c.is_alphanumeric()).next().unwrap_or_default();
        ["all", "channel", "everyone", "group", "here"].iter().any(|keyword| word.eq_ignore_ascii_case(keyword))
    };
    let mut text = escaped(text);
    let signs: Vec<usize> = text.rmatch_indices('@').map(|(index, _)| index).collect();
    for index in signs {
        if is_keyword(&text[index + 1..]) && !text[..index].ends_with(char::is_alphanumeric) {
            text.insert_str(index + 1, ZERO_WIDTH_SPACE);
        }
    }
    text
}

/// Marks each line separately, since a mark does not reach across lines.
fn marked(text: &str, mark: char) -> String {
    text.lines().map(|line| format!("{mark}{line}{mark}")).collect::<Vec<_>>().join("\n")
}

/// Prefixes every line but the first, except lines of code, which would show the prefix.
fn prefixed(text: &str, prefix: &str) -> String {
    let pieces = text.split("```").enumerate();
    let pieces = pieces
        .map(|(index, piece)| if index % 2 == 0 { piece.replace('\n', &format!("\n{prefix}")) } else { piece.into() });
    pieces.collect::<Vec<_>>().join("```")
}

/// Slack has no longer fence, so a fence within the code is broken up.
fn code_block(code: &str) -> String {
    let mut code = escaped(code.trim_end_matches('\n'));
    while code.contains("```") {
        code = code.replace("```", "``\u{200b}`");
    }
    format!("```\n{code}\n```")
}

fn table(rows: &[Vec<String>]) -> String {
    let width = |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max();
    let widths: Vec<usize> = (0..).map_while(width).map(|width| width.min(MAX_COLUMN_WIDTH)).collect();
    let line = |row: &Vec<String>| {
        let cells: Vec<String> = row.iter().zip(&widths).map(|(cell, &width)| format!("{cell:width$}")).collect();
        cells.join(" | ").trim_end().to_owned()
    };
    let mut lines: Vec<String> = rows.iter().map(line).collect();
    lines.insert(lines.len().min(1), line(&widths.iter().map(|&width| "-".repeat(width)).collect()));
    lines.join("\n")
}

/// Only web and mail addresses become links. Any other target, such as `!channel` or `@U123`, would be a command to
/// Slack.
fn link(label: &str, url: &str) -> String {
    if !["https://", "http://", "mailto:"].iter().any(|scheme| url.starts_with(scheme)) {
        return prose(&spelled_link(label, url));
    }
    let target = escaped(url).replace('|', "%7C").replace(char::is_whitespace, "%20");
    if label.is_empty() || label == url { format!("<{target}>") } else { format!("<{target}|{}>", prose(label)) }
}

fn spelled_link(label: &str, url: &str) -> String {
    if url.is_empty() || label == url { label.into() } else { format!("{label} ({url})") }
}

#[cfg(test)]
mod tests {
    use super::render;

    #[test]
    fn markdown_becomes_mrkdwn() {
        for (markdown, expected) in [
            ("**a** *b* ~~c~~ `d<e>` Vec<u8> & f", "*a* _b_ ~c~ `d&lt;e&gt;` Vec&lt;u8&gt; &amp; f"),
            ("# A **b**\nc\nd\n\n---", "*A b*\n\nc\nd\n\n———"),
            ("- a\n  - [x] b\n- c\n\n3. d\n4. e", "• a\n    • ☑ b\n• c\n\n3. d\n4. e"),
            ("1. a\n   ```sh\n   b\n   ```\n   c", "1. a\n    ```\nb\n```\n    c"),
            ("> a\n> b", "> a\n> b"),
            (
                "[**a** > b](https://x.test/?c&d|e) <https://x.test>",
                "<https://x.test/?c&amp;d%7Ce|a &gt; b> <https://x.test>",
            ),
            ("[a](src/a.rs)", "a (src/a.rs)"),
            ("```rust\n**a** && @here\n```", "```\n**a** &amp;&amp; @here\n```"),
            ("````\n```\n````", "```\n``\u{200b}`\n```"),
            ("| a | b |\n|-|-|\n| **long** | `<` |", "```\na    | b\n---- | -\nlong | &lt;\n```"),
        ] {
            assert_eq!(render(markdown), expected);
        }
    }

    #[test]
    fn nothing_becomes_a_command() {
        assert_eq!(render("&lt;!here&gt; [a](!channel) @HERE"), "&lt;!here&gt; a (!channel) @\u{200b}HERE");
    }

    #[test]
    fn every_beginning_of_a_text_renders_with_its_code_closed() {
        let whole = "# é\n\n- **a** [b](https://x.test)\n\n```\n<!here>\n```\n\n| c | d |\n|-|-|\n| e |\n\n<p>\n";
        for (end, _) in whole.char_indices() {
            let text = render(&whole[..end]);
            assert!(!text.trim().is_empty() && !text.contains("<!"), "{text:?}");
            assert_eq!(text.matches("```").count() % 2, 0, "{text:?}");
        }
    }
}
