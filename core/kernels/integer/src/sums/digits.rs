//! Between words and the 16-bit digits of blocks.

use bytemuck::Zeroable;
use ciphermill_runtime::simd::Register;

use super::layout::{DIGIT_BITS, DIGITS_PER_WORD, Layout, multiplier_digits};
use crate::carry::{Packer, UNIT_SPACING, add_words, word_at};
use crate::complex::{Complex, Point, set_lane};

/// A term's digits are centred by taking 2^15 off each, so this word stands for four zeros.
pub const CENTRE: u64 = 0x8000_8000_8000_8000;

/// Reads one block into each lane. Block l starts at word l·stride of `words`.
#[inline(always)]
pub fn read_blocks<V: Register>(stride: usize, words: &[u64], points: &mut [Point<V>]) {
    let half = points.len() / DIGITS_PER_WORD;
    for (step, points) in points.chunks_exact_mut(DIGITS_PER_WORD * V::LANES).enumerate() {
        let low = read_square::<V>(stride, &words[step * V::LANES..]);
        let high = read_square::<V>(stride, &words[step * V::LANES + half..]);
        for (i, points) in points.chunks_exact_mut(DIGITS_PER_WORD).enumerate() {
            let (re, im) = (low.as_ref()[i], high.as_ref()[i]);
            for k in 0..DIGITS_PER_WORD {
                points[k] = Complex { re: digit(re, k), im: digit(im, k) };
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

/// One of the four digits of a word, less 2^15.
#[inline(always)]
pub fn digit<V: Register>(word: V, place: usize) -> V {
    match place {
        3 => field(word.shift_right(48), 0),
        _ => field(word, (place * DIGIT_BITS) as u32),
    }
}

/// The digit at bit `at`, less 2^15. It stays in place, under an exponent that makes it units.
#[inline(always)]
fn field<V: Register>(word: V, at: u32) -> V {
    let base = UNIT_SPACING / (1u64 << at) as f64;
    let digit = word.and(V::splat_bits(0xffff << at));
    digit.or(V::splat(base)) - V::splat(base + 32768.0)
}

/// Writes a multiplier into one lane of zeroed points, as digits in [−2^15, 2^15].
pub fn read_multiplier<V: Register>(bytes: &[u8], lane: usize, points: &mut [Point<V>]) {
    let mut lent = 0;
    for j in 0..multiplier_digits(bytes.len()) {
        let word = word_at(bytes, j / DIGITS_PER_WORD);
        let digit = i32::from((word >> (j % DIGITS_PER_WORD * DIGIT_BITS)) as i16);
        let part = match j.checked_sub(points.len()) {
            None => &mut points[j].re,
            Some(j) => &mut points[j].im,
        };
        set_lane(part, lane, f64::from(digit + lent));
        lent = i32::from(digit < 0);
    }
}

/// Carries the coefficients of each lane's block into `stride` words, and then a signed carry.
#[inline(always)]
pub fn pack_blocks<V: Register>(layout: Layout, points: &[Point<V>], words: &mut [V]) {
    let mut packer = Packer::new(DIGIT_BITS, layout.points);
    let groups = points.as_chunks::<DIGITS_PER_WORD>().0;
    for (index, word) in (layout.overlap..layout.block_words()).zip(&mut *words) {
        let imaginary = index >= groups.len();
        for point in &groups[if imaginary { index - groups.len() } else { index }] {
            if let Some(full) = packer.push(if imaginary { point.im } else { point.re }) {
                *word = full;
            }
        }
    }
    words[layout.stride()] = packer.finish();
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

/// Sets `out` to what centring takes from a sum: Σ multipliers times a run of [`CENTRE`] words.
pub fn centring_loss(multipliers: &[u8], width: usize, out: &mut [u64]) {
    let mut columns = vec![0u128; width.div_ceil(8) + 2];
    for multiplier in multipliers.chunks_exact(width) {
        for (index, column) in columns[..width.div_ceil(8)].iter_mut().enumerate() {
            *column += u128::from(word_at(multiplier, index));
        }
    }
    // Word j of the product with the run is the sum of the first j + 1 words of Σ·CENTRE.
    let mut columns = columns.into_iter();
    let (mut total, mut scaled, mut window, mut carry) = (0u128, 0u128, 0u128, 0u128);
    for out in out {
        if let Some(column) = columns.next() {
            total = (total >> 64) + column;
            scaled = (scaled >> 64) + u128::from(total as u64) * u128::from(CENTRE);
            window += u128::from(scaled as u64);
        }
        carry = (carry >> 64) + window;
        *out = carry as u64;
    }
}
