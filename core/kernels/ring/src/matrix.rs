//! One row of a small matrix product: a fixed combination of integers, modulo a prime.

use crate::Prime;
use crate::modular::{
    LIMB_BITS, ModularSum, Modulus, SplitSum, TERMS, rounded_product, to_signed_words, two_to,
};
use crate::simd::{Pack, Vector};

/// Columns whose sums are formed together: enough to hide the latency of a multiply-add.
pub(crate) type Group<V> = Pack<V, 4>;

/// An integer to start a sum from: `high` within 2^56, plus `low` within 2^16.
#[derive(Clone, Copy)]
pub(crate) struct Start<V> {
    pub high: V,
    pub low: V,
}

struct Term {
    input: usize,
    /// The centred weight, or for a wide prime its low and high limbs.
    weight: [f64; 2],
}

/// Σ weightᵢ·inputᵢ modulo a prime, for up to 257 inputs within 2^49 of zero.
pub(crate) struct Combination {
    prime: Prime,
    terms: Vec<Term>,
}

/// The limbs of a signed value.
fn split(value: i64) -> [f64; 2] {
    [(value & ((1 << LIMB_BITS) - 1)) as f64, (value >> LIMB_BITS) as f64]
}

impl Combination {
    /// Weights are in [0, p). Those that are zero cost nothing.
    pub fn new(prime: Prime, weights: impl Iterator<Item = u64>) -> Self {
        let term = |(input, weight)| {
            let weight = prime.centre(weight);
            Term {
                input,
                weight: if prime.is_narrow() { [weight as f64, 0.0] } else { split(weight) },
            }
        };
        let terms = weights.enumerate().filter(|&(_, weight)| weight != 0).map(term).collect();
        Self { prime, terms }
    }

    #[inline(always)]
    pub fn prime(&self) -> Prime {
        self.prime
    }

    #[inline(always)]
    pub fn modulus<V: Vector>(&self) -> Modulus<V> {
        Modulus::new(self.prime)
    }

    pub fn terms(&self) -> usize {
        self.terms.len() * if self.prime.is_narrow() { 1 } else { 2 }
    }

    /// The reduced sum, for a narrow prime `p`.
    #[inline(always)]
    pub fn narrow<V: Vector>(&self, inputs: &[V], start: Start<V>, p: Modulus<V>) -> V {
        let mut sum = ModularSum::from_parts(start.high, start.low);
        let mut rest = &self.terms[..];
        loop {
            let chunk;
            (chunk, rest) = rest.split_at(rest.len().min(TERMS));
            for term in chunk {
                sum.add_product(inputs[term.input], V::splat(term.weight[0]));
            }
            let residue = sum.reduce(p);
            if rest.is_empty() {
                return residue;
            }
            sum = ModularSum::new(residue);
        }
    }

    /// Writes the sum as words in [0, p), for a wide prime.
    #[inline(always)]
    pub fn wide<V: Vector>(&self, inputs: &[Group<V>], start: Start<Group<V>>, out: &mut [u64]) {
        // Products with a limb are below 2^79, so all of them, and the quotient's, fit the sums.
        const UNIT: u32 = 40;
        let mut low = SplitSum::<_, UNIT>::from_parts(start.high, start.low);
        let mut high = SplitSum::<_, UNIT>::new(Group::<V>::splat(0.0));
        for term in &self.terms {
            low.add_product(inputs[term.input], Group::splat(term.weight[0]));
        }
        for term in &self.terms {
            high.add_product(inputs[term.input], Group::splat(term.weight[1]));
        }

        // The quotient has up to 57 bits, so it is taken off in two steps. The second estimate is
        // off by less than 2^37/p, which leaves the total well within p of zero.
        let p = self.prime.value();
        let (minus_p, inverse) = (split(-(p as i64)), Group::splat(1.0 / p as f64));
        for unit in [8, 0] {
            let radix = Group::splat(two_to(LIMB_BITS));
            let total = (high.high() + high.low).mul_add(radix, low.high() + low.low);
            let quotient = rounded_product(total, inverse, unit);
            low.add_product(quotient, Group::splat(minus_p[0]));
            high.add_product(quotient, Group::splat(minus_p[1]));
        }

        // So its low 64 bits are all of it. The top one of the four parts has none of those.
        let total = to_signed_words(low.low)
            .wrapping_add(low.offset_high.shift_left(UNIT))
            .wrapping_add(to_signed_words(high.low).shift_left(LIMB_BITS));
        total.add_where_negative(Group::splat_bits(p)).store_bits(out);
    }
}
