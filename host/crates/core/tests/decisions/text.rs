//! Other people's text, made safe to compare, to show and to store.

use copilotd_core::text::*;

#[test]
fn names_ignore_case_stray_spaces_and_how_an_accent_was_encoded() {
    for (a, b, is_same) in [
        ("Bug", " bug ", true),
        ("Bug", "bugs", false),
        ("CAFÉ ", "cafe\u{301}", true),
        ("café", "cafe", false),
        ("café", "cafè", false),
        // The Kelvin sign is another encoding of the letter.
        ("\u{212a}8s", "k8s", true),
    ] {
        assert_eq!([same_name(a, b), same_name(b, a)], [is_same; 2], "{a} {b}");
    }
}

#[test]
fn every_secret_is_masked_wherever_it_stands() {
    let secrets = ["token-1".into(), "hunter2".into()];
    assert_eq!(redacted("a=token-1 b=hunter2 c=token-1.", &secrets), "a=******** b=******** c=********.");
    let nested = ["".into(), "hunter2".into(), "hunter2-tail".into()];
    assert_eq!(redacted("a=hunter2-tail b=hunter2", &nested), "a=******** b=********");
    assert_eq!(redacted("ababab abababab", &["abab".into()]), "******** ********");
}

#[test]
fn a_secret_is_masked_across_colour_codes_and_nothing_else() {
    let (secrets, longest) = (["käse-123".into()], format!("\x1b[{}m\x1b[K", "1".repeat(94)));
    for (between, is_masked) in [
        ("\x1b[m\x1b[K", true),
        (r"\u001b[38:5:1;4m", true),
        (&longest, true),
        (&longest.replacen('1', "11", 1), false),
        ("\x1b(B\x1b[m\x1b[?25h", true),
        ("\x1b[m\x0f", true),
        (r"\u001b[m\u000f", true),
        (&"\x0f".repeat(100), true),
        (&"\x0f".repeat(101), false),
        ("\x1b[2 ", false),
        ("[m", false),
    ] {
        let text = format!("a käs{between}e-1{between}23!");
        assert_eq!(redacted(&text, &secrets), if is_masked { "a ********!" } else { &text }, "{between:?}");
    }
}

#[test]
fn a_stream_is_held_back_only_where_a_secret_may_have_begun() {
    let (secrets, endless) = (["canary".into(), "yes-no".into()], format!("a can\x1b[{}", "1".repeat(200)));
    let longest = format!("a can\x1b[{}m", "1".repeat(97));
    for (text, settled) in [
        (&*longest, "a "),
        ("a can", "a "),
        ("a can!", "a can!"),
        ("a can\x1b", "a "),
        (r"a can\u001b[1;", "a "),
        (r"a can\u000", "a "),
        ("a can\x1b[1!", "a can\x1b[1!"),
        ("a canaryes", "a "),
        ("a yes-noc", "a yes-no"),
        (&endless, &endless),
    ] {
        assert_eq!(&text[..settled_length(text, &secrets)], settled);
    }
}

#[test]
fn a_file_name_loses_what_a_path_or_a_shell_would_act_on_and_keeps_its_ending() {
    for (name, plain) in [
        ("Größe-1_a.tar.gz", "Größe-1_a.tar.gz"),
        ("../a\\b $(c).png", ".._a_b___c_.png"),
        ("..", ""),
        (&format!("{}.jpeg", "é".repeat(200)), &format!("{}.jpeg", "é".repeat(72))),
    ] {
        assert_eq!(plain_file_name(name), plain);
    }
}

#[test]
fn a_quotation_is_cut_with_a_mark_past_200_kb() {
    let longest = "x".repeat(200_000);
    assert!(fenced(&longest) == format!("```text\n{longest}\n```"));
    assert!(fenced(&format!("{longest}é")) == format!("```text\n{longest}\n[cut by copilotd: 2 more bytes]\n```"));
}
