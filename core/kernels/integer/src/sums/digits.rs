//! Between words and the digits of blocks.
//!
//! A term's digits are *centred*, by taking half their range off each.

use bytemuck::Zeroable;
use ciphermill_runtime::quarter;
use ciphermill_runtime::simd::{MAX_LANES, Register};
use num_bigint::BigUint;

use super::layout::{Cut, Layout};
use crate::carry::{Packer, RUN, UNIT_SPACING, add_words, ripple, word_at};
use crate::complex::{Point, set_lane};

/// The words whose digits are all zero once they are centred.
pub fn centres(cut: Cut, len: usize) -> Vec<u64> {
    let (bits, mut period) = (cut.digit_bits(), vec![0; cut.period()]);
    for bit in (bits - 1..64 * period.len()).step_by(bits) {
        period[bit / 64] |= 1 << (bit % 64);
    }
    period.into_iter().cycle().take(len).collect()
}

/// The low `bits` of a word, centred.
#[inline(always)]
pub fn centred<V: Register>(word: V, bits: usize) -> V {
    let digit = word.and(V::splat_bits((1 << bits) - 1)).or(V::splat(UNIT_SPACING));
    digit - V::splat(UNIT_SPACING + (1u64 << (bits - 1)) as f64)
}

/// Reads one block into each lane. Block l starts at word l·stride of `words`.
#[inline(always)]
pub fn read_blocks<V: Register>(layout: Layout, words: &[u64], points: &mut [Point<V>]) {
    let (bits, half) = (layout.cut.digit_bits(), layout.block_words() / 2);
    let mut runs = [[V::zeroed(); 4 * MAX_LANES]; 2];
    for (index, points) in points.chunks_exact_mut(RUN).enumerate() {
        for (part, run) in runs.iter_mut().enumerate() {
            for at in (0..bits).step_by(V::LANES) {
                let square =
                    read_square::<V>(layout.stride(), &words[part * half + index * bits + at..]);
                run[at..][..V::LANES].copy_from_slice(square.as_ref());
            }
        }
        for (place, point) in points.iter_mut().enumerate() {
            let (word, bit) = (place * bits / 64, (place * bits % 64) as u32);
            for (run, part) in runs.iter().zip([&mut point.re, &mut point.im]) {
                *part = centred(
                    run[word].shift_right(bit).or(run[word + 1].shift_left(64 - bit)),
                    bits,
                );
            }
        }
    }
}

#[inline(always)]
pub fn read_square<V: Register>(stride: usize, words: &[u64]) -> V::Square {
    let mut rows = V::Square::zeroed();
    assert!((V::LANES - 1).saturating_mul(stride).saturating_add(V::LANES) <= words.len());
    for (lane, row) in rows.as_mut().iter_mut().enumerate() {
        // SAFETY: the last lane's words were just found to lie within the slice.
        *row = unsafe { words.as_ptr().add(lane * stride).cast::<V>().read_unaligned() };
    }
    V::transpose(rows.as_mut());
    rows
}

/// Writes one piece of each of a multiplier's digits into one lane of zeroed points.
///
/// Each piece is taken as signed, and gains the top bit of the one below.
pub fn read_multiplier<V: Register>(
    (cut, piece): (Cut, usize),
    bytes: &[u8],
    lane: usize,
    points: &mut [Point<V>],
) {
    let (bits, offset) = (cut.pieces()[piece], cut.pieces()[..piece].iter().sum::<usize>());
    let starts = (offset..).step_by(cut.digit_bits()).take(cut.multiplier_digits(bytes.len()));
    for (j, start) in starts.enumerate() {
        let from_below = match start.checked_sub(1) {
            Some(below) => word_at(bytes.get(below / 8..).unwrap_or_default(), 0) >> (below % 8),
            None => word_at(bytes, 0) << 1,
        };
        let signed = (from_below << (63 - bits)) as i64 >> (64 - bits);
        let part = match j.checked_sub(points.len()) {
            None => &mut points[j].re,
            Some(j) => &mut points[j].im,
        };
        set_lane(part, lane, (signed + (from_below & 1) as i64) as f64);
    }
}

