//! Products of ciphertexts, scaled by t/Q.
//!
//! One operand is scaled from Q to A and the other to B, and they are multiplied modulo a product
//! of primes M, where A·B = t·M. Scaling that by Q/M gives the result, and turns any wrap-around
//! into a multiple of Q. So A and B are only as large as Q, whatever n and the number of terms
//! (Kim, Polyakov and Zucca, 2021), and M is smaller than their product by the bits of t.
//!
//! M is Q times some auxiliary primes, with A = Q, where that is cheapest. Otherwise all its primes
//! are auxiliary, which may need fewer of them, and keeps wide primes out of the transforms.

use std::sync::Arc;

use ciphermill_ring::{Conversion, Prime, Result, Rows, Transform, Workers, pointwise};
use num_bigint::BigUint;

use crate::Ciphertext;
use crate::basis::{Auxiliary, primes_of, transform_cost};
use crate::ring::Ring;

/// The primes and tables for one level and one t.
pub(crate) struct Multiplier {
    /// One for each prime of M.
    transforms: Vec<Arc<Transform>>,
    /// From Q to M, scaling by A/Q and by B/Q.
    extensions: [Conversion; 2],
    /// From M to Q, scaling by Q/M.
    back: Conversion,
}

/// The tensor product in coefficient form, modulo M: four rows a prime, of which the last is spare.
pub(crate) struct Tensor(Rows<f64>);

impl Multiplier {
    pub fn new(ring: &Ring, auxiliary: &mut Auxiliary, t: u64, level: usize) -> Result<Self> {
        let (q, t_bits) = (ring.primes(level), (t as f64).log2());
        // Rounding an operand to B adds noise of deviation √(n/18)·Q/B under a ternary secret. That
        // is kept below 4, or 2 if both are rounded, beside the 3.2 of the quietest fresh
        // ciphertext. Other rings get 2^8 more, for wider secrets.
        let spare = if ring.is_negacyclic() { 0.0 } else { 8.0 };
        let bits = Prime::bits(q) + (ring.n as f64 / 18.0).log2() / 2.0 - 2.0 + spare;
        let (bits_beside_q, bits_alone) = (bits - t_bits, 2.0 * (bits + 1.0) - t_bits);
        let [beside_q, alone] = [bits_beside_q, bits_alone].map(|bits| auxiliary.count_for(bits));

        // Seven transforms a prime; then four conversions in and three out.
        let (k, stretch) = (level, ring.len / ring.n);
        let seven = 7 * stretch * transform_cost(ring);
        let cost_with_q = (k + beside_q) * seven + k * (2 * k + (4 + 3 * stretch) * beside_q);
        let cost_alone = alone * (seven + k * (4 + 3 * stretch));
        let a_is_q = q.iter().all(|prime| prime.is_narrow()) && cost_with_q <= cost_alone;

        let mut transforms =
            auxiliary.take(ring, if a_is_q { bits_beside_q } else { bits_alone })?;
        let scaled = Prime::product(&primes_of(&transforms)) * t;
        let factors = if a_is_q {
            transforms.splice(..0, ring.transforms[ring.specials..][..level].iter().cloned());
            [Prime::product(q), scaled]
        } else {
            near_factors(&scaled)
        };
        let m = primes_of(&transforms);
        let extensions = factors.map(|factor| Conversion::new(ring.path, q, 1, &factor, &m));
        let back = Conversion::new(ring.path, &m, ring.len as u64, &Prime::product(q), q);
        Ok(Self { transforms, extensions, back })
    }

    /// Σ a ⊗ b over at least one pair of two-part ciphertexts.
    pub fn tensor(
        &self,
        workers: Workers,
        ring: &Ring,
        pairs: &[[Ciphertext; 2]],
    ) -> Result<Tensor> {
        let mut total: Option<Rows<f64>> = None;
        for (index, &pair) in pairs.iter().enumerate() {
            let mut term = self.extend(workers, ring, pair)?;
            let (mut rows, earlier) = (term.rows_mut(), total.take());
            workers.for_each(rows.as_chunks_mut::<4>().0.iter_mut().enumerate(), |(i, rows)| {
                let (transform, prime) = (&self.transforms[i], self.transforms[i].prime());
                transform.forward_each(&mut rows[..]);
                pointwise::tensor_lazy(ring.path, prime, rows);
                for (part, row) in rows[..3].iter_mut().enumerate() {
                    if let Some(earlier) = &earlier {
                        pointwise::add(ring.path, prime, row, &earlier[4 * i + part]);
                    }
                    if index + 1 == pairs.len() {
                        transform.inverse_lazy(row);
                    }
                }
                Ok(())
            })?;
            total = Some(term);
        }
        Ok(Tensor(total.expect("a sum has a term")))
    }

    /// The four polynomials of a pair, scaled, modulo each prime of M.
    fn extend(&self, workers: Workers, ring: &Ring, pair: [Ciphertext; 2]) -> Result<Rows<f64>> {
        let mut extended = Rows::scratch(4 * self.transforms.len(), ring.len)?;
        for slot in 0..4 {
            let (operand, part) = (slot / 2, slot % 2);
            let mut to: Vec<_> = extended.rows_mut().into_iter().skip(slot).step_by(4).collect();
            let conversion = &self.extensions[operand];
            conversion.to_floats(workers, &pair[operand].rows(part), &mut to)?;
        }
        Ok(extended)
    }

    /// Writes one part of the product, scaled back to Q.
    pub fn scale(
        &self,
        workers: Workers,
        tensor: &Tensor,
        part: usize,
        to: &mut [&mut [u64]],
    ) -> Result<()> {
        let from: Vec<_> = tensor.0.rows().into_iter().skip(part).step_by(4).collect();
        self.back.to_words(workers, &from, to)
    }
}

/// A and B near √N, whose product exceeds N by less than 3·N^(1/4), by one step of Fermat's method.
///
/// That scales a product by 1 + ε with ε < 3/A^(3/2). It adds about ε·Q·√n times the noise that the
/// product has anyway, which is negligible, since A > Q·√n/9 and A > 2^24.
fn near_factors(n: &BigUint) -> [BigUint; 2] {
    let root = n.sqrt() + 1u32;
    let offset = (&root * &root - n).sqrt();
    [&root + &offset, root - offset]
}
