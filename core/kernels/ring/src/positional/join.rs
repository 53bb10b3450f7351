//! From the columns of a product to the residues of round(t·Q·product), with a check of their
//! rounding.
//!
//! Each column but the last must be within 1/4 of an integer, and all must be within 2^49 of zero,
//! where doubles still show that. Carrying then gives limbs, and a small matrix their residues.

use ciphermill_runtime::quarter;
use ciphermill_runtime::simd::{Vector, vectors_mut};
use num_bigint::BigUint;
use num_traits::ToPrimitive;

use super::Limbs;
use super::fourier::Fourier;
use super::layout::{BLOCKS, Layout, STRIP, WIDTH};
use crate::ahead::Ahead;
use crate::matrix::{Matrix, group_lanes, with_group};
use crate::modular::{rounded_product, rounder, two_to};
use crate::path::kernel;
use crate::{Path, Prime, Result, Rows};

pub(super) struct Join {
    path: Path,
    layout: Layout,
    limbs: Limbs,
    /// What undoes the inverse transform's doubling.
    scale: f64,
    /// The last limb is multiplied by this and rounded, which loses under 1/(8Q).
    last_scale: f64,
    /// Over the limbs, whose weights are t·Q/β and so on down. The last has one place more than a
    /// factor's, and what is carried out of the first is a multiple of Q.
    matrix: Matrix,
    /// What rounding each weight to an integer left out.
    fractions: Vec<f64>,
    /// That which fetches a panel while another is joined.
    step: usize,
}

impl Join {
    pub fn new(path: Path, layout: Layout, primes: &[Prime], t: u64, limbs: Limbs) -> Self {
        let places = limbs.count + 1;
        let missing = Prime::bits(primes) + 2.0 - places as f64 * (limbs.radix as f64).log2();
        let shift = missing.ceil().max(0.0) as u32;
        let scaled = Prime::product(primes) * t;
        let (mut wholes, mut fractions) = (Vec::new(), Vec::new());
        for place in 1..=places {
            let divisor = BigUint::from(limbs.radix).pow(place as u32);
            let divisor = if place == places { divisor << shift } else { divisor };
            let fraction = ((&scaled % &divisor) << 63u32) / &divisor;
            fractions.push(fraction.to_f64().expect("it is below 2^63") / two_to(63));
            wholes.push(&scaled / divisor);
        }
        let mut bounds = vec![limbs.radix / 2 + 1; places];
        bounds[limbs.count] <<= shift;
        let weights = |p: &Prime| wholes.iter().map(|whole| p.residue(whole)).collect();
        let matrix = Matrix::new(primes, &bounds, &primes.iter().map(weights).collect::<Vec<_>>());
        let ticks = (limbs.count - 1 + matrix.ticks()) * 2 * WIDTH / group_lanes(path);
        let (scale, step) = (2.0 / layout.n as f64, Ahead::step(8 * limbs.count * STRIP, ticks));
        Self { path, layout, limbs, scale, last_scale: two_to(shift), matrix, fractions, step }
    }

    /// Runs the inverse transform's last stages on `blocks`, which have whole panels, and fills `to`
    /// from them. That goes by part, block and prime. Returns whether they passed the check.
    pub fn run(
        &self,
        fourier: &Fourier,
        blocks: &mut [&mut [f64]],
        to: &mut [&mut [u64]],
    ) -> Result<bool> {
        // The faults of each lane, and then the matrix's groups for a strip.
        let lanes = group_lanes(self.path);
        let mut scratch = Rows::<f64>::scratch(1, lanes + self.matrix.stride() * WIDTH)?;
        scratch[0][..lanes].fill(0.0);
        join(self.path, self, fourier, blocks, to, &mut scratch[0]);
        Ok(quarter::passes(bytemuck::cast_slice(&scratch[0][..lanes])))
    }

