//! Markdown as its readers see it, so that no agent is given words that were hidden from them.

mod seen;

use std::collections::BTreeSet;
use std::ops::Range;

use pulldown_cmark::{Event, Options, Parser, Tag};

pub use self::seen::as_seen;

const MAX_PASSES: usize = 50;
const UNSHOWN_HTML: [[&str; 2]; 2] = [["<!--", "-->"], ["<?", "?>"]];

/// Drops what a forge leaves out when it shows Markdown: HTML comments outside code, and unused link definitions and
/// footnotes.
pub fn as_rendered(markdown: &str) -> String {
    // The parser reports only the first definition of each label.
    let mut text = markdown.to_owned();
    for _ in 0..MAX_PASSES {
        let shown = without_hidden(&text);
        if shown.len() == text.len() {
            return shown;
        }
        text = shown;
    }
    "[This text was left out, since so much of it is hidden.]".into()
}

fn without_hidden(markdown: &str) -> String {
    let mut events = Parser::new_ext(markdown, Options::ENABLE_FOOTNOTES).into_offset_iter();
    let (mut hidden, mut used, mut footnotes) = (Vec::new(), BTreeSet::new(), Vec::new());
    for (event, range) in events.by_ref() {
        match event {
            Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => {
                hidden.extend(UNSHOWN_HTML.iter().flat_map(|ends| enclosed(markdown, range.clone(), *ends)));
            }
            Event::Start(Tag::Link { id, .. } | Tag::Image { id, .. }) => drop(used.insert(id.to_lowercase())),
            Event::FootnoteReference(label) => drop(used.insert(format!("^{}", label.to_lowercase()))),
            Event::Start(Tag::FootnoteDefinition(label)) => {
                footnotes.push((format!("^{}", label.to_lowercase()), range))
            }
            _ => {}
        }
    }
    hidden.extend(footnotes.into_iter().filter(|(label, _)| !used.contains(label)).map(|(_, range)| range));
    let unused = events.reference_definitions().iter().filter(|(label, _)| !used.contains(&label.to_lowercase()));
    hidden.extend(unused.map(|(_, definition)| definition.span.clone()));
    hidden.sort_by_key(|range| range.start);
    let (mut shown, mut position) = (String::new(), 0);
    for range in hidden {
        shown += &markdown[position..range.start.max(position)];
        position = range.end.max(position);
    }
    shown + &markdown[position..]
}

/// The ranges from `open` to `close`. One that is never closed runs to the end of its block.
fn enclosed<'a>(
    markdown: &'a str,
    mut html: Range<usize>,
    [open, close]: [&'a str; 2],
) -> impl Iterator<Item = Range<usize>> + 'a {
    std::iter::from_fn(move || {
        let start = html.start + markdown[html.clone()].find(open)?;
        html.start =
            markdown[start + 2..html.end].find(close).map_or(html.end, |offset| start + 2 + offset + close.len());
        Some(start..html.start)
    })
}
