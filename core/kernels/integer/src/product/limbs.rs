//! From a number to its coefficients' residues, by way of limbs that all the primes share.

use ciphermill_ring::{Arithmetic, Modulus, Prepared};
use ciphermill_runtime::simd::{MAX_LANES, Register, vectors_mut};
use ciphermill_runtime::{Buffer, Pool, vectorized};

use super::plan::{MAX_WIDTH, PRIMES};
use crate::Error;
use crate::carry::UNIT_SPACING;

/// The lowest limb and three lazy products, each within 9/16 of a prime, sum to less than 2^50.
const LIMB_BITS: usize = 49;
const MAX_LIMBS: usize = MAX_WIDTH.div_ceil(LIMB_BITS);
/// The groups of eight coefficients in one thread's task. A group is a whole number of bytes.
const TASK_GROUPS: usize = 1024;
/// Vectors by which limbs are fetched ahead of their use.
const FETCH_AHEAD: usize = 32;

/// The bytes from a group's start, enough to read a word at any offset that a byte can hold.
type Window = [u8; 256 + 8];

pub struct Limbs<V> {
    /// By vector of coefficients, and then by limb.
    values: Buffer<V>,
    count: usize,
}

impl<V: Register> Limbs<V> {
    /// For coefficients of `width` bits.
    pub fn new(number: &[u8], width: usize, pool: &Pool) -> Result<Self, Error> {
        let count = width.div_ceil(LIMB_BITS);
        let group_len = count * MAX_LANES / V::LANES;
        let mut values = Buffer::<V>::scratch(number.len().div_ceil(width) * group_len)?;
        pool.for_each(values.chunks_mut(TASK_GROUPS * group_len).enumerate(), |(task, out)| {
            vectorized!(V, read(&number[task * TASK_GROUPS * width..], width, out));
        });
        Ok(Self { values, count })
    }

    /// Sets `row` to the residues modulo a prime, within 2^50, and then zeros.
    pub fn lift(&self, index: usize, row: &mut [f64]) {
        let (row, zeros) = row.split_at_mut(self.values.len() / self.count * V::LANES);
        let (limbs, row) = (&*self.values, vectors_mut::<V>(row));
        match self.count {
            2 => vectorized!(V, lift::<V, 2>(index, limbs, row)),
            3 => vectorized!(V, lift::<V, 3>(index, limbs, row)),
            _ => vectorized!(V, lift::<V, MAX_LIMBS>(index, limbs, row)),
        }
        vectorized!(V, vectors_mut::<V>(zeros).fill(V::splat(0.0)));
    }
}

#[inline(always)]
fn read<V: Register>(bytes: &[u8], width: usize, out: &mut [V]) {
    let (count, unit) = (width.div_ceil(LIMB_BITS), V::splat(UNIT_SPACING));
    // For each vector of a group: its lanes' first bytes, their shifts, and a mask.
    let mut places = Vec::new();
    for first in (0..MAX_LANES).step_by(V::LANES) {
        for limb in (0..width).step_by(LIMB_BITS) {
            let bits: [_; MAX_LANES] = std::array::from_fn(|lane| (first + lane) * width + limb);
            let shifts = V::load_bits(&bits.map(|bit| bit as u64 % 8));
            let mask = V::splat_bits((1 << LIMB_BITS.min(width - limb)) - 1);
            places.push((bits.map(|bit| (bit / 8) as u8), shifts, mask));
        }
    }
    let mut padded: Window = [0; _];
    for (group, out) in out.chunks_exact_mut(count * MAX_LANES / V::LANES).enumerate() {
        let rest = &bytes[group * width..];
        let window: &Window = rest.first_chunk().unwrap_or_else(|| {
            padded.fill(0);
            padded[..rest.len()].copy_from_slice(rest);
            &padded
        });
        for (out, (offsets, shifts, mask)) in out.iter_mut().zip(&places) {
            let mut words = [0; MAX_LANES];
            for lane in 0..V::LANES {
                words[lane] = bytemuck::pod_read_unaligned(&window[offsets[lane].into()..][..8]);
            }
            *out = V::load_bits(&words).shift_right_each(*shifts).and(*mask).or(unit) - unit;
        }
    }
}

#[inline(always)]
fn lift<V: Register, const COUNT: usize>(index: usize, limbs: &[V], row: &mut [V]) {
    let (p, mut weights) = (Modulus::<V>::new(PRIMES[index]), [Prepared::zero(); COUNT]);
    for k in 1..COUNT {
        weights[k] = p.constant(PRIMES[index], PRIMES[index].pow(1 << LIMB_BITS, k as u64));
    }
    for (out, limbs) in row.iter_mut().zip(limbs.as_chunks::<COUNT>().0) {
        let mut sum = limbs[0];
        for k in 0..COUNT {
            V::prefetch(limbs.as_ptr().wrapping_add(FETCH_AHEAD + k));
            if k > 0 {
                sum = sum + p.times_lazy(limbs[k], weights[k]);
            }
        }
        *out = sum;
    }
}
