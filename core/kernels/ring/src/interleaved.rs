//! Fixed rows too large for the cache, laid out so that their dot products read memory in order.
//!
//! A processor prefetches a dozen streams well and forty badly, so all the rows that a pair of sums
//! read are interleaved into one stream, a few columns of each at a time.
//!
//! Where memory sets the pace, a roomy prime's values can be *packed*, four to three words. Three
//! lie in the low 48 bits of those words, and the fourth in their tops.

use ciphermill_runtime::simd::{Pack, Vector, vectors, vectors_mut};

use crate::arithmetic::Arithmetic;
use crate::modular::{Modulus, two_to};
use crate::path::kernel;
use crate::{Path, Places, Prime, Result, Rows, Workers};

/// The columns that stay together.
type Piece<V> = Pack<V, 2>;

/// Columns summed together, whose factors stay in the second-level cache.
const TILE: usize = 512;
/// How many values ahead of its use a stream is asked for.
const PREFETCH_DISTANCE: usize = 512;

/// A packed value has this added, which makes it a word of 48 bits.
const BIAS: f64 = two_to(Prime::ROOMY_BITS - 1);
const LOW_BITS: u64 = (1 << Prime::ROOMY_BITS) - 1;

/// Streams of `depth` pairs of reduced rows each.
pub struct Interleaved {
    path: Path,
    streams: Rows<f64>,
    depth: usize,
    is_packed: bool,
}

impl Interleaved {
    /// If it `is_packed`, its primes must be roomy.
    pub fn new(
        path: Path,
        streams: usize,
        depth: usize,
        len: usize,
        is_packed: bool,
    ) -> Result<Self> {
        let streams = Rows::new(streams, depth * len / 2 * vectors_of_term(is_packed))?;
        Ok(Self { path, streams, depth, is_packed })
    }

    pub fn bytes(&self) -> usize {
        self.streams.bytes()
    }

    /// Fills every `step`-th stream from `first` on. `rows` go by depth, then by their place in the
    /// pair, and then by stream.
    pub fn set(
        &mut self,
        workers: Workers,
        first: usize,
        step: usize,
        rows: &[&[f64]],
    ) -> Result<()> {
        let (path, is_packed, count) = (self.path, self.is_packed, rows.len() / (2 * self.depth));
        let streams = self.streams.rows_mut().into_iter().skip(first).step_by(step);
        workers.for_each(streams.enumerate(), |(index, stream)| {
            let rows: Vec<_> = rows[index..].iter().step_by(count).copied().collect();
            interleave(path, rows.as_chunks().0, is_packed, stream);
            Ok(())
        })
    }

    /// For each set of `terms` factors, sets its k-th pair of outputs to Σ factorᵢ·(pair i of
    /// stream `first + k`), all reduced, for tiles of the columns from `start` on. Each set has as
    /// many outputs, and from one to `depth` factors. The sets share one pass over memory.
    pub fn dot(
        &self,
        prime: Prime,
        factors: &[&mut [f64]],
        terms: usize,
        first: usize,
        start: usize,
        out: &mut [&mut [f64]],
    ) {
        assert!((1..=self.depth).contains(&terms) && factors.len().is_multiple_of(terms));
        let outputs = out.len() / (factors.len() / terms);
        assert!(outputs.is_multiple_of(2) && (prime.is_roomy() || !self.is_packed));
        let dot = if self.is_packed { dot_packed } else { dot };
        for tile in (0..out[0].len()).step_by(TILE) {
            for k in 0..outputs / 2 {
                let stream = self.stream_from(first + k, start);
                for (factors, out) in factors.chunks(terms).zip(out.chunks_mut(outputs)) {
                    dot(self.path, prime, factors, stream, self.depth, tile, &mut out[2 * k..]);
                }
            }
        }
    }

    /// The two halves of what `dot` first reads of a stream, for `width` columns from `start`.
    pub fn places(&self, stream: usize, start: usize, width: usize) -> Places {
        let [first, second] = [start, start + width / 2].map(|at| self.stream_from(stream, at));
        Places::of(first.as_ptr(), second.as_ptr())
    }

    fn stream_from(&self, stream: usize, start: usize) -> &[f64] {
        &self.streams[stream][start * self.depth / 2 * vectors_of_term(self.is_packed)..]
    }
}

/// How many vectors hold a piece of both rows of a pair.
const fn vectors_of_term(is_packed: bool) -> usize {
    if is_packed { 3 } else { 4 }
}

