//! From residues to coefficients modulo q, by the explicit Chinese remainder theorem.
//!
//! With yᵢ = x·(M/pᵢ)^−1 mod pᵢ, an x within M/4 of zero is Σ yᵢ·M/pᵢ − round(Σ yᵢ/pᵢ)·M. The
//! weights are taken modulo q, so x itself is never formed.

use std::iter::StepBy;
use std::ops::RangeFrom;

use num_bigint::BigUint;
use num_traits::ToPrimitive;

use super::{MAX_PRIMES, MAX_WORDS};
use crate::Prime;

type Columns = StepBy<RangeFrom<usize>>;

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
    pub fn add(&self, rows: &[&[u64]], columns: Columns, turns: &mut [f64], out: &mut [u64]) {
        // Short loops cost more than their multiplications unless their lengths are constants.
        macro_rules! with_constants {
            ($($shape:tt),*) => {
                match (rows.len(), self.q.len() - 1) {
                    $($shape => self.add_shaped($shape, rows, columns, turns, out),)*
                    shape => self.add_shaped(shape, rows, columns, turns, out),
                }
            };
        }
        with_constants!((1, 1), (2, 1), (3, 1), (4, 1), (4, 2), (5, 2), (6, 2));
    }

    #[inline(always)]
    fn add_shaped(
        &self,
        (primes, words): (usize, usize),
        rows: &[&[u64]],
        columns: Columns,
        turns: &mut [f64],
        out: &mut [u64],
    ) {
        let (terms, sum) =
            (&mut [0; MAX_PRIMES + 2][..primes + 2], &mut [0; MAX_WORDS + 1][..=words]);
        let (rows, inverses, q) = (&rows[..primes], &self.inverses[..primes], &self.q[..=words]);
        let weights = &self.weights[..(words + 1) * (primes + 2)];
        for ((column, turns), out) in columns.zip(turns).zip(out.chunks_exact_mut(words)) {
            for i in 0..primes {
                terms[i] = rows[i][column];
                *turns += terms[i] as i64 as f64 * inverses[i];
            }
            terms[primes] = if self.is_last { (*turns + 0.5) as i64 as u64 } else { 0 };
            // The terms sum to less than 2^57, so this is short of the quotient by at most one.
            terms[primes + 1] = (dot(terms, &self.fractions[..=primes]) >> 64) as u64;

            let mut carry = 0;
            for (i, weights) in weights.chunks_exact(primes + 2).enumerate() {
                carry += dot(terms, weights) + u128::from(out.get(i).copied().unwrap_or(0));
                sum[i] = carry as u64;
                carry >>= 64;
            }
            while sum.iter().rev().ge(q.iter().rev()) {
                subtract(sum, q);
            }
            out.copy_from_slice(&sum[..words]);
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
