//! Sums whose multipliers are about a word long, as CMNT's are: schoolbook, as a matrix product.
//!
//! Each lane takes its own *run* of a tile's words. Terms are cut into signed digits of 24 bits and
//! multipliers into unsigned ones, their *pieces*.

use bytemuck::Zeroable;
use ciphermill_runtime::simd::{MAX_LANES, Register};
use ciphermill_runtime::{Buffer, Control, vectorized};

use super::digits::read_square;
use super::{Multipliers, Terms, cut_into_tiles, share};
use crate::carry::{Packer, UNIT_SPACING, add_words, ripple, store_runs, word_at};
use crate::table::matrix::{Strip, WIDE, product};
use crate::{Error, Kernels, on_path};

const DIGIT_BITS: usize = 24;
const PIECES: usize = 3;
/// So many products of a digit and a piece sum to less than 2^53.
const CHUNK: usize = 64;
const MAX_TERMS: usize = 4 * CHUNK;
const RUN_WORDS: usize = 24;
const RUN_DIGITS: usize = 64 * RUN_WORDS / DIGIT_BITS;
/// Signed digits need one more.
const STRIPS: usize = (RUN_DIGITS + 1).div_ceil(WIDE);
/// A run's share of a sum has two words more than the run.
const SUM_DIGITS: usize = (64 * (RUN_WORDS + 2)).div_ceil(DIGIT_BITS);

/// Multipliers of one byte are mostly zero or one, which is sparse.
pub fn is_quicker(multipliers: Multipliers) -> bool {
    (2..=PIECES * DIGIT_BITS / 8).contains(&multipliers.width) && multipliers.count <= MAX_TERMS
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
        let lanes = self.lanes();
        let pieces = pieces(multipliers, lanes);
        let mut tiles = cut_into_tiles(outs, lanes * RUN_WORDS);
        let count = tiles.len();
        self.pool.try_for_each(tiles.iter_mut().enumerate(), |(index, tile)| {
            control.check()?;
            on_path!(self, V => sum_tile::<V>((terms, multipliers.count), &pieces, index, tile))?;
            control.advance(share(index, count, units as usize).len() as u32);
            Ok::<_, Error>(())
        })?;
        for row in 0..multipliers.rows() {
            tiles.iter_mut().fold(0, |carry: u128, tile| {
                let (words, own) = &mut tile[row];
                // Only the last tile can be shorter than two words, and its carry is dropped.
                *own + add_tail(words, carry) as u128
            });
        }
        Ok(())
    }
}

/// Each row's pieces are three rows of a matrix. It is indexed by band of those, term and lane.
fn pieces(multipliers: Multipliers, lanes: usize) -> Vec<f64> {
    let Multipliers { bytes, count, width } = multipliers;
    let mut pieces = vec![0.0; (multipliers.rows() * PIECES).next_multiple_of(lanes) * count];
    for (index, multiplier) in bytes.chunks(width).enumerate() {
        let (row, term) = (index / count, index % count);
        for (piece, bytes) in multiplier.chunks(DIGIT_BITS / 8).enumerate() {
            let at = row * PIECES + piece;
            pieces[(at / lanes * count + term) * lanes + at % lanes] = word_at(bytes, 0) as f64;
        }
    }
    pieces
}

/// Returns what carries out of the words.
#[inline(always)]
fn add_tail(words: &mut [u64], tail: u128) -> i64 {
    let (low, rest) = words.split_at_mut(words.len().min(2));
    ripple(rest, add_words(low, [tail as u64, (tail >> 64) as u64].into_iter(), 0))
}

/// Sets each row's words, and the carry that leaves them.
fn sum_tile<V: Register>(
    (terms, count): (&dyn Terms, usize),
    pieces: &[f64],
    index: usize,
    tile: &mut [(&mut [u64], u128)],
) -> Result<(), Error> {
    // Indexed by strip and term.
    let mut digits = Buffer::<Strip<V>>::scratch(STRIPS * count)?;
    let (digits, words) = (&mut *digits, &mut [0; MAX_LANES * RUN_WORDS][..V::LANES * RUN_WORDS]);
    let (mut runs, mut of_term) = ([V::zeroed(); RUN_WORDS], [V::zeroed(); STRIPS * WIDE]);
    for term in 0..count {
        terms.fill(term, index * words.len(), words);
        vectorized!(V, {
            for (step, runs) in runs.chunks_exact_mut(V::LANES).enumerate() {
                let square = read_square::<V>(RUN_WORDS, &words[step * V::LANES..]);
                runs.copy_from_slice(square.as_ref());
            }
            cut_into_digits(&runs, &mut of_term);
            for (strip, own) in of_term.as_chunks().0.iter().enumerate() {
                digits[strip * count + term] = *own;
            }
        });
    }
    let mut sums = Buffer::<[V; SUM_DIGITS]>::scratch(V::LANES)?;
    let sums = &mut *sums;
    for (rows, pieces) in tile.chunks_mut(V::LANES).zip(pieces.chunks(V::LANES * PIECES * count)) {
        vectorized!(V, {
            sums.fill(Zeroable::zeroed());
            for (strip, digits) in digits.chunks_exact(count).enumerate() {
                // Each strip fetches a share of the rows' words, in order.
                for at in strip * (V::LANES + 1)..(strip + 1) * (V::LANES + 1) {
                    if let Some((out, _)) = rows.get(at / RUN_WORDS) {
                        V::prefetch_far(out.as_ptr().wrapping_add(at % RUN_WORDS * V::LANES));
                    }
                }
                // With the band known, so are the places of its sums.
                let mut bands = pieces.chunks_exact(V::LANES * count);
                add_products::<V, 0>(bands.next(), digits, WIDE * strip, sums);
                add_products::<V, 1>(bands.next(), digits, WIDE * strip, sums);
                add_products::<V, 2>(bands.next(), digits, WIDE * strip, sums);
            }
            for ((out, carry), sums) in rows.iter_mut().zip(&*sums) {
                *carry = write_runs(sums, out);
            }
        });
    }
    Ok(())
}

