//! Fetching the next step's memory during a transform, which itself works in the cache.

use std::ptr;

use ciphermill_runtime::simd::{CACHE_LINE, Register};

use crate::complex::Point;

/// Evenly spaced pieces of `LANES` points. Their addresses are hints, and are never read.
#[derive(Clone, Copy, Default)]
pub struct Ahead {
    next: usize,
    end: usize,
    stride: usize,
    /// Ticks from one fetch to the next, and until the next.
    pace: usize,
    wait: usize,
}

impl Ahead {
    /// So many pieces, `stride` vectors apart.
    pub fn pieces<V: Register>(first: *const V, stride: usize, count: usize) -> Self {
        let (next, stride) = (first.addr(), stride * size_of::<V>());
        Self { next, end: next.saturating_add(count * stride), stride, pace: 1, wait: 0 }
    }

    /// So many points in a row.
    pub fn run<V: Register>(first: *const Point<V>, points: usize) -> Self {
        Self::pieces::<V>(first.cast(), 2 * V::LANES, points / V::LANES)
    }

    /// For work with ticks to spare. Fetches that outrun memory are lost.
    pub fn slowed(self, pace: usize) -> Self {
        Self { pace, ..self }
    }

    /// Counts four butterflies.
    #[inline(always)]
    pub fn tick<V: Register>(&mut self) {
        if self.next >= self.end {
            return;
        }
        if self.wait == 0 {
            for offset in (0..V::LANES * size_of::<Point<V>>()).step_by(CACHE_LINE) {
                V::prefetch_far(ptr::without_provenance::<u8>(self.next + offset));
            }
            (self.next, self.wait) = (self.next + self.stride, self.pace);
        }
        self.wait -= 1;
    }
}
