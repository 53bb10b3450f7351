//! Exact arithmetic modulo a narrow prime, on integers held in doubles.
//!
//! A *reduced* value lies within p/2 + 2 of zero. All bounds below use p < 2^49.

use ciphermill_runtime::simd::Vector;

use crate::Prime;
use crate::arithmetic::{Arithmetic, Prepared};

#[inline(always)]
pub(crate) const fn two_to(exponent: u32) -> f64 {
    f64::from_bits((1023 + exponent as u64) << 52)
}

/// Adding this to a value within 2^(unit + 51) of zero rounds it to a multiple of 2^unit.
#[inline(always)]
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
pub struct Modulus<V> {
    pub p: V,
    pub inverse: V,
    word: V,
}

impl Modulus<f64> {
    /// One lane, for plans to keep, since making it takes a division.
    #[inline(always)]
    pub fn scalar(prime: Prime) -> Self {
        let p = prime.value() as i64 as f64;
        Self { p, inverse: 1.0 / p, word: f64::from_bits(prime.value()) }
    }
}

impl<V: Vector> Modulus<V> {
    #[inline(always)]
    pub fn new(prime: Prime) -> Self {
        Self::splat(Modulus::scalar(prime))
    }

    #[inline(always)]
    pub fn splat(Modulus { p, inverse, word }: Modulus<f64>) -> Self {
        Self { p: V::splat(p), inverse: V::splat(inverse), word: V::splat(word) }
    }

    /// Reduces |a| ≤ 2^53. From |a| ≤ 2^50 the result is exactly the one in (−p/2, p/2).
    #[inline(always)]
    pub fn reduce(self, a: V) -> V {
        rounded_product(a, self.inverse, 0).neg_mul_add_exact(self.p, a)
    }

    /// a·b within (1/2 + |a|/2^53)·p of zero, for |a| < 2^52 and |b| < p/2.
    #[inline(always)]
    pub fn mul_lazy(self, a: V, b: V) -> V {
        self.remainder(a, b, rounded_product(a * b, self.inverse, 0))
    }

    /// a·b − quotient·p.
    ///
    /// The quotient is below 2^51, and is found from two values that are each off by 2^−53 of
    /// themselves. The rest is exact, since every result is an integer below 2^53.
    #[inline(always)]
    fn remainder(self, a: V, b: V, quotient: V) -> V {
        let high = a * b;
        let product = quotient.neg_mul_add_exact(self.p, high) + a.mul_sub_exact(b, high);
        // An unfused quotient is rounded a third time, which would break the stated bound.
        if V::FUSED { product } else { self.reduce(product) }
    }

    #[inline(always)]
    pub fn prepare(self, value: V) -> Prepared<V> {
        Prepared { value, over_p: value * self.inverse }
    }

    /// Words in [0, p) for values in [−p, p).
    #[inline(always)]
    pub fn to_words(self, a: V) -> V {
        to_signed_words(a).add_where_negative(self.word)
    }
}

impl<V: Vector> Arithmetic<V> for Modulus<V> {
    /// For factors within 2^49 of zero and reduced values, twelve terms come to 12·2^97 < 2^101,
    /// and the low part to less than 14·2^49.
    const TERMS: usize = 12;
    type Sum = SplitSum<V>;

    #[inline(always)]
    fn new(prime: Prime) -> Self {
        Self::new(prime)
    }

    #[inline(always)]
    fn constant(self, prime: Prime, value: u64) -> Prepared<V> {
        self.prepare(V::splat(prime.centre(value % prime.value()) as f64))
    }

    #[inline(always)]
    fn import(self, words: V) -> V {
        from_words(words)
    }

    #[inline(always)]
    fn export(self, a: V) -> V {
        self.to_words(a)
    }

    #[inline(always)]
    fn add_lazy(self, a: V, b: V) -> V {
        a + b
    }

    #[inline(always)]
    fn sub_lazy(self, a: V, b: V) -> V {
        a - b
    }

    /// With the bounds of [`Modulus::mul_lazy`]. The quotient does not wait for the product.
    #[inline(always)]
    fn times_lazy(self, a: V, factor: Prepared<V>) -> V {
        self.remainder(a, factor.value, rounded_product(a, factor.over_p, 0))
    }

    #[inline(always)]
    fn reduce(self, a: V) -> V {
        self.reduce(a)
    }

    #[inline(always)]
    fn start_sum(self, start: V) -> SplitSum<V> {
        SplitSum::new(50, start)
    }

    #[inline(always)]
    fn add_product(self, sum: &mut SplitSum<V>, a: V, b: V) {
        sum.add_product(a, b);
    }

    /// high/p is below 2^52, so an even quotient can be found. It leaves at most 2p, and in all less
    /// than 2^53.
    #[inline(always)]
    fn total(self, sum: SplitSum<V>) -> V {
        let quotient = rounded_product(sum.high(), self.inverse, 1);
        self.reduce(quotient.neg_mul_add_exact(self.p, sum.high()) + sum.low)
    }
}

/// A sum of products in two doubles: a multiple of 2^unit, and what rounding to that left out.
///
/// A term costs two multiplications and two additions. With integer terms the sum is exact while
/// Σ|a·b| < 2^(unit + 51), and the low part, which grows by 2^(unit − 1) a term, is below 2^53.
#[derive(Clone, Copy)]
pub struct SplitSum<V> {
    rounder: V,
    /// The high part plus `rounder`.
    offset_high: V,
    pub low: V,
}

impl<V: Vector> SplitSum<V> {
    #[inline(always)]
    pub fn new(unit: u32, low: V) -> Self {
        let rounder = V::splat(rounder(unit));
        Self { rounder, offset_high: rounder, low }
    }

    #[inline(always)]
    pub fn add_product(&mut self, a: V, b: V) {
        let next = a.mul_add(b, self.offset_high);
        self.low = self.low + a.mul_sub_exact(b, next - self.offset_high);
        self.offset_high = next;
    }

    #[inline(always)]
    pub fn high(self) -> V {
        self.offset_high - self.rounder
    }
}
