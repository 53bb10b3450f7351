//! Fetching the next step's memory during a transform, which itself works in the cache.

use crate::complex::Point;
use crate::simd::{CACHE_LINE, Simd};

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
    /// So many pieces, `stride` points apart.
    pub fn pieces<S: Simd>(first: *const Point<S>, stride: usize, count: usize) -> Self {
        let (next, stride) = (first.addr(), stride * size_of::<Point<S>>());
        Self { next, end: next.saturating_add(count * stride), stride, pace: 1, wait: 0 }
    }

    /// So many points in a row.
    pub fn run<S: Simd>(first: *const Point<S>, points: usize) -> Self {
        Self::pieces::<S>(first, S::LANES, points / S::LANES)
    }

    /// For work with ticks to spare. Fetches that outrun memory are lost.
    pub fn slowed(self, pace: usize) -> Self {
        Self { pace, ..self }
    }

    /// Counts four butterflies.
    #[inline(always)]
    pub fn tick<S: Simd>(&mut self, simd: S) {
        if self.next >= self.end {
            return;
        }
        if self.wait == 0 {
            for offset in (0..S::LANES * size_of::<Point<S>>()).step_by(CACHE_LINE) {
                simd.prefetch_far(self.next + offset);
            }
            (self.next, self.wait) = (self.next + self.stride, self.pace);
        }
        self.wait -= 1;
    }
}
