//! A chunk for many rows: at each frequency, a product of rows × terms by terms × blocks.
//!
//! Rows are taken in *bands* of one vector's worth.

use std::ops::Range;

use bytemuck::Zeroable;

use super::{Sum, Tile};
use crate::Error;
use crate::complex::{Complex, ComplexOps, Point};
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
        // Indexed by group, row of the band, and frequency.
        let mut sums = memory.take::<Point<S>>(TILE_BLOCKS * odd(points))?;
        for (band, factors) in factors.chunks_exact(band_len).enumerate() {
            self.control.check()?;
            let blocks = &blocks[..groups * band_len];
            vectorized!(simd, multiply(simd, count, factors, blocks, &mut sums));
            for (index, sum) in sums.chunks_exact_mut(odd(points)).enumerate() {
                let (group, row) = (index / S::LANES, band * S::LANES + index % S::LANES);
                if group < groups && row < tile.rows.len() {
                    self.add_group((tile, row, group), &mut sum[..points], &mut words);
                }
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
    vectorized!(simd, {
        for (row, point) in matrix.chunks_exact_mut(matrix.len() / spectra.len()).zip(spectra) {
            row[column] = *point;
        }
    });
}

#[inline(always)]
fn multiply<S: Simd>(
    simd: S,
    count: usize,
    factors: &[Point<S>],
    blocks: &[Point<S>],
    sums: &mut [Point<S>],
) {
    let points = factors.len() / odd(count);
    for (frequency, factors_here) in factors.chunks_exact(odd(count)).enumerate() {
        for (group, blocks) in blocks.chunks_exact(factors.len()).enumerate() {
            let (re, im) = dot(simd, &factors_here[..count], &blocks[frequency * odd(count)..]);
            for lane in 0..S::LANES {
                sums[(group * S::LANES + lane) * odd(points) + frequency] =
                    Complex { re: re.as_ref()[lane], im: im.as_ref()[lane] };
            }
        }
    }
}

/// For each lane l of the factors, Σ_t factors[t][l]·blocks[t], in registers.
#[inline(always)]
fn dot<S: Simd>(simd: S, factors: &[Point<S>], blocks: &[Point<S>]) -> (S::Square, S::Square) {
    let (mut re, mut im) = (S::Square::zeroed(), S::Square::zeroed());
    for (factor, x) in factors.iter().zip(blocks) {
        for lane in 0..S::LANES {
            let sum = Complex { re: re.as_ref()[lane], im: im.as_ref()[lane] };
            let sum = simd.c_mul_add(*x, simd.c_splat(factor.lane(lane)), sum);
            (re.as_mut()[lane], im.as_mut()[lane]) = (sum.re, sum.im);
        }
    }
    (re, im)
}
