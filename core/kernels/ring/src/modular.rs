//! Exact arithmetic modulo a narrow prime, on integers held in doubles.
//!
//! A *reduced* value lies within p/2 + 2 of zero. All bounds below use p < 2^49.

use crate::Prime;
use crate::simd::Vector;

pub(crate) const fn two_to(exponent: u32) -> f64 {
    f64::from_bits((1023 + exponent as u64) << 52)
}

/// Adding this to a value within 2^(unit + 51) of zero rounds it to a multiple of 2^unit.
pub(crate) const fn rounder(unit: u32) -> f64 {
    1.5 * two_to(52 + unit)
}

/// a·b rounded to a multiple of 2^unit, for |a·b| < 2^(unit + 51).
#[inline(always)]
pub(crate) fn rounded_product<V: Vector>(a: V, b: V, unit: u32) -> V {
    let rounder = V::splat(rounder(unit));
    a.mul_add(b, rounder) - rounder
}

/// The values of words below 2^52.
#[inline(always)]
pub(crate) fn from_words<V: Vector>(words: V) -> V {
    let offset = V::splat(two_to(52));
    words.or(offset) - offset
}

/// Two's-complement words for integers within 2^51 of zero.
#[inline(always)]
pub(crate) fn to_signed_words<V: Vector>(values: V) -> V {
    let rounder = V::splat(rounder(0));
    (values + rounder).wrapping_sub(rounder)
}

/// A word too wide for a double is cut into two limbs here.
pub(crate) const LIMB_BITS: u32 = 30;

/// The values of the low and high limbs of words.
#[inline(always)]
pub(crate) fn limbs<V: Vector>(words: V) -> [V; 2] {
    let low = words.and(V::splat_bits((1 << LIMB_BITS) - 1));
    [from_words(low), from_words(words.shift_right(LIMB_BITS))]
}

/// A narrow prime in every lane.
#[derive(Clone, Copy)]
pub(crate) struct Modulus<V> {
    p: V,
    inverse: V,
    word: V,
}

impl<V: Vector> Modulus<V> {
    #[inline(always)]
    pub fn new(prime: Prime) -> Self {
        let p = prime.value() as i64 as f64;
        Self { p: V::splat(p), inverse: V::splat(1.0 / p), word: V::splat_bits(prime.value()) }
    }

    /// Reduces |a| ≤ 2^53. From |a| ≤ 2^50 the result is exactly the one in (−p/2, p/2).
    #[inline(always)]
    pub fn reduce(self, a: V) -> V {
        rounded_product(a, self.inverse, 0).neg_mul_add_exact(self.p, a)
    }

    /// a·b within (1/2 + |a|/2^53)·p of zero, for |a| < 2^52 and |b| < p/2.
    ///
    /// The quotient is below 2^51, and is found from two values that are each off by 2^−53 of
    /// themselves. The rest is exact, since every result is an integer below 2^53.
    #[inline(always)]
    pub fn mul_lazy(self, a: V, b: V) -> V {
        let high = a * b;
        let low = a.mul_sub_exact(b, high);
        let product = rounded_product(high, self.inverse, 0).neg_mul_add_exact(self.p, high) + low;
        // An unfused quotient is rounded a third time, which would break the stated bound.
        if V::FUSED { product } else { self.reduce(product) }
    }

    /// Words in [0, p) for values in [−p, p).
    #[inline(always)]
    pub fn to_words(self, a: V) -> V {
        to_signed_words(a).add_where_negative(self.word)
    }
}

/// A sum of products in two doubles: a multiple of 2^UNIT, and what rounding to that left out.
///
/// A term costs two multiplications and two additions. With integer terms the sum is exact while
/// Σ|a·b| < 2^(UNIT + 51), and the low part, which grows by 2^(UNIT − 1) a term, is below 2^53.
#[derive(Clone, Copy)]
pub(crate) struct SplitSum<V, const UNIT: u32> {
    /// The high part plus `rounder(UNIT)`.
    pub offset_high: V,
    pub low: V,
}

impl<V: Vector, const UNIT: u32> SplitSum<V, UNIT> {
    #[inline(always)]
    pub fn new(low: V) -> Self {
        Self { offset_high: V::splat(rounder(UNIT)), low }
    }

    /// The sum `high + low`, for a `high` that may be too large for the low part.
    #[inline(always)]
    pub fn from_parts(high: V, low: V) -> Self {
        let mut sum = Self::new(low);
        sum.offset_high = sum.offset_high + high;
        sum.low = low + (high - sum.high());
        sum
    }

    #[inline(always)]
    pub fn add_product(&mut self, a: V, b: V) {
        let next = a.mul_add(b, self.offset_high);
        self.low = self.low + a.mul_sub_exact(b, next - self.offset_high);
        self.offset_high = next;
    }

    #[inline(always)]
    pub fn high(self) -> V {
        self.offset_high - V::splat(rounder(UNIT))
    }
}

/// A sum of up to [`TERMS`] products modulo a narrow prime, each of |a| ≤ 2^49 and a reduced b,
/// from a low part within 1.5·2^49 of zero and a high part within 2^56.
pub(crate) type ModularSum<V> = SplitSum<V, 50>;

/// Twelve terms come to 12·2^97 < 2^101, and add at most 12.4·2^49 to the low part.
pub(crate) const TERMS: usize = 12;

impl<V: Vector> ModularSum<V> {
    /// The sum, reduced.
    #[inline(always)]
    pub fn reduce(self, modulus: Modulus<V>) -> V {
        // high/p < 2^52, so an even quotient can be found. It leaves at most 2p, which with the
        // low part stays below 16·2^49 = 2^53.
        let high = self.high();
        let rest = rounded_product(high, modulus.inverse, 1).neg_mul_add_exact(modulus.p, high);
        modulus.reduce(rest + self.low)
    }
}
