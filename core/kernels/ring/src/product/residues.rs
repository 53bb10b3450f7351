//! From coefficients of many words to their residues, as a matrix product over 48-bit limbs.

use std::iter;

use ciphermill_runtime::simd::{Pack, vectors_mut};

use super::TILE;
use crate::matrix::Matrix;
use crate::path::kernel;
use crate::{Path, Prime, Result, Rows, Workers};

const LIMB_BITS: usize = 48;

pub(super) struct Splitter {
    path: Path,
    words: usize,
    limbs: usize,
    /// Coefficient i goes to column i·spread.
    spread: usize,
    primes: usize,
    matrix: Matrix,
}

impl Splitter {
    pub fn new(path: Path, primes: &[Prime], bits: usize, spread: usize) -> Self {
        let limbs = bits.div_ceil(LIMB_BITS);
        let weights = |p: &Prime| {
            iter::successors(Some(1), |&w| Some(p.mul(w, 1 << LIMB_BITS))).take(limbs).collect()
        };
        let weights: Vec<_> = primes.iter().map(weights).collect();
        let matrix = Matrix::new(primes, &vec![1 << LIMB_BITS; limbs], &weights);
        Self { path, words: bits.div_ceil(64), limbs, spread, primes: primes.len(), matrix }
    }

    /// A row of `len` doubles within p for each prime, padded with zeros.
    pub fn residues(&self, workers: Workers, polynomial: &[u64], len: usize) -> Result<Rows<f64>> {
        let mut rows = Rows::scratch(self.primes, len)?;
        let mut bits: Vec<_> = rows.iter_mut().map(bytemuck::cast_slice_mut).collect();
        let block = self.matrix.block(self.path.lanes()).min(len);
        workers.for_each_tile(&mut bits, TILE, |start, tile| {
            match polynomial.get(start * self.words..).filter(|rest| !rest.is_empty()) {
                Some(rest) => {
                    let scratch = &mut Rows::scratch(1, self.matrix.stride() * block)?[0];
                    split(self.path, self, rest, tile, scratch);
                }
                None => tile.iter_mut().for_each(|row| row.fill(0)),
            }
            Ok(())
        })?;
        Ok(rows)
    }
}

kernel! {
    fn split<V>(plan: &Splitter, polynomial: &[u64], to: &mut [&mut [u64]], scratch: &mut [f64]) {
        let (lanes, stride) = (2 * V::LANES, plan.matrix.stride());
        let mut coefficients = polynomial.chunks_exact(plan.words);
        for first in (0..to[0].len()).step_by(scratch.len() / stride) {
            scratch.fill(0.0);
            let columns = (0..scratch.len() / stride).step_by(plan.spread);
            for (column, words) in columns.zip(&mut coefficients) {
                let limbs = &mut scratch[column / lanes * lanes * stride + column % lanes..];
                for i in 0..plan.limbs {
                    let (word, shift) = (i * LIMB_BITS / 64, i * LIMB_BITS % 64);
                    let above = words.get(word + 1).copied().unwrap_or(0);
                    let window = (u128::from(above) << 64 | u128::from(words[word])) >> shift;
                    limbs[i * lanes] = (window as i64 & ((1 << LIMB_BITS) - 1)) as f64;
                }
            }
            plan.matrix.apply(vectors_mut::<Pack<V, 2>>(scratch), true, to, first, || ());
        }
    }
}
