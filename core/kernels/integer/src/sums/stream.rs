//! A chunk for one or two rows. Each term's spectra are used at once, from the cache.
//!
//! A spectrum is larger than the first-level cache, so it crosses the second only once. The two
//! outer passes go from a term's words to eight *branches*. Then a branch takes its other passes in
//! the first-level cache, and the last of them adds its products to the sums.

use std::ops::Range;

use bytemuck::Zeroable;
use ciphermill_runtime::simd::Register;
use ciphermill_runtime::{Buffer, vectorized};

use super::digits::{digit, read_square};
use super::layout::DIGITS_PER_WORD;
use super::{Sum, Tile};
use crate::Error;
use crate::ahead::Ahead;
use crate::complex::{Complex, Point};
use crate::fft::{Fft, forward_four, splat_roots};

const BRANCHES: usize = 8;
/// Terms that are added to one branch of the sums while it is in the first-level cache.
const TOGETHER: usize = 3;
/// Points by which a branch is fetched ahead of its use.
const FETCH_AHEAD: usize = 2;

/// The sizes whose passes have the radices 2, 4, 4 … 4, and whose branches fill whole squares.
pub const SIZES: [usize; 3] = [512, 2048, 8192];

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
        let (points, rows, fft) = (self.layout.points, tile.rows.len(), &self.fft);
        // A spare point after each branch spreads the eight over the sets of a cache.
        let (len, stride) = (points / BRANCHES, self.layout.stride());
        let spread = BRANCHES * (len + 1);
        let mut scratch = Buffer::<Point<V>>::scratch(len + rows * points + TOGETHER * spread)?;
        let (branch, rest) = scratch.split_at_mut(len);
        let (sums, branches) = rest.split_at_mut(rows * points);
        let mut words = self.word_scratch()?;
        let words = &mut *words;
        sums.fill(Zeroable::zeroed());
        for (first, factors) in terms.step_by(TOGETHER).zip(factors.chunks(TOGETHER * sums.len())) {
            let factors = factors.chunks_exact(sums.len());
            for (term, out) in (first..).zip(branches.chunks_exact_mut(spread).take(factors.len()))
            {
                self.read_term(term, tile.groups.start, words);
                match len {
                    64 => vectorized!(V, outer_passes(fft, 64, stride, words, out)),
                    _ => vectorized!(V, outer_passes(fft, len, stride, words, out)),
                }
            }
            for index in 0..BRANCHES {
                for (term, factors) in factors.clone().enumerate() {
                    let from = &branches[term * spread + index * (len + 1)..];
                    let into = Products { factors, sums };
                    match len {
                        64 => vectorized!(V, inner_passes(fft, (index, 64), from, branch, into)),
                        _ => vectorized!(V, inner_passes(fft, (index, len), from, branch, into)),
                    }
                }
            }
        }
        for (row, sum) in sums.chunks_exact_mut(points).enumerate() {
            self.add_group((tile, row, 0), sum, words);
        }
        Ok(())
    }
}

/// From a block in each lane, as `read_blocks` takes them, to branches of `len` points.
#[inline(always)]
fn outer_passes<V: Register>(
    fft: &Fft,
    len: usize,
    stride: usize,
    words: &[u64],
    out: &mut [Point<V>],
) {
    let out = &mut out[..BRANCHES * (len + 1)];
    let (root, halves) = (Point::<V>::splat(fft.roots(0)[0][0]), &fft.roots(1)[..2]);
    let part_words = len / DIGITS_PER_WORD;
    // The real parts of the eight inputs of some butterflies, and then their imaginary parts.
    let mut squares = [V::Square::zeroed(); 2 * BRANCHES];
    for step in 0..part_words / V::LANES {
        for (part, square) in squares.iter_mut().enumerate() {
            *square = read_square::<V>(stride, &words[part * part_words + step * V::LANES..]);
        }
        for word in 0..V::LANES {
            for place in 0..DIGITS_PER_WORD {
                let at = (step * V::LANES + word) * DIGITS_PER_WORD + place;
                let mut a = [root; BRANCHES];
                for k in 0..BRANCHES {
                    let (re, im) = (squares[k].as_ref(), squares[BRANCHES + k].as_ref());
                    a[k] = Complex { re: digit(re[word], place), im: digit(im[word], place) };
                }
                for k in 0..4 {
                    let scaled = a[4 + k] * root;
                    (a[k], a[4 + k]) = (a[k] + scaled, a[k] - scaled);
                }
                for (half, a) in a.as_chunks().0.iter().enumerate() {
                    let points = forward_four(&splat_roots(&halves[half]), *a);
                    for k in 0..4 {
                        let out = &mut out[(4 * half + k) * (len + 1) + at];
                        fetch::<V>((&raw const *out).wrapping_add(FETCH_AHEAD));
                        *out = points[k];
                    }
                }
            }
        }
    }
}

/// One term's multipliers, and the sums. Both are indexed by row and frequency.
struct Products<'a, V> {
    factors: &'a [Complex<f64>],
    sums: &'a mut [Point<V>],
}

/// Finishes the transform of the branch at `from`, in `branch`, and adds its products to the sums.
#[inline(always)]
fn inner_passes<V: Register>(
    fft: &Fft,
    (index, len): (usize, usize),
    from: &[Point<V>],
    branch: &mut [Point<V>],
    Products { factors, sums }: Products<V>,
) {
    let (from, branch) = (&from[..len], &mut branch[..len]);
    let (roots, quarter) = (splat_roots(&fft.roots(2)[index]), len / 4);
    for j in 0..quarter {
        let points = forward_four(&roots, four(from, j, quarter));
        for k in 0..4 {
            branch[j + k * quarter] = points[k];
        }
    }
    let (mut pass, mut span) = (3, quarter);
    while span > 4 {
        let roots = &fft.roots(pass)[index * (len / span)..];
        for (node, roots) in branch.chunks_exact_mut(span).zip(roots) {
            let roots = splat_roots(roots);
            for j in 0..span / 4 {
                let points = forward_four(&roots, four(node, j, span / 4));
                for k in 0..4 {
                    node[j + k * (span / 4)] = points[k];
                }
            }
        }
        (pass, span) = (pass + 1, span / 4);
    }
    let roots = &fft.roots(pass)[index * quarter..][..quarter];
    let rows = sums.chunks_exact_mut(BRANCHES * len).zip(factors.chunks_exact(BRANCHES * len));
    // A second row repeats the last pass, which costs less than storing its points.
    for (sums, factors) in rows {
        let sums = sums[index * len..][..len].as_chunks_mut::<4>().0;
        let factors = factors[index * len..][..len].as_chunks::<4>().0;
        let nodes = branch.as_chunks().0.iter().zip(roots);
        for ((sums, factors), (node, roots)) in sums.iter_mut().zip(factors).zip(nodes) {
            let points = forward_four(&splat_roots(roots), *node);
            for k in 0..4 {
                sums[k] = points[k].mul_add(Point::<V>::splat(factors[k]), sums[k]);
            }
        }
    }
}

#[inline(always)]
fn four<V: Register>(points: &[Point<V>], first: usize, step: usize) -> [Point<V>; 4] {
    [points[first], points[first + step], points[first + 2 * step], points[first + 3 * step]]
}

#[inline(always)]
fn fetch<V: Register>(point: *const Point<V>) {
    V::prefetch(point);
    if size_of::<V>() == ciphermill_runtime::simd::CACHE_LINE {
        V::prefetch(point.wrapping_byte_add(size_of::<V>()));
    }
}
