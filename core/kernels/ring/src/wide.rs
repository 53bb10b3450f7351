//! Exact arithmetic on vectors of words, for moduli too wide for doubles.
//!
//! All bounds below use a modulus of at most 2^60, so that sixteen times it fits a word.

use ciphermill_runtime::simd::Vector;

use crate::Prime;
use crate::arithmetic::{Arithmetic, Prepared};
use crate::prime::shoup_quotient;

/// Any modulus m from 2 to 2^60 in every lane.
#[derive(Clone, Copy)]
pub(crate) struct WordModulus<V> {
    m: V,
    minus_m: V,
    twice: V,
    pub four_times: V,
}

impl<V: Vector> WordModulus<V> {
    #[inline(always)]
    pub fn new(m: u64) -> Self {
        let (twice, four_times) = (V::splat_bits(2 * m), V::splat_bits(4 * m));
        Self { m: V::splat_bits(m), minus_m: V::splat_bits(m.wrapping_neg()), twice, four_times }
    }

    /// A product in [0, 4m), for any word `a`, by Shoup's method.
    ///
    /// Rounding the factor's ratio down takes less than 1 from the quotient, and so does dropping
    /// the fraction. The estimate of the high half takes up to 2 more.
    #[inline(always)]
    pub fn times_lazy(self, a: V, factor: Prepared<V>) -> V {
        let quotient = a.mul_high_estimate(factor.over_p);
        a.wrapping_mul(factor.value).wrapping_add(quotient.wrapping_mul(self.minus_m))
    }

    /// From [0, 4m) to [0, m).
    #[inline(always)]
    pub fn settle(self, a: V) -> V {
        a.reduce_once(self.twice).reduce_once(self.m)
    }
}

/// A wide prime in every lane.
#[derive(Clone, Copy)]
pub(crate) struct WideModulus<V> {
    pub p: WordModulus<V>,
    /// The largest multiple of p below 2^63, which is at least 8p.
    pub half_range: V,
    /// ⌊2^80/p⌋, which is below 2^31.
    reciprocal: V,
    /// Sums cut their factors into limbs of s = ⌈log₂(p)/2⌉ bits.
    limb_bits: V,
    limb_mask: V,
    two_limbs_mask: V,
    /// 2^2s modulo p.
    wrap: Prepared<V>,
}

/// low + 2^s·middle + 2^2s·high.
#[derive(Clone, Copy)]
pub(crate) struct LimbSum<V> {
    low: V,
    middle: V,
    high: V,
}

#[inline(always)]
fn prepared<V: Vector>(prime: Prime, value: u64) -> Prepared<V> {
    let value = value % prime.value();
    let over_p = V::splat_bits(shoup_quotient(value, prime.value()));
    Prepared { value: V::splat_bits(value), over_p }
}

impl<V: Vector> Arithmetic<V> for WideModulus<V> {
    /// The middle of a sum is then at most 16·(2^30 − 1)², which leaves room for 2^34 of carry.
    const TERMS: usize = 8;
    type Sum = LimbSum<V>;

    #[inline(always)]
    fn new(prime: Prime) -> Self {
        let (p, s) = (prime.value(), prime.width().div_ceil(2));
        Self {
            p: WordModulus::new(p),
            half_range: V::splat_bits((1 << 63) / p * p),
            reciprocal: V::splat_bits(shoup_quotient(1 << 16, p)),
            limb_bits: V::splat_bits(s.into()),
            limb_mask: V::splat_bits((1 << s) - 1),
            two_limbs_mask: V::splat_bits((1 << (2 * s)) - 1),
            wrap: prepared(prime, 1 << (2 * s)),
        }
    }

    #[inline(always)]
    fn constant(self, prime: Prime, value: u64) -> Prepared<V> {
        prepared(prime, value)
    }

    #[inline(always)]
    fn import(self, words: V) -> V {
        words
    }

    #[inline(always)]
    fn export(self, a: V) -> V {
        a
    }

    #[inline(always)]
    fn add_lazy(self, a: V, b: V) -> V {
        a.wrapping_add(b)
    }

    #[inline(always)]
    fn sub_lazy(self, a: V, b: V) -> V {
        a.wrapping_add(self.p.m).wrapping_sub(b)
    }

    #[inline(always)]
    fn times_lazy(self, a: V, factor: Prepared<V>) -> V {
        self.p.times_lazy(a, factor)
    }

    /// Takes any word. With p above 2^49, the two factors of the quotient lose less than 2^−15 of
    /// a unit between them, so it is at most 1 too small.
    #[inline(always)]
    fn reduce(self, a: V) -> V {
        let quotient = a.shift_right(32).mul_halves(self.reciprocal).shift_right(48);
        a.wrapping_add(quotient.wrapping_mul(self.p.minus_m)).reduce_once(self.p.m)
    }

    #[inline(always)]
    fn start_sum(self, start: V) -> LimbSum<V> {
        LimbSum { low: start, middle: V::zeroed(), high: V::zeroed() }
    }

    #[inline(always)]
    fn add_product(self, sum: &mut LimbSum<V>, a: V, b: V) {
        let (a0, a1) = (a.and(self.limb_mask), a.shift_right_each(self.limb_bits));
        let (b0, b1) = (b.and(self.limb_mask), b.shift_right_each(self.limb_bits));
        sum.low = sum.low.wrapping_add(a0.mul_halves(b0));
        sum.middle = sum.middle.wrapping_add(a0.mul_halves(b1).wrapping_add(a1.mul_halves(b0)));
        sum.high = sum.high.wrapping_add(a1.mul_halves(b1));
    }

    /// The sum is cut at 2^2s, which is below 4p.
    #[inline(always)]
    fn total(self, LimbSum { low, middle, high }: LimbSum<V>) -> V {
        let s = self.limb_bits;
        let above = middle.wrapping_add(low.shift_right_each(s)).shift_right_each(s);
        let below = low.wrapping_add(middle.shift_left_each(s)).and(self.two_limbs_mask);
        let folded = self.times_lazy(high.wrapping_add(above), self.wrap).wrapping_add(below);
        self.p.settle(folded.reduce_once(self.p.four_times))
    }
}
