//! An outsider's Markdown, written anew from only what a forge shows. Whatever is not listed here is left out.

use std::collections::BTreeSet;

use html5gum::{StartTag, Token, Tokenizer};
use pulldown_cmark::{CodeBlockKind, CowStr, Event, LinkType, Options, Parser, Tag, TagEnd, TextMergeStream};

/// Elements whose content some forge does not show. One that is never closed hides all that follows it.
const UNSHOWN_ELEMENTS: &str = "audio frameset iframe math noembed noframes noscript nostyle object rp script style svg \
    template title video";
/// A forge strips these and shows their content, but a browser would not. One that is never closed is just a word.
const DOUBTFUL_ELEMENTS: &str = "canvas datalist desc dialog head metadata select textarea xmp";
const MARK: &str = "[hidden text left out]";
const VOID_ELEMENTS: &str = "area base br col embed hr img input link meta source track wbr";
const HIDING_STYLES: [&str; 5] = ["color", "display", "font-size", "opacity", "visibility"];
const PLAIN_STYLES: [&str; 4] = ["color:red", "color:green", "color:blue", "color:orange"];
const HIDING_MATH: [&str; 4] = ["phantom", "color", "style", "%"];
const MAX_LANGUAGE_BYTES: usize = 16;
/// Put after a piece of HTML, this is a tag only if that piece has closed its own tags and comments.
const SENTINEL: &str = "copilotd-sentinel";

/// Like [`as_rendered`](super::as_rendered), and also without alt texts, titles, HTML tags and hidden elements. Code stays
/// as written. Nothing is cut from the source, since what is around a cut could then be read in another way.
pub fn as_seen(markdown: &str) -> String {
    let whole = written_anew(markdown);
    match after_front_matter(markdown).map(|rest| written_anew(&rest)) {
        None => whole,
        // Other forges read the front matter as Markdown, so it can hide what follows it.
        Some(rest) if whole.ends_with(&rest) => format!("{MARK}\n\n{rest}").trim_end().into(),
        Some(_) => MARK.into(),
    }
}

fn written_anew(markdown: &str) -> String {
    let mut seen = SeenEvents { source: markdown.to_lowercase(), ..SeenEvents::default() };
    let options = Options::ENABLE_FOOTNOTES.union(Options::ENABLE_TABLES).union(Options::ENABLE_MATH);
    let events = TextMergeStream::new(Parser::new_ext(markdown, options)).collect();
    without_unused_footnotes(events).into_iter().for_each(|event| seen.take(event));
    let mut text = String::new();
    let fence = pulldown_cmark_to_cmark::calculate_code_block_token_count(&seen.events).unwrap_or(3);
    let style =
        pulldown_cmark_to_cmark::Options { code_block_token_count: fence, list_token: '-', ..Default::default() };
    match pulldown_cmark_to_cmark::cmark_with_options(seen.events.iter(), &mut text, options, style) {
        Ok(_) => text.trim_matches('\n').into(),
        Err(error) => format!("[This text was left out, since it could not be read: {error}]"),
    }
}

/// Gitea takes what is between two rules at the very top for settings, and may show none of it.
fn after_front_matter(markdown: &str) -> Option<String> {
    let is_rule = |line: &&str| line.trim().len() >= 3 && line.trim().bytes().all(|byte| byte == b'-');
    let mut lines = markdown.trim_start().split_inclusive('\n');
    lines.next().filter(is_rule).and_then(|_| lines.find(is_rule)).map(|_| lines.collect())
}

