//! Turns Slack's markup back into what the person typed.

/// The text without its mentions of the user `me`, and whether it had any.
pub fn read(text: &str, me: &str) -> (String, bool) {
    let (mut plain, mut rest, mut is_mentioned) = (String::new(), text, false);
    while let Some((before, (inside, after))) =
        rest.split_once('<').and_then(|(before, from)| Some((before, from.split_once('>')?)))
    {
        plain += before;
        rest = after;
        let (target, label) = inside.split_once('|').unwrap_or((inside, ""));
        if target.strip_prefix('@') != Some(me) {
            plain += &spelled_out(target, label);
            continue;
        }
        is_mentioned = true;
        if plain.trim().is_empty() {
            rest = rest.strip_prefix([',', ':']).unwrap_or(rest);
        } else if plain.ends_with(' ') {
            plain.pop();
        }
    }
    ((plain + rest).trim().replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&"), is_mentioned)
}

fn spelled_out(target: &str, label: &str) -> String {
    // Slack makes a link of whatever looks like an address, even of `setup.py`.
    let is_automatic =
        target.strip_suffix(label).is_some_and(|scheme| matches!(scheme, "" | "http://" | "mailto:" | "tel:"));
    match target.chars().next() {
        Some('!') if label.is_empty() => target.replacen('!', "@", 1),
        _ if label.is_empty() => target.into(),
        Some(sign @ ('@' | '#')) => format!("{sign}{label}"),
        Some('!') => label.into(),
        _ if is_automatic => label.into(),
        _ => format!("[{label}]({target})"),
    }
}

#[cfg(test)]
mod tests {
    use super::read;

    #[test]
    fn sequences_and_entities_are_decoded_once() {
        for (sent, typed) in [
            ("a &lt;b&gt; &amp;&amp; &amp;lt;", "a <b> && &lt;"),
            ("<https://x.test/?a&amp;b> <https://x.test|the docs>", "https://x.test/?a&b [the docs](https://x.test)"),
            ("<http://setup.py|setup.py> <mailto:a@x.test|a@x.test>", "setup.py a@x.test"),
            ("<#C1|general> <#C2|> <@U12> <!here> <!subteam^S1|@ops>", "#general #C2 @U12 @here @ops"),
            ("&lt;@U1&gt; < b", "<@U1> < b"),
        ] {
            assert_eq!(read(sent, "U1"), (typed.into(), false));
        }
    }

    #[test]
    fn own_mentions_are_removed() {
        assert_eq!(read("<@U1>: ask <@U1|copilot> now", "U1"), ("ask now".into(), true));
    }
}
