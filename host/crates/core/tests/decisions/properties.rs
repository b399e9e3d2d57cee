//! What holds for any text, tried on seeded mixes of awkward pieces.

use copilotd_core::markdown::as_rendered;
use copilotd_core::text::{one_line, visible};
use copilotd_core::*;
use fastrand::Rng;

use crate::scenario::*;

const PIECES: [&str; 32] = [
    "a",
    "B",
    "7",
    "é",
    "İ",
    "日",
    " ",
    "\n",
    "\n\n",
    "\r",
    "\t",
    "\0",
    "\u{1b}[2J",
    "\u{202e}",
    "\u{200b}",
    "\u{e0041}",
    "`",
    "```",
    "<!--",
    "-->",
    "<p>",
    "[x]",
    ": ",
    "$(",
    "$(org)",
    ")",
    "/",
    "..",
    "-",
    "#",
    "'",
    "\\",
];

fn texts() -> impl Iterator<Item = String> {
    let mut rng = Rng::with_seed(1);
    (0..2000).map(move |_| (0..rng.usize(1..14)).map(|_| PIECES[rng.usize(..PIECES.len())]).collect())
}

#[test]
fn cleaned_text_has_nothing_unseen_and_keeps_its_words() {
    for text in texts() {
        let clean = visible(&text);
        assert!(!clean.contains(['\r', '\0', '\u{1b}', '\u{202e}', '\u{200b}', '\u{e0041}']), "{text:?}");
        assert_eq!((visible(&clean), clean.matches('日').count()), (clean.clone(), text.matches('日').count()));
        let line = one_line(&text, 5);
        assert!(line.chars().count() <= 5 && !line.contains('\n'), "{text:?}");
        assert!(!as_rendered(&format!("<!-- hidden -->\n\n{text}")).contains("hidden"), "{text:?}");
        assert!(text.contains("<!--") || text.contains("]:") || as_rendered(&text) == text, "{text:?}");
    }
}

#[test]
fn every_id_has_a_plain_slug_of_its_own_and_its_key_finds_it() {
    let mut ids_by_slug = std::collections::BTreeMap::new();
    for id in texts() {
        let slug = key(&id).slug();
        assert!(slug.starts_with(|c: char| c.is_ascii_alphanumeric()), "{id:?}");
        assert!(slug.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-'), "{id:?}");
        assert_eq!(*ids_by_slug.entry(slug).or_insert(id.to_lowercase()), id.to_lowercase());
        let sessions = [session("other", 0), session(&id, 0)];
        assert_eq!(find_session(&key(&id).qualified().to_uppercase(), &sessions).map(|found| &found.key.id), Ok(&id));
    }
}

#[test]
fn a_value_in_a_template_is_never_searched_for_tokens() {
    for text in texts().take(500) {
        let mut it = Scenario::queued();
        it.session.task.text.title = text.clone();
        it.policy.rules[0].instructions = vec!["$(subject.title)|$(repo)".into()];
        let prompt = it.launch().prompt;
        let last_line = prompt.lines().next_back().unwrap();
        assert!(last_line.ends_with("|app") && !last_line.contains("acme"), "{text:?}");
        assert!(!prompt.contains(['\0', '\u{1b}', '\u{200b}']), "{text:?}");
    }
}

#[test]
fn a_marked_comment_is_the_daemons_until_someone_adds_to_it() {
    for text in texts() {
        let marked = marker::mark(&text, "machine", "key");
        assert!(marker::is_own(&marked) && !marker::is_own(&format!("Yes.\n{marked}")), "{text:?}");
    }
}

#[test]
fn each_way_of_hiding_words_in_markdown_fails_however_often_it_is_used() {
    for hiding in
        ["<!-- planted -->\n", "[//]: # (planted)\n", "[^1]: planted\n", "<?x planted ?>\n", "A <?x planted ?>"]
    {
        for times in [1, 2, 100] {
            let shown = as_rendered(&format!("Shown[^2].\n\n[^2]: A note.\n\n{}", hiding.repeat(times)));
            assert!(!shown.contains("planted") && (times == 100 || shown.contains("A note.")), "{shown}");
        }
    }
}