    /// Fills the matrix's `group` from the columns that `strips` start with. Returns their
    /// [`quarter::marks`].
    #[inline(always)]
    pub fn carry<G: Vector>(&self, strips: &[u64], group: &mut [G], later: &mut Ahead) -> G {
        let (count, radix) = (self.limbs.count, self.limbs.radix as f64);
        let (radix, inverse, scale) =
            (G::splat(radix), G::splat(1.0 / radix), G::splat(self.scale));
        let (offset, rounder) = (G::splat(quarter::OFFSET), G::splat(rounder(0)));
        let (limbs, start) = group.split_at_mut(count + 1);

        let last = G::load_bits(&strips[(count - 1) * STRIP..]) * scale;
        // The last column need not be near an integer, which the lowest bit marks.
        let mut faults = quarter::marks(last + offset).and(G::splat_bits(!1));
        // The carry is kept with the rounder added, which shortens the wait for it.
        let mut carry = last.mul_add(inverse, rounder);
        limbs[count] = rounded_product(
            (carry - rounder).neg_mul_add(radix, last),
            G::splat(self.last_scale),
            0,
        );
        let mut fraction = limbs[count] * G::splat(self.fractions[count]);

        let exact = limbs[1..count].iter_mut().zip(&self.fractions[1..count]);
        for ((limb, &rest), strip) in
            exact.zip(strips[..(count - 1) * STRIP].chunks_exact(STRIP)).rev()
        {
            later.tick::<G>();
            let rounded = G::load_bits(strip).mul_add(scale, offset);
            faults = faults.or(quarter::marks(rounded));
            let sum = rounded - (offset + rounder) + carry;
            carry = sum.mul_add(inverse, rounder);
            *limb = (carry - rounder).neg_mul_add(radix, sum);
            fraction = limb.mul_add(G::splat(rest), fraction);
        }
        let sum = carry - rounder;
        limbs[0] = rounded_product(sum, inverse, 0).neg_mul_add(radix, sum);
        fraction = limbs[0].mul_add(G::splat(self.fractions[0]), fraction);
        // The last limb is below 2^36, so the low part of the matrix's start holds this.
        (start[0], start[1]) = (G::zeroed(), rounded_product(fraction, G::splat(1.0), 0));
        faults
    }
}

kernel! {
    fn join<V>(
        plan: &Join,
        fourier: &Fourier,
        blocks: &mut [&mut [f64]],
        to: &mut [&mut [u64]],
        scratch: &mut [f64],
    ) {
        let primes = to.len() / (2 * BLOCKS);
        for (panel, start) in (0..blocks[0].len()).step_by(plan.layout.panel).enumerate() {
            fourier.across::<V, false>(blocks, start, plan.limbs.count);
            for block in 0..BLOCKS {
                let strips = bytemuck::cast_slice::<f64, u64>(&blocks[block][start..]);
                let mut later = Ahead::new(strips.as_ptr().wrapping_add(plan.layout.panel), plan.step);
                for part in 0..2 {
                    let (strips, to) = (&strips[part * WIDTH..], &mut to[(part * BLOCKS + block) * primes..]);
                    with_group!(V, join_part(plan, strips, to, panel * WIDTH, &mut later, scratch));
                }
            }
        }
    }
}

/// Joins the real or the imaginary parts of a panel, into the columns of `to` from `first`.
#[inline(always)]
fn join_part<G: Vector>(
    plan: &Join,
    strips: &[u64],
    to: &mut [&mut [u64]],
    first: usize,
    later: &mut Ahead,
    scratch: &mut [f64],
) {
    let (faults, groups) = vectors_mut::<G>(scratch).split_at_mut(1);
    for (at, group) in
        (0..WIDTH).step_by(G::LANES).zip(groups.chunks_exact_mut(plan.matrix.stride()))
    {
        faults[0] = faults[0].or(plan.carry(&strips[at..], group, later));
    }
    plan.matrix.apply(
        groups,
        false,
        to,
        first,
        #[inline(always)]
        || later.tick::<G>(),
    );
}
