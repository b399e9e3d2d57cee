//! Masks secrets. A colour code can stand inside one, as where `grep` marks its match.

use std::ops::Range;

pub const MASK: &str = "********";

/// As a terminal gets them, and as they stand in an agent's JSON events. `tput sgr0` prints both kinds.
const CODE_OPENINGS: [&str; 4] = ["\x1b[", "\x1b(", r"\u001b[", r"\u001b("];
/// "Shift in" is a code of one character, with which `tput sgr0` ends in tmux and on the Linux console.
const SHIFTS_IN: [&str; 2] = ["\x0f", r"\u000f"];
/// Between two letters of a secret. Without a bound, a stream could be held back for ever.
const MAX_CODE_BYTES: usize = 100;

enum Reading<'a> {
    /// With the text that follows.
    Found(&'a str),
    /// The text ends too early to tell.
    Unfinished,
    Absent,
}

pub fn redacted(text: &str, secrets: &[String]) -> String {
    // The longest goes first, since masking a secret inside another would leave the rest of that one to be read.
    let mut secrets: Vec<&String> = secrets.iter().collect();
    secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    secrets.into_iter().fold(text.into(), |text, secret| {
        let (mut masked, mut copied) = (String::new(), 0);
        for Range { start, end } in places(&text, secret) {
            if let Some(before) = text.get(copied..start) {
                masked.extend([before, MASK]);
            }
            copied = end;
        }
        masked + &text[copied..]
    })
}

/// How much of a stream's `text` can be masked now. The rest may be the start of a secret, or is a secret that runs into one.
pub fn settled_length(text: &str, secrets: &[String]) -> usize {
    let readings = secrets.iter().flat_map(|secret| readings(text, secret));
    let unfinished = readings.filter(|(_, reading)| matches!(reading, Reading::Unfinished));
    let Some(open) = unfinished.map(|(start, _)| start).min() else { return text.len() };
    let found = secrets.iter().flat_map(|secret| places(text, secret));
    found.filter(|place| place.end > open).map(|place| place.start).fold(open, usize::min)
}

fn places(text: &str, secret: &str) -> impl Iterator<Item = Range<usize>> {
    readings(text, secret).filter_map(|(start, reading)| match reading {
        Reading::Found(rest) => Some(start..text.len() - rest.len()),
        Reading::Unfinished | Reading::Absent => None,
    })
}

fn readings<'a>(text: &'a str, secret: &str) -> impl Iterator<Item = (usize, Reading<'a>)> {
    let starts = secret.chars().take(1).flat_map(|first| text.match_indices(first));
    starts.map(move |(start, _)| (start, read_secret(&text[start..], secret)))
}

fn read_secret<'a>(mut text: &'a str, secret: &str) -> Reading<'a> {
    for letter in secret.chars() {
        let gap = text.len();
        while !text.starts_with(letter) {
            match read_code(text, MAX_CODE_BYTES.saturating_sub(gap - text.len())) {
                Reading::Found(rest) => text = rest,
                other => return other,
            }
        }
        text = &text[letter.len_utf8()..];
    }
    Reading::Found(text)
}

fn read_code(text: &str, max_bytes: usize) -> Reading<'_> {
    if let Some(shift) = SHIFTS_IN.iter().find(|shift| text.starts_with(**shift)) {
        return if shift.len() > max_bytes { Reading::Absent } else { Reading::Found(&text[shift.len()..]) };
    }
    let ending = match CODE_OPENINGS.iter().find_map(|opening| text.strip_prefix(opening)) {
        Some(code) => code.trim_start_matches(|c: char| c.is_ascii_digit() || matches!(c, ';' | ':' | '?')),
        None if CODE_OPENINGS.iter().chain(&SHIFTS_IN).any(|opening| opening.starts_with(text)) => "",
        None => return Reading::Absent,
    };
    match ending.strip_prefix(|c: char| c.is_ascii_alphabetic()) {
        _ if !text.is_empty() && text.len() - ending.len() >= max_bytes => Reading::Absent,
        Some(rest) => Reading::Found(rest),
        None if ending.is_empty() => Reading::Unfinished,
        None => Reading::Absent,
    }
}
