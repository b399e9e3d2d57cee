//! Keeps Markdown from notifying anyone. A group is mentioned just like a person, so every mention is broken up.
//!
//! Code notifies nobody and is kept. But the server's parser is not quite CommonMark, so a CommonMark parser cannot say
//! what it takes for code. Here only the forms on which any parser agrees count as code, and all else as prose.

const ZERO_WIDTH_SPACE: char = '\u{200b}';

/// What the server takes the current line for.
#[derive(Clone, Copy)]
enum Block<'a> {
    Prose {
        are_spans_certain: bool,
    },
    Fenced {
        indent: usize,
        fence: &'a str,
    },
    /// From here on, the server could take a fence as either opening or closing a block.
    Unknown,
}

const FRESH: Block = Block::Prose { are_spans_certain: true };

pub fn silenced(markdown: &str) -> String {
    let markdown = markdown.replace("\r\n", "\n").replace('\r', "\n");
    let (mut out, mut block, mut follows_blank) = (String::new(), FRESH, true);
    for line in markdown.split_inclusive('\n') {
        let is_blank = line.trim_matches([' ', '\t', '\n']).is_empty();
        block = match block {
            Block::Prose { .. } if is_blank => FRESH,
            _ if is_blank => block,
            Block::Prose { .. } if may_be_fence(line) => opened(line, follows_blank),
            Block::Fenced { indent, fence } => continued(line, indent, fence),
            _ => block,
        };
        match &mut block {
            Block::Prose { are_spans_certain } => add_prose(&mut out, line, are_spans_certain),
            Block::Fenced { .. } if !may_be_fence(line) => out += line,
            _ => add_text(&mut out, line),
        }
        follows_blank = is_blank;
    }
    out
}

/// Whether the line could be a code fence, also behind the marks of a list or a quote.
fn may_be_fence(line: &str) -> bool {
    let text = line.trim_start_matches(|c: char| c.is_whitespace() || c.is_ascii_digit() || ">-+*.)".contains(c));
    text.starts_with("```") || text.starts_with("~~~")
}

/// The run of `mark` at the start, and the rest.
fn split_run(text: &str, mark: char) -> (&str, &str) {
    text.split_at(text.len() - text.trim_start_matches(mark).len())
}

fn opened(line: &str, follows_blank: bool) -> Block<'_> {
    let (spaces, text) = split_run(line, ' ');
    let (fence, info) = split_run(text, if text.starts_with('~') { '~' } else { '`' });
    // With a deeper indent it could continue a paragraph.
    let is_certain = fence.len() >= 3 && !info.contains('`') && (spaces.len() < 4 || follows_blank);
    if is_certain { Block::Fenced { indent: spaces.len(), fence } } else { Block::Unknown }
}

fn continued<'a>(line: &str, indent: usize, fence: &'a str) -> Block<'a> {
    let (spaces, text) = split_run(line, ' ');
    let is_mark = |c| fence.starts_with(c);
    let may_close = text.trim_start().starts_with(fence) && text.chars().all(|c| is_mark(c) || c.is_whitespace());
    match may_close {
        // A lesser indent may have ended a list item, and the block with it.
        false if spaces.len() >= indent => Block::Fenced { indent, fence },
        true if spaces.len() == indent && text.trim_end_matches([' ', '\n']).chars().all(is_mark) => FRESH,
        _ => Block::Unknown,
    }
}

/// Once a backtick could pair in another way, no span is certain until the paragraph ends.
fn add_prose(out: &mut String, line: &str, are_spans_certain: &mut bool) {
    // The end of a fenced block.
    if may_be_fence(line) {
        return add_text(out, line);
    }
    let mut rest = line;
    while let Some(start) = rest.find('`').filter(|_| *are_spans_certain) {
        let (before, from_tick) = rest.split_at(start);
        add_text(out, before);
        rest = from_tick;
        // A backslash or an address before it would swallow the backtick.
        let word = out.rsplit([' ', '\n']).next().unwrap_or_default();
        let opens = word.chars().all(|c| "([*_\"'".contains(c)) && !has_open_link(before);
        match span_length(rest).filter(|_| opens) {
            Some(length) => {
                *out += &rest[..length];
                rest = &rest[length..];
            }
            None => *are_spans_certain = false,
        }
    }
    *are_spans_certain &= !has_open_link(rest);
    add_text(out, rest);
}

