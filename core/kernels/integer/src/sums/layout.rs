//! How a sum is cut into digits, blocks and chunks.

use super::stream;
use crate::carry::RUN;
use crate::table::matrix::strip_len;
use crate::{fft, rounding};

/// The longest multiplier. At this length the worst-case bound still allows one term a chunk.
pub const MAX_MULTIPLIER_BYTES: usize = 8192;
/// More terms in a chunk would push its spectra out of the cache.
const MAX_CHUNK: usize = 96;

/// How numbers are cut into digits. A multiplier's digit may be cut again, into *pieces*, each of
/// which has a sum of its own.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Cut {
    /// Short enough that no input can round wrongly.
    Safe,
    /// For random digits and many rows, where the products set the pace.
    Matrix,
    /// For random digits and few rows, where the terms' transforms do.
    Stream,
}

impl Cut {
    /// The bits of each piece, from the lowest. The first is the widest.
    #[inline(always)]
    pub const fn pieces(self) -> &'static [usize] {
        match self {
            Self::Safe => &[16],
            Self::Matrix => &[21],
            Self::Stream => &[11, 11, 10],
        }
    }

    #[inline(always)]
    pub fn digit_bits(self) -> usize {
        self.pieces().iter().sum()
    }

    /// The fewest words that are also whole digits.
    pub fn period(self) -> usize {
        self.digit_bits() >> self.digit_bits().trailing_zeros()
    }

    /// Signed digits need one bit more than the number has.
    pub fn multiplier_digits(self, bytes: usize) -> usize {
        8 * bytes / self.digit_bits() + 1
    }
}

/// A block is 2n digits of a term. Its first `overlap` words repeat the block before, and the
/// wrap-around spoils only their share of the product (overlap-save).
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    pub cut: Cut,
    /// n.
    pub points: usize,
    pub overlap: usize,
    /// The most terms that may be summed before transforming back.
    pub chunk: usize,
}

/// The sizes of a sum.
#[derive(Clone, Copy)]
pub struct Sizes {
    pub multiplier_bytes: usize,
    /// Of each row's result.
    pub words: usize,
    pub rows: usize,
    pub lanes: usize,
}

impl Layout {
    /// The cheapest layout for random digits.
    pub fn quick(sizes: Sizes) -> Self {
        Self::new(Cut::Stream, stream::POINTS, sizes.multiplier_bytes)
            .filter(|layout| {
                sizes.rows <= stream::MAX_ROWS && layout.stride() >= 2 * layout.overlap
            })
            .unwrap_or_else(|| Self::cheapest(Cut::Matrix, sizes))
    }

    /// The cheapest layout that is exact for every input.
    pub fn safe(sizes: Sizes) -> Self {
        Self::cheapest(Cut::Safe, sizes)
    }

    fn cheapest(cut: Cut, sizes: Sizes) -> Self {
        assert!(sizes.multiplier_bytes <= MAX_MULTIPLIER_BYTES);
        fft::sizes(6, 14)
            .filter(|points| points.is_multiple_of(RUN))
            .filter_map(|points| Self::new(cut, points, sizes.multiplier_bytes))
            .min_by_key(|layout| layout.cost(sizes) as u64)
            .expect("the longest multiplier has a layout")
    }

    fn new(cut: Cut, points: usize, multiplier_bytes: usize) -> Option<Self> {
        let (digits, bits) = (cut.multiplier_digits(multiplier_bytes), cut.digit_bits());
        let overlap = ((digits - 1) * bits).div_ceil(64).next_multiple_of(2 * cut.period());
        let deviation = |terms, together| {
            rounding::deviation(points, bits + cut.pieces()[0], digits, (terms, together))
        };
        let rounds_well = |&terms: &usize| match cut {
            Cut::Safe => {
                let transforms = 3.0 * fft::error(points);
                rounding::bound(transforms, bits, (2 * points, digits), terms) < rounding::LIMIT
            }
            Cut::Matrix => deviation(terms, terms) < rounding::MAX_DEVIATION,
            Cut::Stream => deviation(terms, stream::TOGETHER) < rounding::MAX_DEVIATION,
        };
        let chunk = (1..=MAX_CHUNK).take_while(rounds_well).last()?;
        Some(Self { cut, points, overlap, chunk }).filter(|layout| layout.block_words() > overlap)
    }

    pub fn block_words(self) -> usize {
        2 * self.points * self.cut.digit_bits() / 64
    }

    /// The words of the sum that one block yields.
    pub fn stride(self) -> usize {
        self.block_words() - self.overlap
    }

    /// The time of one term, in passes over one point.
    fn cost(self, Sizes { words, rows, lanes, .. }: Sizes) -> f64 {
        let blocks = words.div_ceil(self.stride()).next_multiple_of(strip_len(lanes)) as f64;
        let transform = fft::radices(self.points).count() as f64 + 3.0;
        let rows = rows as f64;
        let per_block = transform + rows * (1.0 + 1.5 * transform / self.chunk as f64);
        // Scratch memory grows with the blocks, so longer ones must gain more than a few percent.
        let surcharge = 1.0 + self.points as f64 / 8192.0;
        self.points as f64 * (blocks * per_block + rows * transform) * surcharge
    }
}
