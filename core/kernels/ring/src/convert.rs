//! Base conversion, with scaling: from x modulo M to round(S·x/M) modulo other primes.
//!
//! By the Chinese remainder theorem x/M ≡ Σ yᵢ·θᵢ mod 1, where each yᵢ is a small integer made
//! from one residue and each θᵢ is a fixed fraction. With v = round(Σ yᵢ·θᵢ), which centres x,
//!
//! ```text
//! round(S·x/M) = Σ yᵢ·round(S·θᵢ) − v·S + round(Σ yᵢ·(S·θᵢ − round(S·θᵢ)))
//! ```
//!
//! That is a small matrix product and two sums in floating point, as in Halevi, Polyakov and
//! Shoup (2019). For up to 256 yᵢ:
//!
//! - v's sum is off by less than 2^−7, so an x within M/128 of ±M/2 may take either sign.
//! - The last sum is off by less than 2^−5 a term, and vanishes when M divides S.
//!
//! Either way, all the targets get residues of one and the same integer.

use ciphermill_runtime::simd::{Vector, vectors_mut};
use num_bigint::BigUint;

use crate::arithmetic::Arithmetic;
use crate::matrix::{Group, Matrix};
use crate::modular::{LIMB_BITS, Modulus, SplitSum, from_words, limbs, rounded_product};
use crate::path::kernel;
use crate::{Path, Prime, Result, Rows, Workers};

/// The most yᵢ that the error bounds allow.
const MAX_INPUTS: usize = 256;
/// Columns in one thread's task.
const TILE: usize = 1024;

/// A narrow prime q gives y = x·(M/q)^−1 mod q, with θ = 1/q. A wide one gives the two limbs of
/// its residue as they are, and that inverse goes into their θ.
struct Source {
    prime: Prime,
    modulus: Modulus<f64>,
    /// What a narrow prime's residue is multiplied by.
    multiplier: f64,
}

pub struct Conversion {
    path: Path,
    sources: Vec<Source>,
    /// The θᵢ, unless S vanishes modulo every target, which makes v needless.
    thetas: Vec<f64>,
    /// (i, S·θᵢ − round(S·θᵢ)), where that is not zero.
    fractions: Vec<(usize, f64)>,
    /// Over the yᵢ and then v.
    matrix: Matrix,
    inputs: usize,
    /// Columns converted together.
    block: usize,
}

impl Conversion {
    /// The rows to convert hold `divisor`·x, as the output of an inverse transform does.
    pub fn new(path: Path, from: &[Prime], divisor: u64, scale: &BigUint, to: &[Prime]) -> Self {
        let mut sources = Vec::new();
        let mut exact_thetas = Vec::new();
        for &q in from {
            let others = from.iter().filter(|&&other| other != q);
            let inverse = q.inverse(others.fold(divisor, |all, other| q.mul(all, other.value())));
            let multiplier = q.centre(inverse) as f64;
            sources.push(Source { prime: q, modulus: Modulus::scalar(q), multiplier });
            if q.is_narrow() {
                exact_thetas.push((1, q));
            } else {
                exact_thetas.extend([(inverse, q), (q.mul(inverse, 1 << LIMB_BITS), q)]);
            }
        }
        assert!(exact_thetas.len() <= MAX_INPUTS);

        let (mut thetas, mut wholes, mut fractions) = (Vec::new(), Vec::new(), Vec::new());
        for (i, &(numerator, q)) in exact_thetas.iter().enumerate() {
            let scaled = scale * numerator;
            thetas.push(numerator as f64 / q.value() as f64);
            match q.centre(q.residue(&scaled)) {
                0 => {}
                rest => fractions.push((i, rest as f64 / q.value() as f64)),
            }
            wholes.push((scaled + q.value() / 2) / q.value());
        }
        if to.iter().all(|p| p.residue(scale) == 0) {
            thetas.clear();
        }
        let width = |q: &Prime| if q.is_narrow() { q.width() } else { q.width() - LIMB_BITS };
        let bits = from.iter().map(width).fold(LIMB_BITS, u32::max);
        let weights = |p: &Prime| {
            let weights = wholes.iter().map(|whole| p.residue(whole));
            weights.chain([p.sub(0, p.residue(scale))]).collect()
        };
        let matrix = Matrix::new(to, bits, &to.iter().map(weights).collect::<Vec<_>>());
        let (inputs, block) = (wholes.len(), matrix.block(path.lanes()));
        Self { path, sources, thetas, fractions, matrix, inputs, block }
    }