fn span_length(text: &str) -> Option<usize> {
    let (opening, mut rest) = split_run(text, '`');
    loop {
        let (run, after) = split_run(&rest[rest.find('`')?..], '`');
        if run == opening {
            return Some(text.len() - after.len());
        }
        rest = after;
    }
}

/// Whether a link's target, title or label could reach past this text.
fn has_open_link(text: &str) -> bool {
    let is_plain = |target: &str| !target.contains(|c: char| c.is_whitespace() || "(<\\".contains(c));
    text.split(']').skip(1).any(|after| match after.strip_prefix('(') {
        Some(target) => !target.split_once(')').is_some_and(|(target, _)| is_plain(target)),
        None => after.starts_with(['[', ':']),
    })
}

fn add_text(out: &mut String, text: &str) {
    let mut is_in_address = false;
    for (index, c) in text.char_indices() {
        let (before, after) = (&text[..index], &text[index + c.len_utf8()..]);
        is_in_address = !c.is_whitespace() && (is_in_address || before.ends_with("://"));
        let is_at =
            c == '@' && !before.ends_with(|c: char| c.is_ascii_alphanumeric()) || c == ';' && is_at_entity(before);
        match (is_at && after.starts_with(|c: char| !c.is_whitespace()), c) {
            // So that the link still works.
            (true, '@') if is_in_address => *out += "%40",
            (true, _) => out.extend([c, ZERO_WIDTH_SPACE]),
            (false, _) => out.push(c),
        }
    }
}

/// Whether `text`, which ends just before a semicolon, ends with an HTML entity for `@`.
fn is_at_entity(text: &str) -> bool {
    let (start, name) = text.split_at(text.trim_end_matches(|c: char| c.is_ascii_alphanumeric()).len());
    let code = name.strip_prefix(['x', 'X']).map_or(name.parse(), |hex| u32::from_str_radix(hex, 16));
    start.ends_with('&') && name == "commat" || start.ends_with("&#") && code == Ok(u32::from('@'))
}

#[cfg(test)]
mod tests {
    use super::silenced;

    #[test]
    fn certain_code_and_harmless_prose_stay_as_written() {
        for text in [
            "```java\n@all\n\n@Override\n```\nthen `@here` and (``a ` @b``)",
            "1. Run:\n   ```\n   npm i @types/node\n   ```\n2. See [it](https://x.test) and **`@all`**",
            "````\n```\n@all\n```\n````",
            "~~~\n@all",
            "a ` b\n\n`@all`",
            "write to all@here.test @ noon",
        ] {
            assert_eq!(silenced(text), text);
        }
    }

    #[test]
    fn a_mention_is_broken_wherever_the_server_might_see_prose() {
        for text in [
            "@all",
            "so.@all",
            "\\@all",
            "`@all",
            "\\`@all`",
            "a `\nb `@all`",
            "https://x.test/` @all `",
            "[a](b \"c `\") @all `",
            "[a](b\n\"c `\") @all `",
            "```\n```\n@all",
            "```\r```\r@all",
            "```\n ```\n@all",
            "~~~ `\n@all",
            "a\n    ~~~\n    @all",
            "- a\n  ```\n@all",
            "- ```\n  ```\n  @all",
            "> ```\n@all",
        ] {
            assert!(silenced(text).contains("@\u{200b}all"), "{text:?}");
        }
    }

    #[test]
    fn entities_and_addresses_are_no_way_round() {
        assert_eq!(
            silenced("&#064;a &#X40;b &commat;c &#65;d"),
            "&#064;\u{200b}a &#X40;\u{200b}b &commat;\u{200b}c &#65;d"
        );
        assert_eq!(silenced("https://x.test/@all"), "https://x.test/%40all");
    }
}
