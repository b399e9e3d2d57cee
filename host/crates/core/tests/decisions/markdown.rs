//! What is left of an outsider's text.

use copilotd_core::markdown::as_seen;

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
