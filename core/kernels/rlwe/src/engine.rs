//! The operations of Python's `RingEngine`, which documents them. This layer checks shapes.
//!
//! Each batch method fills one output for each input and advances the control by one for it.
//! Threads take whole inputs first, and share the work inside those that are left.

use std::sync::{Arc, Mutex};

use ciphermill_ring::{Result, Rows, Workers, ensure};
use ciphermill_runtime::{Isa, lock};

use crate::basis::Auxiliary;
use crate::checks::batch;
use crate::multiply::Multiplier;
use crate::plain::{SUMS_AT_ONCE, Spectra};
use crate::ring::Ring;
use crate::switch::Switcher;
use crate::{Ciphertext, Key, Loaded, Params, Plain, galois, linear};

pub struct Engine {
    pub(crate) ring: Arc<Ring>,
    auxiliary: Mutex<Auxiliary>,
    /// From level 1 up, each made when first needed and kept for the latest t.
    multipliers: Vec<Mutex<Option<Arc<Multiplier>>>>,
    switcher: Switcher,
}

impl Engine {
    pub fn new(params: Params, isa: Isa) -> Result<Self> {
        ensure!(params.digit_primes >= 1, "a digit needs at least one prime");
        let ring = Ring::new(&params, isa)?;
        let mut auxiliary = Auxiliary::new(&ring);
        let multipliers = (0..ring.top_level()).map(|_| Mutex::default()).collect();
        let digit_primes = params.digit_primes.min(ring.top_level());
        let switcher = Switcher::new(&ring, &mut auxiliary, digit_primes)?;
        let auxiliary = Mutex::new(auxiliary);
        Ok(Self { ring: Arc::new(ring), auxiliary, multipliers, switcher })
    }

    pub fn bytes(&self) -> usize {
        self.ring.bytes() + lock(&self.auxiliary).bytes()
    }

    /// (digits, 2, key primes, n).
    pub fn key_shape(&self) -> [usize; 4] {
        self.switcher.key_shape(&self.ring)
    }

    pub fn load_key(
        &self,
        workers: Workers,
        shape: &[usize],
        words: &[u64],
    ) -> Result<Loaded<Key>> {
        Ok(self.ring.loaded(self.switcher.load(workers, &self.ring, shape, words)?))
    }

    pub fn load_plain(
        &self,
        shape: &[usize],
        words: &[u64],
        t: u64,
        level: usize,
    ) -> Result<Loaded<Plain>> {
        self.ring.check_level(level)?;
        let (ring, n) = (&self.ring, self.ring.n);
        if shape == [n] && words.len() == n {
            return Ok(self.ring.loaded(Plain::from_coefficients(ring, t, words, level)?));
        }
        ensure!(
            ring.is_negacyclic() && shape == [level, n] && words.len() == level * n,
            "a plaintext has the shape [{n}], or [{level}, {n}] in NTT form, not {shape:?}"
        );
        Ok(self.ring.loaded(Plain::from_ntt_form(ring, words, level)?))
    }

    /// Sums of products, scaled by t/Q. Outputs have three parts, or two if there is a key.
    pub fn multiply_scaled(
        &self,
        workers: Workers,
        sums: &[Vec<[Ciphertext; 2]>],
        t: u64,
        key: Option<&Loaded<Key>>,
        outputs: Vec<&mut [u64]>,
    ) -> Result<()> {
        let key = key.map(|key| self.ring.own(key)).transpose()?;
        ensure!(t >= 2, "t = {t} is below 2");
        let levels = self.ring.check_sums(sums)?;
        self.ring.check_outputs(&outputs, if key.is_some() { 2 } else { 3 }, levels)?;
        batch(workers, sums, outputs, |sum, out| self.multiply_one(workers, sum, t, key, out))
    }

    fn multiplier(&self, level: usize, t: u64) -> Result<Arc<Multiplier>> {
        let mut kept = lock(&self.multipliers[level - 1]);
        if let Some(multiplier) = kept.as_ref().filter(|multiplier| multiplier.t == t) {
            return Ok(multiplier.clone());
        }
        let multiplier = Multiplier::new(&self.ring, &mut lock(&self.auxiliary), t, level)?;
        Ok(kept.insert(Arc::new(multiplier)).clone())
    }

    fn multiply_one(
        &self,
        workers: Workers,
        sum: &[[Ciphertext; 2]],
        t: u64,
        key: Option<&Key>,
        out: &mut [u64],
    ) -> Result<()> {
        let (ring, level) = (&self.ring, sum[0][0].level);
        let (multiplier, primes) = (self.multiplier(level, t)?, ring.primes(level));
        let tensor = multiplier.tensor(workers, ring, sum)?;
        let scale =
            |first, rows: &mut [&mut [u64]]| multiplier.scale(workers, &tensor, first, rows);
        let Some(key) = key else {
            return ring.write_reduced(workers, primes, out, |mut rows| scale(0, &mut rows));
        };
        let last = &mut Rows::scratch(1, level * ring.n)?[0];
        ring.write_reduced(workers, primes, last, |mut rows| scale(2, &mut rows))?;
        self.switch(workers, key, last, out, |rows| scale(0, rows))
    }

