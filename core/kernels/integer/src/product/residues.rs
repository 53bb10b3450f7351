//! From a number to its coefficients' residues, by way of limbs that all the primes share.

use ciphermill_ring::{Arithmetic, Modulus, Prepared, Rows};
use ciphermill_runtime::simd::{MAX_LANES, Register, vectors_mut};
use ciphermill_runtime::{Pool, vectorized};

use super::plan::{MAX_WIDTH, PRIMES};
use crate::carry::UNIT_SPACING;

/// The lowest limb and three lazy products, each within 9/16 of a prime, sum to less than 2^50.
const LIMB_BITS: usize = 49;
const MAX_LIMBS: usize = MAX_WIDTH.div_ceil(LIMB_BITS);
/// The coefficients in one thread's task, and those whose limbs are held at once.
const TASK: usize = 8192;
const STEP: usize = 64;

/// The bytes from the start of eight coefficients, enough to read a word at any offset that a byte can hold.
type Window = [u8; 256 + 8];

/// Sets the start of each prime's row to the residues, within 2^50, of a number's coefficients of
/// `width` bits. Returns how far it wrote.
pub fn write<V: Register>(number: &[u8], width: usize, rows: &mut Rows<f64>, pool: &Pool) -> usize {
    let len = (8 * number.len()).div_ceil(width).next_multiple_of(STEP);
    let mut tasks: Vec<_> = (0..len.div_ceil(TASK)).map(|_| Vec::new()).collect();
    for row in rows.iter_mut() {
        for (task, part) in tasks.iter_mut().zip(row[..len].chunks_mut(TASK)) {
            task.push(vectors_mut::<V>(part));
        }
    }
    pool.for_each(tasks.into_iter().enumerate(), |(task, mut rows)| {
        let (bytes, rows) = (&number[task * TASK / 8 * width..], &mut rows[..]);
        match width.div_ceil(LIMB_BITS) {
            2 => vectorized!(V, convert::<V, 2>(bytes, width, rows)),
            3 => vectorized!(V, convert::<V, 3>(bytes, width, rows)),
            _ => vectorized!(V, convert::<V, MAX_LIMBS>(bytes, width, rows)),
        }
    });
    len
}

#[inline(always)]
fn convert<V: Register, const LIMBS: usize>(bytes: &[u8], width: usize, rows: &mut [&mut [V]]) {
    // For each limb of eight coefficients: their first bytes, their shifts, and a mask.
    let places: [_; LIMBS] = std::array::from_fn(|limb| {
        let bits: [_; MAX_LANES] = std::array::from_fn(|k| k * width + limb * LIMB_BITS);
        let mask = (1u64 << LIMB_BITS.min(width - limb * LIMB_BITS)) - 1;
        (bits.map(|bit| (bit / 8) as u8), bits.map(|bit| bit as u64 % 8), mask)
    });
    let mut primes = Vec::new();
    for &prime in &PRIMES[..rows.len()] {
        let (p, mut weights, mut weight) = (Modulus::<V>::new(prime), [Prepared::zero(); LIMBS], 1);
        for prepared in &mut weights[1..] {
            weight = prime.mul(weight, 1 << LIMB_BITS);
            *prepared = p.constant(prime, weight);
        }
        primes.push((p, weights));
    }
    let (unit, vectors) = (V::splat(UNIT_SPACING), STEP / V::LANES);
    let (mut limbs, mut padded) = ([[V::zeroed(); LIMBS]; STEP / 2], [0; size_of::<Window>()]);
    for first in (0..rows[0].len()).step_by(vectors) {
        for (at, limbs) in limbs[..vectors].iter_mut().enumerate() {
            let (eight, from) = ((first + at) * V::LANES / 8, at * V::LANES % 8);
            let rest = bytes.get(eight * width..).unwrap_or_default();
            let window: &Window = rest.first_chunk().unwrap_or_else(|| {
                padded.fill(0);
                padded[..rest.len()].copy_from_slice(rest);
                &padded
            });
            for (limb, (offsets, shifts, mask)) in limbs.iter_mut().zip(&places) {
                let mut words = [0; MAX_LANES];
                for lane in 0..V::LANES {
                    let word = &window[offsets[from + lane].into()..][..8];
                    words[lane] = bytemuck::pod_read_unaligned(word);
                }
                let bits = V::load_bits(&words).shift_right_each(V::load_bits(&shifts[from..]));
                *limb = bits.and(V::splat_bits(*mask)).or(unit) - unit;
            }
        }
        for (row, &(p, weights)) in rows.iter_mut().zip(&primes) {
            for (out, limbs) in row[first..][..vectors].iter_mut().zip(&limbs) {
                V::prefetch((&raw const *out).wrapping_add(vectors));
                let mut sum = limbs[0];
                for k in 1..LIMBS {
                    sum = sum + p.times_lazy(limbs[k], weights[k]);
                }
                *out = sum;
            }
        }
    }
}
