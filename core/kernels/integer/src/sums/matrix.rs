//! A chunk for many rows: at each frequency, a product of rows × terms by terms × blocks.
//!
//! Rows are taken in *bands* of one vector's worth.

use std::ops::Range;

use super::{Sum, Tile};
use crate::Error;
use crate::complex::{ComplexOps, Point, Square};
use crate::simd::{Simd, vectorized};

/// Blocks in a tile. Each read of the multipliers' spectra from memory serves this many.
pub const TILE_BLOCKS: usize = 16;

impl<S: Simd> Sum<'_, S> {
    pub(super) fn matrix_chunk(&self, terms: Range<usize>, tiles: &[Tile]) -> Result<(), Error> {
        let (memory, pool) = (&self.kernels.memory, &self.kernels.pool);
        let (rows, points) = (self.multipliers.rows(), self.layout.points);
        // Indexed by band, frequency and term.
        let band_len = points * odd(terms.len());
        let mut factors = memory.take::<Point<S>>(rows.div_ceil(S::LANES) * band_len)?;
        pool.try_for_each(factors.chunks_exact_mut(band_len).enumerate(), |(band, factors)| {
            self.control.check()?;
            let mut spectra = memory.take::<Point<S>>(points)?;
            for (index, term) in terms.clone().enumerate() {
                let places = (band * S::LANES..rows).map(|row| (row, term));
                self.transform_multipliers(places, &mut spectra);
                scatter(self.simd, &spectra, factors, index);
            }
            Ok::<_, Error>(())
        })?;
        pool.try_for_each(tiles, |tile| self.matrix_tile(terms.clone(), &factors, tile))
    }

    fn matrix_tile(
        &self,
        terms: Range<usize>,
        factors: &[Point<S>],
        tile: &Tile,
    ) -> Result<(), Error> {
        self.control.check()?;
        let (simd, memory, points) = (self.simd, &self.kernels.memory, self.layout.points);
        let (groups, count) = (tile.groups.len(), terms.len());
        let band_len = points * odd(count);
        let mut words = self.word_scratch()?;
        let mut spectra = memory.take::<Point<S>>(points)?;
        // Indexed by group, frequency and term.
        let mut blocks = memory.take::<Point<S>>(TILE_BLOCKS / S::LANES * band_len)?;
        for (group, blocks) in tile.groups.clone().zip(blocks.chunks_exact_mut(band_len)) {
            for (index, term) in terms.clone().enumerate() {
                self.transform_term(term, group, &mut words, &mut spectra);
                scatter(simd, &spectra, blocks, index);
            }
        }
        // Indexed by group, row and frequency.
        let rows = factors.len() / band_len * S::LANES;
        let mut sums = memory.take::<Point<S>>(TILE_BLOCKS / S::LANES * rows * odd(points))?;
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

/// Makes `spectra` a column of a matrix with a row for each frequency.
fn scatter<S: Simd>(simd: S, spectra: &[Point<S>], matrix: &mut [Point<S>], column: usize) {
    let stride = matrix.len() / spectra.len();
    vectorized!(simd, {
        for (frequency, point) in spectra.iter().enumerate() {
            if let Some(ahead) = matrix.get((frequency + 16) * stride + column) {
                simd.prefetch_all(std::slice::from_ref(ahead));
            }
            matrix[frequency * stride + column] = *point;
        }
    });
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
        let next = (frequency + 1).min(points - 1);
        let mut unfetched = 0..groups;
        for band in 0..bands {
            let following =
                if band + 1 < bands { start(band + 1, frequency) } else { start(0, next) };
            for group in 0..groups {
                let ahead = match (group > 0).then(|| unfetched.next()).flatten() {
                    Some(group) => &blocks[start(group, next)..],
                    None => &factors[following..],
                };
                let first = (group * bands + band) * S::LANES * odd(points) + frequency;
                for lane in 0..S::LANES {
                    simd.prefetch(&sums[first + lane * odd(points)]);
                }
                let here = &factors[start(band, frequency)..][..count];
                let square = dot(simd, here, &blocks[start(group, frequency)..], ahead);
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
    ahead: &[Point<S>],
) -> Square<S> {
    let mut sums = Square::zeros();
    for ((factor, x), ahead) in factors.iter().zip(blocks).zip(ahead) {
        simd.prefetch(ahead);
        for lane in 0..S::LANES {
            sums.set(lane, simd.c_mul_add(*x, simd.c_splat(factor.lane(lane)), sums.get(lane)));
        }
    }
    sums
}
