//! Sums over rows of words, in any order of columns and at any alignment.

use ciphermill_runtime::simd::{Pack, Vector};

use crate::arithmetic::{Arithmetic, Prepared};
use crate::path::kernel;
use crate::prime::shoup_quotient;
use crate::wide::WordModulus;
use crate::{Path, Prime};

/// Products summed in one sweep.
const TERMS: usize = 4;
/// How many words ahead of its use a row is asked for.
const PREFETCH_DISTANCE: usize = 128;

kernel! {
    /// out = Σ (a₀b₀, a₀b₁ + a₁b₀, a₁b₁) over at least one term (a₀, a₁, b₀, b₁), all in [0, p).
    pub fn sum_of_tensors<V, W>(prime: Prime, terms: &[[&[u64]; 4]], out: &mut [&mut [u64]; 3]) {
        const { assert!(2 * TERMS <= W::Modulus::<V>::TERMS) };
        let p = W::Modulus::<V>::new(prime);
        for (index, chunk) in terms.chunks(TERMS / 2).enumerate() {
            for at in (0..out[0].len()).step_by(V::LANES) {
                let mut sums = [p.start_sum(V::zeroed()); 3];
                if index > 0 {
                    for part in 0..3 {
                        sums[part] = p.start_sum(p.import(V::load_bits(&out[part][at..])));
                    }
                }
                for rows in chunk {
                    let mut x = [V::zeroed(); 4];
                    for i in 0..4 {
                        V::prefetch(rows[i].as_ptr().wrapping_add(at + PREFETCH_DISTANCE));
                        x[i] = p.import(V::load_bits(&rows[i][at..]));
                    }
                    p.add_product(&mut sums[0], x[0], x[2]);
                    p.add_product(&mut sums[1], x[0], x[3]);
                    p.add_product(&mut sums[1], x[1], x[2]);
                    p.add_product(&mut sums[2], x[1], x[3]);
                }
                for part in 0..3 {
                    V::prefetch(out[part].as_ptr().wrapping_add(at + PREFETCH_DISTANCE));
                    p.export(p.total(sums[part])).store_bits(&mut out[part][at..]);
                }
            }
        }
    }
}

kernel! {
    /// Adds `row` − r′/P to `to`, both in [0, p). `remainders` has P, 1/P modulo p, and words in
    /// [0, P), whose residues in (−P/2, P/2) are the r′.
    pub fn add_divided<V: Words>(
        prime: Prime,
        row: &[u64],
        remainders: (Prime, u64, &[u64]),
        to: &mut [u64],
    ) {
        let ((divisor, inverse, remainders), p) = (remainders, prime.value());
        let (m, lanes) = (WordModulus::<Pack<V, 2>>::new(p), 2 * V::LANES);
        let (weight, half) = (prime.sub(0, inverse), Pack::splat_bits(divisor.value() / 2));
        let over_p = Pack::splat_bits(shoup_quotient(weight, p));
        let weight = Prepared { value: Pack::splat_bits(weight), over_p };
        let inputs = row.chunks_exact(lanes).zip(remainders.chunks_exact(lanes));
        for (to, (x, r)) in to.chunks_exact_mut(lanes).zip(inputs) {
            // A word r past P/2 stands for r − P, and (r − P)/P = r/P − 1. The sum is below 6p.
            let (r, sum) = (Pack::load_bits(r), Pack::load_bits(to).wrapping_add(Pack::load_bits(x)));
            let is_past = half.wrapping_sub(r).shift_right(63);
            let sum = m.times_lazy(r, weight).wrapping_add(sum).wrapping_add(is_past);
            m.settle(sum.reduce_once(m.four_times)).store_bits(to);
        }
    }
}

/// A row of words below `bound`, and the word that it is multiplied by.
#[derive(Clone, Copy)]
pub struct Weighted<'a> {
    pub words: &'a [u64],
    pub bound: u64,
    pub weight: u64,
}

/// The largest modulus of [`weighted_sum`].
pub const MAX_MODULUS: u64 = 1 << Prime::MAX_BITS;

/// Sets `out` to `constant` plus the terms, in [0, m), for any m from 2 to [`MAX_MODULUS`].
pub fn weighted_sum(path: Path, m: u64, terms: &[Weighted], constant: u64, out: &mut [u64]) {
    assert!((2..=MAX_MODULUS).contains(&m));
    let prepare = |term: &Weighted| {
        let value = term.weight % m;
        let is_lazy_product = value == 1 && term.bound <= 4 * m;
        (!is_lazy_product).then(|| Prepared { value, over_p: shoup_quotient(value, m) })
    };
    let terms: Vec<_> = terms.iter().map(|term| (term.words, prepare(term))).collect();
    sum_prepared(path, m, &terms, constant % m, out);
}

kernel! {
    /// A row without a factor is already below 4m, where the sum stays.
    fn sum_prepared<V: Words>(
        m: u64,
        terms: &[(&[u64], Option<Prepared<u64>>)],
        constant: u64,
        out: &mut [u64],
    ) {
        let (m, lanes) = (WordModulus::<Pack<V, 4>>::new(m), 4 * V::LANES);
        for (at, out) in (0..).step_by(lanes).zip(out.chunks_exact_mut(lanes)) {
            let mut sum = Pack::splat_bits(constant);
            for &(words, factor) in terms {
                let mut term = Pack::load_bits(&words[at..]);
                if let Some(Prepared { value, over_p }) = factor {
                    let (value, over_p) = (Pack::splat_bits(value), Pack::splat_bits(over_p));
                    term = m.times_lazy(term, Prepared { value, over_p });
                }
                sum = sum.wrapping_add(term).reduce_once(m.four_times);
            }
            m.settle(sum).store_bits(out);
        }
    }
}