/// A forge shows only the first definition of a label, and only if the text refers to it.
fn without_unused_footnotes(mut events: Vec<Event>) -> Vec<Event> {
    let (mut used, mut depth) = (BTreeSet::new(), 0);
    for event in &events {
        match event {
            Event::Start(Tag::FootnoteDefinition(_) | Tag::Image { .. }) => depth += 1,
            Event::End(TagEnd::FootnoteDefinition | TagEnd::Image) => depth -= 1,
            Event::FootnoteReference(label) if depth == 0 => drop(used.insert(label.to_lowercase())),
            _ => {}
        }
    }
    events.retain(|event| {
        let was_in_unused = depth > 0;
        match event {
            Event::Start(Tag::FootnoteDefinition(label)) if depth > 0 || !used.remove(&label.to_lowercase()) => {
                depth += 1
            }
            Event::End(TagEnd::FootnoteDefinition) if depth > 0 => depth -= 1,
            _ => {}
        }
        !was_in_unused && depth == 0
    });
    events
}

#[derive(Default)]
struct SeenEvents<'a> {
    /// The whole text, in lower case.
    source: String,
    events: Vec<Event<'a>>,
    /// How many images are open. The text within one is its alt text.
    images: usize,
    /// The name of the hidden element that is open, and how deeply it is nested in itself.
    hidden: Option<(Vec<u8>, usize)>,
    html_block: String,
    is_diagram: bool,
}

