//! The row transforms of each band, and the products between them.

use ciphermill_runtime::simd::Register;
use ciphermill_runtime::{Buffer, vectorized};

use super::Product;
use crate::Error;
use crate::ahead::Ahead;
use crate::complex::{Point, Square};
use crate::shared::Shared;

/// Strips ahead of the one in hand whose piece of a band is fetched.
const FETCH_AHEAD: usize = 4;

/// A product's second factor.
#[derive(Clone, Copy)]
pub(super) enum Factor<'a, V: Register> {
    /// The first factor again.
    Same,
    /// With its columns transformed.
    Strips(&'a [Point<V>]),
    /// Fully transformed.
    Bands(&'a [Point<V>]),
}

impl<V: Register> Product<'_, V> {
    /// Completes a transform.
    pub(super) fn transform_rows(
        &self,
        strips: &[Point<V>],
        bands: &mut [Point<V>],
    ) -> Result<(), Error> {
        self.kernels.pool.try_for_each(self.bands(bands), |(band, out)| {
            self.control.check()?;
            let ahead = self.band_of(strips.as_ptr(), self.band_after(band));
            self.band_forward(band, |at| &strips[at..][..V::LANES], out, ahead);
            Ok(())
        })
    }

    /// Adds the spectrum of a product to the bands of `total`, or starts them with it.
    pub(super) fn accumulate_rows(
        &self,
        strips: &[Point<V>],
        factor: Factor<V>,
        first: bool,
        total: &mut [Point<V>],
    ) -> Result<(), Error> {
        self.kernels.pool.try_for_each(self.bands(total), |(band, total)| {
            self.with_spectra(
                band,
                |at| &strips[at..][..V::LANES],
                factor,
                total,
                |x, y, total| {
                    vectorized!(V, {
                        for ((total, x), y) in total.iter_mut().zip(&*x).zip(y) {
                            *total = if first { *x * *y } else { x.mul_add(*y, *total) };
                        }
                    });
                },
            )
        })
    }

    /// Replaces `strips` by those of its product with `factor`, plus the bands of `total`.
    pub(super) fn finish_rows(
        &self,
        strips: &mut [Point<V>],
        factor: Factor<V>,
        total: Option<&[Point<V>]>,
    ) -> Result<(), Error> {
        let strips = Shared::new(strips);
        self.kernels.pool.try_for_each(0..self.shape.rows / V::LANES, |band| {
            // SAFETY: a band touches only its own rows of each strip, and one piece at a time.
            let piece = |at| unsafe { strips.part(at, V::LANES) };
            let total = total.map_or(&[][..], |total| &total[band * self.shape.columns..]);
            self.with_spectra(
                band,
                |at| piece(at),
                factor,
                total,
                |x, y, total| {
                    vectorized!(V, {
                        for (index, (x, y)) in x.iter_mut().zip(y).enumerate() {
                            *x = match total.get(index) {
                                Some(total) => x.mul_add(*y, *total),
                                None => *x * *y,
                            };
                        }
                    });
                    self.band_backward(band, x, piece);
                },
            )
        })
    }

    fn bands<'p>(
        &self,
        points: &'p mut [Point<V>],
    ) -> impl Iterator<Item = (usize, &'p mut [Point<V>])> + Send + use<'p, V> {
        points.chunks_exact_mut(self.shape.columns).take(self.shape.rows / V::LANES).enumerate()
    }

    /// The band that this thread will most likely take next.
    fn band_after(&self, band: usize) -> usize {
        band + self.kernels.pool.threads()
    }

    fn band_of(&self, strips: *const Point<V>, band: usize) -> Ahead {
        let first = strips.wrapping_add(band * V::LANES);
        Ahead::pieces::<V>(first, self.strip_stride(), self.shape.columns / V::LANES)
    }

    /// Calls `work` with one band of the spectrum of each factor.
    fn with_spectra<'p, T>(
        &self,
        band: usize,
        piece: impl Fn(usize) -> &'p [Point<V>],
        factor: Factor<V>,
        extra: T,
        work: impl FnOnce(&mut [Point<V>], &[Point<V>], T),
    ) -> Result<(), Error> {
        self.control.check()?;
        let columns = self.shape.columns;
        let mut scratch = Buffer::<Point<V>>::scratch(2 * columns)?;
        let (x, y) = scratch.split_at_mut(columns);
        // The first piece of this band, counted back to the start of its strip.
        let own = piece(band * V::LANES).as_ptr().wrapping_sub(band * V::LANES);
        let mut gathered_first = own;
        if let Factor::Strips(strips) = factor {
            self.band_forward(band, |at| &strips[at..][..V::LANES], y, self.band_of(own, band));
            gathered_first = strips.as_ptr();
        }
        self.band_forward(band, piece, x, self.band_of(gathered_first, self.band_after(band)));
        match factor {
            Factor::Bands(bands) => work(x, &bands[band * columns..][..columns], extra),
            Factor::Strips(_) => work(x, y, extra),
            Factor::Same => {
                y.copy_from_slice(x);
                work(x, y, extra);
            }
        }
        Ok(())
    }

    /// Gathers a band from the square pieces that start at given points, twists and transforms it.
    fn band_forward<'p>(
        &self,
        band: usize,
        piece: impl Fn(usize) -> &'p [Point<V>],
        out: &mut [Point<V>],
        mut ahead: Ahead,
    ) {
        let (stride, strips) = (self.strip_stride(), out.len() / V::LANES);
        let (fine, coarse) = self.plan.twists::<V>(band);
        vectorized!(V, {
            let mut strip = 0;
            for (out, coarse) in out.chunks_exact_mut(fine.len()).zip(coarse) {
                for (out, fine) in out.chunks_exact_mut(V::LANES).zip(fine.chunks_exact(V::LANES)) {
                    if strip + FETCH_AHEAD < strips {
                        V::prefetch_all(piece((strip + FETCH_AHEAD) * stride + band * V::LANES));
                    }
                    let square = Square::transposed(piece(strip * stride + band * V::LANES));
                    for i in 0..V::LANES {
                        out[i] = square.get(i) * (*coarse * fine[i]);
                    }
                    strip += 1;
                }
            }
        });
        self.plan.across.forward(out, &mut ahead);
    }

    /// Undoes [`Self::band_forward`], but for a factor of the band's length.
    fn band_backward<'p>(
        &self,
        band: usize,
        points: &mut [Point<V>],
        piece: impl Fn(usize) -> &'p mut [Point<V>],
    ) {
        let stride = self.strip_stride();
        let (fine, coarse) = self.plan.twists::<V>(band);
        self.plan.across.backward(points, &mut Ahead::default());
        vectorized!(V, {
            let mut at = band * V::LANES;
            for (run, coarse) in points.chunks_exact_mut(fine.len()).zip(coarse) {
                for (run, fine) in run.chunks_exact_mut(V::LANES).zip(fine.chunks_exact(V::LANES)) {
                    for i in 0..V::LANES {
                        run[i] = run[i].mul_conj(*coarse * fine[i]);
                    }
                    let (square, out) = (Square::transposed(run), piece(at));
                    for i in 0..V::LANES {
                        out[i] = square.get(i);
                    }
                    at += stride;
                }
            }
        });
    }
}
