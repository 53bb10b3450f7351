//! Products of polynomials modulo Q, scaled by t/Q, on a complex transform.
//!
//! As fractions of Q, the result is t·(a/Q)·(b/Q) modulo 1. So each coefficient is written as a
//! fraction in *limbs* of some radix, the polynomials of limbs are multiplied, and only the upper
//! half of their long multiplication is formed. That takes about as many transforms as a product
//! in residues, and a complex one costs half as much.
//!
//! The transform rounds. [`Limbs`] sizes it for the random coefficients of ciphertexts, and each
//! product checks its own rounding. One that fails the check must be formed in residues.

mod fourier;
mod join;
mod layout;
mod limbs;
mod short;
mod split;
#[cfg(test)]
mod tests;

use std::sync::atomic::{AtomicBool, Ordering};

use crate::workers::tiles;
use crate::{Path, Prime, Result, Rows, Workers};
use fourier::Fourier;
use join::Join;
use layout::{BLOCKS, Layout, WIDTH};
use limbs::Limbs;
use split::Split;

/// Panels of each block in one thread's task.
const TILE: usize = 4;

pub struct PositionalProduct {
    path: Path,
    limbs: Limbs,
    layout: Layout,
    fourier: Fourier,
    split: Split,
    join: Join,
}

impl PositionalProduct {
    /// For Z[x]/(x^n + 1) modulo the product of `primes`, if this method serves there.
    pub fn new(path: Path, n: usize, primes: &[Prime], t: u64) -> Result<Option<Self>> {
        let limbs = Limbs::choose(n, Prime::bits(primes));
        let layout = Layout::new(n, limbs.count);
        let split = (n >= Layout::MIN_LEN).then(|| Split::new(path, layout, primes, limbs));
        let Some(split) = split.flatten() else { return Ok(None) };
        let (fourier, join) =
            (Fourier::new(path, layout)?, Join::new(path, layout, primes, t, limbs));
        Ok(Some(Self { path, limbs, layout, fourier, split, join }))
    }

    /// Sets `out` to a₀b₀, a₀b₁ + a₁b₀ and a₁b₁, each scaled by t/Q. `factors` has a₀, a₁, b₀ and
    /// b₁, or only the first two for a square. All have a row of words in [0, p) for each prime.
    ///
    /// Returns whether the rounding passed its check. If not, `out` holds nothing of use.
    pub fn multiply(
        &self,
        workers: Workers,
        factors: &[&[u64]],
        out: [&mut [u64]; 3],
    ) -> Result<bool> {
        let mut columns = self.columns(workers, factors)?;
        let (height, mut is_sound) = (factors.len().max(3), true);
        for (part, words) in out.into_iter().enumerate() {
            let mut blocks: Vec<_> = columns.iter_mut().skip(part).step_by(height).collect();
            is_sound = is_sound && self.join(workers, &mut blocks, words)?;
        }
        Ok(is_sound)
    }

    pub fn bytes(&self) -> usize {
        self.fourier.bytes()
    }

    /// For each block, a row for each factor and at least three. The first three have the
    /// product's columns, less the inverse transform's last stages.
    fn columns(&self, workers: Workers, factors: &[&[u64]]) -> Result<Rows<f64>> {
        let (height, panel) = (factors.len().max(3), self.layout.panel);
        let mut scratch = Rows::<f64>::scratch(BLOCKS * height, self.layout.row_len())?;
        for (index, words) in factors.iter().enumerate() {
            let mut blocks: Vec<_> = scratch.iter_mut().skip(index).step_by(height).collect();
            workers.for_each_tile(&mut blocks, TILE * panel, |start, tile| {
                self.split.run(&self.fourier, words, start / panel, tile)
            })?;
        }

        workers.for_each(scratch.rows_mut().chunks_mut(height).enumerate(), |(block, rows)| {
            self.fourier.forward(block, self.limbs.count, &mut rows[..factors.len()]);
            short::tensor(self.path, self.layout, self.limbs, rows)?;
            self.fourier.inverse(block, self.limbs.count, &mut rows[..3]);
            Ok(())
        })?;
        Ok(scratch)
    }

    fn join(&self, workers: Workers, blocks: &mut [&mut [f64]], words: &mut [u64]) -> Result<bool> {
        // A segment has the real or the imaginary parts of a block, modulo one prime.
        let mut segments: Vec<_> =
            words.chunks_mut(self.layout.n / 2 / BLOCKS).enumerate().collect();
        segments.sort_unstable_by_key(|&(index, _)| (index % (2 * BLOCKS), index));
        let mut segments: Vec<_> = segments.into_iter().map(|(_, segment)| segment).collect();
        let (count, is_sound) = (segments.len(), AtomicBool::new(true));
        let (mut from, mut to) =
            (tiles(blocks, TILE * self.layout.panel), tiles(&mut segments, TILE * WIDTH));
        workers.for_each(from.chunks_mut(BLOCKS).zip(to.chunks_mut(count)), |(from, to)| {
            is_sound.fetch_and(self.join.run(&self.fourier, from, to)?, Ordering::Relaxed);
            Ok(())
        })?;
        Ok(is_sound.into_inner())
    }
}
