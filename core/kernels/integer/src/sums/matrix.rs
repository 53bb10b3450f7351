//! A chunk for many rows: at each frequency, a product of rows × terms by terms × blocks.
//!
//! That complex product is three real ones, by Karatsuba's method: of the real *parts*, of the
//! imaginary parts, and of their sums. Rows are taken in *bands* of one vector's worth, and blocks
//! in [`Strip`]s of a few groups.

use std::ops::Range;

use bytemuck::{Zeroable, cast_slice};
use ciphermill_runtime::simd::{CACHE_LINE, Register};
use ciphermill_runtime::{Buffer, vectorized};

use super::{Sum, Tile};
use crate::Error;
use crate::ahead::Ahead;
use crate::complex::{Complex, Point};
use crate::table::matrix::{Band, Strip, WIDE, add_product, strip_len};

/// Blocks in a tile. Each read of the multipliers' spectra from memory serves this many.
const TILE_BLOCKS: usize = 24;
/// With many threads, tiles shrink so that their spectra together fit in this much memory.
const TILES_BYTES: usize = 128 << 20;
const PARTS: usize = 3;
/// Terms of a product between one fetch ahead and the next.
const STEP: usize = 32;

impl<V: Register> Sum<'_, V> {
    pub(super) fn tile_strips(&self) -> usize {
        let spectra = self.layout.chunk + self.multipliers.rows();
        let strip_bytes = spectra * self.layout.points * size_of::<Point<Strip<V>>>();
        let fitting = TILES_BYTES / self.kernels.pool.threads() / strip_bytes;
        fitting.clamp(1, TILE_BLOCKS / strip_len(V::LANES))
    }

    pub(super) fn matrix_chunk(&self, terms: Range<usize>, tiles: &[Tile]) -> Result<(), Error> {
        let pool = &self.kernels.pool;
        // Indexed by band, frequency, real or imaginary part, and term.
        let band_len = self.layout.points * 2 * odd(terms.len());
        let bands = self.multipliers.rows().div_ceil(V::LANES);
        let mut factors = Buffer::<V>::scratch(bands * band_len)?;
        pool.try_for_each(factors.chunks_exact_mut(band_len).enumerate(), |(band, factors)| {
            self.control.check()?;
            self.fill_band(terms.clone(), band, factors)
        })?;
        pool.try_for_each(tiles, |tile| self.matrix_tile(terms.clone(), &factors, tile))
    }

    /// Makes the spectra of each term's multipliers a column of a matrix.
    fn fill_band(&self, terms: Range<usize>, band: usize, matrix: &mut [V]) -> Result<(), Error> {
        let (points, stride) = (self.layout.points, odd(terms.len()));
        // Several columns at once, since memory is slow to take one line here and one there.
        let together = 2 * V::LANES;
        let mut spectra = Buffer::<Point<V>>::scratch(together * odd(points))?;
        for column in (0..terms.len()).step_by(together) {
            let count = together.min(terms.len() - column);
            let mut ahead = Ahead::pieces(&matrix[column], stride, 2 * points).slowed(3);
            for (k, spectra) in spectra.chunks_exact_mut(odd(points)).take(count).enumerate() {
                let rows = band * V::LANES..self.multipliers.rows();
                let places = rows.map(|row| (row, terms.start + column + k, 0));
                self.transform_multipliers(places, &mut spectra[..points], &mut ahead);
            }
            let spectra = &*spectra;
            vectorized!(V, {
                for (frequency, parts) in matrix.chunks_exact_mut(2 * stride).enumerate() {
                    let (re, im) = parts.split_at_mut(stride);
                    let outs = re[column..][..count].iter_mut().zip(&mut im[column..]);
                    for ((re, im), spectra) in outs.zip(spectra.chunks_exact(odd(points))) {
                        Complex { re: *re, im: *im } = spectra[frequency];
                    }
                }
            });
        }
        Ok(())
    }

    fn matrix_tile(&self, terms: Range<usize>, factors: &[V], tile: &Tile) -> Result<(), Error> {
        self.control.check()?;
        let (points, groups, count) = (self.layout.points, tile.groups.len(), terms.len());
        let rows = self.multipliers.rows().next_multiple_of(V::LANES);
        let room = |each: usize| Buffer::scratch(self.tile_strips() * WIDE * each * odd(points));
        let mut words = self.word_scratch()?;
        // Indexed by group, term and frequency.
        let mut blocks = room(count)?;
        for (index, spectra) in
            blocks.chunks_exact_mut(odd(points)).take(groups * count).enumerate()
        {
            let (term, group) = (terms.start + index % count, tile.groups.start + index / count);
            let mut ahead = Ahead::run::<V>(spectra.as_ptr_range().end, points);
            self.transform_term(term, group, &mut words, &mut spectra[..points], &mut ahead);
        }
        // Indexed by group, row and frequency.
        let mut sums = room(rows)?;
        let shape = Shape { points, count, groups, bands: rows / V::LANES };
        let mut panels = Buffer::<Strip<V>>::scratch(groups.div_ceil(WIDE) * PARTS * count)?;
        let mut added = Buffer::<V>::scratch(count)?;
        let (blocks, panels, added, sums) = (&*blocks, &mut *panels, &mut *added, &mut *sums);
        bytemuck::fill_zeroes(panels);
        for frequency in 0..points {
            vectorized!(V, gather(shape, &blocks[frequency..], panels));
            let later = blocks[frequency + 1..].as_ptr();
            vectorized!(V, multiply(shape, frequency, (factors, added), (panels, later), sums));
        }
        self.control.check()?;
        for (index, sum) in sums.chunks_exact_mut(odd(points)).take(groups * rows).enumerate() {
            if index % rows < tile.rows.len() {
                self.add_group((tile, index % rows, index / rows), &mut sum[..points], &mut words);
            }
        }
        Ok(())
    }
}

