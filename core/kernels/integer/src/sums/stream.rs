//! A chunk for one or two rows. Each term's spectra are used at once, from the cache.

use std::ops::Range;

use bytemuck::Zeroable;
use ciphermill_runtime::simd::Register;
use ciphermill_runtime::{Buffer, vectorized};

use super::{Sum, Tile};
use crate::Error;
use crate::ahead::Ahead;
use crate::complex::{Complex, Point};

impl<V: Register> Sum<'_, V> {
    pub(super) fn stream_chunk(&self, terms: Range<usize>, tiles: &[Tile]) -> Result<(), Error> {
        let points = self.layout.points;
        let rows = self.multipliers.rows();
        // Indexed by term, row and frequency.
        let mut factors = Buffer::<Complex<f64>>::scratch(terms.len() * rows * points)?;
        let mut spectra = Buffer::<Point<V>>::scratch(points)?;
        let mut places = terms.clone().flat_map(|term| (0..rows).map(move |row| (row, term)));
        for factors in factors.chunks_mut(V::LANES * points) {
            self.transform_multipliers(places.by_ref(), &mut spectra, &mut Ahead::default());
            for (lane, factor) in factors.chunks_exact_mut(points).enumerate() {
                factor.iter_mut().zip(&*spectra).for_each(|(out, point)| *out = point.lane(lane));
            }
        }
        drop(spectra);
        self.kernels
            .pool
            .try_for_each(tiles, |tile| self.stream_tile(terms.clone(), &factors, tile))
    }

    fn stream_tile(
        &self,
        terms: Range<usize>,
        factors: &[Complex<f64>],
        tile: &Tile,
    ) -> Result<(), Error> {
        self.control.check()?;
        let points = self.layout.points;
        let mut scratch = Buffer::<Point<V>>::scratch((1 + tile.rows.len()) * points)?;
        let (spectra, sums) = scratch.split_at_mut(points);
        let mut words = self.word_scratch()?;
        sums.fill(Zeroable::zeroed());
        for (term, factors) in terms.zip(factors.chunks_exact(sums.len())) {
            self.transform_term(
                term,
                tile.groups.start,
                &mut words,
                spectra,
                &mut Ahead::default(),
            );
            for (sum, factor) in sums.chunks_exact_mut(points).zip(factors.chunks_exact(points)) {
                vectorized!(V, {
                    for ((sum, x), b) in sum.iter_mut().zip(&*spectra).zip(factor) {
                        *sum = x.mul_add(Point::<V>::splat(*b), *sum);
                    }
                });
            }
        }
        for (row, sum) in sums.chunks_exact_mut(points).enumerate() {
            self.add_group((tile, row, 0), sum, &mut words);
        }
        Ok(())
    }
}
