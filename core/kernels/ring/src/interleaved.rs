//! Fixed rows too large for the cache, laid out so that their dot products read memory in order.
//!
//! A processor prefetches a dozen streams well and forty badly, so all the rows that one sum reads
//! are interleaved into one stream, a few columns of each at a time.

use ciphermill_runtime::simd::{Pack, Vector, vectors, vectors_mut};

use crate::arithmetic::Arithmetic;
use crate::path::kernel;
use crate::{Path, Places, Prime, Result, Rows, Workers};

/// The columns that stay together.
type Piece<V> = Pack<V, 2>;

/// Columns summed together, whose factors stay in the second-level cache.
const TILE: usize = 512;
/// How many values ahead of its use a stream is asked for.
const PREFETCH_DISTANCE: usize = 256;

/// Streams of `depth` reduced rows each.
pub struct Interleaved {
    path: Path,
    streams: Rows<f64>,
    depth: usize,
}

impl Interleaved {
    pub fn new(path: Path, streams: usize, depth: usize, len: usize) -> Result<Self> {
        Ok(Self { path, streams: Rows::new(streams, depth * len)?, depth })
    }

    pub fn bytes(&self) -> usize {
        self.streams.bytes()
    }

    /// Fills every `step`-th stream from `first` on. `rows` go by depth, and then by stream.
    pub fn set(
        &mut self,
        workers: Workers,
        first: usize,
        step: usize,
        rows: &[&[f64]],
    ) -> Result<()> {
        let (piece, count) = (2 * self.path.lanes(), rows.len() / self.depth);
        let streams = self.streams.rows_mut().into_iter().skip(first).step_by(step);
        workers.for_each(streams.enumerate(), |(index, stream)| {
            for (column, pieces) in stream.chunks_exact_mut(piece * self.depth).enumerate() {
                let rows = rows[index..].iter().step_by(count);
                for (to, row) in pieces.chunks_exact_mut(piece).zip(rows) {
                    to.copy_from_slice(&row[column * piece..][..piece]);
                }
            }
            Ok(())
        })
    }

    /// For each set of `terms` factors, sets its k-th output to Σ factorᵢ·(row i of stream
    /// `first + k`), all reduced, for tiles of the columns from `start` on. Each set has the same
    /// even number of outputs, and from one to `depth` factors. The sets share one pass over memory.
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
        let streams = out.len() / (factors.len() / terms);
        assert!(streams.is_multiple_of(2));
        for tile in (0..out[0].len()).step_by(TILE) {
            for stream in (0..streams).step_by(2) {
                let pair = self.pair_from(first + stream, start);
                for (factors, out) in factors.chunks(terms).zip(out.chunks_mut(streams)) {
                    dot(self.path, prime, factors, pair, self.depth, tile, &mut out[stream..]);
                }
            }
        }
    }

    /// Where `dot` starts to read, for the columns from `start` on.
    pub fn places(&self, first: usize, start: usize) -> Places {
        let [even, odd] = self.pair_from(first, start);
        Places::of(even.as_ptr(), odd.as_ptr())
    }

    fn pair_from(&self, first: usize, start: usize) -> [&[f64]; 2] {
        [first, first + 1].map(|stream| &self.streams[stream][start * self.depth..])
    }
}

kernel! {
    fn dot<V, W>(
        prime: Prime,
        factors: &[&mut [f64]],
        pair: [&[f64]; 2],
        depth: usize,
        start: usize,
        out: &mut [&mut [f64]],
    ) {
        let (p, lanes) = (W::Modulus::<Piece<V>>::new(prime), Piece::<V>::LANES);
        let terms = W::Modulus::<V>::TERMS;
        for at in start / lanes..out[0].len().min(start + TILE) / lanes {
            let even = &vectors::<Piece<V>>(pair[0])[at * depth..][..factors.len()];
            let odd = &vectors::<Piece<V>>(pair[1])[at * depth..][..factors.len()];
            let mut totals = [Piece::<V>::splat(0.0); 2];
            for first in (0..factors.len()).step_by(terms) {
                let mut sums = [p.start_sum(totals[0]), p.start_sum(totals[1])];
                for i in first..factors.len().min(first + terms) {
                    let factor = fetch(&vectors(factors[i])[at], 2 * lanes);
                    p.add_product(&mut sums[0], factor, fetch(&even[i], PREFETCH_DISTANCE));
                    p.add_product(&mut sums[1], factor, fetch(&odd[i], PREFETCH_DISTANCE));
                }
                totals = [p.total(sums[0]), p.total(sums[1])];
            }
            vectors_mut(out[0])[at] = totals[0];
            vectors_mut(out[1])[at] = totals[1];
        }
    }
}

/// Reads a vector, and asks the cache for what lies `distance` values further on.
#[inline(always)]
fn fetch<V: Vector>(value: &V, distance: usize) -> V {
    V::prefetch(std::ptr::from_ref(value).cast::<f64>().wrapping_add(distance));
    *value
}
