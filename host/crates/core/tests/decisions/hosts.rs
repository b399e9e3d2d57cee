//! The entries of `sandbox.hosts`: how they are written, and what each one opens.

use copilotd_core::HostPattern;

fn pattern(text: &str) -> HostPattern {
    text.parse().unwrap()
}

#[test]
fn an_entry_is_shown_in_one_spelling_that_reads_back_the_same() {
    for (typed, shown) in [
        (" Example.COM. ", "example.com"),
        ("*.example.com:8443", "*.example.com:8443"),
        ("my-host_2.test:1", "my-host_2.test:1"),
        ("192.0.2.1:65535", "192.0.2.1:65535"),
        ("192.0.2.1", "192.0.2.1"),
        ("2001:DB8:0::1", "2001:db8::1"),
        ("[2001:db8::1]", "2001:db8::1"),
        ("[2001:db8::1]:8443", "[2001:db8::1]:8443"),
        ("localhost:1024", "localhost:1024"),
    ] {
        assert_eq!(pattern(typed).to_string(), shown);
        assert_eq!(pattern(shown), pattern(typed));
    }
}

#[test]
fn a_wrong_entry_is_refused_with_advice() {
    for (entries, advice) in [
        (&["https://example.com", "example.com/docs"][..], "without a scheme or a path"),
        (&["example.com:0", "example.com:65536", "example.com:", "example.com:web"], "from 1 to 65535"),
        (&["*", "*:443"], "`allowAllUrls`"),
        (&["", "a..test", "a b.test", "a.test,b.test", "*example.com", "a.*.test"], "write one name"),
        (&["localhost", "127.0.0.1", "::1"], "needs its port"),
        (&["localhost:1023", "127.0.0.1:80", "[::1]:443"], "from 1024 up"),
    ] {
        for entry in entries {
            let error = entry.parse::<HostPattern>().unwrap_err();
            assert!(error.contains(advice), "{entry}: {error}");
        }
    }
}

#[test]
fn a_name_opens_only_itself_and_a_wildcard_only_the_names_below_it() {
    let hosts = ["example.com", "docs.example.com", "a.b.example.com", "badexample.com", "example.com.test"];
    let opened = |entry| hosts.map(|host| pattern(entry).matches(host, 443));
    assert_eq!(opened("example.com"), [true, false, false, false, false]);
    assert_eq!(opened("*.example.com"), [false, true, true, false, false]);
}

#[test]
fn an_entry_opens_its_own_port_or_else_80_and_443() {
    let opened = |entry| [80, 443, 8443].map(|port| pattern(entry).matches("example.com", port));
    assert_eq!(opened("example.com"), [true, true, false]);
    assert_eq!(opened("example.com:8443"), [false, false, true]);
    let entries = [80, 443, 8443].map(|port| HostPattern::exact("example.com", port).to_string());
    assert_eq!(entries, ["example.com", "example.com", "example.com:8443"]);
}

#[test]
fn only_a_loopback_entry_appears_at_an_address_inside_the_sandbox() {
    for (entry, address) in [
        ("localhost:5432", Some("127.0.0.1:5432")),
        ("127.0.0.2:5432", Some("127.0.0.2:5432")),
        ("[::1]:5432", Some("[::1]:5432")),
        ("192.0.2.1:5432", None),
        ("example.com:5432", None),
    ] {
        assert_eq!(pattern(entry).loopback().map(|it| it.to_string()).as_deref(), address, "{entry}");
    }
}
