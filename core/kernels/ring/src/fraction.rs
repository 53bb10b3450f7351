//! The forward transform's butterflies for a narrow prime, which multiply by fractions.
//!
//! a·w modulo p is p times the fractional part of a·w/p. So a twiddle is kept as w/p in two doubles,
//! `high + low`, and a butterfly finds f = a·high − (an integer near that) + a·low. Then x ± f·p is
//! two multiply-adds.
//!
//! f·p is only near an integer. So values are held between 2^52 and 2^53, where doubles are the
//! integers, and those multiply-adds round to the exact results. A multiple of p, the *centre*,
//! moves them there, and leaves *room* of 2^51 − p/2 on both sides.
//!
//! | | A *roomy* prime, below 2^48 | A prime of 49 bits |
//! |---|---|---|
//! | `high` | From 1 to 2, so that a·high rounds to an integer by itself | Within 1/2 |
//! | \|a·high − the integer\| | At most 1 | At most 1/2, or 3/4 without FMA |
//! | \|a·low\| | At most 1 | At most 1/4 |
//! | A stage adds | 2p | 3p/4, or p without FMA |
//! | f is off by less than | 5·2^−53 | 2^−52 |
//! | Instructions | 5 | 6 |
//!
//! Either way f·p is off by less than 1/4, even if it is rounded once more.

use ciphermill_runtime::simd::{Vector, vectors_mut};

use crate::Prime;
use crate::arithmetic::Prepared;
use crate::butterfly::{Butterflies, Form, Method, Recentre, cooley_tukey, each_butterfly};
use crate::modular::{Modulus, from_words, rounded_product, rounder, two_to};
use crate::path::kernel;

/// What `high` has beyond w/p, times p.
pub(crate) fn excess(prime: Prime) -> f64 {
    if prime.is_roomy() { prime.value() as f64 } else { 0.0 }
}

/// Whether a transform of `len` points could outgrow the room, from inputs within 2^50.
pub(crate) fn needs_reductions(prime: Prime, len: usize) -> bool {
    prime.value() * (2 * u64::from(len.ilog2()) + 1) > 1 << 50
}

kernel! {
    /// Turns the twiddles in `high`, which are in (−p/2, p/2), into fractions.
    pub(crate) fn to_fractions<V>(prime: Prime, high: &mut [f64], low: &mut [f64]) {
        let p = Modulus::<V>::new(prime);
        for (high, low) in vectors_mut::<V>(high).iter_mut().zip(vectors_mut::<V>(low)) {
            let w = if prime.is_roomy() { from_words(p.to_words(*high)) + p.p } else { *high };
            // One step of Newton's method makes `high` the nearest double.
            let estimate = w * p.inverse;
            *high = estimate.neg_mul_add_exact(p.p, w).mul_add(p.inverse, estimate);
            *low = high.neg_mul_add_exact(p.p, w) * p.inverse;
        }
    }
}

pub(crate) struct ByFractions<const ROOMY: bool>;

impl<const ROOMY: bool> Method for ByFractions<ROOMY> {
    const IS_WIDE: bool = false;
    type On<V: Vector> = Fractions<V, ROOMY>;
}

#[derive(Clone, Copy)]
pub(crate) struct Fractions<V, const ROOMY: bool> {
    modulus: Modulus<V>,
    centre: V,
    /// The rounder for integers, plus the centre over p.
    centred_rounder: V,
}

impl<V: Vector, const ROOMY: bool> Fractions<V, ROOMY> {
    /// To within p/2 + 2 of the centre.
    #[inline(always)]
    fn recentred(self, x: V) -> V {
        let quotient = x.mul_add(self.modulus.inverse, V::splat(rounder(0))) - self.centred_rounder;
        quotient.neg_mul_add_exact(self.modulus.p, x)
    }

    #[inline(always)]
    fn butterfly(self, x: V, a: V, Prepared { value: high, over_p: low }: Prepared<V>) -> (V, V) {
        let integer = if ROOMY {
            a * high
        } else {
            let rounder = high.and(V::splat(-0.0)).or(V::splat(two_to(52)));
            a.mul_add(high, rounder) - rounder
        };
        let fraction = a.mul_add(low, a.mul_sub_exact(high, integer));
        (fraction.mul_add(self.modulus.p, x), fraction.neg_mul_add(self.modulus.p, x))
    }
}

impl<V: Vector, const ROOMY: bool> Butterflies<V> for Fractions<V, ROOMY> {
    #[inline(always)]
    fn new(prime: Prime) -> Self {
        let multiple = ((3 << 51) + prime.value() / 2) / prime.value();
        Self {
            modulus: Modulus::new(prime),
            centre: V::splat((multiple * prime.value()) as f64),
            centred_rounder: V::splat(rounder(0) + multiple as f64),
        }
    }

    #[inline(always)]
    fn enter<const R: usize>(self, x: &mut [V; 8], form: Form) {
        let x = &mut x[..R];
        match form {
            Form::Values => {
                for x in x {
                    *x = *x + self.centre;
                }
            }
            Form::NarrowWords => {
                for x in x {
                    *x = x.wrapping_add(self.centre);
                }
            }
            // All but the low 12 bits fit a double, and are reduced to within p.
            Form::WideWords => {
                for x in x {
                    let high = x.shift_right(12).or(V::splat(two_to(64))) - V::splat(two_to(64));
                    let low = x.and(V::splat_bits(0xfff)).wrapping_add(self.centre);
                    let quotient = rounded_product(high, self.modulus.inverse, 0);
                    *x = quotient.neg_mul_add_exact(self.modulus.p, high) + low;
                }
            }
        }
    }

    /// Let a stage add g. The first quarter of the values pass two stages or more without being
    /// multiplied, and are recentred, so s stages leave all within p/2 + 2 + s·g of the centre. The
    /// second quarter pass one. That takes them to 2^50 + g in the first pass, and otherwise to
    /// p/2 + 2 + 3g after two stages, or p/2 + 2 + 4g after three.
    ///
    /// The room holds all of these but the last, which fits only where g is 3p/4. Elsewhere the
    /// second quarter are then recentred too.
    #[inline(always)]
    fn recentre<const R: usize>(self, x: &mut [V; 8], when: Recentre) {
        if when == Recentre::None {
            return;
        }
        for i in 0..R.div_ceil(4) {
            x[i] = self.recentred(x[i]);
        }
        if when == Recentre::AfterThree && (ROOMY || !V::FUSED) {
            for i in R.div_ceil(4)..R / 2 {
                x[i] = self.recentred(x[i]);
            }
        }
    }

    #[inline(always)]
    fn stages<const R: usize, const SHARED: bool>(
        self,
        x: &mut [V; 8],
        w: impl Fn(usize) -> Prepared<V>,
    ) {
        cooley_tukey!(R, |i, j, k| (x[i], x[j]) = self.butterfly(x[i], x[j], w(k)));
    }

    #[inline(always)]
    fn leave(self, x: V) -> V {
        self.modulus.reduce(x)
    }
}
