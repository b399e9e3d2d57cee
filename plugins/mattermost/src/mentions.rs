//! Finding the bot's own name in what a person wrote.

pub fn is_in_handle(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '.' | '-' | '_')
}

/// The text without its mentions of `name`, and whether it had any. Code mentions nobody.
pub fn take(text: &str, name: &str) -> (String, bool) {
    let (mut kept, mut rest, mut is_mentioned) = (String::new(), text, false);
    while let Some(start) = rest.find(['@', '`']) {
        kept += &rest[..start];
        let follows_word = text[..text.len() - rest.len() + start].ends_with(char::is_alphanumeric);
        rest = &rest[start..];
        let length = if let Some(after) = rest.strip_prefix('@') {
            // A full stop ends the sentence.
            let handle = after.split(|c: char| !is_in_handle(c)).next().unwrap_or_default().trim_end_matches('.');
            if !follows_word && handle.eq_ignore_ascii_case(name) {
                is_mentioned = true;
                rest = &after[handle.len()..];
                if kept.trim().is_empty() {
                    rest = rest.strip_prefix([',', ':']).unwrap_or(rest);
                } else if kept.ends_with(' ') {
                    kept.pop();
                }
                continue;
            }
            1
        } else {
            let (ticks, after) = rest.split_at(rest.len() - rest.trim_start_matches('`').len());
            ticks.len() + after.find(ticks).map_or(0, |end| end + ticks.len())
        };
        kept += &rest[..length];
        rest = &rest[length..];
    }
    ((kept + rest).trim().into(), is_mentioned)
}

#[cfg(test)]
mod tests {
    use super::take;

    #[test]
    fn the_whole_name_in_any_case_is_a_mention_and_is_removed() {
        for (text, left) in [
            ("@copilot /status", "/status"),
            ("@Copilot, go", "go"),
            ("@copilot: go", "go"),
            ("thanks @COPILOT.", "thanks."),
            ("ask @copilot about `@copilot`", "ask about `@copilot`"),
            ("a ` and @copilot", "a ` and"),
            ("@copilot @copilot-staging é", "@copilot-staging é"),
        ] {
            assert_eq!(take(text, "copilot"), (left.into(), true), "{text}");
        }
    }

    #[test]
    fn other_names_addresses_and_code_are_left_alone() {
        for text in [
            "@copilot-staging",
            "@copilot.dev",
            "@copilot_",
            "@copilot2",
            "me@copilot",
            "copilot @",
            "```\n@copilot\n```",
        ] {
            assert_eq!(take(text, "copilot"), (text.into(), false));
        }
    }
}
