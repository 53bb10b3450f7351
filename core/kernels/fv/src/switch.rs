//! Key switching: Σ digitᵢ·(bᵢ, aᵢ) modulo the key's primes, divided by the special one.
//!
//! The *direct* route transforms every digit modulo every prime. The *grouped* route (Kim, Lee, Seo
//! and Song, 2023) takes the key modulo each group of its primes as an integer polynomial, and
//! forms the sums exactly, over the integers, in a few auxiliary primes. The digits' transforms
//! then serve every group, and no transform is modulo a wide prime. Both give SEAL's bits.

use ciphermill_ring::pointwise::{self, DotTerm};
use ciphermill_ring::{Conversion, Prime, Result, Rows, Transform, Workers, tiles};

use crate::basis::{Auxiliary, transform_cost};
use crate::digits::Digits;
use crate::ring::Ring;

/// Columns in one task, or summed for every group while the digits are in the second-level cache.
const TILE: usize = 1024;
/// What it costs to bring one value of a key from main memory, in multiply-adds.
const KEY_COST: usize = 6;

/// The spectra of a key, by digit, part, group and transform prime. Residues modulo the
/// ciphertext's primes are already divided by the special prime.
pub struct Key(Rows<f64>);

impl Key {
    pub fn bytes(&self) -> usize {
        self.0.bytes()
    }
}

pub(crate) struct Switcher {
    digit_primes: usize,
    /// The inverse of the special prime, or 1, modulo each key prime. It is 1 modulo itself.
    inverses: Vec<u64>,
    /// Transforms for each group. The direct route has one group, in the key's own primes.
    width: usize,
    /// Empty on the direct route.
    groups: Vec<Group>,
    group_primes: usize,
}

struct Group {
    to_auxiliary: Conversion,
    back: Conversion,
}

impl Switcher {
    pub fn new(ring: &Ring, auxiliary: &mut Auxiliary, digit_primes: usize) -> Self {
        let all = &ring.key_primes;
        let inverse = |(i, prime): (usize, &Prime)| match ring.specials {
            1 if i > 0 => prime.inverse(all[0].value()),
            _ => 1,
        };
        let inverses = all.iter().enumerate().map(inverse).collect();
        let Some((group_primes, width)) = grouping(ring, auxiliary, digit_primes) else {
            let (width, group_primes) = (all.len(), all.len());
            return Self { digit_primes, inverses, width, groups: Vec::new(), group_primes };
        };
        let own = auxiliary.take(width);
        let group = |primes| Group {
            to_auxiliary: Conversion::new(ring.path, primes, 1, &Prime::product(primes), own),
            back: Conversion::new(ring.path, own, ring.len as u64, &Prime::product(own), primes),
        };
        let groups = all.chunks(group_primes).map(group).collect();
        Self { digit_primes, inverses, width, groups, group_primes }
    }

    pub fn digits(&self, level: usize) -> usize {
        level.div_ceil(self.digit_primes)
    }

    /// Rows that one polynomial of a key takes.
    fn stride(&self) -> usize {
        self.width * self.groups.len().max(1)
    }

    /// `words` has the shape (digits, 2, key primes, n), with the special prime last.
    pub fn load(
        &self,
        workers: Workers,
        ring: &Ring,
        auxiliary: &[Transform],
        words: &[u64],
    ) -> Result<Key> {
        let polynomials = words.chunks_exact(ring.key_primes.len() * ring.n);
        let mut key = Rows::new(polynomials.len() * self.stride(), ring.len)?;
        let mut spectra = key.rows_mut();
        workers.for_each(
            polynomials.zip(spectra.chunks_mut(self.stride())),
            |(words, spectra)| {
                let mut rows: Vec<_> = words.chunks_exact(ring.n).collect();
                rows.rotate_right(ring.specials);
                if self.groups.is_empty() {
                    self.load_direct(ring, &rows, spectra);
                    return Ok(());
                }
                self.load_grouped(workers, ring, auxiliary, &rows, spectra)
            },
        )?;
        Ok(Key(key))
    }