kernel! {
    fn interleave<V>(pairs: &[[&[f64]; 2]], is_packed: bool, stream: &mut [f64]) {
        let size = vectors_of_term(is_packed);
        for (at, terms) in vectors_mut::<V>(stream).chunks_exact_mut(size * pairs.len()).enumerate() {
            for (term, [even, odd]) in terms.chunks_exact_mut(size).zip(pairs) {
                let (even, odd) = (vectors::<Piece<V>>(even)[at].0, vectors::<Piece<V>>(odd)[at].0);
                let values = [even[0], even[1], odd[0], odd[1]];
                if is_packed {
                    term.copy_from_slice(&pack(values));
                } else {
                    term.copy_from_slice(&values);
                }
            }
        }
    }
}

#[inline(always)]
fn pack<V: Vector>(values: [V; 4]) -> [V; 3] {
    let (offset, mask) = (V::splat(two_to(52) + BIAS), V::splat_bits(LOW_BITS));
    let (fourth, mut words) = (values[3] + offset, [V::zeroed(); 3]);
    for i in 0..3 {
        words[i] =
            (values[i] + offset).and(mask).or(fourth.shift_right(16 * i as u32).shift_left(48));
    }
    words
}

/// The pieces of both rows, from the 3 or 4 vectors that hold them.
#[inline(always)]
fn unpack<V: Vector, const SIZE: usize>(words: &[V; SIZE]) -> [Piece<V>; 2] {
    let mut values = [words[0], words[1], words[2], words[SIZE - 1]];
    if SIZE == 3 {
        let (exponent, offset) = (V::splat(two_to(52)), V::splat(two_to(52) + BIAS));
        values[3] = exponent;
        for i in 0..3 {
            values[i] = words[i].and(V::splat_bits(LOW_BITS)).or(exponent) - offset;
            let place = 16 * i as u32;
            values[3] =
                values[3].or(words[i].shift_right(48 - place).and(V::splat_bits(0xffff << place)));
        }
        values[3] = values[3] - offset;
    }
    [Pack([values[0], values[1]]), Pack([values[2], values[3]])]
}

kernel! {
    fn dot<V, W>(prime: Prime, factors: &[&mut [f64]], stream: &[f64], depth: usize, start: usize, out: &mut [&mut [f64]]) {
        sums::<V, _, 4>(W::Modulus::new(prime), factors, stream, depth, start, out);
    }
}

kernel! {
    fn dot_packed<V>(prime: Prime, factors: &[&mut [f64]], stream: &[f64], depth: usize, start: usize, out: &mut [&mut [f64]]) {
        sums::<V, _, 3>(Modulus::new(prime), factors, stream, depth, start, out);
    }
}

/// A pair of sums, for one tile. A term has `SIZE` vectors of the stream.
#[inline(always)]
fn sums<V: Vector, A: Arithmetic<Piece<V>>, const SIZE: usize>(
    p: A,
    factors: &[&mut [f64]],
    stream: &[f64],
    depth: usize,
    start: usize,
    out: &mut [&mut [f64]],
) {
    let (lanes, stream) = (Piece::<V>::LANES, vectors::<V>(stream).as_chunks::<SIZE>().0);
    assert!(factors.iter().all(|factor| factor.len() == out[0].len()));
    for at in start / lanes..out[0].len().min(start + TILE) / lanes {
        let mut totals = [Piece::<V>::splat(0.0); 2];
        let terms = stream[at * depth..][..factors.len()].chunks(A::TERMS);
        for (factors, terms) in factors.chunks(A::TERMS).zip(terms) {
            let mut sums = [p.start_sum(totals[0]), p.start_sum(totals[1])];
            for (factor, term) in factors.iter().zip(terms) {
                Pack::<V, SIZE>::prefetch(
                    term.as_ptr().cast::<f64>().wrapping_add(PREFETCH_DISTANCE),
                );
                Piece::<V>::prefetch(factor.as_ptr().wrapping_add((at + 2) * lanes));
                // SAFETY: every factor is as long as the outputs, as was checked.
                let factor =
                    unsafe { factor.as_ptr().add(at * lanes).cast::<Piece<V>>().read_unaligned() };
                let [even, odd] = unpack(term);
                p.add_product(&mut sums[0], factor, even);
                p.add_product(&mut sums[1], factor, odd);
            }
            totals = [p.total(sums[0]), p.total(sums[1])];
        }
        vectors_mut(out[0])[at] = totals[0];
        vectors_mut(out[1])[at] = totals[1];
    }
}
