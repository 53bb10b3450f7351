//! The operations of Python's `NttEngine`, which documents them, on words in SEAL's NTT form.

mod divide;

use std::sync::Arc;

use ciphermill_ring::words::{self, MAX_MODULUS, Weighted};
use ciphermill_ring::{
    Automorphism, Factors, MixedSum, Result, Rows, Workers, dot_pair, ensure, pointwise,
};

use self::divide::Divider;
use crate::checks::batch;
use crate::plain::{Centred, SUMS_AT_ONCE};
use crate::ring::Ring;
use crate::switch::Operand;
use crate::{Ciphertext, Engine, Key, Loaded};

/// Columns that all the sums of a dot product take while the values' are in the cache.
const TILE: usize = 1024;

pub struct NttKey(Key);

impl NttKey {
    pub fn bytes(&self) -> usize {
        self.0.bytes()
    }
}

pub struct NttEngine {
    ring: Arc<Ring>,
    divider: Divider,
}

impl NttEngine {
    /// It shares the engine's transforms. With `t`, its divisions keep values modulo t.
    pub fn new(engine: &Engine, t: Option<u64>) -> Result<Self> {
        let ring = engine.ring.clone();
        ensure!(ring.is_negacyclic(), "only rings x^n + 1 have NTT form");
        ensure!(
            t.is_none_or(|t| (2..=MAX_MODULUS).contains(&t)),
            "t is not from 2 to {MAX_MODULUS}"
        );
        Ok(Self { divider: Divider::new(ring.clone(), t)?, ring })
    }

    pub fn load_key(
        &self,
        workers: Workers,
        shape: &[usize],
        words: &[u64],
    ) -> Result<Loaded<NttKey>> {
        ensure!(self.ring.specials == 1, "key switching needs a special prime");
        let key = self.divider.switcher.load(workers, &self.ring, shape, words)?;
        Ok(self.ring.loaded(NttKey(key)))
    }

    /// Transforms coefficients below `t`, of which the upper half stand for negatives.
    pub fn transform_plain(
        &self,
        workers: Workers,
        words: &[u64],
        t: u64,
        level: usize,
        out: &mut [u64],
    ) -> Result<()> {
        let ring = &self.ring;
        ring.check_level(level)?;
        ring.check_outputs(&[out], 1, [level].into_iter())?;
        ensure!(words.len() == ring.n, "a plaintext has {} words, not {}", ring.n, words.len());
        let centred = Centred::new(ring, t, words)?;
        workers.for_each((ring.specials..).zip(out.chunks_mut(ring.n)), |(index, out)| {
            let spectrum = &mut Rows::scratch(1, ring.n)?[0];
            centred.transform(ring, index, 1, spectrum)?;
            ring.transforms[index].export(MixedSum::of(spectrum), 1, out);
            Ok(())
        })
    }

    pub fn forward(&self, workers: Workers, value: Ciphertext, out: &mut [u64]) -> Result<()> {
        self.map_rows(workers, value, out, |_, index, row, out| {
            let transform = &self.ring.transforms[index];
            let spectrum = &mut Rows::scratch(1, row.len())?[0];
            transform.forward_words(row, transform.prime(), spectrum);
            transform.export(MixedSum::of(spectrum), 1, out);
            Ok(())
        })
    }

    pub fn inverse(&self, workers: Workers, value: Ciphertext, out: &mut [u64]) -> Result<()> {
        self.map_rows(workers, value, out, |_, index, row, out| {
            let aligned = &mut Rows::scratch(1, row.len())?[0];
            self.ring.coefficients(index, row, 1, aligned);
            out.copy_from_slice(aligned);
            Ok(())
        })
    }

    /// factor·value, with a constant added to the first part. Each prime has its residues of both.
    pub fn scale_and_add(
        &self,
        workers: Workers,
        value: Ciphertext,
        constants: &[(u64, u64)],
        out: &mut [u64],
    ) -> Result<()> {
        ensure!(constants.len() == value.level, "the constants are not one for each prime");
        self.map_rows(workers, value, out, |part, index, words, out| {
            let q = self.ring.key_primes[index].value();
            let (weight, addend) = constants[index - self.ring.specials];
            let addend = if part == 0 { addend } else { 0 };
            words::weighted_sum(
                self.ring.path,
                q,
                &[Weighted { words, bound: q, weight }],
                addend,
                out,
            );
            Ok(())
        })
    }

