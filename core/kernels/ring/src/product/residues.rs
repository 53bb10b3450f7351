//! From coefficients of many words to their residues, as a matrix product over 48-bit limbs.

use super::TILE;
use crate::matrix::{Combination, Group, Start};
use crate::simd::{Vector, kernel, vectors, vectors_mut};
use crate::{Path, Prime, Result, Rows, Workers, tiles};

const LIMB_BITS: usize = 48;

pub(super) struct Splitter {
    path: Path,
    words: usize,
    limbs: usize,
    /// Coefficient i goes to column i·spread.
    spread: usize,
    targets: Vec<Combination>,
}

impl Splitter {
    pub fn new(path: Path, primes: &[Prime], bits: usize, spread: usize) -> Self {
        let limbs = bits.div_ceil(LIMB_BITS);
        let target = |&p: &Prime| {
            let weights = std::iter::successors(Some(1), |&w| Some(p.mul(w, 1 << LIMB_BITS)));
            Combination::new(p, weights.take(limbs))
        };
        let targets = primes.iter().map(target).collect();
        Self { path, words: bits.div_ceil(64), limbs, spread, targets }
    }

    /// A reduced row of `len` doubles for each prime, padded with zeros.
    pub fn residues(&self, workers: Workers, polynomial: &[u64], len: usize) -> Result<Rows<f64>> {
        let mut rows = Rows::scratch(self.targets.len(), len)?;
        workers.for_each(tiles(rows.rows_mut(), TILE), |(start, mut tile)| {
            match polynomial.get(start * self.words..).filter(|rest| !rest.is_empty()) {
                Some(rest) => {
                    let scratch = &mut Rows::scratch(1, self.limbs * 4 * self.path.lanes())?[0];
                    split(self.path, self, rest, &mut tile, scratch);
                }
                None => tile.iter_mut().for_each(|row| row.fill(0.0)),
            }
            Ok(())
        })?;
        Ok(rows)
    }
}

kernel! {
    fn split<V>(plan: &Splitter, polynomial: &[u64], to: &mut [&mut [f64]], limbs: &mut [f64]) {
        let lanes = Group::<V>::LANES;
        let mut coefficients = polynomial.chunks_exact(plan.words);
        for group in 0..to[0].len() / lanes {
            limbs.fill(0.0);
            for (lane, words) in (0..lanes).step_by(plan.spread).zip(&mut coefficients) {
                for (i, limb) in limbs.chunks_exact_mut(lanes).enumerate() {
                    let (word, shift) = (i * LIMB_BITS / 64, i * LIMB_BITS % 64);
                    let above = words.get(word + 1).copied().unwrap_or(0);
                    let window = (u128::from(above) << 64 | u128::from(words[word])) >> shift;
                    limb[lane] = (window as i64 & ((1 << LIMB_BITS) - 1)) as f64;
                }
            }
            let zero = Start { high: Group::<V>::splat(0.0), low: Group::splat(0.0) };
            for (target, row) in plan.targets.iter().zip(to.iter_mut()) {
                vectors_mut(row)[group] = target.narrow(vectors(limbs), zero, target.modulus());
            }
        }
    }
}
