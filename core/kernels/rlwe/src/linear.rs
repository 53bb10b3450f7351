//! The operations that need no ring product.

use bytemuck::{cast_slice, cast_slice_mut};
use ciphermill_ring::{Path, Prime, Result, Rows, Workers, pointwise};

use crate::Ciphertext;
use crate::ring::Ring;

/// Columns that lose all their primes while they are in the second-level cache.
const TILE: usize = 1024;

/// Sets `out` to a ± b. The one with fewer parts counts as padded with zeros.
pub(crate) fn combine(
    workers: Workers,
    ring: &Ring,
    [a, b]: [Ciphertext; 2],
    subtract: bool,
    out: &mut [u64],
) -> Result<()> {
    let (primes, n) = (ring.primes(a.level), ring.n);
    let zeros = vec![0; if a.parts == b.parts { 0 } else { n }];
    workers.for_each(out.chunks_mut(n).enumerate(), |(i, out)| {
        let [a, b] = [a, b].map(|x| x.words.get(i * n..(i + 1) * n).unwrap_or(&zeros));
        pointwise::combine_words(ring.path, primes[i % primes.len()], a, b, subtract, out);
        Ok(())
    })
}

/// Divides by the last prime, rounding to nearest, until `level` are left.
pub(crate) fn switch_down(
    workers: Workers,
    ring: &Ring,
    ciphertext: Ciphertext,
    level: usize,
    out: &mut [u64],
) -> Result<()> {
    let primes = ring.primes(ciphertext.level);
    let inverses_of =
        |last: usize| primes[..last].iter().map(|q| q.inverse(primes[last].value())).collect();
    let inverses = (level..primes.len()).map(inverses_of).collect();
    let descent = Descent { path: ring.path, primes, inverses };
    for (part, out) in out.chunks_mut(level * ring.n).enumerate() {
        let (from, mut to) = (ciphertext.rows(part), Vec::from_iter(out.chunks_mut(ring.n)));
        workers.for_each_tile(&mut to, TILE, |start, to| {
            let width = to[0].len();
            let from = from.iter().map(|row| &row[start..][..width]);
            let tile = &mut Rows::<f64>::scratch(1, primes.len() * width)?[0];
            if primes.iter().all(|prime| prime.is_narrow()) {
                descent.in_doubles(from, tile);
            } else {
                descent.in_words(from, cast_slice_mut(tile));
            }
            let rows = cast_slice(tile).chunks(width);
            to.iter_mut().zip(rows).for_each(|(to, row)| to.copy_from_slice(row));
            Ok(())
        })?;
    }
    Ok(())
}

/// Each method fills a tile with a row for each prime, and leaves the result's words in the first.
struct Descent<'a> {
    path: Path,
    primes: &'a [Prime],
    /// For each prime that goes, its inverse modulo each of those before it.
    inverses: Vec<Vec<u64>>,
}

impl Descent<'_> {
    fn in_doubles<'a>(&self, from: impl Iterator<Item = &'a [u64]>, tile: &mut [f64]) {
        let (path, primes, width) = (self.path, self.primes, tile.len() / self.primes.len());
        for ((row, words), &prime) in tile.chunks_mut(width).zip(from).zip(primes) {
            pointwise::lift(path, prime, words, prime, row);
        }
        for inverses in self.inverses.iter().rev() {
            let (rows, rest) = tile.split_at_mut(inverses.len() * width);
            let centred = &mut rest[..width];
            pointwise::scale(path, primes[inverses.len()], 1, centred);
            for ((row, &prime), &inverse) in rows.chunks_mut(width).zip(primes).zip(inverses) {
                pointwise::subtract_and_scale_lazy(path, prime, centred, inverse, row);
            }
        }
        for (row, &prime) in tile.chunks_mut(width).zip(&primes[..self.inverses[0].len()]) {
            pointwise::to_words(path, prime, row);
        }
    }

    fn in_words<'a>(&self, from: impl Iterator<Item = &'a [u64]>, tile: &mut [u64]) {
        let (primes, width) = (self.primes, tile.len() / self.primes.len());
        tile.chunks_mut(width).zip(from).for_each(|(row, words)| row.copy_from_slice(words));
        for inverses in self.inverses.iter().rev() {
            let (rows, rest) = tile.split_at_mut(inverses.len() * width);
            let (divisor, centred) = (primes[inverses.len()], &mut rest[..width]);
            centred.iter_mut().for_each(|r| *r = divisor.centre(*r) as u64);
            for ((row, &prime), &inverse) in rows.chunks_mut(width).zip(primes).zip(inverses) {
                // A multiple of the prime that keeps each difference positive.
                let offset = divisor.value().next_multiple_of(prime.value());
                let inverse = prime.factor(inverse);
                for (x, &r) in row.iter_mut().zip(&*centred) {
                    *x = inverse.times((*x + offset).wrapping_sub(r));
                }
            }
        }
    }
}
