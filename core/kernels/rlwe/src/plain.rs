//! Sums of ciphertexts times plaintexts, each prime on its own.

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use ciphermill_ring::pointwise::{self, DotTerm};
use ciphermill_ring::{Result, Rows, Workers, wide};

use crate::Ciphertext;
use crate::ring::{AnyTransform, Ring};

/// Sums formed together, which bounds the scratch memory.
pub(crate) const SUMS_AT_ONCE: usize = 16;
/// Columns that every such sum takes while the ciphertexts' are in the second-level cache.
const TILE: usize = 512;

/// A plaintext's spectrum modulo each prime, divided by the transform's length. A wide prime's row
/// holds words, as do its rows below.
pub struct Plain {
    pub(crate) level: usize,
    spectra: Rows<f64>,
}

impl Plain {
    pub fn bytes(&self) -> usize {
        self.spectra.bytes()
    }

    /// From coefficients below `t`, of which the upper half stand for negatives.
    pub(crate) fn from_coefficients(
        ring: &Ring,
        t: u64,
        words: &[u64],
        level: usize,
    ) -> Result<Self> {
        let mut spectra = Rows::new(level, ring.len)?;
        let residues = &mut Rows::scratch(1, ring.n)?[0];
        for (i, &prime) in ring.primes(level).iter().enumerate() {
            let factor = prime.factor(prime.inverse(ring.len as u64));
            let wrap = factor.times(t);
            for (residue, &word) in residues.iter_mut().zip(words) {
                *residue = prime.sub(factor.times(word), u64::from(word >= t.div_ceil(2)) * wrap);
            }
            forward(ring, i, residues, &mut spectra[i]);
        }
        Ok(Self { level, spectra })
    }

    /// From a row in SEAL's NTT form for each prime.
    pub(crate) fn from_ntt_form(ring: &Ring, words: &[u64], level: usize) -> Result<Self> {
        let mut spectra = Rows::new(level, ring.len)?;
        for (i, (row, &prime)) in words.chunks_exact(ring.n).zip(ring.primes(level)).enumerate() {
            let factor = prime.inverse(ring.len as u64);
            match &ring.transforms[ring.specials + i] {
                AnyTransform::Narrow(transform) => transform.import(row, factor, &mut spectra[i]),
                AnyTransform::Wide(_) => {
                    let (factor, spectrum) =
                        (prime.factor(factor), cast_slice_mut(&mut spectra[i]));
                    spectrum.iter_mut().zip(row).for_each(|(x, &word)| *x = factor.times(word));
                }
            }
        }
        Ok(Self { level, spectra })
    }
}

/// The spectrum of `words`, which are residues modulo the ciphertext's `i`-th prime.
fn forward(ring: &Ring, i: usize, words: &[u64], spectrum: &mut [f64]) {
    match &ring.transforms[ring.specials + i] {
        AnyTransform::Narrow(transform) => {
            pointwise::lift(ring.path, transform.prime(), words, transform.prime(), spectrum);
            transform.forward(spectrum);
        }
        AnyTransform::Wide(transform) => {
            let spectrum = cast_slice_mut(spectrum);
            spectrum[..ring.n].copy_from_slice(words);
            spectrum[ring.n..].fill(0);
            transform.forward(spectrum);
        }
    }
}

/// Ciphertexts of one shape, transformed: by prime, then ciphertext, then part.
pub(crate) struct Spectra {
    rows: Rows<f64>,
    count: usize,
    parts: usize,
    level: usize,
}

impl Spectra {
    pub fn new(workers: Workers, ring: &Ring, ciphertexts: &[Ciphertext]) -> Result<Self> {
        let (count, Ciphertext { parts, level, .. }) = (ciphertexts.len(), ciphertexts[0]);
        let mut rows = Rows::scratch(level * count * parts, ring.len)?;
        workers.for_each(rows.rows_mut().into_iter().enumerate(), |(index, spectrum)| {
            let (i, which, part) = (index / parts / count, index / parts % count, index % parts);
            forward(ring, i, &ciphertexts[which].part(part)[i * ring.n..][..ring.n], spectrum);
            Ok(())
        })?;
        Ok(Self { rows, count, parts, level })
    }

    fn row(&self, i: usize, which: usize, part: usize) -> &[f64] {
        &self.rows[(i * self.count + which) * self.parts + part]
    }

    /// For each list of plaintexts, its dot product with the ciphertexts, modulo the `i`-th prime.
    /// `out` has a row for each list and part.
    pub fn dot(
        &self,
        workers: Workers,
        ring: &Ring,
        i: usize,
        lists: &[Vec<&Plain>],
        out: Vec<&mut [u64]>,
    ) -> Result<()> {
        let prime = ring.primes(self.level)[i];
        let even_parts = self.parts.next_multiple_of(2);
        let mut sums = Rows::scratch(lists.len() * even_parts, ring.len)?;
        if prime.is_narrow() {
            self.sum_pairs(workers, i, lists, &mut sums, |terms, start, out| {
                pointwise::dot_pair(ring.path, prime, terms, start, out);
            })?;
        } else {
            self.sum_pairs(workers, i, lists, &mut sums, |terms, start, out| {
                wide::dot_pair(prime, terms, start, out);
            })?;
        }
        let wanted = sums.iter_mut().enumerate().filter(|(row, _)| row % even_parts < self.parts);
        workers.for_each(wanted.zip(out), |((_, sum), out)| {
            match &ring.transforms[ring.specials + i] {
                AnyTransform::Narrow(transform) => {
                    transform.inverse_lazy(sum);
                    pointwise::to_words(ring.path, prime, sum);
                }
                AnyTransform::Wide(transform) => transform.inverse(cast_slice_mut(sum)),
            }
            ring.reduce(prime, cast_slice(sum), out)
        })
    }

    /// Fills `sums` by list and then part, two parts at a time. An odd last part comes twice.
    fn sum_pairs<T: Pod + Sync>(
        &self,
        workers: Workers,
        i: usize,
        lists: &[Vec<&Plain>],
        sums: &mut Rows<f64>,
        dot_pair: impl Fn(&[DotTerm<T>], usize, [&mut [T]; 2]) + Sync,
    ) -> Result<()> {
        let mut terms = Vec::new();
        for list in lists {
            for first in (0..self.parts).step_by(2) {
                let parts = [first, (first + 1).min(self.parts - 1)];
                terms.extend(list.iter().enumerate().map(|(j, plain)| {
                    (cast_slice(&plain.spectra[i]), parts.map(|p| cast_slice(self.row(i, j, p))))
                }));
            }
        }
        workers.for_each_tile(&mut sums.rows_mut(), TILE, |start, tile| {
            for (terms, pair) in terms.chunks(self.count).zip(tile.as_chunks_mut::<2>().0) {
                dot_pair(terms, start, pair.each_mut().map(|row| cast_slice_mut(row)));
            }
            Ok(())
        })
    }
}
