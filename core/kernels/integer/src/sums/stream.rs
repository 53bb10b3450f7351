//! A chunk for a few rows. Each term's spectra are used at once, from the cache.
//!
//! A spectrum is larger than the first-level cache, so it crosses the second only once. The first
//! of three passes of radix 8 goes from a term's words to eight *branches*. Then a branch of a few
//! terms takes the other two in the first-level cache, and adds its products to the sums.

use std::f64::consts::FRAC_1_SQRT_2;
use std::ops::Range;

use bytemuck::Zeroable;
use ciphermill_runtime::simd::{CACHE_LINE, Register};
use ciphermill_runtime::{Buffer, vectorized};

use super::digits::{centred, read_square};
use super::{Cut, Sum, Tile};
use crate::Error;
use crate::ahead::Ahead;
use crate::complex::{Complex, Point};
use crate::roots::Roots;

pub const MAX_ROWS: usize = 6;
const PIECES: usize = Cut::Stream.pieces().len();
const DIGITS_PER_WORD: usize = 2;
const RADIX: usize = 8;
const BRANCH: usize = RADIX * RADIX;
pub const POINTS: usize = RADIX * BRANCH;
/// Terms whose products are summed in registers.
pub const TOGETHER: usize = 4;

/// A spare point after each branch spreads the eight over the sets of a cache.
type Branches<V> = [[Point<V>; BRANCH + 1]; RADIX];
/// What multiplies one point of so many terms.
type Factors = [[Complex<f64>; PIECES]; TOGETHER];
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
        // Indexed by terms that go together, row and frequency.
        let mut factors =
            Buffer::<Factors>::scratch(terms.len().div_ceil(TOGETHER) * rows * POINTS)?;
        let mut spectra = Buffer::<Point<V>>::scratch(POINTS)?;
        for (index, factors) in factors.chunks_exact_mut(POINTS).enumerate() {
            let (row, first) = (index % rows, terms.start + index / rows * TOGETHER);
            let together = first..terms.end.min(first + TOGETHER);
            let mut places =
                together.flat_map(|term| (0..PIECES).map(move |piece| (row, term, piece)));
            for start in (0..TOGETHER * PIECES).step_by(V::LANES) {
                self.transform_multipliers(places.by_ref(), &mut spectra, &mut Ahead::default());
                for (factors, point) in factors.iter_mut().zip(&*spectra) {
                    for (lane, out) in
                        factors.as_flattened_mut()[start..].iter_mut().take(V::LANES).enumerate()
                    {
                        *out = point.lane(lane);
                    }
                }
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
        factors: &[Factors],
        tile: &Tile,
    ) -> Result<(), Error> {
        self.control.check()?;
        let (rows, stride) = (tile.rows.len(), self.layout.stride());
        // Indexed by row, piece and frequency.
        let mut sums = Buffer::<[[Point<V>; POINTS]; PIECES]>::scratch(rows)?;
        let mut begun = Buffer::<[Branches<V>; TOGETHER]>::scratch(1)?;
        let mut words = self.word_scratch()?;
        let (sums, begun, words) = (&mut *sums, &mut begun[0], &mut *words);
        bytemuck::fill_zeroes(sums);
        for (first, factors) in
            terms.clone().step_by(TOGETHER).zip(factors.chunks_exact(rows * POINTS))
        {
            let (present, missing) = begun.split_at_mut(TOGETHER.min(terms.end - first));
            bytemuck::fill_zeroes(missing);
            for (term, out) in (first..).zip(present) {
                self.read_term(term, tile.groups.start, words);
                vectorized!(V, first_pass(&roots[0], stride, words, out));
            }
            for index in 0..RADIX {
                for branches in &mut *begun {
                    vectorized!(V, last_passes(roots, index, &mut branches[index]));
                }
                for (sums, factors) in sums.iter_mut().zip(factors.chunks_exact(POINTS)) {
                    vectorized!(V, add_products(index, begun, factors, sums));
                }
            }
        }
        for (row, sums) in sums.iter_mut().enumerate() {
            self.add_group((tile, row, 0), sums.as_flattened_mut(), words);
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
        let (bits, shift) = (64 / DIGITS_PER_WORD, (PLACE * 64 / DIGITS_PER_WORD) as u32);
        a[k].re = centred(re[word].shift_right(shift), bits);
        a[k].im = centred(im[word].shift_right(shift), bits);
    }
    butterflies(node, &mut a);
    for k in 0..RADIX {
        out[k][at + PLACE] = a[k];
    }
}

/// Finishes the branch of this index.
#[inline(always)]
fn last_passes<V: Register>(roots: &[Node], index: usize, branch: &mut [Point<V>; BRANCH + 1]) {
    let (parent, nodes) = (&roots[1 + index], &roots[1 + RADIX + index * RADIX..][..RADIX]);
    for j in 0..RADIX {
        let mut a = [Point::<V>::zeroed(); RADIX];
        for k in 0..RADIX {
            a[k] = branch[j + k * RADIX];
        }
        butterflies(parent, &mut a);
        for k in 0..RADIX {
            branch[j + k * RADIX] = a[k];
        }
    }
    for (node, points) in nodes.iter().zip(branch.as_chunks_mut().0) {
        let mut a = *points;
        butterflies(node, &mut a);
        *points = a;
    }
}

/// Adds the products of each term's branch of this index to one row's sums.
#[inline(always)]
fn add_products<V: Register>(
    index: usize,
    terms: &[Branches<V>; TOGETHER],
    factors: &[Factors],
    sums: &mut [[Point<V>; POINTS]; PIECES],
) {
    // The remainder tells the compiler that no index below is out of bounds.
    let index = index % RADIX;
    for (at, factors) in factors[index * BRANCH..][..BRANCH].iter().enumerate() {
        for line in (0..size_of::<Factors>()).step_by(CACHE_LINE) {
            V::prefetch_far((&raw const *factors).wrapping_add(BRANCH).wrapping_byte_add(line));
        }
        let mut held = [Point::<V>::zeroed(); PIECES];
        for term in 0..TOGETHER {
            for piece in 0..PIECES {
                let (x, factor) = (terms[term][index][at], Point::<V>::splat(factors[term][piece]));
                held[piece] = if term == 0 { x * factor } else { x.mul_add(factor, held[piece]) };
            }
        }
        for piece in 0..PIECES {
            let sum = &mut sums[piece][index * BRANCH + at];
            *sum = *sum + held[piece];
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
