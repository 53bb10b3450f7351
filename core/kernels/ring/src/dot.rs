//! Sums of products whose factors stream from main memory, such as a table of plaintexts.

use ciphermill_runtime::simd::{Pack, Vector};

use crate::arithmetic::Arithmetic;
use crate::path::kernel;
use crate::{Path, Prime};

/// Terms summed in one sweep. More streams than this defeat the processor's prefetcher.
const STREAMS: usize = 8;

/// Rows modulo a prime of either width, at any alignment.
#[derive(Clone, Copy)]
pub struct Factors<'a> {
    /// Those of one sum, and then any that the caller will want next, which are fetched meanwhile.
    pub rows: &'a [&'a [u64]],
    /// Whether they and the sums are words in [0, p). Otherwise they are the bits of reduced values.
    pub are_words: bool,
    /// The first column to take.
    pub start: usize,
}

#[derive(Clone, Copy)]
struct Term<'a> {
    factor: &'a [u64],
    values: [&'a [u64]; 2],
    /// The factor that takes this one's place in the next sweep.
    next: &'a [u64],
}

/// Sets `out[k]` to Σ factorⱼ·valuesⱼ[k], for at least one pair of reduced rows as long as those.
pub fn dot_pair<'a>(
    path: Path,
    prime: Prime,
    factors: Factors,
    mut values: impl ExactSizeIterator<Item = [&'a [f64]; 2]>,
    mut out: [&mut [u64]; 2],
) {
    let (count, len) = (values.len(), out[0].len());
    let factor = |j: usize| &factors.rows[j.min(factors.rows.len() - 1)][factors.start..][..len];
    assert!(count <= factors.rows.len() && out[1].len() == len);
    for first in (0..count).step_by(STREAMS) {
        let taken = STREAMS.min(count - first);
        let mut terms = [Term { factor: &[], values: [&[]; 2], next: &[] }; STREAMS];
        for ((j, term), values) in (first..).zip(&mut terms[..taken]).zip(&mut values) {
            let values = values.map(|row| bytemuck::cast_slice(&row[..len]));
            *term = Term { factor: factor(j), values, next: factor(j + taken) };
        }
        let ends = [first == 0, first + taken == count];
        sweep(path, prime, &terms[..taken], factors.are_words, ends, &mut out);
    }
}

kernel! {
    /// Between sweeps, `out` holds the bits of reduced values.
    fn sweep<V, W>(
        prime: Prime,
        terms: &[Term],
        are_words: bool,
        ends: [bool; 2],
        out: &mut [&mut [u64]; 2],
    ) {
        const { assert!(STREAMS <= W::Modulus::<V>::TERMS) };
        let (p, lanes) = (W::Modulus::<Pack<V, 2>>::new(prime), 2 * V::LANES);
        let ([is_first, is_last], len) = (ends, out[0].len());
        let rows = |term: &Term| [term.factor.len(), term.values[0].len(), term.values[1].len()];
        assert!(len.is_multiple_of(lanes) && terms.iter().all(|term| rows(term) == [len; 3]));
        for at in (0..len).step_by(lanes) {
            let mut sums = [p.start_sum(Pack::splat(0.0)); 2];
            if !is_first {
                for k in 0..2 {
                    sums[k] = p.start_sum(Pack::load_bits(&out[k][at..]));
                }
            }
            for Term { factor, values, next } in terms {
                let mut x = [Pack::splat(0.0); 3];
                for (x, row) in x.iter_mut().zip([factor, &values[0], &values[1]]) {
                    // SAFETY: each row has `len` words, a whole number of these vectors.
                    *x = unsafe { row.as_ptr().add(at).cast::<Pack<V, 2>>().read_unaligned() };
                }
                for lane in (0..lanes).step_by(8) {
                    V::prefetch_far(next.as_ptr().wrapping_add(at + lane));
                }
                let factor = if are_words { p.import(x[0]) } else { x[0] };
                p.add_product(&mut sums[0], factor, x[1]);
                p.add_product(&mut sums[1], factor, x[2]);
            }
            for k in 0..2 {
                let total = p.total(sums[k]);
                let total = if is_last && are_words { p.export(total) } else { total };
                total.store_bits(&mut out[k][at..]);
            }
        }
    }
}
