//! A chunk for many rows: at each frequency, a product of rows × terms by terms × blocks.
//!
//! Rows are taken in *bands* of one vector's worth.

use std::ops::Range;

use ciphermill_runtime::simd::Register;
use ciphermill_runtime::{Buffer, vectorized};

use super::{Sum, Tile};
use crate::Error;
use crate::ahead::Ahead;
use crate::complex::{Point, Square};

/// Blocks in a tile. Each read of the multipliers' spectra from memory serves this many.
const TILE_BLOCKS: usize = 16;
/// With many threads, tiles shrink so that their spectra together fit in this much memory.
const TILES_BYTES: usize = 128 << 20;
/// Terms of a dot product for each point that it fetches ahead.
const SHARES: usize = 4;

impl<V: Register> Sum<'_, V> {
    pub(super) fn tile_groups(&self) -> usize {
        let spectra = self.layout.chunk + self.multipliers.rows();
        let group_bytes = spectra * self.layout.points * size_of::<Point<V>>();
        (TILES_BYTES / self.kernels.pool.threads() / group_bytes).clamp(1, TILE_BLOCKS / V::LANES)
    }

    pub(super) fn matrix_chunk(&self, terms: Range<usize>, tiles: &[Tile]) -> Result<(), Error> {
        let pool = &self.kernels.pool;
        let (rows, points) = (self.multipliers.rows(), self.layout.points);
        // Indexed by band, frequency and term.
        let band_len = points * odd(terms.len());
        let mut factors = Buffer::<Point<V>>::scratch(rows.div_ceil(V::LANES) * band_len)?;
        pool.try_for_each(factors.chunks_exact_mut(band_len).enumerate(), |(band, factors)| {
            self.control.check()?;
            self.fill_matrix(terms.clone(), factors, |term, spectra, ahead| {
                let places = (band * V::LANES..rows).map(|row| (row, term));
                self.transform_multipliers(places, spectra, ahead);
            })
        })?;
        pool.try_for_each(tiles, |tile| self.matrix_tile(terms.clone(), &factors, tile))
    }

    /// Makes each term's spectra a column of a matrix with a row for each frequency.
    fn fill_matrix(
        &self,
        terms: Range<usize>,
        matrix: &mut [Point<V>],
        mut transform: impl FnMut(usize, &mut [Point<V>], &mut Ahead),
    ) -> Result<(), Error> {
        let (points, stride) = (self.layout.points, odd(terms.len()));
        let mut spectra = Buffer::<Point<V>>::scratch(V::LANES * odd(points))?;
        // Several columns at once, since memory is slow to take one line here and one there.
        for column in (0..terms.len()).step_by(V::LANES) {
            let count = V::LANES.min(terms.len() - column);
            let mut ahead = Ahead::pieces::<V>(&matrix[column], stride, points).slowed(3);
            for (k, spectra) in spectra.chunks_exact_mut(odd(points)).take(count).enumerate() {
                transform(terms.start + column + k, &mut spectra[..points], &mut ahead);
            }
            let spectra = &*spectra;
            vectorized!(V, {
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
        factors: &[Point<V>],
        tile: &Tile,
    ) -> Result<(), Error> {
        self.control.check()?;
        let points = self.layout.points;
        let (groups, count) = (tile.groups.len(), terms.len());
        let band_len = points * odd(count);
        let mut words = self.word_scratch()?;
        // Indexed by group, frequency and term.
        let mut blocks = Buffer::<Point<V>>::scratch(self.tile_groups() * band_len)?;
        for (group, blocks) in tile.groups.clone().zip(blocks.chunks_exact_mut(band_len)) {
            self.fill_matrix(terms.clone(), blocks, |term, spectra, ahead| {
                self.transform_term(term, group, &mut words, spectra, ahead);
            })?;
        }
        // Indexed by group, row and frequency.
        let rows = factors.len() / band_len * V::LANES;
        let mut sums = Buffer::<Point<V>>::scratch(self.tile_groups() * rows * odd(points))?;
        let blocks = &blocks[..groups * band_len];
        vectorized!(V, multiply((points, count), factors, blocks, &mut sums));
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
fn multiply<V: Register>(
    (points, count): (usize, usize),
    factors: &[Point<V>],
    blocks: &[Point<V>],
    sums: &mut [Point<V>],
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
                let first = (group * bands + band) * V::LANES * odd(points) + frequency;
                for lane in 0..V::LANES {
                    V::prefetch(&sums[first + lane * odd(points)]);
                }
                let here = &factors[start(band, frequency)..][..count];
                let square = dot(here, &blocks[start(group, frequency)..][..count], ahead);
                for lane in 0..V::LANES {
                    sums[first + lane * odd(points)] = square.get(lane);
                }
            }
        }
    }
}

/// For each lane l of the factors, Σ_t factors[t][l]·blocks[t], in registers. Fetches `ahead`.
#[inline(always)]
fn dot<V: Register>(
    factors: &[Point<V>],
    blocks: &[Point<V>],
    ahead: [*const Point<V>; 2],
) -> Square<V> {
    let mut sums = Square::zeros();
    let (factors, blocks) = (factors.as_chunks::<SHARES>(), blocks.as_chunks::<SHARES>());
    for (step, (factors, blocks)) in factors.0.iter().zip(blocks.0).enumerate() {
        for ahead in ahead {
            V::prefetch_far(ahead.wrapping_add(step));
        }
        add_products(factors, blocks, &mut sums);
    }
    add_products(factors.1, blocks.1, &mut sums);
    sums
}

#[inline(always)]
fn add_products<V: Register>(factors: &[Point<V>], blocks: &[Point<V>], sums: &mut Square<V>) {
    for (factor, x) in factors.iter().zip(blocks) {
        for lane in 0..V::LANES {
            sums.set(lane, x.mul_add(Point::<V>::splat(factor.lane(lane)), sums.get(lane)));
        }
    }
}
