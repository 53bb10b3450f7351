//! Sums whose multipliers have few bits set: one shifted addition for each.

use bytemuck::Zeroable;
use ciphermill_runtime::simd::Register;
use ciphermill_runtime::{Buffer, Control, vectorized};

use super::{Multipliers, Terms, cut_into_tiles, share};
use crate::carry::{ripple, word_at};
use crate::{Error, Kernels, on_path};

/// The words of each sum that one task makes. Their totals stay in the cache.
const TILE_WORDS: usize = 512;
/// Vectors whose totals stay in registers while all of a multiplier's bits are added.
const HELD: usize = 4;

/// A term's transform takes as long as this many shifted additions, and each row's share as this.
const TRANSFORM_ADDITIONS: usize = 8;
const ROW_ADDITIONS: usize = 2;

pub fn is_quicker(multipliers: Multipliers) -> bool {
    let most = multipliers.count * (TRANSFORM_ADDITIONS + ROW_ADDITIONS * multipliers.rows());
    let mut weights =
        multipliers.bytes.chunks(8).map(|word| word_at(word, 0).count_ones() as usize);
    // A total's halves each hold 2^32 additions.
    weights.try_fold(most.min(u32::MAX as usize), usize::checked_sub).is_some()
}

/// The bits that are set in one multiplier.
struct Places {
    term: usize,
    row: usize,
    bits: Vec<u32>,
}

/// For each lane, the sum of some words modulo 2^64, and the sum of their top halves.
type Total<V> = [V; 2];

impl Kernels {
    pub(super) fn sparse_sums(
        &self,
        terms: &dyn Terms,
        multipliers: Multipliers,
        outs: &mut [&mut [u64]],
        control: &Control,
        units: u32,
    ) -> Result<(), Error> {
        let places = places(multipliers);
        let below = (multipliers.width / 8 + 1).next_multiple_of(2);
        let mut tiles = cut_into_tiles(outs, TILE_WORDS);
        let count = tiles.len();
        self.pool.try_for_each(tiles.iter_mut().enumerate(), |(index, tile)| {
            control.check()?;
            let span = (index * TILE_WORDS, below);
            on_path!(self, V => self.sparse_tile::<V>(terms, &places, span, tile))?;
            control.advance(share(index, count, units as usize).len() as u32);
            Ok::<_, Error>(())
        })?;
        for row in 0..multipliers.rows() {
            tiles.iter_mut().fold(0, |carry, tile| ripple(tile[row].0, carry) + tile[row].1);
        }
        Ok(())
    }

    /// Sets each row's words from `start` on, and their carry. They depend on `below` words more.
    fn sparse_tile<V: Register>(
        &self,
        terms: &dyn Terms,
        places: &[Places],
        (start, below): (usize, usize),
        tile: &mut [(&mut [u64], i64)],
    ) -> Result<(), Error> {
        let vectors = TILE_WORDS / V::LANES;
        let mut totals = Buffer::<Total<V>>::scratch(tile.len() * vectors)?;
        totals.fill(Zeroable::zeroed());
        let mut words = Buffer::<u64>::scratch(below + TILE_WORDS)?;
        let missing = below.saturating_sub(start);
        words[..missing].fill(0);
        for of_term in places.chunk_by(|a, b| a.term == b.term) {
            terms.fill(of_term[0].term, start.saturating_sub(below), &mut words[missing..]);
            for Places { row, bits, .. } in of_term {
                let totals = &mut totals[row * vectors..][..vectors];
                vectorized!(V, add_shifted(&words, bits, totals));
            }
        }
        for ((out, carry), totals) in tile.iter_mut().zip(totals.chunks_exact(vectors)) {
            let totals: &[u64] = bytemuck::cast_slice(totals);
            let mut running = 0u128;
            for (out, total) in out.chunks_mut(V::LANES).zip(totals.chunks_exact(2 * V::LANES)) {
                for (lane, out) in out.iter_mut().enumerate() {
                    let (wrapped, high) = (total[lane], total[V::LANES + lane]);
                    running +=
                        u128::from(wrapped.wrapping_sub(high << 32)) + (u128::from(high) << 32);
                    *out = running as u64;
                    running >>= 64;
                }
            }
            *carry = running as i64;
        }
        Ok(())
    }
}

/// Every multiplier that is not zero, by term.
fn places(multipliers: Multipliers) -> Vec<Places> {
    let mut places = Vec::new();
    for term in 0..multipliers.count {
        for row in 0..multipliers.rows() {
            let mut bits = Vec::new();
            for (index, bytes) in multipliers.get(row, term).chunks(8).enumerate() {
                let mut word = word_at(bytes, 0);
                while word != 0 {
                    bits.push(64 * index as u32 + word.trailing_zeros());
                    word &= word - 1;
                }
            }
            if !bits.is_empty() {
                places.push(Places { term, row, bits });
            }
        }
    }
    places
}

/// Adds the last `TILE_WORDS` of `words` shifted up by each of `bits`.
#[inline(always)]
fn add_shifted<V: Register>(words: &[u64], bits: &[u32], totals: &mut [Total<V>]) {
    let below = words.len() - TILE_WORDS;
    let add = |[wrapped, high]: Total<V>, value: V| {
        let top = value.shift_right(32);
        [wrapped.wrapping_add(value), high.wrapping_add(top)]
    };
    if bits == [0] {
        for (total, words) in totals.iter_mut().zip(words[below..].chunks_exact(V::LANES)) {
            *total = add(*total, V::load_bits(words));
        }
        return;
    }
    for (index, totals) in totals.as_chunks_mut::<HELD>().0.iter_mut().enumerate() {
        let mut held = *totals;
        for &bit in bits {
            let up = u64::from(bit % 64);
            let (up, down) = (V::splat_bits(up), V::splat_bits(64 - up));
            let from = below + index * HELD * V::LANES - bit as usize / 64 - 1;
            let words = &words[from..][..HELD * V::LANES + 1];
            for k in 0..HELD {
                let lower = V::load_bits(&words[k * V::LANES..]).shift_right_each(down);
                let upper = V::load_bits(&words[k * V::LANES + 1..]).shift_left_each(up);
                held[k] = add(held[k], lower.or(upper));
            }
        }
        *totals = held;
    }
}