/// The low digit of integers within 2^53 of zero, within 2^23, and what is above it.
#[inline(always)]
fn split<V: Register>(value: V) -> (V, V) {
    let (shift, unit) = (V::splat(1.5 * UNIT_SPACING), f64::from(1 << DIGIT_BITS));
    let high = value.mul_add(V::splat(1.0 / unit), shift) - shift;
    (high.neg_mul_add(V::splat(unit), value), high)
}

/// The digits are in [−2^23, 2^23]. Any above the one that signed digits add are left as they are.
#[inline(always)]
fn cut_into_digits<V: Register>(runs: &[V; RUN_WORDS], digits: &mut [V; STRIPS * WIDE]) {
    let (unit, sign) = (V::splat(UNIT_SPACING), V::splat_bits(1 << (DIGIT_BITS - 1)));
    let (mask, bias) = (V::splat_bits((1 << DIGIT_BITS) - 1), unit.or(sign));
    let mut lent = V::zeroed();
    // Three words are eight digits. Each is taken as signed, and gains the top bit of the one below.
    for (words, digits) in runs.as_chunks::<3>().0.iter().zip(digits.as_chunks_mut::<8>().0) {
        for (place, digit) in digits.iter_mut().enumerate() {
            let (word, bit) = (place * DIGIT_BITS / 64, place * DIGIT_BITS % 64);
            let mut bits = words[word].shift_right(bit as u32);
            if bit + DIGIT_BITS > 64 {
                bits = bits.or(words[word + 1].shift_left(64 - bit as u32));
            }
            *digit = bits.and(mask).xor(bias).wrapping_add(lent) - bias;
            lent = bits.and(sign).shift_right(DIGIT_BITS as u32 - 1);
        }
    }
    digits[RUN_DIGITS] = lent.or(unit) - unit;
}

/// Adds the products of one band of pieces, if there is one, to the rows' digits from `place` on.
#[inline(always)]
fn add_products<V: Register, const BAND: usize>(
    pieces: Option<&[f64]>,
    digits: &[Strip<V>],
    place: usize,
    sums: &mut [[V; SUM_DIGITS]],
) {
    let sums = &mut sums[..V::LANES];
    let chunks = pieces.unwrap_or_default().chunks(V::LANES * CHUNK);
    for (pieces, digits) in chunks.zip(digits.chunks(CHUNK)) {
        let products = product(pieces, digits);
        for lane in 0..V::LANES {
            let at = BAND * V::LANES + lane;
            let sums = &mut sums[at / PIECES][place..][..PIECES + WIDE][at % PIECES..];
            let mut below = V::zeroed();
            for k in 0..WIDE {
                let (low, high) = split(products[lane][k]);
                sums[k] = sums[k] + if k == 0 { low } else { low + below };
                below = high;
            }
            sums[WIDE] = sums[WIDE] + below;
        }
    }
}

/// Carries each lane's digits into its run of `out`, and returns what leaves the last.
#[inline(always)]
fn write_runs<V: Register>(digits: &[V; SUM_DIGITS], out: &mut [u64]) -> u128 {
    let (mut packer, mut words) = (Packer::new(DIGIT_BITS, 1), [V::zeroed(); RUN_WORDS + 2]);
    let mut filled = 0;
    for &digit in digits {
        if let Some(word) = packer.push(digit) {
            words[filled] = word;
            filled += 1;
        }
    }
    store_runs(&words[..RUN_WORDS], out);
    let tails: &[u64] = bytemuck::cast_slice(&words[RUN_WORDS..]);
    out.chunks_mut(RUN_WORDS).enumerate().fold(0, |carry, (lane, run)| {
        let own = u128::from(tails[lane]) | u128::from(tails[V::LANES + lane]) << 64;
        own + add_tail(run, carry) as u128
    })
}
