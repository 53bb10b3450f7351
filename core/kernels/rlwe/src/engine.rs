//! The operations of Python's `RingEngine`, which documents them. This layer checks shapes.
//!
//! Each batch method fills one output for each input and advances the control by one for it.
//! Threads take whole inputs first, and share the work inside those that are left.

use std::sync::{Arc, Mutex};

use ciphermill_ring::{
    Automorphism, PositionalProduct, Result, Rows, Substitution, Workers, ensure,
};
use ciphermill_runtime::{Isa, lock};

use crate::basis::Auxiliary;
use crate::checks::{batch, batch_in_runs};
use crate::multiply::Multiplier;
use crate::plain::{SUMS_AT_ONCE, Spectra};
use crate::ring::Ring;
use crate::switch::{Operand, Prepare, Switcher};
use crate::{Ciphertext, Key, Loaded, Params, Plain, linear};

pub struct Engine {
    pub(crate) ring: Arc<Ring>,
    auxiliary: Mutex<Auxiliary>,
    /// The two ways to multiply, from level 1 up.
    positional: Vec<Kept<Option<PositionalProduct>>>,
    multipliers: Vec<Kept<Multiplier>>,
    switcher: Switcher,
}

/// Tables that are made when first needed, and kept for the latest t.
struct Kept<T>(Mutex<Option<(u64, Arc<T>)>>);

impl<T> Kept<T> {
    fn for_each_level(ring: &Ring) -> Vec<Self> {
        (0..ring.top_level()).map(|_| Self(Mutex::default())).collect()
    }

    fn get(&self, t: u64, make: impl FnOnce() -> Result<T>) -> Result<Arc<T>> {
        match &mut *lock(&self.0) {
            Some((known, tables)) if *known == t => Ok(tables.clone()),
            kept => Ok(kept.insert((t, Arc::new(make()?))).1.clone()),
        }
    }
}

impl Engine {
    pub fn new(params: Params, isa: Isa) -> Result<Self> {
        ensure!(params.digit_primes >= 1, "a digit needs at least one prime");
        let ring = Ring::new(&params, isa)?;
        let mut auxiliary = Auxiliary::new(&ring);
        let (positional, multipliers) = (Kept::for_each_level(&ring), Kept::for_each_level(&ring));
        let digit_primes = params.digit_primes.min(ring.top_level());
        let switcher = Switcher::new(&ring, &mut auxiliary, digit_primes)?;
        let auxiliary = Mutex::new(auxiliary);
        Ok(Self { ring: Arc::new(ring), auxiliary, positional, multipliers, switcher })
    }

    pub fn bytes(&self) -> usize {
        let positional = |kept: &Kept<Option<PositionalProduct>>| {
            Some(Option::as_ref(&lock(&kept.0).as_ref()?.1)?.bytes())
        };
        let positional: usize = self.positional.iter().filter_map(positional).sum();
        self.ring.bytes() + lock(&self.auxiliary).bytes() + positional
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
        let (ring, size) = (&self.ring, key.map_or(1, Key::batch_size));
        batch_in_runs(workers, sums, size, outputs, |sums, mut outputs| {
            let len = sums[0][0][0].level * ring.n;
            let mut lasts = Rows::scratch(sums.len(), len)?;
            for ((sum, out), last) in sums.iter().zip(&mut outputs).zip(lasts.iter_mut()) {
                let (first, rest) = out.split_at_mut(len);
                let (second, third) = rest.split_at_mut(len);
                self.multiply(
                    workers,
                    sum,
                    t,
                    [first, second, if key.is_some() { last } else { third }],
                )?;
            }
            let Some(key) = key else { return Ok(()) };
            self.add_switched(workers, key, &lasts.rows(), outputs, &|_, _| Ok(()))
        })
    }

    /// One product goes by limbs if it can. A sum is quicker in residues, where its terms share
    /// the way back.
    fn multiply(
        &self,
        workers: Workers,
        sum: &[[Ciphertext; 2]],
        t: u64,
        mut parts: [&mut [u64]; 3],
    ) -> Result<()> {
        let (ring, level) = (&self.ring, sum[0][0].level);
        let primes = ring.primes(level);
        if let (true, &[[a, b]]) = (ring.is_negacyclic(), sum) {
            let make = || PositionalProduct::new(ring.path, ring.n, primes, t);
            let factors = [a.part(0), a.part(1), b.part(0), b.part(1)];
            let factors = if std::ptr::eq(a.words, b.words) { &factors[..2] } else { &factors };
            if let Some(product) = &*self.positional[level - 1].get(t, make)?
                && product.multiply(workers, factors, parts.each_mut().map(|part| &mut **part))?
            {
                return Ok(());
            }
        }
        let make = || Multiplier::new(ring, &mut lock(&self.auxiliary), t, level);
        let multiplier = self.multipliers[level - 1].get(t, make)?;
        let tensor = multiplier.tensor(workers, ring, sum)?;
        for (index, part) in parts.into_iter().enumerate() {
            ring.write_reduced(workers, primes, part, |mut rows| {
                multiplier.scale(workers, &tensor, index, &mut rows)
            })?;
        }
        Ok(())
    }

