//! Keeps a process that lives long and mostly waits small. Only Linux with glibc needs this.

#[cfg(all(target_os = "linux", target_env = "gnu"))]
pub use self::glibc::{limit_allocator, release_unused};

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn limit_allocator() {}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn release_unused() {}

#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[allow(unsafe_code)]
mod glibc {
    use std::ffi::{c_int, c_void};
    use std::ops::Range;

    /// glibc's first threshold. Left alone, it rises with each large buffer that is freed, and the next ones stay.
    const MMAP_THRESHOLD: c_int = 128 << 10;

    /// Has all threads share one heap, since each heap keeps its own free memory. Call this before any thread starts.
    pub fn limit_allocator() {
        // SAFETY: both settings change only where later allocations are placed.
        unsafe {
            libc::mallopt(libc::M_ARENA_MAX, 1);
            libc::mallopt(libc::M_MMAP_THRESHOLD, MMAP_THRESHOLD);
        }
    }

    /// Gives back the heap's free pages, and unmaps this program's code and constants, most of which only a start or a
    /// launch needs. The pages that are used again come back from the kernel's file cache.
    pub fn release_unused() {
        // SAFETY: trimming frees only what is not allocated.
        unsafe { libc::malloc_trim(0) };
        let smaps = std::fs::read_to_string("/proc/self/smaps").unwrap_or_default();
        for range in unchanged_mappings(&smaps, release_unused as fn() as usize).unwrap_or_default() {
            // SAFETY: the file has exactly what these pages hold, and the program's mappings last as long as it does.
            unsafe { libc::madvise(range.start as *mut c_void, range.len(), libc::MADV_DONTNEED) };
        }
    }

    /// The read-only mappings of the file that holds `address`, without those that a loader or a debugger has patched.
    fn unchanged_mappings(smaps: &str, address: usize) -> Option<Vec<Range<usize>>> {
        let mut all = Vec::new();
        for line in smaps.lines() {
            match line.split_whitespace().collect::<Vec<_>>()[..] {
                [range, mode, _, device, inode, ..] if let Some((start, end)) = range.split_once('-') => {
                    let range = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
                    all.push((range, (device, inode), inode != "0" && !mode.contains('w')));
                }
                ["Anonymous:" | "Swap:", kilobytes, _] => all.last_mut()?.2 &= kilobytes == "0",
                _ => {}
            }
        }
        let program = all.iter().find(|(range, ..)| range.contains(&address))?.1;
        Some(
            all.into_iter()
                .filter(|(_, file, is_unchanged)| *file == program && *is_unchanged)
                .map(|it| it.0)
                .collect(),
        )
    }

    #[cfg(test)]
    mod tests {
        use super::*;

        static CONSTANT: [u8; 16 << 20] = [7; 16 << 20];

        fn mapped_file_bytes() -> usize {
            let pages = std::fs::read_to_string("/proc/self/statm").unwrap();
            pages.split(' ').nth(2).unwrap().parse::<usize>().unwrap() * rustix::param::page_size()
        }

        #[test]
        fn only_the_programs_pages_that_its_file_can_bring_back_are_dropped() {
            let smaps = "1000-2000 r--p 0 fe:00 7 /bin/it\nAnonymous: 0 kB\n2000-3000 r-xp 0 fe:00 7 /bin/it\n\
                3000-4000 r--p 0 fe:00 7 /bin/it\nAnonymous: 4 kB\n4000-5000 r--p 0 fe:00 7 /bin/it\nSwap: 4 kB\n\
                5000-6000 rw-p 0 fe:00 7 /bin/it\n6000-7000 r-xp 0 fe:00 8 /lib/other\n7000-8000 r-xp 0 00:00 0";
            assert_eq!(unchanged_mappings(smaps, 0x2500), Some(vec![0x1000..0x2000, 0x2000..0x3000]));
            assert_eq!(unchanged_mappings(smaps, 0x7500), Some(Vec::new()));
        }

        #[test]
        fn constants_leave_memory_and_come_back_unchanged() {
            let is_whole = || std::hint::black_box(&CONSTANT).iter().step_by(1024).all(|byte| *byte == 7);
            assert!(is_whole());
            let before = mapped_file_bytes();
            release_unused();
            assert!(mapped_file_bytes() + CONSTANT.len() / 2 < before);
            assert!(is_whole());
        }
    }
}