    fn load_direct(&self, ring: &Ring, rows: &[&[u64]], spectra: &mut [&mut [f64]]) {
        for (i, (row, spectrum)) in rows.iter().zip(spectra).enumerate() {
            let (transform, prime) = (ring.narrow(i), ring.key_primes[i]);
            let factor = prime.mul(self.inverses[i], prime.inverse(ring.len as u64));
            if ring.is_negacyclic() {
                transform.import(row, factor, spectrum);
            } else {
                pointwise::lift(ring.path, prime, row, prime, spectrum);
                pointwise::scale(ring.path, prime, factor, spectrum);
                transform.forward(spectrum);
            }
        }
    }

    fn load_grouped(
        &self,
        workers: Workers,
        ring: &Ring,
        auxiliary: &[Transform],
        rows: &[&[u64]],
        spectra: &mut [&mut [f64]],
    ) -> Result<()> {
        let mut coefficients = Rows::scratch(rows.len(), ring.n)?;
        for (i, row) in rows.iter().enumerate() {
            ring.coefficients(i, row, self.inverses[i], &mut coefficients[i])?;
        }
        let residues = coefficients.rows();
        let each = residues.chunks(self.group_primes).zip(spectra.chunks_mut(self.width));
        for (group, (residues, spectra)) in self.groups.iter().zip(each) {
            let to = spectra.iter_mut().map(|row| &mut **row).collect();
            group.to_auxiliary.to_floats(workers, residues, to)?;
            auxiliary.iter().zip(spectra).for_each(|(transform, row)| transform.forward(row));
        }
        Ok(())
    }

    /// Adds the two polynomials that switching `residues` gives to `to`, which has a row of `len`
    /// words for each part and prime.
    pub fn add_switched(
        &self,
        workers: Workers,
        ring: &Ring,
        auxiliary: &[Transform],
        key: &Key,
        residues: &[&[u64]],
        to: Vec<&mut [u64]>,
    ) -> Result<()> {
        let level = residues.len();
        let active = ring.specials + level;
        let digits = Digits::new(workers, ring.primes(level), self.digit_primes, residues)?;
        if self.groups.is_empty() {
            let transforms: Vec<_> = (0..active).map(|i| ring.narrow(i)).collect();
            let sums = self.sums(workers, ring, &transforms, 1, key, &digits)?;
            return self.finish_direct(workers, ring, &sums, to);
        }
        let transforms: Vec<_> = auxiliary[..self.width].iter().collect();
        let groups = active.div_ceil(self.group_primes);
        let sums = self.sums(workers, ring, &transforms, groups, key, &digits)?;
        workers.for_each(tiles(to, TILE), |(start, mut tile)| {
            self.finish_grouped(ring, &sums.rows(), groups, start, &mut tile)
        })
    }

    /// `len` times the sums in coefficient form, by transform, group and part.
    fn sums(
        &self,
        workers: Workers,
        ring: &Ring,
        transforms: &[&Transform],
        groups: usize,
        key: &Key,
        digits: &Digits,
    ) -> Result<Rows<f64>> {
        let mut sums = Rows::scratch(transforms.len() * groups * 2, ring.len)?;
        let mut rows = sums.rows_mut();
        workers.for_each(rows.chunks_mut(groups * 2).enumerate(), |(i, sums)| {
            let (transform, prime) = (transforms[i], transforms[i].prime());
            let mut spectra = Rows::scratch(digits.count(), ring.len)?;
            for (digit, spectrum) in spectra.rows_mut().into_iter().enumerate() {
                workers.control.check()?;
                digits.lift(ring.path, digit, prime, spectrum);
                transform.forward(spectrum);
            }
            for (group, pair) in sums.as_chunks_mut::<2>().0.iter_mut().enumerate() {
                let row = |polynomial| &key.0[polynomial * self.stride() + group * self.width + i];
                let terms: Vec<DotTerm<2>> = (0..digits.count())
                    .map(|digit| (&spectra[digit], [row(2 * digit), row(2 * digit + 1)]))
                    .collect();
                pointwise::dot_pair(ring.path, prime, &terms, 0, pair.each_mut().map(|r| &mut **r));
                pair.iter_mut().for_each(|sum| transform.inverse_lazy(sum));
            }
            Ok(())
        })?;
        Ok(sums)
    }

