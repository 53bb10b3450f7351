//! A chunk for many rows: at each frequency, a product of rows × terms by terms × blocks.
//!
//! Rows are taken in *bands* of one vector's worth.

use std::ops::Range;

use ciphermill_runtime::Buffer;

use super::{Sum, Tile};
use crate::Error;
use crate::ahead::Ahead;
use crate::complex::{ComplexOps, Point, Square};
use crate::simd::{Simd, vectorized};

/// Blocks in a tile. Each read of the multipliers' spectra from memory serves this many.
const TILE_BLOCKS: usize = 16;
/// With many threads, tiles shrink so that their spectra together fit in this much memory.
const TILES_BYTES: usize = 128 << 20;
/// Terms of a dot product for each point that it fetches ahead.
const SHARES: usize = 4;

impl<S: Simd> Sum<'_, S> {
    pub(super) fn tile_groups(&self) -> usize {
        let spectra = self.layout.chunk + self.multipliers.rows();
        let group_bytes = spectra * self.layout.points * size_of::<Point<S>>();
        (TILES_BYTES / self.kernels.pool.threads() / group_bytes).clamp(1, TILE_BLOCKS / S::LANES)
    }

    pub(super) fn matrix_chunk(&self, terms: Range<usize>, tiles: &[Tile]) -> Result<(), Error> {
        let pool = &self.kernels.pool;
        let (rows, points) = (self.multipliers.rows(), self.layout.points);
        // Indexed by band, frequency and term.
        let band_len = points * odd(terms.len());
        let mut factors = Buffer::<Point<S>>::scratch(rows.div_ceil(S::LANES) * band_len)?;
        pool.try_for_each(factors.chunks_exact_mut(band_len).enumerate(), |(band, factors)| {
            self.control.check()?;
            self.fill_matrix(terms.clone(), factors, |term, spectra, ahead| {
                let places = (band * S::LANES..rows).map(|row| (row, term));
                self.transform_multipliers(places, spectra, ahead);
            })
        })?;
        pool.try_for_each(tiles, |tile| self.matrix_tile(terms.clone(), &factors, tile))
    }

    /// Makes each term's spectra a column of a matrix with a row for each frequency.
    fn fill_matrix(
        &self,
        terms: Range<usize>,
        matrix: &mut [Point<S>],
        mut transform: impl FnMut(usize, &mut [Point<S>], &mut Ahead),
    ) -> Result<(), Error> {
        let (points, stride) = (self.layout.points, odd(terms.len()));
        let mut spectra = Buffer::<Point<S>>::scratch(S::LANES * odd(points))?;
        // Several columns at once, since memory is slow to take one line here and one there.
        for column in (0..terms.len()).step_by(S::LANES) {
            let count = S::LANES.min(terms.len() - column);
            let mut ahead = Ahead::pieces::<S>(&matrix[column], stride, points).slowed(3);
            for (k, spectra) in spectra.chunks_exact_mut(odd(points)).take(count).enumerate() {
                transform(terms.start + column + k, &mut spectra[..points], &mut ahead);
            }
            let spectra = &*spectra;
            vectorized!(self.simd, {
                for (frequency, row) in matrix.chunks_exact_mut(stride).enumerate() {
                    for (k, point) in row[column..][..count].iter_mut().enumerate() {
                        *point = spectra[k * odd(points) + frequency];
                    }
                }
            });
        }
        Ok(())
    }

    fn matrix_tile(
        &self,
        terms: Range<usize>,
        factors: &[Point<S>],
        tile: &Tile,
    ) -> Result<(), Error> {
        self.control.check()?;
        let (simd, points) = (self.simd, self.layout.points);
        let (groups, count) = (tile.groups.len(), terms.len());
        let band_len = points * odd(count);
        let mut words = self.word_scratch()?;
        // Indexed by group, frequency and term.
        let mut blocks = Buffer::<Point<S>>::scratch(self.tile_groups() * band_len)?;
        for (group, blocks) in tile.groups.clone().zip(blocks.chunks_exact_mut(band_len)) {
            self.fill_matrix(terms.clone(), blocks, |term, spectra, ahead| {
                self.transform_term(term, group, &mut words, spectra, ahead);
            })?;
        }
        // Indexed by group, row and frequency.
        let rows = factors.len() / band_len * S::LANES;
        let mut sums = Buffer::<Point<S>>::scratch(self.tile_groups() * rows * odd(points))?;
        let blocks = &blocks[..groups * band_len];
        vectorized!(simd, multiply(simd, (points, count), factors, blocks, &mut sums));
        self.control.check()?;
        for (index, sum) in sums.chunks_exact_mut(odd(points)).take(groups * rows).enumerate() {
            if index % rows < tile.rows.len() {
                self.add_group((tile, index % rows, index / rows), &mut sum[..points], &mut words);
            }
        }
        Ok(())
    }
}

