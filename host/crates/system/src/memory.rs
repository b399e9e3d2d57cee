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
        // SAFETY: trimming frees only what is not allocated, and the callback fits the signature that is asked for.
        unsafe {
            libc::malloc_trim(0);
            libc::dl_iterate_phdr(Some(unmap_read_only_segments), std::ptr::null_mut());
        }
    }

    unsafe extern "C" fn unmap_read_only_segments(object: *mut libc::dl_phdr_info, _: usize, _: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid description, with that many headers.
        let (base, headers) = unsafe {
            ((*object).dlpi_addr, std::slice::from_raw_parts((*object).dlpi_phdr, (*object).dlpi_phnum.into()))
        };
        let page = rustix::param::page_size();
        for header in headers.iter().filter(|it| it.p_type == libc::PT_LOAD && it.p_flags & libc::PF_W == 0) {
            let start = (base + header.p_vaddr) as usize;
            // Only whole pages, since a writable segment may share the first or the last.
            let (first, end) = (start.next_multiple_of(page), (start + header.p_filesz as usize) / page * page);
            // SAFETY: nothing has written to these pages, so the file has exactly what they hold.
            unsafe { libc::madvise(first as *mut c_void, end.saturating_sub(first), libc::MADV_DONTNEED) };
        }
        // The first object is the program. A library is left alone, since the loader may have patched its code.
        1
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
