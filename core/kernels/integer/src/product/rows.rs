//! The row transforms of each band, and the products between them.

use ciphermill_runtime::Buffer;

use super::Product;
use crate::Error;
use crate::ahead::Ahead;
use crate::complex::{ComplexOps, Point};
use crate::shared::Shared;
use crate::simd::{Simd, vectorized};

/// Strips ahead of the one in hand whose piece of a band is fetched.
const FETCH_AHEAD: usize = 4;

/// A product's second factor.
#[derive(Clone, Copy)]
pub(super) enum Factor<'a, S: Simd> {
    /// The first factor again.
    Same,
    /// With its columns transformed.
    Strips(&'a [Point<S>]),
    /// Fully transformed.
    Bands(&'a [Point<S>]),
}

impl<S: Simd> Product<'_, S> {
    /// Completes a transform.
    pub(super) fn transform_rows(
        &self,
        strips: &[Point<S>],
        bands: &mut [Point<S>],
    ) -> Result<(), Error> {
        self.kernels.pool.try_for_each(self.bands(bands), |(band, out)| {
            self.control.check()?;
            let ahead = self.band_of(strips.as_ptr(), self.band_after(band));
            self.band_forward(band, |at| &strips[at..][..S::LANES], out, ahead);
            Ok(())
        })
    }

    /// Adds the spectrum of a product to the bands of `total`, or starts them with it.
    pub(super) fn accumulate_rows(
        &self,
        strips: &[Point<S>],
        factor: Factor<S>,
        first: bool,
        total: &mut [Point<S>],
    ) -> Result<(), Error> {
        let simd = self.simd;
        self.kernels.pool.try_for_each(self.bands(total), |(band, total)| {
            self.with_spectra(
                band,
                |at| &strips[at..][..S::LANES],
                factor,
                total,
                |x, y, total| {
                    vectorized!(simd, {
                        for ((total, x), y) in total.iter_mut().zip(&*x).zip(y) {
                            *total = if first {
                                simd.c_mul(*x, *y)
                            } else {
                                simd.c_mul_add(*x, *y, *total)
                            };
                        }
                    });
                },
            )
        })
    }

    /// Replaces `strips` by those of its product with `factor`, plus the bands of `total`.
    pub(super) fn finish_rows(
        &self,
        strips: &mut [Point<S>],
        factor: Factor<S>,
        total: Option<&[Point<S>]>,
    ) -> Result<(), Error> {
        let (simd, strips) = (self.simd, Shared::new(strips));
        self.kernels.pool.try_for_each(0..self.shape.rows / S::LANES, |band| {
            // SAFETY: a band touches only its own rows of each strip, and one piece at a time.
            let piece = |at| unsafe { strips.part(at, S::LANES) };
            let total = total.map_or(&[][..], |total| &total[band * self.shape.columns..]);
            self.with_spectra(
                band,
                |at| piece(at),
                factor,
                total,
                |x, y, total| {
                    vectorized!(simd, {
                        for (index, (x, y)) in x.iter_mut().zip(y).enumerate() {
                            *x = match total.get(index) {
                                Some(total) => simd.c_mul_add(*x, *y, *total),
                                None => simd.c_mul(*x, *y),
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
        points: &'p mut [Point<S>],
    ) -> impl Iterator<Item = (usize, &'p mut [Point<S>])> + Send + use<'p, S> {
        points.chunks_exact_mut(self.shape.columns).take(self.shape.rows / S::LANES).enumerate()
    }

    /// The band that this thread will most likely take next.
    fn band_after(&self, band: usize) -> usize {
        band + self.kernels.pool.threads()
    }

    fn band_of(&self, strips: *const Point<S>, band: usize) -> Ahead {
        let first = strips.wrapping_add(band * S::LANES);
        Ahead::pieces::<S>(first, self.strip_stride(), self.shape.columns / S::LANES)
    }

    /// Calls `work` with one band of the spectrum of each factor.
    fn with_spectra<'p, T>(
        &self,
        band: usize,
        piece: impl Fn(usize) -> &'p [Point<S>],
        factor: Factor<S>,
        extra: T,
        work: impl FnOnce(&mut [Point<S>], &[Point<S>], T),
    ) -> Result<(), Error> {
        self.control.check()?;
        let columns = self.shape.columns;
        let mut scratch = Buffer::<Point<S>>::scratch(2 * columns)?;
        let (x, y) = scratch.split_at_mut(columns);
        // The first piece of this band, counted back to the start of its strip.
        let own = piece(band * S::LANES).as_ptr().wrapping_sub(band * S::LANES);
        let mut gathered_first = own;
        if let Factor::Strips(strips) = factor {
            self.band_forward(band, |at| &strips[at..][..S::LANES], y, self.band_of(own, band));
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
        piece: impl Fn(usize) -> &'p [Point<S>],
        out: &mut [Point<S>],
        mut ahead: Ahead,
    ) {
        let (simd, stride, strips) = (self.simd, self.strip_stride(), out.len() / S::LANES);
        let (fine, coarse) = self.plan.twists::<S>(band);
        vectorized!(simd, {
            let mut strip = 0;
            for (out, coarse) in out.chunks_exact_mut(fine.len()).zip(coarse) {
                for (out, fine) in out.chunks_exact_mut(S::LANES).zip(fine.chunks_exact(S::LANES)) {
                    if strip + FETCH_AHEAD < strips {
                        simd.prefetch_all(piece((strip + FETCH_AHEAD) * stride + band * S::LANES));
                    }
                    let square = simd.c_transposed(piece(strip * stride + band * S::LANES));
                    for i in 0..S::LANES {
                        out[i] = simd.c_mul(square.get(i), simd.c_mul(*coarse, fine[i]));
                    }
                    strip += 1;
                }
            }
        });
        self.plan.across.forward(simd, out, &mut ahead);
    }

    /// Undoes [`Self::band_forward`], but for a factor of the band's length.
    fn band_backward<'p>(
        &self,
        band: usize,
        points: &mut [Point<S>],
        piece: impl Fn(usize) -> &'p mut [Point<S>],
    ) {
        let (simd, stride) = (self.simd, self.strip_stride());
        let (fine, coarse) = self.plan.twists::<S>(band);
        self.plan.across.backward(simd, points, &mut Ahead::default());
        vectorized!(simd, {
            let mut at = band * S::LANES;
            for (run, coarse) in points.chunks_exact_mut(fine.len()).zip(coarse) {
                for (run, fine) in run.chunks_exact_mut(S::LANES).zip(fine.chunks_exact(S::LANES)) {
                    for i in 0..S::LANES {
                        run[i] = simd.c_mul_conj(run[i], simd.c_mul(*coarse, fine[i]));
                    }
                    let (square, out) = (simd.c_transposed(run), piece(at));
                    for i in 0..S::LANES {
                        out[i] = square.get(i);
                    }
                    at += stride;
                }
            }
        });
    }
}
