//! What is left of an outsider's text.

use copilotd_core::markdown::{as_rendered, as_seen};

#[test]
fn words_that_a_forge_does_not_show_are_dropped() {
    for hiding in [
        "![SECRET](a.png)",
        "![a *SECRET* b][logo]\n\n[logo]: a.png 'SECRET'",
        "[page](https://example.com \"SECRET\")",
        "[page](<do SECRET now>)",
        "[page][SECRET]\n\n[SECRET]: https://example.com",
        "<img src=a.png alt='SECRET'>",
        "a <span title=\"x > SECRET\">b</span>",
        "a <SECRET> b",
        "a <span hidden>SECRET `SECRET` <span>SECRET</span> SECRET</span> b",
        "<div hidden>\n\n# SECRET\n\n</div>",
        "<p style='display: none'>SECRET</p>",
        "<script>SECRET</script>",
        "<video src=a.mp4>SECRET</video>",
        "```rust SECRET\nlet a = 1;\n```",
        "| a |\n|---|\n| b | SECRET |",
        "a[^SECRET]\n\n[^SECRET]: b",
        "[ ](https://example.com/SECRET)",
        "```mermaid\ngraph TD\naccTitle: SECRET\naccDescr {\nSECRET\n}\n```",
        "$\\phantom{SECRET}$",
        "```mermaid\ngraph TD\n%% SECRET\n```",
    ] {
        let seen = as_seen(&format!("Before.\n\n{hiding}\n\nAfter."));
        assert!(
            !seen.contains("SECRET") && seen.starts_with("Before.") && seen.ends_with("After."),
            "{hiding}: {seen}"
        );
    }
}

#[test]
fn no_trick_with_comments_or_open_tags_shows_what_a_browser_takes_for_markup() {
    for hiding in [
        "<div a=<!-- > <p title=\"-->> SECRET\">",
        "<div title=\"\n\nSECRET\n\n<p \">",
        "<div><!--\n\nSECRET",
        "a <?b > <i title=\"?> SECRET",
        "a[^b]\n\n[^b]: c\n\n[^b]: SECRET",
        "[^a]: [^b]\n\n[^b]: [^a] SECRET",
    ] {
        let seen = as_seen(&format!("Before.\n\n{hiding}"));
        assert!(!seen.contains("SECRET") && seen.starts_with("Before."), "{hiding}: {seen}");
    }
    assert_eq!(as_seen("One <!-- a -->line.\n\n<!-- b -->\n\n[c]: d\n\nTwo."), "One line.\n\nTwo.");
}

#[test]
fn what_follows_front_matter_is_kept_only_if_it_shows_with_the_front_matter_and_without() {
    for (front_matter, rest) in [
        ("<!--", "SECRET -->"),
        ("<div hidden>", "SECRET"),
        ("\n[a]: b.png\n", "![SECRET][a]"),
        ("```", "<!-- SECRET -->"),
    ] {
        assert_eq!(as_seen(&format!("---\n{front_matter}\n---\n{rest}")), "[hidden text left out]", "{front_matter}");
    }
    assert_eq!(as_seen("---\nlabels: [bug]\n---\n# Title\n\n- a"), "[hidden text left out]\n\n# Title\n\n- a");
}

