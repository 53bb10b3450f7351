//! Where the limbs of a polynomial lie in memory.
//!
//! Coefficients j and j + n/2 are the parts of a complex *point*. The points are cut into
//! [`BLOCKS`] blocks, each in a row of its own. A row is a series of *panels*, and a panel has a
//! *strip* for each limb: the real parts of [`WIDTH`] points, and then their imaginary parts.
//!
//! So the steps that work on all limbs of a few points run straight through memory, and the
//! transform of one limb still reads a kilobyte at a time.

use ciphermill_runtime::complex::{Complex, Point};
use ciphermill_runtime::simd::Vector;

pub(super) const BLOCKS: usize = 8;
pub(super) const WIDTH: usize = 64;
/// With a spare line, so that one point's limbs fall in different sets of the cache.
pub(super) const STRIP: usize = 2 * WIDTH + LINE;
const LINE: usize = 8;

#[derive(Clone, Copy)]
pub(super) struct Layout {
    pub n: usize,
    /// The values from one panel to the next.
    pub panel: usize,
}

impl Layout {
    /// The smallest n that fills a panel of each block.
    pub const MIN_LEN: usize = 2 * BLOCKS * WIDTH;

    pub fn new(n: usize, limbs: usize) -> Self {
        // As far as the cache's sets can tell, a limb's strips then follow one another.
        Self { n, panel: STRIP + ((limbs - 1) * STRIP).next_multiple_of(32 * LINE) }
    }

    pub fn row_len(self) -> usize {
        self.n / Self::MIN_LEN * self.panel
    }

    /// Where the real part of a block's point is, from the start of its limb's first strip.
    #[inline(always)]
    pub fn offset(self, point: usize) -> usize {
        point / WIDTH * self.panel + point % WIDTH
    }

    /// The coefficient that is the real part of a panel's first point, or with `part` 1 the
    /// imaginary.
    #[inline(always)]
    pub fn coefficient(self, block: usize, panel: usize, part: usize) -> usize {
        (part * BLOCKS + block) * (self.n / 2 / BLOCKS) + panel * WIDTH
    }
}

/// The points whose real parts start at `real`.
///
/// # Safety
/// They must be within a strip.
#[inline(always)]
pub(super) unsafe fn load<V: Vector>(real: *const f64) -> Point<V> {
    // SAFETY: a strip holds both parts of its points.
    unsafe {
        Complex {
            re: real.cast::<V>().read_unaligned(),
            im: real.add(WIDTH).cast::<V>().read_unaligned(),
        }
    }
}

/// # Safety
/// As for [`load`].
#[inline(always)]
pub(super) unsafe fn store<V: Vector>(real: *mut f64, points: Point<V>) {
    // SAFETY: as there.
    unsafe {
        real.cast::<V>().write_unaligned(points.re);
        real.add(WIDTH).cast::<V>().write_unaligned(points.im);
    }
}