    /// From fully reduced words to reduced doubles, for narrow targets. The rest of longer
    /// target rows becomes zero.
    pub fn to_floats(
        &self,
        workers: Workers,
        from: &[&[u64]],
        to: &mut [&mut [f64]],
    ) -> Result<()> {
        assert!(self.matrix.is_narrow());
        let mut to: Vec<_> = to.iter_mut().map(|row| bytemuck::cast_slice_mut(row)).collect();
        workers.for_each_tile(&mut to, TILE.min(from[0].len()), |start, tile| {
            if start >= from[0].len() {
                tile.iter_mut().for_each(|row| row.fill(0));
                return Ok(());
            }
            self.run(Input::Words(from), start, tile)
        })
    }

    /// From doubles within 2^50 of zero, for narrow sources, to fully reduced words.
    pub fn to_words(&self, workers: Workers, from: &[&[f64]], to: &mut [&mut [u64]]) -> Result<()> {
        workers.for_each_tile(to, TILE, |start, tile| self.tile_to_words(from, start, tile))
    }

    /// The same on this thread, for the columns from `start` that fill `to`.
    pub fn tile_to_words(
        &self,
        from: &[&[f64]],
        start: usize,
        to: &mut [&mut [u64]],
    ) -> Result<()> {
        assert!(self.sources.iter().all(|source| source.prime.is_narrow()));
        self.run(Input::Floats(from), start, to)
    }

    fn run(&self, from: Input, start: usize, to: &mut [&mut [u64]]) -> Result<()> {
        let mut inputs = Rows::scratch(1, self.matrix.stride() * self.block)?;
        convert(self.path, self, from, start, to, &mut inputs[0]);
        Ok(())
    }
}

/// Words convert to the bits of doubles, and doubles to words.
#[derive(Clone, Copy)]
enum Input<'a> {
    Words(&'a [&'a [u64]]),
    Floats(&'a [&'a [f64]]),
}

kernel! {
    fn convert<V>(
        plan: &Conversion,
        from: Input,
        start: usize,
        to: &mut [&mut [u64]],
        scratch: &mut [f64],
    ) {
        let width = to[0].len();
        let (block, to_floats) = (plan.block.min(width), matches!(from, Input::Words(_)));
        // For each group of columns: the yᵢ, v, and the two parts of the rounded sum.
        let stride = plan.matrix.stride();
        let groups = vectors_mut::<Group<V>>(&mut scratch[..stride * block]);
        for first in (0..width).step_by(block) {
            gather(plan, from, start + first, groups, stride);
            for group in groups.chunks_exact_mut(stride) {
                float_sums(plan, group);
            }
            plan.matrix.apply(groups, to_floats, to, first);
        }
    }
}

/// Makes the yᵢ of one block.
#[inline(always)]
fn gather<V: Vector>(
    plan: &Conversion,
    from: Input,
    start: usize,
    inputs: &mut [V],
    stride: usize,
) {
    let mut i = 0;
    for (index, source) in plan.sources.iter().enumerate() {
        let (row, are_words) = match from {
            Input::Words(rows) => (rows[index], true),
            Input::Floats(rows) => (bytemuck::cast_slice(rows[index]), false),
        };
        let q = Modulus::splat(source.modulus);
        let multiplier = q.prepare(V::splat(source.multiplier));
        let pieces = row[start..].chunks_exact(V::LANES);
        for (group, piece) in inputs.chunks_exact_mut(stride).zip(pieces) {
            V::prefetch(piece.as_ptr().wrapping_add(plan.block));
            let bits = V::load_bits(piece);
            if source.prime.is_narrow() {
                group[i] =
                    q.times_lazy(if are_words { from_words(bits) } else { bits }, multiplier);
            } else {
                [group[i], group[i + 1]] = limbs(bits);
            }
        }
        i += if source.prime.is_narrow() { 1 } else { 2 };
    }
}

/// Appends v and the rounded sum of fractions to the yᵢ.
#[inline(always)]
fn float_sums<V: Vector>(plan: &Conversion, group: &mut [V]) {
    let one = V::splat(1.0);
    let mut turns = V::zeroed();
    for (&y, &theta) in group.iter().zip(&plan.thetas) {
        turns = y.mul_add(V::splat(theta), turns);
    }
    // The sum is below 256·2^48, and the low part keeps 30 bits after the point.
    let mut sum = SplitSum::new(8, V::zeroed());
    for &(i, fraction) in &plan.fractions {
        sum.add_product(group[i], V::splat(fraction));
    }
    group[plan.inputs] = rounded_product(turns, one, 0);
    group[plan.inputs + 1] = sum.high();
    group[plan.inputs + 2] = rounded_product(sum.low, one, 0);
}