#[test]
fn what_a_reader_sees_stays_as_written() {
    for shown in [
        "Call `f<T>(a_b)` twice, in *any* order.",
        "```html\n<img alt=\"a\"> <!-- b -->\n```",
        "````md\n```\nnested\n```\n````",
        "- one\n- two",
        "See [the page](https://example.com/a_b) and <https://example.com>.",
    ] {
        assert_eq!(as_seen(shown), shown);
    }
    assert_eq!(as_seen("It costs $5 or $10, and 1 < 2."), r"It costs \$5 or \$10, and 1 \< 2.");
    assert!(as_seen("The <select> does not open.\n\n<svg/> Nor this.").ends_with("Nor this."));
    assert_eq!(as_seen(r#"It <span style="color: red">must not</span> fail."#), "It must not fail.");
    assert!(as_seen("The <title> is wrong.").contains("hidden text left out"));
    assert!(as_seen("<details><summary>Log</summary>\n\nA line.\n\n</details>").contains("A line."));
}

#[test]
fn a_trusted_text_loses_only_its_comments_and_unused_definitions() {
    for (written, shown) in [
        ("[a][One] ![b][two]\n\n[one]: /1\n[two]: /2\n[three]: /3", "[a][One] ![b][two]\n\n[one]: /1\n[two]: /2\n"),
        ("a <!-- b --> c <?d?> `<!-- e -->`", "a  c  `<!-- e -->`"),
    ] {
        assert_eq!(as_rendered(written), shown);
    }
}

#[test]
fn a_footnote_is_kept_only_if_the_text_refers_to_it() {
    for (written, shown) in [
        ("a[^B]\n\n[^b]: SHOWN", "SHOWN"),
        ("[^b]: SECRET\n\nSHOWN", "SHOWN"),
        ("a[^c]\n\n[^b]: SECRET\n\n[^c]: SHOWN\n\nAfter.", "SHOWN After."),
        ("a[^c]\n\n[^b]: > [^c]: SECRET\n\n    SECRET\n\nSHOWN", "SHOWN"),
    ] {
        let seen = as_seen(written);
        assert!(!seen.contains("SECRET") && shown.split(' ').all(|word| seen.contains(word)), "{written}: {seen}");
    }
    assert_eq!(as_seen("One.\n\n[^b]: SECRET\n\nTwo."), "One.\n\nTwo.");
}

#[test]
fn html_leaves_its_text_its_addresses_and_a_mark_for_each_hidden_element() {
    for (written, seen) in [
        ("<p>Some <b>bold</b> text</p>", "Some bold text"),
        ("a <img src=b.png> <a href=/c>d</a>", "a (image: b.png) (link: /c)d"),
        ("a <img hidden src=b.png>c", "a c"),
        ("a <span hidden><b>b</b> c</span> d", "a [hidden text left out] d"),
        ("a <span hidden>b<br>c</span> d", "a [hidden text left out] d"),
        ("a <span hidden>b</i> c</span> d", "a [hidden text left out] d"),
        ("a <textarea>b</TEXTAREA> c", "a [hidden text left out] c"),
        ("a <svg><text>b</text></svg> c", "a [hidden text left out] c"),
        ("<div hidden>\n\n# b</div>c", "[hidden text left out]\n\n# c"),
        // A browser ignores the slash, except in SVG and MathML.
        ("a <video/> b", "a [hidden text left out]"),
    ] {
        assert_eq!(as_seen(written).replace('\\', "").trim_end(), seen, "{written}");
    }
}

#[test]
fn an_address_is_kept_unless_it_has_room_for_a_sentence() {
    for (address, seen) in
        [("a%20b%20c.png", "(image: a%20b%20c.png)"), ("a%20b%20c%20d.png", "(image)"), ("data:a", "(image)")]
    {
        assert_eq!(as_seen(&format!("![alt]({address})")), seen);
    }
}

#[test]
fn formulas_diagrams_and_long_fences_keep_what_is_drawn() {
    for shown in ["So $a^2$ it is.", "``````md\n`````\nnested\n`````\n``````", "```\nplain\n```"] {
        assert_eq!(as_seen(shown), shown);
    }
    let diagram =
        "```mermaid\ngraph TD\naccTitle: a\nA --> B\naccDescr { b }\nB --> C\naccDescr {\nc\n}\nC --> D%% d\n```";
    assert_eq!(as_seen(diagram), "```mermaid\ngraph TD\nA --> B\nB --> C\nC --> D\n```");
}

#[test]
fn the_end_tag_of_a_longer_name_does_not_make_a_mention_of_an_element_hide_what_follows() {
    let seen = as_seen("The <head> is above the <header>title</header>.\n\nMore.");
    assert!(seen.contains("title") && seen.contains("More."), "{seen}");
}
