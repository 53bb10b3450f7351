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

use num_bigint::BigUint;

use crate::matrix::{Combination, Group, Start};
use crate::modular::{LIMB_BITS, Modulus, SplitSum, from_words, limbs, rounded_product};
use crate::simd::{Vector, kernel, vectors, vectors_mut};
use crate::{Path, Prime, Result, Rows, Workers, tiles};

/// The most yᵢ that the error bounds allow.
const MAX_INPUTS: usize = 256;
/// Columns converted together, so that their yᵢ stay in the first-level cache.
const BLOCK: usize = 64;
/// Columns in one thread's task.
const TILE: usize = 1024;

/// A narrow prime q gives y = x·(M/q)^−1 mod q, with θ = 1/q. A wide one gives the two limbs of
/// its residue as they are, and that inverse goes into their θ.
struct Source {
    prime: Prime,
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
    targets: Vec<Combination>,
    inputs: usize,
}

impl Conversion {
    /// The rows to convert hold `divisor`·x, as the output of an inverse transform does.
    pub fn new(path: Path, from: &[Prime], divisor: u64, scale: &BigUint, to: &[Prime]) -> Self {
        let mut sources = Vec::new();
        let mut exact_thetas = Vec::new();
        for &q in from {
            let others = from.iter().filter(|&&other| other != q);
            let inverse = q.inverse(others.fold(divisor, |all, other| q.mul(all, other.value())));
            sources.push(Source { prime: q, multiplier: q.centre(inverse) as f64 });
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
        let combination = |&p: &Prime| {
            let weights = wholes.iter().map(|whole| p.residue(whole));
            Combination::new(p, weights.chain([p.sub(0, p.residue(scale))]))
        };
        let targets = to.iter().map(combination).collect();
        Self { path, sources, thetas, fractions, targets, inputs: wholes.len() }
    }

    /// Multiply-adds for one column.
    pub fn terms(&self) -> usize {
        self.targets.iter().map(Combination::terms).sum()
    }

    /// From fully reduced words to reduced doubles, for narrow targets. The rest of longer
    /// target rows becomes zero.
    pub fn to_floats(&self, workers: Workers, from: &[&[u64]], to: Vec<&mut [f64]>) -> Result<()> {
        assert!(self.targets.iter().all(|target| target.prime().is_narrow()));
        let to = to.into_iter().map(bytemuck::cast_slice_mut);
        workers.for_each(tiles(to, TILE.min(from[0].len())), |(start, mut tile)| {
            if start >= from[0].len() {
                tile.iter_mut().for_each(|row| row.fill(0));
                return Ok(());
            }
            self.run(true, from, start, &mut tile)
        })
    }

    /// From doubles within p of zero, for narrow sources, to fully reduced words.
    pub fn to_words(&self, workers: Workers, from: &[&[f64]], to: Vec<&mut [u64]>) -> Result<()> {
        workers.for_each(tiles(to, TILE), |(start, mut tile)| {
            self.tile_to_words(from, start, &mut tile)
        })
    }

    /// The same on this thread, for the columns from `start` that fill `to`.
    pub fn tile_to_words(
        &self,
        from: &[&[f64]],
        start: usize,
        to: &mut [&mut [u64]],
    ) -> Result<()> {
        assert!(self.sources.iter().all(|source| source.prime.is_narrow()));
        let from: Vec<_> = from.iter().map(|row| bytemuck::cast_slice(row)).collect();
        self.run(false, &from, start, to)
    }

    /// Rows of doubles come as their bits.
    fn run(
        &self,
        to_floats: bool,
        from: &[&[u64]],
        start: usize,
        to: &mut [&mut [u64]],
    ) -> Result<()> {
        assert_eq!((from.len(), to.len()), (self.sources.len(), self.targets.len()));
        let mut inputs = Rows::scratch(1, (self.inputs + 3) * BLOCK)?;
        convert(self.path, self, to_floats, from, start, to, &mut inputs[0]);
        Ok(())
    }
}

kernel! {
    fn convert<V>(
        plan: &Conversion,
        to_floats: bool,
        from: &[&[u64]],
        start: usize,
        to: &mut [&mut [u64]],
        scratch: &mut [f64],
    ) {
        let (lanes, width) = (Group::<V>::LANES, to[0].len());
        let block = BLOCK.min(width);
        // For each group of columns: the yᵢ, v, and the two parts of the rounded sum.
        let stride = plan.inputs + 3;
        let scratch = &mut scratch[..stride * block];
        for first in (0..width).step_by(block) {
            let inputs = vectors_mut::<Group<V>>(scratch);
            gather(plan, to_floats, from, start + first, inputs, stride);
            for group in inputs.chunks_exact_mut(stride) {
                float_sums(plan, group);
            }
            for (target, row) in plan.targets.iter().zip(to.iter_mut()) {
                let groups = vectors::<Group<V>>(scratch).chunks_exact(stride);
                for (group, out) in groups.zip(row[first..].chunks_exact_mut(lanes)) {
                    Group::<V>::prefetch(out.as_ptr().wrapping_add(BLOCK).cast());
                    let start = Start { high: group[stride - 2], low: group[stride - 1] };
                    if target.prime().is_narrow() {
                        let p = target.modulus();
                        let residue = target.narrow(group, start, p);
                        if to_floats { residue } else { p.to_words(residue) }.store_bits(out);
                    } else {
                        target.wide(group, start, out);
                    }
                }
            }
        }
    }
}

/// Makes the yᵢ of one block.
#[inline(always)]
fn gather<V: Vector>(
    plan: &Conversion,
    are_words: bool,
    from: &[&[u64]],
    start: usize,
    inputs: &mut [V],
    stride: usize,
) {
    let mut i = 0;
    for (source, row) in plan.sources.iter().zip(from) {
        let (q, multiplier) = (Modulus::new(source.prime), V::splat(source.multiplier));
        let pieces = row[start..].chunks_exact(V::LANES);
        for (group, piece) in inputs.chunks_exact_mut(stride).zip(pieces) {
            V::prefetch(piece.as_ptr().wrapping_add(BLOCK).cast());
            let bits = V::load_bits(piece);
            if source.prime.is_narrow() {
                group[i] = q.mul_lazy(if are_words { from_words(bits) } else { bits }, multiplier);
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
    let mut sum = SplitSum::<V, 8>::new(V::zeroed());
    for &(i, fraction) in &plan.fractions {
        sum.add_product(group[i], V::splat(fraction));
    }
    group[plan.inputs] = rounded_product(turns, one, 0);
    group[plan.inputs + 1] = sum.high();
    group[plan.inputs + 2] = rounded_product(sum.low, one, 0);
}
