//! The step of a matrix product that stays in registers.

use ciphermill_runtime::simd::{MAX_LANES, Register};

/// Vectors in a strip. With `LANES` rows, the sums fill three quarters of x86's registers.
pub const WIDE: usize = 3;

/// Adjacent columns of one row of a matrix.
pub type Strip<V> = [V; WIDE];

pub const fn strip_len(lanes: usize) -> usize {
    WIDE * lanes
}

/// Asks the second-level cache for a strip, whose address need not be valid.
#[inline(always)]
pub fn fetch_strip<V: Register>(strip: *const Strip<V>) {
    for k in 0..WIDE {
        V::prefetch_far(strip.cast::<V>().wrapping_add(k));
    }
}

/// A strip for each of `LANES` rows.
pub type Band<V> = [Strip<V>; MAX_LANES];

/// `sums` + left·right, where `left` holds `LANES` rows, column by column.
#[inline(always)]
pub fn add_product<V: Register>(left: &[f64], right: &[Strip<V>], mut sums: Band<V>) -> Band<V> {
    for (column, strip) in left.chunks_exact(V::LANES).zip(right) {
        for row in 0..V::LANES {
            let factor = V::splat(column[row]);
            for k in 0..WIDE {
                sums[row][k] = strip[k].mul_add(factor, sums[row][k]);
                sums[row][k].pin();
            }
        }
    }
    sums
}

#[inline(always)]
pub fn product<V: Register>(left: &[f64], right: &[Strip<V>]) -> Band<V> {
    add_product(left, right, [[V::splat(0.0); WIDE]; MAX_LANES])
}