    /// Calls `work` with each row's part, its index in the key primes, the row and its output.
    fn map_rows(
        &self,
        workers: Workers,
        value: Ciphertext,
        out: &mut [u64],
        work: impl Fn(usize, usize, &[u64], &mut [u64]) -> Result<()> + Sync,
    ) -> Result<()> {
        let (ring, Ciphertext { parts, level, .. }) = (&self.ring, value);
        ring.check(value, parts, level)?;
        ring.check_outputs(&[out], parts, [level].into_iter())?;
        let rows = value.words.chunks(ring.n).zip(out.chunks_mut(ring.n));
        workers.for_each(rows.enumerate(), |(i, (row, out))| {
            work(i / level, ring.specials + i % level, row, out)
        })
    }

    /// Sums of products. Outputs have three parts, or two if there is a key.
    pub fn multiply(
        &self,
        workers: Workers,
        sums: &[Vec<[Ciphertext; 2]>],
        key: Option<&Loaded<NttKey>>,
        switch_down: bool,
        outputs: Vec<&mut [u64]>,
    ) -> Result<()> {
        let (ring, dropped) = (&self.ring, usize::from(switch_down));
        let key = key.map(|key| ring.own(key)).transpose()?;
        let levels: Vec<_> = ring.check_sums(sums)?.map(|level| level - dropped).collect();
        ensure!(!levels.contains(&0), "cannot switch down from level 1");
        ring.check_outputs(&outputs, if key.is_some() { 2 } else { 3 }, levels.into_iter())?;
        batch(workers, sums, outputs, |sum, out| {
            if key.is_none() && !switch_down {
                return self.tensor(workers, sum, out);
            }
            let level = sum[0][0].level;
            let words = &mut Rows::scratch(1, 3 * level * ring.n)?[0];
            self.tensor(workers, sum, words)?;
            let product = Ciphertext { words, parts: 3, level };
            match key {
                Some(key) => self.relinearize_one(workers, product, key, level - dropped, out),
                None => self.divider.divide(workers, &product.parts(), None, level - dropped, out),
            }
        })
    }

    fn tensor(&self, workers: Workers, sum: &[[Ciphertext; 2]], out: &mut [u64]) -> Result<()> {
        let (ring, level) = (&self.ring, sum[0][0].level);
        let mut rows = by_prime(out, level, ring.n);
        workers.for_each(rows.as_chunks_mut::<3>().0.iter_mut().enumerate(), |(i, out)| {
            let rows =
                sum.iter().map(|[a, b]| [a.row(0, i), a.row(1, i), b.row(0, i), b.row(1, i)]);
            words::sum_of_tensors(ring.path, ring.primes(level)[i], &Vec::from_iter(rows), out);
            Ok(())
        })
    }

    pub fn relinearize(
        &self,
        workers: Workers,
        values: &[Ciphertext],
        key: &Loaded<NttKey>,
        outputs: Vec<&mut [u64]>,
    ) -> Result<()> {
        let key = self.ring.own(key)?;
        self.ring.check_batch(values, 3, &outputs)?;
        batch(workers, values, outputs, |&value, out| {
            self.relinearize_one(workers, value, key, value.level, out)
        })
    }

    fn relinearize_one(
        &self,
        workers: Workers,
        value: Ciphertext,
        key: &NttKey,
        level: usize,
        out: &mut [u64],
    ) -> Result<()> {
        let parts = value.parts();
        self.divider.with_digits(workers, parts[2], |digits| {
            let switched = Some((&key.0, Operand::Batch(digits)));
            self.divider.divide(workers, &parts[..2], switched, level, out)
        })
    }

    pub fn apply_galois(
        &self,
        workers: Workers,
        values: &[Ciphertext],
        element: usize,
        key: &Loaded<NttKey>,
        outputs: Vec<&mut [u64]>,
    ) -> Result<()> {
        let (ring, key) = (&self.ring, self.ring.own(key)?);
        ring.check_element(element)?;
        ring.check_batch(values, 2, &outputs)?;
        let automorphism = Automorphism::new(ring.path, ring.n, element);
        batch(workers, values, outputs, |&value, out| {
            let moved = &mut Rows::scratch(1, value.words.len())?[0];
            self.map_rows(workers, value, moved, |_, _, row, out| {
                automorphism.apply(row, out);
                Ok(())
            })?;
            let (c0, c1) = moved.split_at(moved.len() / 2);
            self.divider.with_digits(workers, c1, |digits| {
                let switched = Some((&key.0, Operand::Batch(digits)));
                self.divider.divide(workers, &[c0], switched, value.level, out)
            })
        })
    }

