//! How rules and requests are written, and what a mistake in them says.

use copilotd_permissions::{PermissionRequest, PermissionRule, check_allowed_url, imported_rule};

#[test]
fn rules_and_requests_print_as_they_were_read() {
    for text in ["shell(git push)", "shell(grep 'a|b')", "read(~/a b)", "url(https://example.com/a)", "notes(search)"] {
        let rule: PermissionRule = text.parse().unwrap();
        assert_eq!(rule.to_string(), text);
        assert_eq!(serde_json::to_value(&rule).unwrap(), text);
        assert_eq!(text.parse::<PermissionRequest>().unwrap().to_string(), text);
    }
    assert_eq!("shell(git:*)".parse::<PermissionRule>().unwrap(), "shell(git)".parse().unwrap());
}

#[test]
fn a_mistake_is_named_with_its_fix() {
    for (text, fix) in [
        ("shell(rm", "close the parenthesis"),
        ("shell()", "write `shell`"),
        ("Bash(ls)", "write `shell`"),
        ("Read", "write `read`"),
        ("shell(a && b)", "one rule for each command"),
        ("shell(rm *.txt)", "first words"),
        ("write(*.rs)", "name a file"),
        ("url(a b)", "example.com"),
        ("git push", "shell(COMMAND)"),
        ("", "shell(COMMAND)"),
    ] {
        let mistake = text.parse::<PermissionRule>().unwrap_err().to_string();
        assert!(mistake.contains(fix), "{mistake}");
    }
    assert!("ls -l".parse::<PermissionRequest>().unwrap_err().to_string().contains("shell(LINE)"));
    check_allowed_url("Docs.GitHub.com").unwrap();
    for entry in ["", "*", "ftp://example.com", "me@example.com", "/docs"] {
        assert!(check_allowed_url(entry).is_err(), "{entry}");
    }
}

#[test]
fn a_stored_row_becomes_the_rule_that_means_the_same() {
    for (tool, pattern, expected) in [
        ("shell", "git", Some("shell(git)")),
        ("write", "*", Some("write")),
        ("read", "/srv/a", Some("read(/srv/a)")),
        ("mcp:notes", "*", Some("notes")),
        ("mcp:shell", "*", None),
        ("shell", "A=1", None),
        ("shell", "$(ls", None),
        ("shell", "", None),
        ("memory", "*", None),
    ] {
        assert_eq!(imported_rule(tool, pattern).map(String::from).as_deref(), expected);
    }
}