    fn finish_direct(
        &self,
        workers: Workers,
        ring: &Ring,
        sums: &Rows<f64>,
        to: Vec<&mut [u64]>,
    ) -> Result<()> {
        let level = to.len() / 2;
        workers.for_each(to.into_iter().enumerate(), |(index, words)| {
            let (part, i) = (index / level, ring.specials + index % level);
            let special =
                (ring.specials == 1).then(|| (ring.key_primes[0], self.inverses[i], &sums[part]));
            let prime = ring.key_primes[i];
            pointwise::add_to_words(ring.path, prime, &sums[2 * i + part], special, words);
            Ok(())
        })
    }

    fn finish_grouped(
        &self,
        ring: &Ring,
        sums: &[&[f64]],
        groups: usize,
        start: usize,
        tile: &mut [&mut [u64]],
    ) -> Result<()> {
        let count = ring.key_primes.len().min(groups * self.group_primes);
        let mut residues = Rows::scratch(count, tile[0].len())?;
        let level = tile.len() / 2;
        for (part, to) in tile.chunks_mut(level).enumerate() {
            let mut rows = residues.rows_mut();
            for (group, rows) in rows.chunks_mut(self.group_primes).enumerate() {
                let from = sums.iter().skip(2 * group + part).step_by(2 * groups);
                let from: Vec<_> = from.copied().collect();
                self.groups[group].back.tile_to_words(&from, start, rows)?;
            }
            for (i, to) in (ring.specials..).zip(to) {
                let prime = ring.key_primes[i];
                to.iter_mut().zip(&residues[i]).for_each(|(to, &x)| *to = prime.add(*to, x));
                if ring.specials == 1 {
                    let (half, inverse) =
                        (ring.key_primes[0].value() / 2, prime.factor(self.inverses[i]));
                    // A residue r past P/2 stands for r − P, and (r − P)/P = r/P − 1.
                    for (to, &r) in to.iter_mut().zip(&residues[0]) {
                        *to = prime.add(prime.sub(*to, inverse.times(r)), u64::from(r > half));
                    }
                }
            }
        }
        Ok(())
    }
}

/// The cheapest (key primes to a group, auxiliary primes), or `None` for the direct route.
fn grouping(ring: &Ring, auxiliary: &mut Auxiliary, digit_primes: usize) -> Option<(usize, usize)> {
    let all = &ring.key_primes;
    let widest = |primes: &[Prime], size| primes.chunks(size).map(Prime::bits).fold(0.0, f64::max);
    let digits = ring.top_level().div_ceil(digit_primes);
    let cost = |groups: usize, width: usize| {
        width * ((digits + 2 * groups) * transform_cost(ring) + 2 * groups * digits * KEY_COST)
    };
    // A sum has digits·n terms, each a digit below D times a key's value within 0.51·G, and must
    // stay within 0.49 of the auxiliary modulus for the conversion back to be exact.
    let sum_bits = ((digits * ring.n) as f64 * 0.51 / 0.49).log2()
        + widest(ring.primes(ring.top_level()), digit_primes);
    let limbs: usize = all.iter().map(|prime| if prime.is_narrow() { 1 } else { 2 }).sum();
    let grouped = (1..=all.len()).filter_map(|size| {
        let width = auxiliary.count_for(0, sum_bits + widest(all, size));
        let conversion = 2 * limbs * (width + 6);
        (width <= 256)
            .then(|| (cost(all.len().div_ceil(size), width) + conversion, Some((size, width))))
    });
    let direct = (limbs == all.len()).then(|| (cost(1, all.len()), None));
    direct.into_iter().chain(grouped).min().expect("one prime to a group always fits").1
}
