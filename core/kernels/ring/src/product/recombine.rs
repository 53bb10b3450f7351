//! From residues to coefficients modulo q, by the explicit Chinese remainder theorem.
//!
//! With yᵢ = x·(M/pᵢ)^−1 mod pᵢ, an x within M/4 of zero is Σ yᵢ·M/pᵢ − round(Σ yᵢ/pᵢ)·M. The
//! weights are taken modulo q, so x itself is never formed.

use num_bigint::BigUint;
use num_traits::ToPrimitive;

use crate::Prime;

/// One batch of primes. Its terms are the yᵢ, the rounded sum, and a quotient by q.
pub(super) struct Recombiner {
    /// The terms' weights, a word of each at a time, in one word more than a coefficient has.
    weights: Vec<u64>,
    /// ⌊2^64·weight/q⌋ for all terms but the quotient.
    fractions: Vec<u64>,
    inverses: Vec<f64>,
    q: Vec<u64>,
    is_last: bool,
}

fn to_words(value: &BigUint, count: usize) -> Vec<u64> {
    value.iter_u64_digits().chain(std::iter::repeat(0)).take(count).collect()
}

impl Recombiner {
    pub fn new(
        q: &BigUint,
        words: usize,
        modulus: &BigUint,
        primes: &[Prime],
        is_last: bool,
    ) -> Self {
        let mut weights: Vec<_> = primes.iter().map(|p| modulus / p.value() % q).collect();
        weights.push((q - modulus % q) % q);
        let fraction = |weight| BigUint::to_u64(&((weight << 64u32) / q)).expect("it is below q");
        let fractions = weights.iter().map(fraction).collect();
        weights.push((BigUint::from(1u32) << (64 * (words + 1))) - q);
        let weights: Vec<_> = weights.iter().map(|weight| to_words(weight, words + 1)).collect();
        Self {
            weights: (0..=words).flat_map(|i| weights.iter().map(move |w| w[i])).collect(),
            fractions,
            inverses: primes.iter().map(|p| 1.0 / p.value() as f64).collect(),
            q: to_words(q, words + 1),
            is_last,
        }
    }

    /// Adds this batch's share of each column to a coefficient of `out`, keeping it below q.
    /// `turns` carries Σ yᵢ/pᵢ from batch to batch.
    pub fn add(
        &self,
        rows: &[&[u64]],
        columns: impl Iterator<Item = usize>,
        turns: &mut [f64],
        out: &mut [u64],
    ) {
        let (primes, words) = (rows.len(), self.q.len() - 1);
        let (mut terms, mut sum) = (vec![0; primes + 2], vec![0; words + 1]);
        for ((column, turns), out) in columns.zip(turns).zip(out.chunks_exact_mut(words)) {
            for ((term, row), inverse) in terms.iter_mut().zip(rows).zip(&self.inverses) {
                *term = row[column];
                *turns += *term as i64 as f64 * inverse;
            }
            terms[primes] = if self.is_last { (*turns + 0.5) as i64 as u64 } else { 0 };
            // The terms sum to less than 2^57, so this is short of the quotient by at most one.
            terms[primes + 1] = (dot(&terms, &self.fractions) >> 64) as u64;

            let mut carry = 0;
            for (i, weights) in self.weights.chunks_exact(primes + 2).enumerate() {
                carry += dot(&terms, weights) + u128::from(out.get(i).copied().unwrap_or(0));
                sum[i] = carry as u64;
                carry >>= 64;
            }
            while sum.iter().rev().ge(self.q.iter().rev()) {
                subtract(&mut sum, &self.q);
            }
            out.iter_mut().zip(&sum).for_each(|(out, &word)| *out = word);
        }
    }
}

#[inline(always)]
fn dot(a: &[u64], b: &[u64]) -> u128 {
    a.iter().zip(b).map(|(&a, &b)| u128::from(a) * u128::from(b)).sum()
}

fn subtract(a: &mut [u64], b: &[u64]) {
    let mut borrow = 0;
    for (a, &b) in a.iter_mut().zip(b) {
        borrow += i128::from(*a) - i128::from(b);
        *a = borrow as u64;
        borrow >>= 64;
    }
}