/// Carries the coefficients of each lane's block into `stride` words, and then a signed carry.
/// `points` has a block for each piece. Returns the coefficients' [`quarter::marks`].
#[inline(always)]
pub fn pack_blocks<V: Register>(layout: Layout, points: &[Point<V>], words: &mut [V]) -> V {
    // With the cut known, so are the widths.
    match layout.cut {
        Cut::Safe => pack(Layout { cut: Cut::Safe, ..layout }, points, words),
        Cut::Matrix => pack(Layout { cut: Cut::Matrix, ..layout }, points, words),
        Cut::Stream => pack(Layout { cut: Cut::Stream, ..layout }, points, words),
    }
}

#[inline(always)]
fn pack<V: Register>(layout: Layout, points: &[Point<V>], words: &mut [V]) -> V {
    let (pieces, n) = (layout.cut.pieces(), layout.points);
    let (scale, offset) = (V::splat(1.0 / n as f64), V::splat(quarter::OFFSET));
    let mut packer = Packer::new(pieces[pieces.len() - 1], n);
    let (parts, mut marks, mut filled): (&[V], _, _) =
        (bytemuck::cast_slice(points), V::zeroed(), 0);
    for digit in 64 * layout.overlap / layout.cut.digit_bits()..2 * n {
        let at = if digit < n { 2 * digit } else { 2 * (digit - n) + 1 };
        for (piece, &bits) in pieces.iter().enumerate() {
            let coefficient = parts[2 * n * piece + at];
            marks = marks.or(quarter::marks(coefficient.mul_add(scale, offset)));
            packer.set_width(bits);
            if let Some(word) = packer.push(coefficient) {
                words[filled] = word;
                filled += 1;
            }
        }
    }
    words[filled] = packer.finish();
    marks
}

/// Adds the packed blocks, one after another, to `out`. Takes and returns a signed carry.
#[inline(always)]
pub fn add_blocks(lanes: usize, packed: &[u64], out: &mut [u64], mut carry: i64) -> i64 {
    let stride = packed.len() / lanes - 1;
    for (lane, out) in out.chunks_mut(stride).enumerate() {
        let words = (0..out.len()).map(|index| packed[index * lanes + lane]);
        carry = add_words(out, words, carry) + packed[stride * lanes + lane] as i64;
    }
    carry
}

/// Sets `out` to what centring takes from a sum: Σ multipliers, times so many words of [`centres`].
///
/// Those repeat one period P. If B is 1 shifted by a period, and Σ·P = whole·(B − 1) + rest, the
/// product is `rest` in every period, plus `whole` above them, less `whole`.
pub fn centring_loss(
    (cut, words): (Cut, usize),
    multipliers: &[u8],
    width: usize,
    out: &mut [u64],
) {
    let mut columns = vec![0u128; width.div_ceil(8)];
    for multiplier in multipliers.chunks_exact(width) {
        for (index, column) in columns.iter_mut().enumerate() {
            *column += u128::from(word_at(multiplier, index));
        }
    }
    let total = columns.iter().rev().fold(BigUint::ZERO, |total, column| (total << 64) + column);
    let product = total * BigUint::from_bytes_le(bytemuck::cast_slice(&centres(cut, cut.period())));
    let divisor = (BigUint::from(1u8) << (64 * cut.period())) - 1u8;
    let (whole, mut rest) =
        ((&product / &divisor).to_u64_digits(), (product % divisor).to_u64_digits());
    rest.resize(cut.period(), 0);
    let (periods, above) = out.split_at_mut(words.min(out.len()));
    periods.iter_mut().zip(rest.iter().cycle()).for_each(|(out, word)| *out = *word);
    above.fill(0);
    above.iter_mut().zip(&whole).for_each(|(out, word)| *out = *word);
    // −whole is its complement plus one, less the carry that leaves that.
    let (low, high) = out.split_at_mut(whole.len().min(out.len()));
    ripple(high, add_words(low, whole.iter().map(|word| !word), 1) - 1);
}
