//! Fetches the next rows' weights, a few lines at a time so that the sums need not wait. The CPU's
//! own prefetching rests while the same rows are used again, and cannot follow many rows at once.

use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};

pub struct ReadAhead {
    next: *const u8,
    end: *const u8,
    lines_a_step: usize,
}

impl ReadAhead {
    pub fn new(start: *const u8, lines_a_step: usize) -> Self {
        Self { next: start, end: start, lines_a_step }
    }

    pub fn allow(&mut self, bytes: usize) {
        self.end = self.end.wrapping_add(bytes);
    }

    #[inline(always)]
    pub fn step(&mut self) {
        self.fetch(self.lines_a_step);
    }

    #[inline(always)]
    pub fn fetch(&mut self, lines: usize) {
        if self.next < self.end {
            for _ in 0..lines {
                // SAFETY: a prefetch never faults, and every x86-64 CPU has it.
                unsafe { _mm_prefetch::<_MM_HINT_T1>(self.next.cast()) };
                self.next = self.next.wrapping_add(64);
            }
        }
    }
}