impl<'a> SeenEvents<'a> {
    fn take(&mut self, event: Event<'a>) {
        match event {
            Event::Start(Tag::Image { dest_url, .. }) => {
                self.show_address("image", &dest_url);
                self.images += 1;
            }
            Event::End(TagEnd::Image) => self.images -= 1,
            _ if self.images > 0 => {}
            Event::Html(html) => self.html_block += &html,
            Event::InlineHtml(html) => self.take_html(&html),
            Event::Start(Tag::HtmlBlock) => self.events.push(Event::Start(Tag::Paragraph)),
            Event::End(TagEnd::HtmlBlock) => {
                let html = std::mem::take(&mut self.html_block);
                self.take_html(html.trim());
                if self.events.pop_if(|last| *last == Event::Start(Tag::Paragraph)).is_none() {
                    self.events.push(Event::End(TagEnd::Paragraph));
                }
            }
            Event::Start(Tag::Link { link_type, dest_url, .. }) => {
                let is_bare = matches!(link_type, LinkType::Autolink | LinkType::Email) && self.hidden.is_none();
                let dest_url = if is_address(&dest_url) && self.hidden.is_none() { dest_url } else { "".into() };
                let link_type = if is_bare { link_type } else { LinkType::Inline };
                self.events.push(Event::Start(Tag::Link { link_type, dest_url, title: "".into(), id: "".into() }));
            }
            // Nobody can point at a link that has no text.
            Event::End(TagEnd::Link) => {
                let is_blank = |event: &&mut Event| matches!(event, Event::Text(text) if text.trim().is_empty());
                if let Some(Event::Start(Tag::Link { dest_url, .. })) = self.events.iter_mut().rfind(|it| !is_blank(it))
                {
                    *dest_url = "".into();
                }
                self.events.push(event);
            }
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(info))) => {
                let language = info.split_whitespace().next().filter(|word| word.len() <= MAX_LANGUAGE_BYTES);
                self.is_diagram = language == Some("mermaid");
                let language = language.filter(|_| self.hidden.is_none()).unwrap_or_default().to_owned();
                self.events.push(Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language.into()))));
            }
            Event::Text(source) if std::mem::take(&mut self.is_diagram) => self.show(as_drawn(&source)),
            Event::InlineMath(math) | Event::DisplayMath(math) if HIDING_MATH.iter().any(|it| math.contains(it)) => {}
            // A footnote's label is shown as a number.
            Event::FootnoteReference(_) => self.show("[note]".into()),
            Event::Start(Tag::FootnoteDefinition(_)) => {
                self.events.push(Event::Start(Tag::FootnoteDefinition("note".into())));
            }
            Event::Start(_) | Event::End(_) => self.events.push(event),
            shown => self.events.extend(self.hidden.is_none().then_some(shown)),
        }
    }

    fn take_html(&mut self, html: &str) {
        let mut tokens: Vec<_> = Tokenizer::new(&format!("{html}<{SENTINEL}>")).flatten().collect();
        let is_sentinel =
            |token: &mut Token| matches!(token, Token::StartTag(tag) if **tag.name == *SENTINEL.as_bytes());
        let is_closed = tokens.pop_if(is_sentinel).is_some() && !html.to_lowercase().contains(SENTINEL);
        for token in tokens {
            match (token, &mut self.hidden) {
                (Token::StartTag(tag), Some((name, depth))) if **tag.name == **name => *depth += 1,
                (Token::EndTag(tag), Some((name, depth))) if **tag.name == **name => {
                    *depth -= 1;
                    self.hidden.take_if(|(_, depth)| *depth == 0);
                }
                (Token::StartTag(tag), None) => self.open(&tag),
                (Token::String(text), _) => self.show(String::from_utf8_lossy(&text).into()),
                _ => {}
            }
        }
        // An open comment or attribute takes in the Markdown after it. No end tag has the empty name.
        if !is_closed {
            self.show(MARK.into());
            self.hidden = Some((Vec::new(), 1));
        }
    }

    fn open(&mut self, tag: &StartTag<()>) {
        let attribute = |name: &str| Some(String::from_utf8_lossy(tag.attributes.get(name.as_bytes())?));
        let is_among = |names: &str| names.split_whitespace().any(|name| name.as_bytes() == &**tag.name);
        let style = attribute("style").unwrap_or_default().to_lowercase().replace([' ', ';'], "");
        let has_hiding_style =
            HIDING_STYLES.iter().any(|name| style.contains(name)) && !PLAIN_STYLES.contains(&&*style);
        let is_hidden = attribute("hidden").is_some() || has_hiding_style;
        let name = String::from_utf8_lossy(&tag.name);
        let is_unshown = is_among(UNSHOWN_ELEMENTS) && !(tag.self_closing && is_among("svg math"));
        let is_doubtful = is_among(DOUBTFUL_ELEMENTS);
        if !is_hidden {
            for (kind, name) in [("image", "src"), ("link", "href")] {
                attribute(name).into_iter().for_each(|address| self.show_address(kind, &address));
            }
        }
        if is_among("br") {
            self.show("\n".into());
        } else if is_doubtful && !is_hidden && !self.has_end_tag(&name) {
            self.show(format!("<{name}>"));
        } else if (is_hidden || is_unshown || is_doubtful) && !is_among(VOID_ELEMENTS) {
            self.show(MARK.into());
            self.hidden = Some((tag.name.to_vec(), 1));
        }
    }

    fn has_end_tag(&self, name: &str) -> bool {
        self.source
            .split(&format!("</{name}"))
            .skip(1)
            .any(|rest| !rest.starts_with(|c: char| c.is_ascii_alphanumeric()))
    }

    fn show_address(&mut self, kind: &str, address: &str) {
        self.show(if is_address(address) { format!("({kind}: {address})") } else { format!("({kind})") });
    }

    fn show(&mut self, text: String) {
        if self.hidden.is_none() && self.images == 0 {
            self.events.push(Event::Text(CowStr::from(text)));
        }
    }
}

/// A diagram is shown in place of its source, without its comments and its descriptions for screen readers.
fn as_drawn(diagram: &str) -> String {
    let (mut drawn, mut is_in_description) = (String::new(), false);
    for line in diagram.lines().map(|line| line.split("%%").next().unwrap_or(line)) {
        if is_in_description || ["accTitle", "accDescr"].iter().any(|key| line.contains(key)) {
            is_in_description = (is_in_description || line.contains('{')) && !line.contains('}');
        } else {
            drawn += &format!("{line}\n");
        }
    }
    drawn
}

/// A reader sees an address only by pointing at it, so one with room for a sentence is left out.
fn is_address(text: &str) -> bool {
    !text.contains(char::is_whitespace) && text.matches("%20").count() < 3 && !text.starts_with("data:")
}
