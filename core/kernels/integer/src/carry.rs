//! From the coefficients of a product back to words.

use bytemuck::Zeroable;
use ciphermill_runtime::simd::Register;

/// 2^52: a double from here to 2^53 holds its offset in its low bits.
pub const UNIT_SPACING: f64 = (1u64 << 52) as f64;

/// So many digits or coefficients fill whole words, whatever their width.
pub const RUN: usize = 64;

/// Rounds coefficients of magnitude below 2^51 − 2^45, carries, and packs the digits, lane by lane.
///
/// AVX2 has no signed 64-bit shift, so each running total has 2^51 added. That leaves 2^(51 −
/// width) too much in the carry, which the next coefficient's bias allows for.
pub struct Packer<V: Register> {
    width: usize,
    scale: V,
    carry: V,
    word: V,
    filled: usize,
}

impl<V: Register> Packer<V> {
    /// Coefficients will be divided by `points`.
    #[inline(always)]
    pub fn new(width: usize, points: usize) -> Self {
        let (scale, carry) = (V::splat(1.0 / points as f64), V::splat_bits(1 << (51 - width)));
        Self { width, scale, carry, word: V::splat(0.0), filled: 0 }
    }

    /// The digits from here on have this width.
    #[inline(always)]
    pub fn set_width(&mut self, width: usize) {
        let change = (1u64 << (51 - width)).wrapping_sub(1 << (51 - self.width));
        (self.width, self.carry) = (width, self.carry.wrapping_add(V::splat_bits(change)));
    }

    /// Takes the next coefficient, and returns a word if it completes one.
    #[inline(always)]
    pub fn push(&mut self, coefficient: V) -> Option<V> {
        // The remainders tell the compiler that no shift passes a word.
        let (width, filled) = (self.width % 64, self.filled % 64);
        let bias = ((1u64 << 51) - (1 << (51 - width))) as f64;
        let rounded = coefficient.mul_add(self.scale, V::splat(UNIT_SPACING + bias));
        let total = rounded.xor(V::splat(UNIT_SPACING)).wrapping_add(self.carry);
        let digit = total.and(V::splat_bits((1 << width) - 1));
        self.carry = total.shift_right_each(V::splat_bits(width as u64));
        let word = self.word.or(digit.shift_left_each(V::splat_bits(filled as u64)));
        self.filled += width;
        if self.filled < 64 {
            self.word = word;
            return None;
        }
        self.filled -= 64;
        self.word = digit.shift_right_each(V::splat_bits((width - self.filled) as u64 % 64));
        Some(word)
    }

    /// The signed carry out of the last word.
    #[inline(always)]
    pub fn finish(self) -> V {
        debug_assert_eq!(self.filled, 0);
        let excess = 1u64 << (51 - self.width);
        self.carry.wrapping_add(V::splat_bits(excess.wrapping_neg()))
    }
}

/// Writes lane 0 of all the words, then lane 1 and so on, as far as `out` reaches.
#[inline(always)]
pub fn store_runs<V: Register>(words: &[V], out: &mut [u64]) {
    if out.len() < V::LANES * words.len() {
        let bits: &[u64] = bytemuck::cast_slice(words);
        for (lane, run) in out.chunks_mut(words.len()).enumerate() {
            run.iter_mut().enumerate().for_each(|(k, out)| *out = bits[k * V::LANES + lane]);
        }
        return;
    }
    for first in (0..words.len()).step_by(V::LANES) {
        // The last square may overlap the one before.
        let (first, mut square) = (first.min(words.len() - V::LANES), V::Square::zeroed());
        square.as_mut().copy_from_slice(&words[first..][..V::LANES]);
        V::transpose(square.as_mut());
        for (lane, vector) in square.as_ref().iter().enumerate() {
            vector.store_bits(&mut out[lane * words.len() + first..]);
        }
    }
}

/// Adds `addend` and a signed carry to `out`, and returns the carry out.
#[inline(always)]
pub fn add_words(out: &mut [u64], addend: impl Iterator<Item = u64>, carry: i64) -> i64 {
    let mut carry = i128::from(carry);
    for (out, word) in out.iter_mut().zip(addend) {
        carry += i128::from(*out) + i128::from(word);
        *out = carry as u64;
        carry >>= 64;
    }
    carry as i64
}

/// Adds a signed carry to `words`, and returns what is left of it above them.
#[inline(always)]
pub fn ripple(words: &mut [u64], mut carry: i64) -> i64 {
    for word in words.chunks_mut(1) {
        if carry == 0 {
            break;
        }
        carry = add_words(word, std::iter::once(0), carry);
    }
    carry
}

/// Word `index` of a little-endian integer, which continues with zeros.
#[inline(always)]
pub fn word_at(bytes: &[u8], index: usize) -> u64 {
    let rest = bytes.get(8 * index..).unwrap_or_default();
    match rest.first_chunk() {
        Some(word) => u64::from_le_bytes(*word),
        None => rest.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    }
}
