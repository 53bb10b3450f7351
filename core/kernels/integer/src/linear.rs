//! Single passes over long integers: residues, and the dot products that recrypt starts with.

use ciphermill_runtime::simd::Register;
use ciphermill_runtime::{Control, vectorized};

use crate::carry::word_at;
use crate::sums::{Multipliers, Terms};
use crate::{Error, Kernels, on_path};

/// The widest modulus of [`residue`].
pub const MAX_MODULUS_BITS: u32 = 61;
/// Words in a step of [`residue`]. Each product is below 2^125, so eight of them fit 128 bits.
const RUN_WORDS: usize = 32;
const UNCARRIED: usize = 8;

/// Terms and their words that one step of [`Kernels::dots`] takes.
const DOT_TERMS: usize = 8;
const DOT_WORDS: usize = 960;

/// A sum of 128-bit numbers.
#[derive(Clone, Copy, Default)]
struct Total {
    low: u128,
    high: u64,
}

impl Total {
    #[inline(always)]
    fn add(&mut self, part: u128) {
        let overflowed;
        (self.low, overflowed) = self.low.overflowing_add(part);
        self.high += u64::from(overflowed);
    }

    /// Its three words, each times a weight below 2^61.
    #[inline(always)]
    fn weighted(self, weights: &[u64]) -> u128 {
        let words = [self.low as u64, (self.low >> 64) as u64, self.high];
        words.iter().zip(weights).map(|(&word, &weight)| times(word, weight)).sum()
    }
}

#[inline(always)]
fn times(a: u64, b: u64) -> u128 {
    u128::from(a) * u128::from(b)
}

/// 2^(64k) modulo a number from 1 to 2^[`MAX_MODULUS_BITS`], for k from zero.
fn word_powers(modulus: u64) -> impl Iterator<Item = u64> {
    assert!((1..=1 << MAX_MODULUS_BITS).contains(&modulus));
    let next = move |power: &u64| Some(((u128::from(*power) << 64) % u128::from(modulus)) as u64);
    std::iter::successors(Some(1 % modulus), next)
}

/// A little-endian integer modulo a number from 1 to 2^[`MAX_MODULUS_BITS`].
///
/// Horner's rule on runs of words. It divides only at the end, since older processors do so slowly.
pub fn residue(number: &[u8], modulus: u64) -> u64 {
    let mut powers = [0; RUN_WORDS + 3];
    powers.iter_mut().zip(word_powers(modulus)).for_each(|(out, power)| *out = power);
    let (runs, top) = number.as_chunks::<{ 8 * RUN_WORDS }>();
    let mut total = Total::default();
    (0..RUN_WORDS).for_each(|k| total.add(times(word_at(top, k), powers[k])));
    for run in runs.iter().rev() {
        let above = total.weighted(&powers[RUN_WORDS..]);
        total = Total::default();
        for first in (0..RUN_WORDS).step_by(UNCARRIED) {
            total.add((first..first + UNCARRIED).map(|k| times(word_at(run, k), powers[k])).sum());
        }
        total.add(above);
    }
    (total.weighted(&powers) % u128::from(modulus)) as u64
}

/// For each row of multipliers, Σ_t multiplier_t·`weights[t]`, modulo a number as for [`residue`].
pub fn sum_residues(weights: &[u64], multipliers: Multipliers, modulus: u64) -> Vec<u64> {
    let Multipliers { bytes, count, width } = multipliers;
    assert_eq!(weights.len(), count);
    let powers: Vec<_> = word_powers(modulus).take(width.div_ceil(8) + 2).collect();
    let of_row = |row: &[u8]| {
        let mut columns = vec![Total::default(); width.div_ceil(8)];
        for (multiplier, &weight) in row.chunks_exact(width).zip(weights) {
            let (words, rest) = multiplier.as_chunks();
            for (column, word) in columns.iter_mut().zip(words) {
                column.add(times(u64::from_le_bytes(*word), weight));
            }
            if let Some(column) = columns.get_mut(words.len()) {
                column.add(times(word_at(rest, 0), weight));
            }
        }
        let places = columns.iter().zip(powers.windows(3));
        places
            .fold(0, |sum, (column, powers)| (sum + column.weighted(powers)) % u128::from(modulus))
    };
    bytes.chunks_exact(count * width).map(|row| of_row(row) as u64).collect()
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