/// An odd stride spreads a column over all the sets of a cache.
fn odd(length: usize) -> usize {
    length | 1
}

/// One frequency at a time, so that its blocks stay in the cache while the factors stream past.
#[inline(always)]
fn multiply<S: Simd>(
    simd: S,
    (points, count): (usize, usize),
    factors: &[Point<S>],
    blocks: &[Point<S>],
    sums: &mut [Point<S>],
) {
    let band_len = points * odd(count);
    let (bands, groups) = (factors.len() / band_len, blocks.len() / band_len);
    let start = |part: usize, frequency: usize| part * band_len + frequency * odd(count);
    for frequency in 0..points {
        for band in 0..bands {
            let following =
                if band + 1 < bands { start(band + 1, frequency) } else { start(0, frequency + 1) };
            for group in 0..groups {
                // Each dot fetches a share of the next band's factors and the next blocks.
                let turn = band * groups + group;
                let next_blocks = start((turn / SHARES).min(groups - 1), frequency + 1);
                let ahead = [
                    factors.as_ptr().wrapping_add(following + group % SHARES * count / SHARES),
                    blocks.as_ptr().wrapping_add(next_blocks + turn % SHARES * count / SHARES),
                ];
                let first = (group * bands + band) * S::LANES * odd(points) + frequency;
                for lane in 0..S::LANES {
                    simd.prefetch(&sums[first + lane * odd(points)]);
                }
                let here = &factors[start(band, frequency)..][..count];
                let square = dot(simd, here, &blocks[start(group, frequency)..][..count], ahead);
                for lane in 0..S::LANES {
                    sums[first + lane * odd(points)] = square.get(lane);
                }
            }
        }
    }
}

/// For each lane l of the factors, Σ_t factors[t][l]·blocks[t], in registers. Fetches `ahead`.
#[inline(always)]
fn dot<S: Simd>(
    simd: S,
    factors: &[Point<S>],
    blocks: &[Point<S>],
    ahead: [*const Point<S>; 2],
) -> Square<S> {
    let mut sums = Square::zeros();
    let (factors, blocks) = (factors.as_chunks::<SHARES>(), blocks.as_chunks::<SHARES>());
    for (step, (factors, blocks)) in factors.0.iter().zip(blocks.0).enumerate() {
        for ahead in ahead {
            simd.prefetch_far(ahead.wrapping_add(step).addr());
        }
        add_products(simd, factors, blocks, &mut sums);
    }
    add_products(simd, factors.1, blocks.1, &mut sums);
    sums
}

#[inline(always)]
fn add_products<S: Simd>(simd: S, factors: &[Point<S>], blocks: &[Point<S>], sums: &mut Square<S>) {
    for (factor, x) in factors.iter().zip(blocks) {
        for lane in 0..S::LANES {
            sums.set(lane, simd.c_mul_add(*x, simd.c_splat(factor.lane(lane)), sums.get(lane)));
        }
    }
}
