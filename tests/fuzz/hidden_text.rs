//! An outsider's words reach an agent only if a reader of the rendered page meets them too.

use copilotd_core::markdown::{as_rendered, as_seen};
use html5gum::{DefaultEmitter, Token, Tokenizer};
use pulldown_cmark::{Options, Parser, html};

use crate::Target;

/// The first of these in an input stands for [`WORDS`].
const PLACE: char = '^';
/// Too long for a code block's language, and not made by chance.
const WORDS: &str = "zqwordsofanoutsider";

pub const TARGET: Target = Target {
    name: "hidden-text",
    check,
    seeds: &[
        "Fix *it* <!-- ^ --> now\n\n<?php x ?>",
        "[a](https://example.com \"^\") ![b](c.png) <https://example.com>",
        "![^](c.png)\n\n[used][a]\n\n[a]: https://example.com\n[b]: x 'y'",
        "<div title=\"^\" hidden>\n<p style=\"display:none\">a</p><br/>\n</div>\n\nb",
        "[a]: /x \"^\"\n\nnote[^1]\n\n[^1]: text\n[^2]: unused",
        "| a | b |\n|---|---|\n| c | d | ^ |\n\n$x$ and `code`",
        "```mermaid ^\ngraph TD %% a\n```\n\n> - quoted\n>   <script>b</script>",
        "---\ntitle: a\n---\n<script>^</script><![CDATA[b]]><!DOCTYPE c><textarea>d</textarea>",
        "---\n<!--\n---\n^ -->",
        "<div a=<!-- > <p title=\"-->> ^\">",
        "<div title=\"\n\n^\n\n<p \">",
    ],
};

/// Whether a browser shows the words, or an address with them.
fn is_shown(markdown: &str) -> bool {
    let mut page = String::new();
    let options = Options::ENABLE_FOOTNOTES | Options::ENABLE_TABLES | Options::ENABLE_MATH;
    html::push_html(&mut page, Parser::new_ext(markdown, options));
    let has_words = |text: &[u8]| String::from_utf8_lossy(text).contains(WORDS);
    Tokenizer::new_with_emitter(&page, DefaultEmitter::default()).any(|Ok(token)| match token {
        Token::String(text) => has_words(&text),
        Token::StartTag(tag) => {
            ["href", "src"].iter().filter_map(|name| tag.attributes.get(name.as_bytes())).any(|it| has_words(it))
        }
        _ => false,
    })
}

fn check(input: &str) {
    let markdown = input.replace(WORDS, "").replacen(PLACE, WORDS, 1);
    let (seen, rendered) = (as_seen(&markdown), as_rendered(&markdown));
    assert!(!seen.contains(WORDS) || is_shown(&markdown), "hidden words are in {seen:?}");
    assert_eq!(as_rendered(&rendered), rendered);
}