    pub fn relinearize(
        &self,
        workers: Workers,
        ciphertexts: &[Ciphertext],
        key: &Loaded<Key>,
        outputs: Vec<&mut [u64]>,
    ) -> Result<()> {
        let (key, n) = (self.ring.own(key)?, self.ring.n);
        self.ring.check_batch(ciphertexts, 3, &outputs)?;
        batch(workers, ciphertexts, outputs, |ciphertext, out| {
            self.switch(workers, key, ciphertext.part(2), out, |rows| {
                workers.for_each(rows.iter_mut().zip(ciphertext.words.chunks(n)), |(row, words)| {
                    row[..n].copy_from_slice(words);
                    row[n..].fill(0);
                    Ok(())
                })
            })
        })
    }

    pub fn apply_galois(
        &self,
        workers: Workers,
        ciphertexts: &[Ciphertext],
        element: usize,
        key: &Loaded<Key>,
        outputs: Vec<&mut [u64]>,
    ) -> Result<()> {
        let (key, n) = (self.ring.own(key)?, self.ring.n);
        self.ring.check_element(element)?;
        self.ring.check_batch(ciphertexts, 2, &outputs)?;
        batch(workers, ciphertexts, outputs, |ciphertext, out| {
            let primes = self.ring.primes(ciphertext.level);
            let map = |part, to: Vec<&mut [u64]>| {
                let rows = primes.iter().zip(ciphertext.rows(part)).zip(to);
                workers.for_each(rows, |((&prime, row), to)| {
                    galois::apply(prime, element, row, to);
                    Ok(())
                })
            };
            let mapped = &mut Rows::scratch(1, primes.len() * n)?[0];
            map(1, mapped.chunks_mut(n).collect())?;
            self.switch(workers, key, mapped, out, |rows| {
                let (first, second) = rows.split_at_mut(primes.len());
                second.iter_mut().for_each(|row| row.fill(0));
                map(0, first.iter_mut().map(|row| &mut **row).collect())
            })
        })
    }

    /// Sets `out` to the two parts that `fill` writes, plus the switch of `polynomial`.
    fn switch(
        &self,
        workers: Workers,
        key: &Key,
        polynomial: &[u64],
        out: &mut [u64],
        fill: impl FnOnce(&mut [&mut [u64]]) -> Result<()>,
    ) -> Result<()> {
        let ring = &self.ring;
        let residues: Vec<_> = polynomial.chunks_exact(ring.n).collect();
        ring.write_reduced(workers, ring.primes(residues.len()), out, |mut rows| {
            fill(&mut rows)?;
            self.switcher.add_switched(workers, ring, key, &residues, rows)
        })
    }

    /// Outputs have the shape of the ciphertexts.
    pub fn dot_plain(
        &self,
        workers: Workers,
        ciphertexts: &[Ciphertext],
        lists: &[Vec<&Loaded<Plain>>],
        mut outputs: Vec<&mut [u64]>,
    ) -> Result<()> {
        let level = self.ring.check_dot(ciphertexts, lists.len(), &outputs)?;
        let checked = lists.iter().map(|list| self.check_plains(list, ciphertexts.len(), level));
        let lists = checked.collect::<Result<Vec<_>>>()?;

        let spectra = Spectra::new(workers, &self.ring, ciphertexts)?;
        for (lists, outputs) in lists.chunks(SUMS_AT_ONCE).zip(outputs.chunks_mut(SUMS_AT_ONCE)) {
            for i in 0..level {
                let rows = outputs.iter_mut().flat_map(|out| out.chunks_mut(self.ring.n));
                spectra.dot(
                    workers,
                    &self.ring,
                    i,
                    lists,
                    rows.skip(i).step_by(level).collect(),
                )?;
            }
            workers.control.advance(lists.len() as u32);
        }
        Ok(())
    }

    /// a ± b, in as many parts as the longer has.
    pub fn combine(
        &self,
        workers: Workers,
        [a, b]: [Ciphertext; 2],
        subtract: bool,
        out: &mut [u64],
    ) -> Result<()> {
        self.ring.check(a, a.parts, a.level)?;
        self.ring.check(b, b.parts, a.level)?;
        self.ring.check_outputs(&[out], a.parts.max(b.parts), [a.level].into_iter())?;
        linear::combine(workers, &self.ring, [a, b], subtract, out)
    }

    pub fn switch_down(
        &self,
        workers: Workers,
        ciphertext: Ciphertext,
        level: usize,
        out: &mut [u64],
    ) -> Result<()> {
        self.ring.check_lower(ciphertext, level, out)?;
        linear::switch_down(workers, &self.ring, ciphertext, level, out)
    }

    fn check_plains<'a>(
        &self,
        list: &[&'a Loaded<Plain>],
        count: usize,
        level: usize,
    ) -> Result<Vec<&'a Plain>> {
        ensure!(list.len() == count, "{count} ciphertexts meet {} plaintexts", list.len());
        ensure!(
            list.iter().all(|plain| plain.value.level >= level),
            "a plaintext was loaded for a level below {level}"
        );
        list.iter().map(|plain| self.ring.own(plain)).collect()
    }
}
