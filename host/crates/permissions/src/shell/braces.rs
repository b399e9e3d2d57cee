//! The expansions that need no running shell: braces and `~`.

use super::word::Word;
use super::word::WordPiece::{self, Active, Char, Value};

const MAX_EXPANSIONS: usize = 256;
/// Opening braces times characters, which bounds the search for the closing ones.
const MAX_SEARCH: usize = 32_768;
const MAX_SEQUENCE: u64 = 32;

/// Returns `None` if the expansion would pass a limit.
pub(super) fn expand(pieces: Vec<WordPiece>, home: &str) -> Option<Vec<Word>> {
    if pieces.iter().filter(|piece| **piece == Active('{')).count() * pieces.len() > MAX_SEARCH {
        return None;
    }
    let mut words = Vec::new();
    let mut ahead = vec![pieces];
    let mut is_expanded = false;
    while let Some(pieces) = ahead.pop() {
        match (0..pieces.len()).find_map(|open| Some((open, choices(&pieces, open)?))) {
            Some((open, (close, choices))) => {
                if words.len() + ahead.len() + choices.len() > MAX_EXPANSIONS {
                    return None;
                }
                is_expanded = true;
                let (before, after) = (&pieces[..open], &pieces[close + 1..]);
                ahead.extend(choices.iter().rev().map(|choice| [before, choice, after].concat()));
            }
            // `{,}` leaves no word behind.
            None if is_expanded && pieces.is_empty() => {}
            None => words.push(finish_word(&pieces, home)),
        }
    }
    Some(words)
}

/// Where the braces that open at `open` close, and what they stand for.
fn choices(pieces: &[WordPiece], open: usize) -> Option<(usize, Vec<Vec<WordPiece>>)> {
    if pieces[open] != Active('{') {
        return None;
    }
    let mut depth = 0;
    let mut choices = Vec::new();
    let mut start = open + 1;
    for (at, piece) in pieces.iter().enumerate().skip(open + 1) {
        match (piece, depth) {
            (Active('{'), _) => depth += 1,
            (Active('}'), 0) if choices.is_empty() => match sequence(&pieces[start..at]) {
                Some(sequence) => return Some((at, sequence)),
                // As in bash, `{a},b}` goes on to the next brace, and `{}` does not.
                None if at == open + 1 => return None,
                None => {}
            },
            (Active(c @ (',' | '}')), 0) => {
                choices.push(pieces[start..at].to_vec());
                start = at + 1;
                if *c == '}' {
                    return Some((at, choices));
                }
            }
            (Active('}'), _) => depth -= 1,
            _ => {}
        }
    }
    None
}

fn sequence(inside: &[WordPiece]) -> Option<Vec<Vec<WordPiece>>> {
    let inside = Word::new(inside.get(..64).unwrap_or(inside).to_vec());
    let (first, last) = inside.literal()?.split_once("..")?;
    Some(match (first.parse::<i64>(), last.parse::<i64>(), first.as_bytes(), last.as_bytes()) {
        (Ok(from), Ok(to), ..) if from <= to && from.abs_diff(to) < MAX_SEQUENCE && from.to_string() == first => {
            (from..=to).map(|number| number.to_string().chars().map(Char).collect()).collect()
        }
        (.., &[from], &[to]) if from.is_ascii_lowercase() && to.is_ascii_lowercase() && from <= to => {
            (from..=to).map(|letter| vec![Char(letter.into())]).collect()
        }
        _ => vec![vec![Active('*'), Value]],
    })
}

/// Expands `~`, and makes plain what turned out to have no special meaning.
pub(super) fn finish_word(pieces: &[WordPiece], home: &str) -> Word {
    let last_bracket = pieces.iter().rposition(|piece| *piece == Active(']'));
    let mut finished = Vec::new();
    let mut at = 0;
    while let Some(piece) = pieces.get(at) {
        match piece {
            Active('~') if at == 0 || pieces[at - 1] == Char('=') => {
                let name_length = pieces[at + 1..].iter().take_while(|piece| **piece != Char('/')).take(64).count();
                let user = Word::new(pieces[at + 1..=at + name_length].to_vec());
                if name_length == 0 || home.rsplit('/').next() == user.literal() {
                    finished.extend(home.chars().map(Char));
                } else {
                    finished.push(Value);
                }
                at += name_length;
            }
            Active('[') if last_bracket.is_some_and(|last| last > at + 1) => {
                let inside = pieces[at + 2..].iter().take_while(|piece| **piece != Active(']')).count();
                // A class such as `[[:alpha:]]` has more brackets, and a value in the set may split the word.
                let set = &pieces[at + 1..at + 2 + inside];
                let is_simple = set.iter().all(|piece| matches!(piece, Char(c) if *c != '/'));
                finished.push(if is_simple { Active('?') } else { WordPiece::Values });
                at += inside + 2;
            }
            Active(c) if !"*?".contains(*c) => finished.push(Char(*c)),
            other => finished.push(*other),
        }
        at += 1;
    }
    Word::new(finished)
}
