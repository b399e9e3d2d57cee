//! Divides a long text into posts. Nothing is left out, and a code block goes on in the next post.

/// The longest opening line of a code block that is repeated in the next post, in characters.
const MAX_FENCE_CHARS: usize = 60;
pub const MIN_LIMIT: usize = 4 * MAX_FENCE_CHARS;

/// Each part has at most `limit` characters. As the text grows, only the last part changes.
pub fn split(text: &str, limit: usize) -> Vec<String> {
    let limit = limit.max(MIN_LIMIT);
    let (mut parts, mut rest, mut part) = (Vec::new(), text, String::new());
    while let Some((end, _)) = rest.char_indices().nth(limit - part.chars().count() - MAX_FENCE_CHARS - 1) {
        let after = |gap: &str| rest[..end].rfind(gap).filter(|at| *at > end / 2).map(|at| at + gap.len());
        let (taken, left) = rest.split_at(["\n\n", "\n", " "].into_iter().find_map(after).unwrap_or(end));
        part += taken;
        let fence = open_fence(&part).map(|(line, marker)| (format!("{line}\n"), marker.to_owned()));
        let (opening, marker) = fence.unwrap_or_default();
        if !marker.is_empty() && !part.ends_with('\n') {
            part.push('\n');
        }
        parts.push(std::mem::replace(&mut part, opening) + &marker);
        rest = left;
    }
    parts.push(part + rest);
    parts.retain(|part| !part.trim().is_empty());
    parts
}

/// The line that opened the code block in which `text` ends, and its marker.
fn open_fence(text: &str) -> Option<(&str, &str)> {
    let mut open: Option<(&str, &str)> = None;
    for line in text.lines().map(str::trim).filter(|line| line.starts_with("```") || line.starts_with("~~~")) {
        let info = line.trim_start_matches(&line[..1]);
        let marker = &line[..line.len() - info.len()];
        open = match open {
            None if !info.contains('`') => Some((line, marker)),
            Some((_, opener)) if info.is_empty() && marker.starts_with(opener) => None,
            unchanged => unchanged,
        };
    }
    open.filter(|(line, _)| line.chars().count() <= MAX_FENCE_CHARS)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_block_goes_on_in_the_next_part() {
        let parts = split(&format!("Look:\n```rust\n{}```\nDone.", "let x = 1;\n".repeat(25)), 300);
        assert_eq!(parts.len(), 2);
        assert!(
            parts[0].ends_with(";\n```") && parts[1].starts_with("```rust\nlet") && parts[1].ends_with("```\nDone.")
        );
    }

    #[test]
    fn parts_fit_lose_nothing_and_stay_as_they_are_while_the_text_grows() {
        let mut random = fastrand::Rng::with_seed(6);
        let pieces = ["word", " ", "\n", "\n\n", "日本語", "🙂", "\n```\n", "\n````\n", &"x".repeat(90)];
        let letters = |text: &str| text.replace(|c: char| c.is_whitespace() || c == '`', "");
        for _ in 0..300 {
            let text: String = (0..random.usize(..400)).map(|_| pieces[random.usize(..pieces.len())]).collect();
            let limit = random.usize(MIN_LIMIT..900);
            let parts = split(&text, limit);
            assert!(parts.iter().all(|part| part.chars().count() <= limit));
            assert_eq!(letters(&parts.concat()), letters(&text));
            let earlier = split(&text[..text.floor_char_boundary(random.usize(..=text.len()))], limit);
            let settled = earlier.len().saturating_sub(1);
            assert_eq!(earlier[..settled], parts[..settled]);
        }
    }
}