    pub fn relinearize(
        &self,
        workers: Workers,
        ciphertexts: &[Ciphertext],
        key: &Loaded<Key>,
        outputs: Vec<&mut [u64]>,
    ) -> Result<()> {
        let key = self.ring.own(key)?;
        self.ring.check_batch(ciphertexts, 3, &outputs)?;
        batch_in_runs(workers, ciphertexts, key.batch_size(), outputs, |inputs, mut outputs| {
            for (input, out) in inputs.iter().zip(&mut outputs) {
                out.copy_from_slice(&input.words[..out.len()]);
            }
            let lasts: Vec<_> = inputs.iter().map(|input| input.part(2)).collect();
            self.add_switched(workers, key, &lasts, outputs, &|_, _| Ok(()))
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
        let (ring, key) = (&self.ring, self.ring.own(key)?);
        ring.check_element(element)?;
        ring.check_batch(ciphertexts, 2, &outputs)?;
        let substitution = Substitution::new(ring.path, ring.n, element);
        batch_in_runs(workers, ciphertexts, key.batch_size(), outputs, |inputs, outputs| {
            let primes = ring.primes(inputs[0].level);
            let mut images = Rows::scratch(inputs.len(), primes.len() * ring.n)?;
            for (input, image) in inputs.iter().zip(images.iter_mut()) {
                workers.for_each(image.chunks_mut(ring.n).enumerate(), |(i, out)| {
                    substitution.apply(primes[i], input.row(1, i), out)
                })?;
            }
            let prepare = self.first_parts(&substitution, inputs);
            self.add_switched(workers, key, &images.rows(), outputs, &prepare)
        })
    }

    pub fn apply_galois_many(
        &self,
        workers: Workers,
        ciphertext: Ciphertext,
        keys: &[(usize, &Loaded<Key>)],
        outputs: Vec<&mut [u64]>,
    ) -> Result<()> {
        let (ring, switcher) = (&self.ring, &self.switcher);
        let keys = ring.check_images(ciphertext, keys, &outputs)?;
        let residues = ciphertext.rows(1);
        let shared = switcher.decompose(workers, ring, &switcher.cut(workers, ring, &residues)?)?;
        batch(workers, &keys, outputs, |&(element, key), out| {
            let automorphism = Automorphism::new(ring.path, ring.n, element);
            let substitution = Substitution::new(ring.path, ring.n, element);
            let (image, inputs) = (Operand::Image(&shared, &automorphism), [ciphertext]);
            let (rows, prepare) =
                (out.chunks_mut(ring.n), self.first_parts(&substitution, &inputs));
            switcher.add_switched(workers, ring, key, image, rows.collect(), &prepare)
        })
    }

    /// Fills the row of this index, in outputs that start as the inputs' first parts' images.
    fn first_parts(
        &self,
        substitution: &Substitution,
        inputs: &[Ciphertext],
    ) -> impl Fn(usize, &mut [u64]) -> Result<()> {
        move |index, out| {
            let primes = self.ring.primes(inputs[0].level);
            let (input, i) = (inputs[index / (2 * primes.len())], index % (2 * primes.len()));
            if i < primes.len() {
                return substitution.apply(primes[i], input.row(0, i), out);
            }
            out.fill(0);
            Ok(())
        }
    }

    /// Adds the switch of each polynomial to its two-part output. They are all at one level.
    fn add_switched(
        &self,
        workers: Workers,
        key: &Key,
        polynomials: &[&[u64]],
        outputs: Vec<&mut [u64]>,
        prepare: Prepare,
    ) -> Result<()> {
        let (ring, switcher) = (&self.ring, &self.switcher);
        let residues: Vec<Vec<_>> =
            polynomials.iter().map(|x| x.chunks(ring.n).collect()).collect();
        let digits = residues.iter().map(|residues| switcher.cut(workers, ring, residues));
        let digits = digits.collect::<Result<Vec<_>>>()?;
        ring.add_reduced(workers, ring.primes(residues[0].len()), outputs, |rows| {
            switcher.add_switched(workers, ring, key, Operand::Batch(&digits), rows, prepare)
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