    pub fn apply_galois_many(
        &self,
        workers: Workers,
        value: Ciphertext,
        keys: &[(usize, &Loaded<NttKey>)],
        outputs: Vec<&mut [u64]>,
    ) -> Result<()> {
        let (ring, divider) = (&self.ring, &self.divider);
        let keys = ring.check_images(value, keys, &outputs)?;
        let shared = divider.with_digits(workers, value.part(1), |[digits]| {
            divider.switcher.decompose(workers, ring, digits)
        })?;
        let first = Ciphertext { words: value.part(0), parts: 1, ..value };
        batch(workers, &keys, outputs, |&(element, key), out| {
            let automorphism = Automorphism::new(ring.path, ring.n, element);
            let moved = &mut Rows::scratch(1, first.words.len())?[0];
            self.map_rows(workers, first, moved, |_, _, row, out| {
                automorphism.apply(row, out);
                Ok(())
            })?;
            let switched = Some((&key.0, Operand::Image(&shared, &automorphism)));
            divider.divide(workers, &[moved], switched, value.level, out)
        })
    }

    /// Each list has a factor of one part for each value, at the values' level or a higher one.
    pub fn dot(
        &self,
        workers: Workers,
        values: &[Ciphertext],
        lists: &[Vec<Ciphertext>],
        mut outputs: Vec<&mut [u64]>,
    ) -> Result<()> {
        let ring = &self.ring;
        let level = ring.check_dot(values, lists.len(), &outputs)?;
        for list in lists {
            let count = values.len();
            ensure!(list.len() == count, "{count} values meet {} factors", list.len());
            list.iter().try_for_each(|&factor| ring.check(factor, 1, factor.level.max(level)))?;
        }
        for (lists, outputs) in lists.chunks(SUMS_AT_ONCE).zip(outputs.chunks_mut(SUMS_AT_ONCE)) {
            for i in 0..level {
                let factors: Vec<_> = lists.iter().flatten().map(|x| x.row(0, i)).collect();
                let rows = outputs.iter_mut().flat_map(|out| out.chunks_mut(ring.n));
                let mut rows: Vec<_> = rows.skip(i).step_by(level).collect();
                workers.for_each_tile(&mut rows, TILE, |start, tile| {
                    self.dot_tile(i, values, &factors, start, tile)
                })?;
            }
            workers.control.advance(lists.len() as u32);
        }
        Ok(())
    }

    /// The sums modulo the `i`-th prime, from column `start`. `tile` goes by list and then part.
    fn dot_tile(
        &self,
        i: usize,
        values: &[Ciphertext],
        factors: &[&[u64]],
        start: usize,
        tile: &mut [&mut [u64]],
    ) -> Result<()> {
        let (path, Ciphertext { parts, level, .. }) = (self.ring.path, values[0]);
        let (prime, width) = (self.ring.primes(level)[i], tile[0].len());
        let mut reduced = Rows::scratch(values.len() * parts, width)?;
        for (index, row) in reduced.iter_mut().enumerate() {
            let words = &values[index / parts].row(index % parts, i)[start..];
            pointwise::from_residues(path, prime, words, row);
        }
        // Parts go two at a time, and an odd last part comes twice.
        let spare = &mut Rows::scratch(1, width)?[0];
        for (list, sums) in tile.chunks_mut(parts).enumerate() {
            let factors = Factors { rows: &factors[list * values.len()..], are_words: true, start };
            for (first, sums) in (0..).step_by(2).zip(sums.chunks_mut(2)) {
                let pair = [first, first + sums.len() - 1];
                let values = (0..values.len()).map(|j| pair.map(|part| &reduced[j * parts + part]));
                let (even, odd) = sums.split_at_mut(1);
                let odd = odd.first_mut().map_or(&mut *spare, |row| row);
                dot_pair(path, prime, factors, values, [even[0], odd]);
            }
        }
        Ok(())
    }

    pub fn switch_down(
        &self,
        workers: Workers,
        value: Ciphertext,
        level: usize,
        out: &mut [u64],
    ) -> Result<()> {
        self.ring.check_lower(value, level, out)?;
        ensure!(value.parts > 0, "a value needs a part");
        self.divider.divide(workers, &value.parts(), None, level, out)
    }
}

/// The rows of a value, by prime and then by part.
fn by_prime(words: &mut [u64], level: usize, n: usize) -> Vec<&mut [u64]> {
    let mut rows: Vec<_> = words.chunks_mut(n).enumerate().collect();
    rows.sort_unstable_by_key(|&(index, _)| (index % level, index));
    rows.into_iter().map(|(_, row)| row).collect()
}
