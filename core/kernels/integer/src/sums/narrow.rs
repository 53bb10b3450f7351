//! Sums whose multipliers are about a word long, as CMNT's are: schoolbook, on half words.

use ciphermill_runtime::simd::Register;
use ciphermill_runtime::{Buffer, Control, vectorized};

use super::{Multipliers, Terms, cut_into_tiles, share};
use crate::carry::{add_words, ripple};
use crate::{Error, Kernels, on_path};

/// A multiplier is three pieces of 24 bits. Times 32 bits, 2^8 of them fit a word.
const PIECES: usize = 3;
const PIECE_BYTES: usize = 3;
const MAX_TERMS: usize = 256;
/// The words of each sum that one task makes: an odd number of cache lines.
const TILE_WORDS: usize = 232;

/// Multipliers of one byte are mostly zero or one, which is sparse.
pub fn is_quicker(multipliers: Multipliers) -> bool {
    (2..=PIECES * PIECE_BYTES).contains(&multipliers.width) && multipliers.count <= MAX_TERMS
}

impl Kernels {
    pub(super) fn narrow_sums(
        &self,
        terms: &dyn Terms,
        multipliers: Multipliers,
        outs: &mut [&mut [u64]],
        control: &Control,
        units: u32,
    ) -> Result<(), Error> {
        let pieces: Vec<_> = multipliers.bytes.chunks(multipliers.width).map(pieces).collect();
        let mut tiles = cut_into_tiles(outs, TILE_WORDS);
        let count = tiles.len();
        self.pool.try_for_each(tiles.iter_mut().enumerate(), |(index, tile)| {
            control.check()?;
            let mut words = Buffer::<u64>::scratch(multipliers.count * TILE_WORDS)?;
            let words = words.as_chunks_mut::<TILE_WORDS>().0;
            for (term, words) in words.iter_mut().enumerate() {
                terms.fill(term, index * TILE_WORDS, words);
            }
            on_path!(self, V => vectorized!(V, sum_tile::<V>(words, &pieces, tile)));
            control.advance(share(index, count, units as usize).len() as u32);
            Ok::<_, Error>(())
        })?;
        for row in 0..multipliers.rows() {
            tiles.iter_mut().fold(0, |carry: u128, tile| {
                let (words, own) = &mut tile[row];
                // Only the last tile can be shorter than two words, and its carry is dropped.
                let (low, rest) = words.split_at_mut(words.len().min(2));
                let left = add_words(low, [carry as u64, (carry >> 64) as u64].into_iter(), 0);
                *own + ripple(rest, left) as u128
            });
        }
        Ok(())
    }
}

fn pieces(multiplier: &[u8]) -> [u64; PIECES] {
    let mut parts = multiplier.chunks(PIECE_BYTES);
    std::array::from_fn(|_| crate::carry::word_at(parts.next().unwrap_or_default(), 0))
}

/// Sets each row's words, and the carry that leaves them.
#[inline(always)]
fn sum_tile<V: Register>(
    terms: &[[u64; TILE_WORDS]],
    pieces: &[[u64; PIECES]],
    tile: &mut [(&mut [u64], u128)],
) {
    for start in (0..tile[0].0.len().min(TILE_WORDS)).step_by(V::LANES) {
        for ((out, carry), row) in tile.iter_mut().zip(pieces.chunks_exact(terms.len())) {
            let mut totals = [[V::splat(0.0); PIECES]; 2];
            for (term, pieces) in terms.iter().zip(row) {
                let low = V::load_bits(&term[start..]);
                let halves = [low, low.shift_right(32)];
                for (totals, half) in totals.iter_mut().zip(halves) {
                    for (total, &piece) in totals.iter_mut().zip(pieces) {
                        *total = total.wrapping_add(half.mul_halves(V::splat_bits(piece)));
                    }
                }
            }
            let totals: &[u64] = bytemuck::cast_slice(&totals);
            for (lane, out) in out[start..].iter_mut().take(V::LANES).enumerate() {
                let joined = |half: usize| -> u128 {
                    let total =
                        |k: usize| u128::from(totals[(half * PIECES + k) * V::LANES + lane]);
                    (0..PIECES).map(|k| total(k) << (8 * PIECE_BYTES * k)).sum()
                };
                let (low, high) = (joined(0), joined(1));
                let sum = *carry + low + u128::from((high as u64) << 32);
                (*out, *carry) = (sum as u64, (sum >> 64) + (high >> 32));
            }
        }
    }
}
