//! The negacyclic transform and pointwise sums on words, for primes too wide for doubles.
//!
//! Products of ciphertexts and key switching avoid these by moving to narrow primes. They serve
//! where values arrive in SEAL's NTT form: loading keys, and products with plaintexts.

use crate::pointwise::DotTerm;
use crate::{Factor, Prime};

/// The spectrum is in SEAL's order.
pub struct WideTransform {
    prime: Prime,
    /// ψ^rev(i).
    twiddles: Vec<Factor>,
}

impl WideTransform {
    /// `root` is ψ, a primitive root of unity of order 2·`len`.
    pub fn new(prime: Prime, len: usize, root: u64) -> Self {
        let mut powers = vec![1];
        while powers.len() < len {
            let step = prime.factor(prime.pow(root, (len / powers.len() / 2) as u64));
            powers.extend(powers.clone().into_iter().map(|power| step.times(power)));
        }
        Self { prime, twiddles: powers.into_iter().map(|power| prime.factor(power)).collect() }
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.twiddles[..])
    }

    /// From coefficients to the spectrum, both in [0, p). Harvey's butterflies keep to [0, 4p).
    pub fn forward(&self, row: &mut [u64]) {
        assert_eq!(row.len(), self.twiddles.len());
        let twice = 2 * self.prime.value();
        for blocks in (0..row.len().ilog2()).map(|stage| 1 << stage) {
            butterflies(row, self.twiddles[blocks..2 * blocks].iter(), |x, y, w| {
                let (x, product) = (below(twice, x), w.times_lazy(y));
                (x + product, x + twice - product)
            });
        }
        row.iter_mut().for_each(|x| *x = below(self.prime.value(), below(twice, *x)));
    }

    /// From a spectrum to `len` times its coefficients, both in [0, p), by way of [0, 2p).
    pub fn inverse(&self, row: &mut [u64]) {
        assert_eq!(row.len(), self.twiddles.len());
        let twice = 2 * self.prime.value();
        for blocks in (0..row.len().ilog2()).rev().map(|stage| 1 << stage) {
            // An inverse twiddle is minus the forward one in the mirrored place.
            butterflies(row, self.twiddles[blocks..2 * blocks].iter().rev(), |x, y, w| {
                (below(twice, x + y), w.times_lazy(y + twice - x))
            });
        }
        row.iter_mut().for_each(|x| *x = below(self.prime.value(), *x));
    }
}

/// Brings `x` from below 2·`bound` to below `bound`.
#[inline(always)]
fn below(bound: u64, x: u64) -> u64 {
    x.min(x.wrapping_sub(bound))
}

/// One stage: a block for each twiddle, whose halves are paired.
#[inline(always)]
fn butterflies<'a>(
    row: &mut [u64],
    twiddles: impl ExactSizeIterator<Item = &'a Factor>,
    butterfly: impl Fn(u64, u64, Factor) -> (u64, u64),
) {
    let half = row.len() / twiddles.len() / 2;
    for (block, &twiddle) in row.chunks_exact_mut(2 * half).zip(twiddles) {
        let (upper, lower) = block.split_at_mut(half);
        for (x, y) in upper.iter_mut().zip(lower) {
            (*x, *y) = butterfly(*x, *y, twiddle);
        }
    }
}

/// out = Σ a·b over the columns from `start` on, all in [0, p).
pub fn dot_pair(prime: Prime, terms: &[DotTerm<u64>], start: usize, out: [&mut [u64]; 2]) {
    out.into_iter().enumerate().for_each(|(part, out)| dot(prime, terms, part, start, out));
}

fn dot(prime: Prime, terms: &[DotTerm<u64>], part: usize, start: usize, out: &mut [u64]) {
    /// Products are below 2^122, so this many and a residue fit 128 bits.
    const TERMS: usize = 63;
    const COLUMNS: usize = 256;
    let (one, two_to_64) = (prime.factor(1), prime.factor(prime.pow(2, 64)));
    for (start, out) in (start..).step_by(COLUMNS).zip(out.chunks_mut(COLUMNS)) {
        let sums = &mut [0u128; COLUMNS][..out.len()];
        for chunk in terms.chunks(TERMS) {
            for (a, b) in chunk {
                for ((sum, &a), &b) in sums.iter_mut().zip(&a[start..]).zip(&b[part][start..]) {
                    *sum = sum.wrapping_add(u128::from(a) * u128::from(b));
                }
            }
            for sum in sums.iter_mut() {
                let (high, low) = ((*sum >> 64) as u64, *sum as u64);
                *sum = prime.add(two_to_64.times(high), one.times(low)).into();
            }
        }
        out.iter_mut().zip(sums).for_each(|(out, sum)| *out = *sum as u64);
    }
}
