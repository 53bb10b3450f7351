//! A chunk for one or two rows. Each term's spectra are used at once, from the cache.
//!
//! A spectrum is larger than the first-level cache, so it crosses the second only once. The first
//! of three passes of radix 8 goes from a term's words to eight *branches*. Then a branch takes the
//! other two in the first-level cache, and the last adds its products to the sums.

use std::f64::consts::FRAC_1_SQRT_2;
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
use crate::roots::Roots;

pub const MAX_ROWS: usize = 2;
const RADIX: usize = 8;
const BRANCH: usize = RADIX * RADIX;
pub const POINTS: usize = RADIX * BRANCH;
/// Terms that are added to one branch of the sums while it is in the first-level cache.
const TOGETHER: usize = 3;

/// A spare point after each branch spreads the eight over the sets of a cache.
type Branches<V> = [[Point<V>; BRANCH + 1]; RADIX];
/// w to w⁷, for a factor x^(8m) − w⁸.
type Node = [Complex<f64>; RADIX - 1];

/// Each pass's nodes, one pass after another.
pub fn roots() -> Vec<Node> {
    let (circle, mut exponents) = (Roots::new(4 * POINTS), vec![POINTS]);
    for parent in 0..=RADIX {
        let first = exponents[parent] / RADIX;
        exponents.extend([0, 4, 2, 6, 1, 5, 3, 7].map(|k| first + k * POINTS / 2));
    }
    let powers = |e: &usize| std::array::from_fn(|k| circle.power(((k + 1) * e / RADIX) as u64));
    exponents.iter().map(powers).collect()
}

impl<V: Register> Sum<'_, V> {
    pub(super) fn stream_chunk(
        &self,
        roots: &[Node],
        terms: Range<usize>,
        tiles: &[Tile],
    ) -> Result<(), Error> {
        let rows = self.multipliers.rows();
        // Indexed by term, row and frequency.
        let mut factors = Buffer::<Complex<f64>>::scratch(terms.len() * rows * POINTS)?;
        let mut spectra = Buffer::<Point<V>>::scratch(POINTS)?;
        let mut places = terms.clone().flat_map(|term| (0..rows).map(move |row| (row, term)));
        for factors in factors.chunks_mut(V::LANES * POINTS) {
            self.transform_multipliers(places.by_ref(), &mut spectra, &mut Ahead::default());
            for (lane, factor) in factors.chunks_exact_mut(POINTS).enumerate() {
                factor.iter_mut().zip(&*spectra).for_each(|(out, point)| *out = point.lane(lane));
            }
        }
        drop(spectra);
        self.kernels
            .pool
            .try_for_each(tiles, |tile| self.stream_tile(roots, terms.clone(), &factors, tile))
    }

    fn stream_tile(
        &self,
        roots: &[Node],
        terms: Range<usize>,
        factors: &[Complex<f64>],
        tile: &Tile,
    ) -> Result<(), Error> {
        self.control.check()?;
        let (rows, stride) = (tile.rows.len(), self.layout.stride());
        let mut scratch = Buffer::<Point<V>>::scratch(BRANCH + rows * POINTS)?;
        let (branch, sums) = scratch.split_first_chunk_mut().expect("it has room");
        let mut begun = Buffer::<Branches<V>>::scratch(TOGETHER)?;
        let mut words = self.word_scratch()?;
        let (begun, words) = (&mut *begun, &mut *words);
        sums.fill(Zeroable::zeroed());
        for (first, factors) in terms.step_by(TOGETHER).zip(factors.chunks(TOGETHER * sums.len())) {
            let factors = factors.chunks_exact(sums.len());
            for (term, out) in (first..).zip(&mut begun[..factors.len()]) {
                self.read_term(term, tile.groups.start, words);
                vectorized!(V, first_pass(&roots[0], stride, words, out));
            }
            for index in 0..RADIX {
                for (factors, from) in factors.clone().zip(&*begun) {
                    vectorized!(V, {
                        second_pass(&roots[1 + index], &from[index], branch);
                        // A second row repeats the last pass, which costs less than storing it.
                        for start in (index * BRANCH..sums.len()).step_by(POINTS) {
                            let nodes = &roots[1 + RADIX + index * RADIX..];
                            last_pass(nodes, branch, &factors[start..], &mut sums[start..]);
                        }
                    });
                }
            }
        }
        for (row, sum) in sums.chunks_exact_mut(POINTS).enumerate() {
            self.add_group((tile, row, 0), sum, words);
        }
        Ok(())
    }
}

