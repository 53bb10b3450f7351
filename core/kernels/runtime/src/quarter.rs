//! The check that a floating-point transform's results are within a quarter of integers.
//!
//! They must also be within 2^49 of zero, where a double still shows a quarter.

use crate::simd::Vector;

const BASE: f64 = (1u64 << 51) as f64;
/// Adding this rounds a value to a multiple of 1/2. If the value passes the check, the sum differs
/// from 2^51 only in the bits of `ALLOWED`.
pub const OFFSET: f64 = 1.25 * BASE;
const ALLOWED: u64 = (1 << 51) - 2;

/// For values that have had [`OFFSET`] added. The marks of many values may be joined by `or`.
#[inline(always)]
pub fn marks<V: Vector>(offset_values: V) -> V {
    offset_values.xor(V::splat(BASE))
}

/// Whether every value that left these marks passes.
pub fn passes(marks: &[u64]) -> bool {
    marks.iter().all(|marks| marks & !ALLOWED == 0)
}