/// The sizes of a tile's product.
#[derive(Clone, Copy)]
struct Shape {
    points: usize,
    /// Of terms.
    count: usize,
    groups: usize,
    bands: usize,
}

/// An odd stride spreads a column over all the sets of a cache.
fn odd(length: usize) -> usize {
    length | 1
}

/// Sets `panels`, by strip, part and term, to the frequency that `blocks` starts with. They stay in
/// the cache while the factors stream past.
#[inline(always)]
fn gather<V: Register>(shape: Shape, blocks: &[Point<V>], panels: &mut [Strip<V>]) {
    let Shape { points, count, groups, .. } = shape;
    for group in 0..groups {
        let panel = &mut panels[group / WIDE * PARTS * count..][..PARTS * count];
        for term in 0..count {
            let Complex { re, im } = blocks[(group * count + term) * odd(points)];
            for (part, value) in [re, im, re + im].into_iter().enumerate() {
                panel[part * count + term][group % WIDE] = value;
            }
        }
    }
}

/// The sums at one frequency. Meanwhile each band fetches the next one's factors, and a share of the
/// `later` frequency of the blocks.
#[inline(always)]
fn multiply<V: Register>(
    Shape { points, count, groups, bands }: Shape,
    frequency: usize,
    (factors, added): (&[V], &mut [V]),
    (panels, later): (&[Strip<V>], *const Point<V>),
    sums: &mut [Point<V>],
) {
    let start = |band, frequency| (band * points + frequency) * 2 * odd(count);
    let steps = groups.div_ceil(WIDE) * PARTS * count.div_ceil(STEP);
    let lines = (odd(count) * size_of::<Point<V>>()).div_ceil(CACHE_LINE * steps);
    let mut blocks_ahead = Fetch {
        address: later.cast(),
        stride: odd(points) * size_of::<Point<V>>(),
        lines: (groups * count).div_ceil(bands * steps),
    };
    for band in 0..bands {
        let (re, im) = factors[start(band, frequency)..].split_at(odd(count));
        for (sum, (&re, &im)) in added.iter_mut().zip(re.iter().zip(im)) {
            *sum = re + im;
        }
        let next =
            if band + 1 < bands { start(band + 1, frequency) } else { start(0, frequency + 1) };
        let address = factors.as_ptr().wrapping_add(next).cast();
        let mut factors_ahead = Fetch { address, stride: CACHE_LINE, lines };
        let place = |group: usize, lane: usize| {
            ((group * bands + band) * V::LANES + lane) * odd(points) + frequency
        };
        for (first, panel) in (0..).step_by(WIDE).zip(panels.chunks_exact(PARTS * count)) {
            macro_rules! product {
                ($part:literal, $left:expr) => {{
                    for lane in 0..V::LANES {
                        V::prefetch(sums.as_ptr().wrapping_add(place(first + $part, lane)));
                    }
                    let (right, mut held) = (&panel[$part * count..][..count], Band::<V>::zeroed());
                    for (left, right) in $left[..count].chunks(STEP).zip(right.chunks(STEP)) {
                        factors_ahead.step::<V>();
                        blocks_ahead.step::<V>();
                        held = add_product(cast_slice(left), right, held);
                    }
                    held
                }};
            }
            let (re, im, both) = (product!(0, re), product!(1, im), product!(2, added));
            for lane in 0..V::LANES {
                for k in 0..WIDE {
                    let (re, im, both) = (re[lane][k], im[lane][k], both[lane][k]);
                    sums[place(first + k, lane)] = Complex { re: re - im, im: both - re - im };
                }
            }
        }
    }
}

/// So many evenly spaced lines of memory for each step. They need not be valid.
struct Fetch {
    address: *const u8,
    stride: usize,
    lines: usize,
}

impl Fetch {
    #[inline(always)]
    fn step<V: Register>(&mut self) {
        for _ in 0..self.lines {
            V::prefetch_far(self.address);
            self.address = self.address.wrapping_add(self.stride);
        }
    }
}
