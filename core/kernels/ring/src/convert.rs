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
//! Shoup (2019). For up to 256 primes:
//!
//! - v's sum is off by less than 2^−7, so an x within M/128 of ±M/2 may take either sign.
//! - The last sum is off by less than 2^−5 a term, and vanishes when M divides S.
//!
//! Either way, all the targets get residues of one and the same integer.

use ciphermill_runtime::simd::{Vector, vectors_mut};
use num_bigint::BigUint;

use crate::arithmetic::Arithmetic;
use crate::matrix::{Matrix, START_UNIT, with_group};
use crate::modular::{Modulus, SplitSum, from_words, rounded_product};
use crate::path::kernel;
use crate::{Path, Prime, Result, Rows, Workers};

/// The most primes that the error bounds allow.
const MAX_SOURCES: usize = 256;
/// A wide prime's residue is cut into three limbs of this length.
const LIMB_BITS: u32 = Prime::MAX_BITS / 3;
/// Columns in one thread's task.
const TILE: usize = 1024;

/// A narrow prime q gives y = x·(M/q)^−1 mod q, with θ = 1/q. A wide one gives the three limbs of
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
        assert!(from.len() <= MAX_SOURCES);
        let (mut sources, mut exact_thetas, mut bounds) = (Vec::new(), Vec::new(), Vec::new());
        for &q in from {
            let others = from.iter().filter(|&&other| other != q);
            let inverse = q.inverse(others.fold(divisor, |all, other| q.mul(all, other.value())));
            let multiplier = q.centre(inverse) as f64;
            sources.push(Source { prime: q, modulus: Modulus::scalar(q), multiplier });
            if q.is_narrow() {
                exact_thetas.push((1, q));
                // That of a lazy product with a value within 2^50.
                bounds.push((5 * q.value()).div_ceil(8));
            } else {
                exact_thetas.extend((0..3).map(|k| (q.mul(inverse, 1 << (k * LIMB_BITS)), q)));
                bounds.extend([1 << LIMB_BITS; 3]);
            }
        }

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
        let turns: f64 = bounds.iter().zip(&thetas).map(|(&y, theta)| y as f64 * theta).sum();
        bounds.push(turns as u64 + 2);
        let weights = |p: &Prime| {
            let weights = wholes.iter().map(|whole| p.residue(whole));
            weights.chain([p.sub(0, p.residue(scale))]).collect()
        };
        let matrix = Matrix::new(to, &bounds, &to.iter().map(weights).collect::<Vec<_>>());
        let (inputs, block) = (wholes.len(), matrix.block(path.lanes()));
        Self { path, sources, thetas, fractions, matrix, inputs, block }
    }

    /// From fully reduced words to doubles within p, for narrow targets. The rest of longer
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
        with_group!(V, in_groups(plan, from, start, to, scratch));
    }
}

#[inline(always)]
fn in_groups<G: Vector>(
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
    let groups = vectors_mut::<G>(&mut scratch[..stride * block]);
    for first in (0..width).step_by(block) {
        gather(plan, from, start + first, groups, stride);
        for group in groups.chunks_exact_mut(stride) {
            float_sums(plan, group);
        }
        plan.matrix.apply(groups, to_floats, to, first, || ());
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
                let mask = V::splat_bits((1 << LIMB_BITS) - 1);
                group[i] = from_words(bits.and(mask));
                group[i + 1] = from_words(bits.shift_right(LIMB_BITS).and(mask));
                group[i + 2] = from_words(bits.shift_right(2 * LIMB_BITS));
            }
        }
        i += if source.prime.is_narrow() { 1 } else { 3 };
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
    // The sum is below 256·2^48, and the low part is below 2^39, so it keeps 14 bits after the point.
    let mut sum = SplitSum::new(START_UNIT, V::zeroed());
    for &(i, fraction) in &plan.fractions {
        sum.add_product(group[i], V::splat(fraction));
    }
    group[plan.inputs] = rounded_product(turns, one, 0);
    group[plan.inputs + 1] = sum.high();
    group[plan.inputs + 2] = rounded_product(sum.low, one, 0);
}
