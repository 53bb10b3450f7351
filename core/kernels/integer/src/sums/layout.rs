//! How a sum is cut into blocks and chunks.

use ciphermill_runtime::simd::MAX_LANES;

use super::stream;
use crate::{fft, rounding};

pub const DIGIT_BITS: usize = 16;
pub const DIGITS_PER_WORD: usize = 64 / DIGIT_BITS;
/// The longest multiplier. At this length the rounding bound still allows one term a chunk.
pub const MAX_MULTIPLIER_BYTES: usize = 8192;
/// More terms in a chunk would push its spectra out of the cache.
const MAX_CHUNK: usize = 96;

/// A block is 2n digits of a term. Its first `overlap` words repeat the block before, and the
/// wrap-around spoils only their share of the product (overlap-save).
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    /// n.
    pub points: usize,
    pub overlap: usize,
    /// The most terms that may be summed before transforming back.
    pub chunk: usize,
    pub is_streamed: bool,
}

impl Layout {
    /// The cheapest layout for `rows` sums of `words` words, `lanes` blocks at a time.
    pub fn choose(multiplier_bytes: usize, words: usize, rows: usize, lanes: usize) -> Self {
        assert!(multiplier_bytes <= MAX_MULTIPLIER_BYTES);
        let digits = multiplier_digits(multiplier_bytes);
        let overlap = (digits - 1).div_ceil(DIGITS_PER_WORD).next_multiple_of(2);
        let with = |points, is_streamed| {
            let of_terms = if is_streamed { 3.0 * rounding::pass(8) } else { fft::error(points) };
            let transforms = of_terms + 2.0 * fft::error(points);
            let exact = |&terms: &usize| {
                rounding::bound(transforms, DIGIT_BITS, (2 * points, digits), terms)
                    < rounding::LIMIT
            };
            let chunk = (1..=MAX_CHUNK).take_while(exact).last()?;
            Some(Self { points, overlap, chunk, is_streamed })
        };
        let suits = |layout: &Self| rows <= stream::MAX_ROWS && layout.block_words() >= 3 * overlap;
        if let Some(layout) = with(stream::POINTS, true).filter(suits) {
            return layout;
        }
        fft::sizes(6, 14)
            .filter(|points| points.is_multiple_of(DIGITS_PER_WORD * MAX_LANES))
            .filter_map(|points| with(points, false))
            .filter(|layout| layout.block_words() > overlap)
            .min_by_key(|layout| layout.cost(words, rows, lanes) as u64)
            .expect("the longest multiplier has a layout")
    }

    pub fn block_words(self) -> usize {
        2 * self.points / DIGITS_PER_WORD
    }

    /// The words of the sum that one block yields.
    pub fn stride(self) -> usize {
        self.block_words() - self.overlap
    }

    /// The time of one term, in passes over one point.
    fn cost(self, words: usize, rows: usize, lanes: usize) -> f64 {
        let blocks = words.div_ceil(self.stride()).next_multiple_of(lanes) as f64;
        let transform = fft::radices(self.points).count() as f64 + 3.0;
        let rows = rows as f64;
        let per_block = transform + rows * (1.0 + 1.5 * transform / self.chunk as f64);
        self.points as f64 * (blocks * per_block + rows * transform)
    }
}

/// Signed digits need one bit more than the number has.
pub fn multiplier_digits(bytes: usize) -> usize {
    8 * bytes / DIGIT_BITS + 1
}
