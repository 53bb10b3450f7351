//! Fetching memory a little at a time, from inside a loop that works on something else.
//!
//! A core has about ten lines in flight. It stalls on any request past those, so requests hide their
//! wait only if they are spread evenly over the arithmetic.

use ciphermill_runtime::simd::{CACHE_LINE, Vector};

/// A place in memory that will be needed next. It need not be valid.
#[derive(Clone, Copy)]
pub(crate) struct Ahead {
    address: *const u8,
    step: usize,
}

impl Ahead {
    /// The step that covers `bytes` in so many `ticks`, or as much as two lines a tick can.
    pub fn step(bytes: usize, ticks: usize) -> usize {
        bytes.div_ceil(2 * ticks.max(1)).min(CACHE_LINE)
    }

    #[inline(always)]
    pub fn new<T>(address: *const T, step: usize) -> Self {
        Self { address: address.cast(), step }
    }

    #[inline(always)]
    pub fn tick<V: Vector>(&mut self) {
        for _ in 0..2 {
            V::prefetch_far(self.address);
            self.address = self.address.wrapping_add(self.step);
        }
    }
}

/// Two places in memory that will be needed next. They need not be valid.
#[derive(Clone, Copy)]
pub struct Places([usize; 2]);

impl Places {
    #[inline(always)]
    pub fn of<T, U>(first: *const T, second: *const U) -> Self {
        Self([first.addr(), second.addr()])
    }

    /// So many doubles further on.
    #[inline(always)]
    pub fn after(self, values: usize) -> Self {
        Self([self.0[0].wrapping_add(8 * values), self.0[1].wrapping_add(8 * values)])
    }

    /// Asks for so many more bytes from each.
    #[inline(always)]
    pub(crate) fn fetch<V: Vector>(&mut self, bytes: usize) {
        for place in &mut self.0 {
            for line in 0..bytes.div_ceil(CACHE_LINE) {
                V::prefetch_far(std::ptr::without_provenance::<u8>(
                    place.wrapping_add(line * CACHE_LINE),
                ));
            }
            *place = place.wrapping_add(bytes);
        }
    }
}
