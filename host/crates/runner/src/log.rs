//! An agent's output, kept within a bound.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::Path;

use copilotd_core::text::{log_end, redacted, settled_length};

/// When the log reaches this size it becomes `output.log.1`, replacing the one before.
const MAX_LOG_BYTES: u64 = 10 << 20;

const ROTATION_NOTICE: &str = "[cut by copilotd: the part before this is in output.log.1]\n";

/// Reads to the end even if the log cannot be written, so that a full disk does not block the agent.
pub fn record(output: impl Read, log: &Path, secrets: &[String]) {
    let mut output = BufReader::new(output);
    let mut write_all = || {
        let (mut file, mut size, mut pending) = (File::create(log)?, 0, String::new());
        let mut undecoded = Vec::new();
        loop {
            // Takes whatever has come, since a growing log is the sign of life and a row of dots has no end of line.
            let count = output.fill_buf().inspect(|bytes| undecoded.extend_from_slice(bytes))?.len();
            output.consume(count);
            let is_over = count == 0;
            let unfinished = undecoded.utf8_chunks().last().filter(|_| !is_over).map_or(0, |last| last.invalid().len());
            let whole: Vec<u8> = undecoded.drain(..undecoded.len() - unfinished).collect();
            pending += &String::from_utf8_lossy(&whole);
            let rest = pending.split_off(if is_over { pending.len() } else { settled_length(&pending, secrets) });
            let masked = redacted(&std::mem::replace(&mut pending, rest), secrets);
            if size >= MAX_LOG_BYTES {
                fs::rename(log, log.with_extension("log.1"))?;
                (file, size) = (File::create(log)?, 0);
                file.write_all(ROTATION_NOTICE.as_bytes())?;
            }
            size += masked.len() as u64;
            file.write_all(masked.as_bytes())?;
            if is_over {
                return io::Result::Ok(());
            }
        }
    };
    if write_all().is_err() {
        let _ = io::copy(&mut output, &mut io::sink());
    }
}

/// As much of a log's end as an agent is shown.
pub fn end(log: &Path, secrets: &[String]) -> Option<String> {
    let mut file = File::open(log).ok()?;
    file.seek(SeekFrom::Start(file.metadata().ok()?.len().saturating_sub(64 << 10))).ok()?;
    let mut tail = Vec::new();
    file.read_to_end(&mut tail).ok()?;
    Some(log_end(&String::from_utf8_lossy(&tail), secrets))
}

pub fn last_lines(log: &Path, count: usize) -> Option<String> {
    on_one_line(&end(log, &[])?, count)
}

/// The last `count` lines that are not blank, as far as they fit into 2000 bytes.
pub fn on_one_line(text: &str, count: usize) -> Option<String> {
    let plain = &text[text.ceil_char_boundary(text.len().saturating_sub(2000))..];
    let lines: Vec<&str> = plain.lines().map(str::trim).filter(|line| !line.is_empty()).collect();
    Some(lines[lines.len().saturating_sub(count)..].join(" | ")).filter(|text| !text.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn endless_output_keeps_only_its_end() {
        let scratch = tempfile::tempdir().unwrap();
        let log = scratch.path().join("output.log");
        record(io::repeat(b'x').take(3 * MAX_LOG_BYTES).chain(&b"\nthe end\n"[..]), &log, &[]);
        let kept: u64 = fs::read_dir(&scratch).unwrap().map(|entry| entry.unwrap().metadata().unwrap().len()).sum();
        assert_eq!(kept, MAX_LOG_BYTES + 9 + 2 * ROTATION_NOTICE.len() as u64);
        assert_eq!(last_lines(&log, 1).as_deref(), Some("the end"));
    }

    #[test]
    fn a_secret_is_masked_and_a_letter_kept_whole_wherever_the_output_is_split() {
        let scratch = tempfile::tempdir().unwrap();
        let log = scratch.path().join("output.log");
        for (secrets, text, masked) in [
            (&["canary-123"][..], "日canary-123 and canary-123", "日******** and ********"),
            (&["canary", "big-canary-123"], "big-canary-123 canary", "******** ********"),
            (&["canary-123", "3-other"], "canary-123-and", "********-and"),
            (&["first\nsecond"], "a first\nsecond\n", "a ********\n"),
            (&["canary-123"], "\x1b[01;31m\x1b[Kcanary\x1b[m\x1b[K-123\r\n", "\x1b[01;31m\x1b[K********\r\n"),
            (&["canary-123"], r#"{"text":"can\u001b[1;31mary\u001b[m-123"}"#, r#"{"text":"********"}"#),
            (&["canary-123"], "\x1bcanary-123 canary\x1b[1", "\x1b******** canary\x1b[1"),
        ] {
            let secrets: Vec<String> = secrets.iter().map(ToString::to_string).collect();
            for (first, second) in (0..text.len()).map(|position| text.as_bytes().split_at(position)) {
                record(first.chain(second), &log, &secrets);
                assert_eq!(fs::read_to_string(&log).unwrap(), masked, "split after {} bytes", first.len());
            }
        }
    }
}
