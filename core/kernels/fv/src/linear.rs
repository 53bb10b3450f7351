//! The operations that need no ring product.

use ciphermill_ring::{Factor, Prime, Result, Rows, Workers, pointwise};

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

/// Division by a prime D, modulo a prime before it.
struct Division {
    inverse: Factor,
    /// A multiple of the modulus that is at least D.
    offset: u64,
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
    let by = |last: usize| {
        let divisor = primes[last].value();
        let division = |q: &Prime| Division {
            inverse: q.factor(q.inverse(divisor)),
            offset: divisor.next_multiple_of(q.value()),
        };
        primes[..last].iter().map(division).collect()
    };
    let divisions: Vec<Vec<_>> = (level..primes.len()).map(by).collect();
    for (part, out) in out.chunks_mut(level * ring.n).enumerate() {
        let (from, mut to) = (ciphertext.rows(part), Vec::from_iter(out.chunks_mut(ring.n)));
        workers.for_each_tile(&mut to, TILE, |start, kept| {
            let width = kept[0].len();
            let dropped = &mut Rows::scratch(1, divisions.len() * width)?[0];
            let rows = kept.iter_mut().map(|row| &mut **row).chain(dropped.chunks_mut(width));
            rows.zip(&from).for_each(|(row, from)| row.copy_from_slice(&from[start..][..width]));
            for (i, divisions) in divisions.iter().enumerate().rev() {
                let (others, rest) = dropped.split_at_mut(i * width);
                let remainders = &mut rest[..width];
                remainders.iter_mut().for_each(|r| *r = primes[level + i].centre(*r) as u64);
                let rows = kept.iter_mut().map(|row| &mut **row).chain(others.chunks_mut(width));
                for (row, &Division { inverse, offset }) in rows.zip(divisions) {
                    for (x, &r) in row.iter_mut().zip(&*remainders) {
                        *x = inverse.times((*x + offset).wrapping_sub(r));
                    }
                }
            }
            Ok(())
        })?;
    }
    Ok(())
}