/// From a block in each lane, as `read_blocks` takes them, to branches.
#[inline(always)]
fn first_pass<V: Register>(node: &Node, stride: usize, words: &[u64], out: &mut Branches<V>) {
    let part_words = BRANCH / DIGITS_PER_WORD;
    // The real parts of the eight inputs of some butterflies, and then their imaginary parts.
    let mut squares = [V::Square::zeroed(); 2 * RADIX];
    for step in 0..part_words / V::LANES {
        for (part, square) in squares.iter_mut().enumerate() {
            *square = read_square::<V>(stride, &words[part * part_words + step * V::LANES..]);
        }
        for word in 0..V::LANES {
            let at = (step * V::LANES + word) * DIGITS_PER_WORD;
            column::<V, 0>(node, (&squares, word), out, at);
            column::<V, 1>(node, (&squares, word), out, at);
            column::<V, 2>(node, (&squares, word), out, at);
            column::<V, 3>(node, (&squares, word), out, at);
        }
    }
}

/// The butterflies of one digit of a word of each square.
#[inline(always)]
fn column<V: Register, const PLACE: usize>(
    node: &Node,
    (squares, word): (&[V::Square; 2 * RADIX], usize),
    out: &mut Branches<V>,
    at: usize,
) {
    let mut a = [Point::<V>::zeroed(); RADIX];
    for k in 0..RADIX {
        let (re, im) = (squares[k].as_ref(), squares[RADIX + k].as_ref());
        a[k] = Complex { re: digit(re[word], PLACE), im: digit(im[word], PLACE) };
    }
    butterflies(node, &mut a);
    for k in 0..RADIX {
        out[k][at + PLACE] = a[k];
    }
}

#[inline(always)]
fn second_pass<V: Register>(
    node: &Node,
    from: &[Point<V>; BRANCH + 1],
    branch: &mut [Point<V>; BRANCH],
) {
    for j in 0..RADIX {
        let mut a = [Point::<V>::zeroed(); RADIX];
        for k in 0..RADIX {
            a[k] = from[j + k * RADIX];
        }
        butterflies(node, &mut a);
        for k in 0..RADIX {
            branch[j + k * RADIX] = a[k];
        }
    }
}

/// Finishes a branch, and adds its products to the sums.
#[inline(always)]
fn last_pass<V: Register>(
    nodes: &[Node],
    branch: &[Point<V>; BRANCH],
    factors: &[Complex<f64>],
    sums: &mut [Point<V>],
) {
    let sums = sums[..BRANCH].as_chunks_mut::<RADIX>().0;
    let factors = factors[..BRANCH].as_chunks::<RADIX>().0;
    for (j, node) in nodes[..RADIX].iter().enumerate() {
        let mut a = branch.as_chunks().0[j];
        butterflies(node, &mut a);
        for k in 0..RADIX {
            if k % 4 == 0 {
                V::prefetch_far(factors[j].as_ptr().wrapping_add(BRANCH + k));
            }
            sums[j][k] = a[k].mul_add(Point::<V>::splat(factors[j][k]), sums[j][k]);
        }
    }
}

/// The butterfly of radix 8, in registers. Its outputs are in the order of three passes of radix 2.
#[inline(always)]
fn butterflies<V: Register>(node: &Node, a: &mut [Point<V>; RADIX]) {
    for k in 1..RADIX {
        a[k] = a[k] * Point::<V>::splat(node[k - 1]);
    }
    for k in 0..4 {
        (a[k], a[k + 4]) = (a[k] + a[k + 4], a[k] - a[k + 4]);
    }
    let (even, odd) = (a[0] + a[2], a[1] + a[3]);
    (a[2], a[3]) = (a[0] - a[2]).add_sub_i(a[1] - a[3]);
    (a[0], a[1]) = (even + odd, even - odd);
    let (even, odd) = (a[4].add_sub_i(a[6]), a[5].add_sub_i(a[7]));
    // These take the roots (1 + i)/√2 and (−1 + i)/√2.
    let (first, second) = (odd.0.add_sub_i(odd.0).0, odd.1.add_sub_i(odd.1).1);
    let half = V::splat(FRAC_1_SQRT_2);
    (a[4], a[5]) = even.0.add_sub_scaled(first, half);
    (a[7], a[6]) = even.1.add_sub_scaled(second, half);
}
