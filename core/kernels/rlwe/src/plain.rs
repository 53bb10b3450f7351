//! Sums of ciphertexts times plaintexts, each prime on its own.

use bytemuck::{cast_slice, cast_slice_mut};
use ciphermill_ring::words::{self, MAX_MODULUS, Weighted};
use ciphermill_ring::{Factors, Result, Rows, Workers, dot_pair, ensure, pointwise};

use crate::Ciphertext;
use crate::ring::Ring;

/// Sums formed together, which bounds the scratch memory.
pub(crate) const SUMS_AT_ONCE: usize = 16;
/// Columns that every such sum takes while the ciphertexts' are in the second-level cache.
const TILE: usize = 512;

/// A plaintext's spectrum modulo each prime, divided by the transform's length.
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
        let (centred, mut spectra) = (Centred::new(ring, t, words)?, Rows::new(level, ring.len)?);
        for (index, spectrum) in (ring.specials..).zip(spectra.iter_mut()) {
            centred.transform(ring, index, ring.inv_len[index], spectrum)?;
        }
        Ok(Self { level, spectra })
    }

    /// From a row in SEAL's NTT form for each prime.
    pub(crate) fn from_ntt_form(ring: &Ring, words: &[u64], level: usize) -> Result<Self> {
        let mut spectra = Rows::new(level, ring.len)?;
        for (i, (row, spectrum)) in
            (ring.specials..).zip(words.chunks(ring.n).zip(spectra.iter_mut()))
        {
            ring.transforms[i].import(row, ring.inv_len[i], spectrum);
        }
        Ok(Self { level, spectra })
    }
}

/// A polynomial modulo t with its upper half as negatives, held as its sum with ⌊t/2⌋.
pub(crate) struct Centred {
    t: u64,
    shifted: Rows<u64>,
}

impl Centred {
    pub fn new(ring: &Ring, t: u64, words: &[u64]) -> Result<Self> {
        ensure!((2..=MAX_MODULUS).contains(&t), "t = {t} is not from 2 to {MAX_MODULUS}");
        let mut shifted = Rows::scratch(1, ring.n)?;
        let term = Weighted { words, bound: t, weight: 1 };
        words::weighted_sum(ring.path, t, &[term], t / 2, &mut shifted[0]);
        Ok(Self { t, shifted })
    }

    /// The spectrum of `factor` times it, modulo `key_primes[index]`.
    pub fn transform(
        &self,
        ring: &Ring,
        index: usize,
        factor: u64,
        spectrum: &mut [f64],
    ) -> Result<()> {
        let (prime, residues) = (ring.key_primes[index], &mut Rows::scratch(1, ring.n)?[0]);
        let term = Weighted { words: &self.shifted[0], bound: self.t, weight: factor };
        let unshift = prime.sub(0, prime.mul(factor, self.t / 2));
        words::weighted_sum(ring.path, prime.value(), &[term], unshift, residues);
        ring.transforms[index].forward_words(residues, prime, spectrum);
        Ok(())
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
            let transform = &ring.transforms[ring.specials + i];
            transform.forward_words(ciphertexts[which].row(part, i), transform.prime(), spectrum);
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
        self.sum_pairs(workers, ring, i, lists, &mut sums)?;
        let wanted = sums.iter_mut().enumerate().filter(|(row, _)| row % even_parts < self.parts);
        workers.for_each(wanted.zip(out), |((_, sum), out)| {
            ring.transforms[ring.specials + i].inverse_lazy(sum);
            pointwise::to_words(ring.path, prime, sum);
            ring.reduce(prime, cast_slice(sum), out)
        })
    }

    /// Fills `sums` by list and then part, two parts at a time. An odd last part comes twice.
    fn sum_pairs(
        &self,
        workers: Workers,
        ring: &Ring,
        i: usize,
        lists: &[Vec<&Plain>],
        sums: &mut Rows<f64>,
    ) -> Result<()> {
        let prime = ring.primes(self.level)[i];
        let rows: Vec<_> = lists.iter().flatten().map(|x| cast_slice(&x.spectra[i])).collect();
        workers.for_each_tile(&mut sums.rows_mut(), TILE, |start, tile| {
            for (list, sums) in tile.chunks_mut(self.parts.next_multiple_of(2)).enumerate() {
                let factors = Factors { rows: &rows[list * self.count..], are_words: false, start };
                for (first, pair) in (0..).step_by(2).zip(sums.as_chunks_mut::<2>().0) {
                    let parts = [first, (first + 1).min(self.parts - 1)];
                    let values =
                        (0..self.count).map(|j| parts.map(|p| &self.row(i, j, p)[start..]));
                    let out = pair.each_mut().map(|row| cast_slice_mut(row));
                    dot_pair(ring.path, prime, factors, values, out);
                }
            }
            Ok(())
        })
    }
}
