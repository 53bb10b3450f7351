//! Single passes over long integers: residues, and the dot products that recrypt starts with.

use ciphermill_runtime::simd::Register;
use ciphermill_runtime::{Control, vectorized};

use crate::carry::word_at;
use crate::sums::Terms;
use crate::{Error, Kernels, on_path};

/// The widest modulus of [`residue`].
pub const MAX_MODULUS_BITS: u32 = 61;
/// Words that are summed between reductions. Each product is below 2^125.
const RUN_WORDS: usize = 128;
const UNCARRIED: usize = 8;

/// Terms and their words that one step of [`Kernels::dots`] takes.
const DOT_TERMS: usize = 8;
const DOT_WORDS: usize = 960;

/// A little-endian integer modulo a number from 1 to 2^[`MAX_MODULUS_BITS`].
pub fn residue(number: &[u8], modulus: u64) -> u64 {
    assert!((1..=1 << MAX_MODULUS_BITS).contains(&modulus));
    let reduce = |value: u128| (value % u128::from(modulus)) as u64;
    let mut powers = [reduce(1); RUN_WORDS + 1];
    for k in 1..=RUN_WORDS {
        powers[k] = reduce(u128::from(powers[k - 1]) << 64);
    }
    let times = |word: u64, k: usize| u128::from(word) * u128::from(powers[k]);
    let (runs, top) = number.as_chunks::<{ 8 * RUN_WORDS }>();
    // `place` is 2^64 to the number of words so far.
    let (mut total, mut place) = (0, powers[0]);
    for run in runs {
        let (mut low, mut high) = (0u128, 0u64);
        for first in (0..RUN_WORDS).step_by(UNCARRIED) {
            let part = (first..first + UNCARRIED).map(|k| times(word_at(run, k), k)).sum();
            let overflowed;
            (low, overflowed) = low.overflowing_add(part);
            high += u64::from(overflowed);
        }
        let own = reduce(u128::from(low as u64) + times((low >> 64) as u64, 1) + times(high, 2));
        total = reduce(u128::from(total) + u128::from(own) * u128::from(place));
        place = reduce(times(place, RUN_WORDS));
    }
    let own = (0..top.len().div_ceil(8))
        .fold(0, |own, k| reduce(u128::from(own) + times(word_at(top, k), k)));
    reduce(u128::from(total) + u128::from(own) * u128::from(place))
}

impl Kernels {
    /// Sets `out[t][r]` to Σ_j `weights[r][j]`·(32-bit word j of term t), modulo 2^64.
    ///
    /// `weights` has at least one row of `length`. Advances `control` by one a term.
    pub fn dots(
        &self,
        terms: &dyn Terms,
        weights: &[u64],
        length: usize,
        out: &mut [u64],
        control: &Control,
    ) -> Result<(), Error> {
        let rows = weights.len() / length;
        out.fill(0);
        self.pool.try_for_each(out.chunks_mut(DOT_TERMS * rows).enumerate(), |(step, out)| {
            let mut words = [0; DOT_WORDS];
            for start in (0..length).step_by(2 * DOT_WORDS) {
                control.check()?;
                for (term, out) in (step * DOT_TERMS..).zip(out.chunks_exact_mut(rows)) {
                    terms.fill(term, start / 2, &mut words);
                    let halves = bytemuck::cast_slice(&words);
                    for (out, row) in out.iter_mut().zip(weights.chunks_exact(length)) {
                        let part = on_path!(self, V => dot::<V>(halves, &row[start..]));
                        *out = out.wrapping_add(part);
                    }
                }
            }
            control.advance((out.len() / rows) as u32);
            Ok(())
        })
    }
}

fn dot<V: Register>(halves: &[u32], weights: &[u64]) -> u64 {
    vectorized!(V, {
        let (mut low, mut high) = (0u64, 0u64);
        for (&half, &weight) in halves.iter().zip(weights) {
            low = low.wrapping_add(u64::from(half) * (weight & 0xffff_ffff));
            high = high.wrapping_add(u64::from(half) * (weight >> 32));
        }
        low.wrapping_add(high << 32)
    })
}
