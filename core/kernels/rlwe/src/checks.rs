//! The checks of shapes and owners that come before any work, and the loop over a batch.

use std::sync::Arc;

use ciphermill_ring::{Path, Result, Workers, ensure};

use crate::ring::Ring;
use crate::{Ciphertext, Params};

/// A key or plaintext, with what fixes its layout. Any engine that agrees on that can use it.
pub struct Loaded<T> {
    pub value: T,
    layout: Arc<(Params, Path)>,
}

impl Ring {
    pub fn loaded<T>(&self, value: T) -> Loaded<T> {
        Loaded { value, layout: self.layout.clone() }
    }

    pub fn own<'a, T>(&self, loaded: &'a Loaded<T>) -> Result<&'a T> {
        ensure!(
            loaded.layout == self.layout,
            "a key or plaintext was loaded for other parameters, or another instruction set"
        );
        Ok(&loaded.value)
    }

    pub fn check_level(&self, level: usize) -> Result<()> {
        let top = self.top_level();
        ensure!((1..=top).contains(&level), "level {level} is not from 1 to {top}");
        Ok(())
    }

    pub fn check(&self, ciphertext: Ciphertext, parts: usize, level: usize) -> Result<()> {
        self.check_level(level)?;
        let (shape, n) = ((ciphertext.parts, ciphertext.level), self.n);
        ensure!(
            shape == (parts, level) && ciphertext.words.len() == parts * level * n,
            "expected a ciphertext of shape ({parts}, {level}, {n}), not {shape:?} in {} words",
            ciphertext.words.len()
        );
        Ok(())
    }

    /// Inputs of so many parts, each at any level, with two-part outputs.
    pub fn check_batch(
        &self,
        inputs: &[Ciphertext],
        parts: usize,
        outputs: &[&mut [u64]],
    ) -> Result<()> {
        inputs.iter().try_for_each(|&input| self.check(input, parts, input.level))?;
        self.check_outputs(outputs, 2, inputs.iter().map(|input| input.level))
    }

    pub fn check_outputs(
        &self,
        outputs: &[&mut [u64]],
        parts: usize,
        levels: impl Iterator<Item = usize>,
    ) -> Result<()> {
        let sizes = levels.map(|level| parts * level * self.n);
        ensure!(outputs.iter().map(|out| out.len()).eq(sizes), "the outputs do not fit the inputs");
        Ok(())
    }

    /// Returns each sum's level.
    pub fn check_sums(&self, sums: &[Vec<[Ciphertext; 2]>]) -> Result<impl Iterator<Item = usize>> {
        ensure!(sums.iter().all(|sum| !sum.is_empty()), "a sum of products needs a term");
        let levels = sums.iter().map(|sum| sum[0][0].level);
        for (sum, level) in sums.iter().zip(levels.clone()) {
            sum.as_flattened().iter().try_for_each(|&operand| self.check(operand, 2, level))?;
        }
        Ok(levels)
    }

    pub fn check_element(&self, element: usize) -> Result<()> {
        let n = self.n;
        ensure!(self.is_negacyclic(), "only rings x^n + 1 have Galois elements here");
        ensure!(element % 2 == 1 && element < 2 * n, "{element} is not odd and below {}", 2 * n);
        Ok(())
    }

    /// One two-part input, and an output of its shape for each element and key.
    pub fn check_images<'a, K>(
        &self,
        input: Ciphertext,
        keys: &[(usize, &'a Loaded<K>)],
        outputs: &[&mut [u64]],
    ) -> Result<Vec<(usize, &'a K)>> {
        self.check(input, 2, input.level)?;
        self.check_outputs(outputs, 2, keys.iter().map(|_| input.level))?;
        keys.iter().try_for_each(|&(element, _)| self.check_element(element))?;
        keys.iter().map(|&(element, key)| Ok((element, self.own(key)?))).collect()
    }

    /// Ciphertexts of one shape, and so many outputs of that shape. Returns their level.
    pub fn check_dot(
        &self,
        ciphertexts: &[Ciphertext],
        sums: usize,
        outputs: &[&mut [u64]],
    ) -> Result<usize> {
        ensure!(!ciphertexts.is_empty(), "a dot product needs a ciphertext");
        let Ciphertext { parts, level, .. } = ciphertexts[0];
        ensure!(parts > 0, "a ciphertext needs a part");
        ciphertexts.iter().try_for_each(|&ciphertext| self.check(ciphertext, parts, level))?;
        self.check_outputs(outputs, parts, (0..sums).map(|_| level))?;
        Ok(level)
    }

    /// An output of the same parts at a lower level.
    pub fn check_lower(&self, ciphertext: Ciphertext, level: usize, out: &mut [u64]) -> Result<()> {
        let from = ciphertext.level;
        self.check(ciphertext, ciphertext.parts, from)?;
        ensure!((1..from).contains(&level), "cannot switch from level {from} to {level}");
        self.check_outputs(&[out], ciphertext.parts, [level].into_iter())?;
        Ok(())
    }
}

/// Threads take whole inputs first, and each advances the control by one.
pub(crate) fn batch<T: Sync>(
    workers: Workers,
    inputs: &[T],
    outputs: Vec<&mut [u64]>,
    work: impl Fn(&T, &mut [u64]) -> Result<()> + Sync,
) -> Result<()> {
    workers.for_each(inputs.iter().zip(outputs), |(input, out)| {
        work(input, out)?;
        workers.control.advance(1);
        Ok(())
    })
}

/// The same for runs of up to `size` inputs at one level. Runs are made no longer than leaves each
/// thread one.
pub(crate) fn batch_in_runs<T: Sync>(
    workers: Workers,
    inputs: &[T],
    size: usize,
    outputs: Vec<&mut [u64]>,
    work: impl Fn(&[T], Vec<&mut [u64]>) -> Result<()> + Sync,
) -> Result<()> {
    let size = size.min(inputs.len() / workers.pool.threads()).max(1);
    let mut runs: Vec<(usize, Vec<&mut [u64]>)> = Vec::new();
    for (index, out) in outputs.into_iter().enumerate() {
        match runs.last_mut() {
            Some((_, run)) if run.len() < size && run[0].len() == out.len() => run.push(out),
            _ => runs.push((index, vec![out])),
        }
    }
    workers.for_each(runs, |(first, outputs)| {
        let count = outputs.len();
        work(&inputs[first..][..count], outputs)?;
        workers.control.advance(count as u32);
        Ok(())
    })
}
