//! Products of ciphertexts, scaled by t/Q.
//!
//! One operand is scaled from Q to a modulus A and the other to B, and they are multiplied modulo
//! A·B. Scaling that by t·Q/(A·B) gives the result, and turns any wrap-around into a multiple of
//! Q. So B is only as large as Q, whatever t, n and the number of terms (Kim, Polyakov and Zucca,
//! 2021). B is auxiliary. A is Q itself where that is cheapest, and otherwise auxiliary too, which
//! keeps wide primes out of the transforms.

use std::sync::{Arc, Mutex, OnceLock};

use ciphermill_ring::{Conversion, Prime, Result, Rows, Transform, Workers, pointwise};
use ciphermill_runtime::lock;

use crate::Ciphertext;
use crate::basis::{Auxiliary, transform_cost};
use crate::ring::Ring;

/// The primes and tables for one level.
pub(crate) struct Multiplier {
    level: usize,
    /// A's primes, then B's.
    primes: Vec<Prime>,
    a_count: usize,
    a_is_q: bool,
    /// From Q to A·B, scaling by A/Q and by B/Q.
    extensions: OnceLock<[Conversion; 2]>,
    /// From A·B back to Q, for the latest t.
    scaling: Mutex<Option<(u64, Arc<Conversion>)>>,
}

/// The tensor product in coefficient form, modulo A·B: four rows a prime, of which the last is spare.
pub(crate) struct Tensor {
    rows: Rows<f64>,
    level: usize,
}

impl Multiplier {
    pub fn new(ring: &Ring, auxiliary: &mut Auxiliary, level: usize) -> Self {
        let q = ring.primes(level);
        // Rounding an operand to B adds noise of deviation √(n/18)·Q/B under a ternary secret. That
        // is kept below 4, or 2 if both are rounded, beside the 3.2 of the quietest fresh
        // ciphertext. Other rings get 2^8 more, for wider secrets.
        let spare = if ring.is_negacyclic() { 0.0 } else { 8.0 };
        let bits = Prime::bits(q) + (ring.n as f64 / 18.0).log2() / 2.0 - 2.0 + spare;
        let b_alone = auxiliary.count_for(0, bits);
        let a_count = auxiliary.count_for(0, bits + 1.0);
        let both = a_count + auxiliary.count_for(a_count, bits + 1.0);

        // Seven transforms a prime; then four conversions in and three out.
        let (k, stretch) = (level, ring.len / ring.n);
        let transforms = 7 * stretch * transform_cost(ring);
        let in_q = (k + b_alone) * transforms + k * (2 * k + (4 + 3 * stretch) * b_alone);
        let in_own = both * (transforms + k * (4 + 3 * stretch));
        let a_is_q = q.iter().all(|prime| prime.is_narrow()) && in_q <= in_own;

        let (primes, a_count) = match a_is_q {
            true => ([q, auxiliary.take(b_alone)].concat(), level),
            false => (auxiliary.take(both).to_vec(), a_count),
        };
        Self {
            level,
            primes,
            a_count,
            a_is_q,
            extensions: OnceLock::new(),
            scaling: Mutex::default(),
        }
    }

    fn extensions(&self, ring: &Ring) -> &[Conversion; 2] {
        self.extensions.get_or_init(|| {
            let (q, (a, b)) = (ring.primes(self.level), self.primes.split_at(self.a_count));
            [a, b].map(|to| Conversion::new(ring.path, q, 1, &Prime::product(to), &self.primes))
        })
    }

    /// The conversion that scales a [`Tensor`] by t·Q/(A·B).
    pub fn scaling(&self, ring: &Ring, t: u64) -> Arc<Conversion> {
        let mut latest = lock(&self.scaling);
        latest.take_if(|(known, _)| *known != t);
        let build = || {
            let q = ring.primes(self.level);
            let scale = Prime::product(q) * t;
            (t, Arc::new(Conversion::new(ring.path, &self.primes, ring.len as u64, &scale, q)))
        };
        latest.get_or_insert_with(build).1.clone()
    }

    fn transform<'a>(&self, ring: &'a Ring, auxiliary: &'a [Transform], i: usize) -> &'a Transform {
        match self.a_is_q {
            true if i < self.level => ring.narrow(ring.specials + i),
            true => &auxiliary[i - self.level],
            false => &auxiliary[i],
        }
    }

    /// Σ a ⊗ b over at least one pair of two-part ciphertexts.
    pub fn tensor(
        &self,
        workers: Workers,
        ring: &Ring,
        auxiliary: &[Transform],
        pairs: &[[Ciphertext; 2]],
    ) -> Result<Tensor> {
        let mut total: Option<Rows<f64>> = None;
        for (index, &pair) in pairs.iter().enumerate() {
            let mut term = self.extend(workers, ring, pair)?;
            let (mut rows, earlier) = (term.rows_mut(), total.take());
            workers.for_each(rows.as_chunks_mut::<4>().0.iter_mut().enumerate(), |(i, rows)| {
                let (transform, prime) = (self.transform(ring, auxiliary, i), self.primes[i]);
                rows.iter_mut().for_each(|row| transform.forward(row));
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
        Ok(Tensor { rows: total.expect("a sum has a term"), level: self.level })
    }

    /// The four polynomials of a pair, scaled, modulo each prime of A·B.
    fn extend(&self, workers: Workers, ring: &Ring, pair: [Ciphertext; 2]) -> Result<Rows<f64>> {
        let mut extended = Rows::scratch(4 * self.primes.len(), ring.len)?;
        for slot in 0..4 {
            let (operand, part) = (slot / 2, slot % 2);
            let mut to: Vec<_> = extended.rows_mut().into_iter().skip(slot).step_by(4).collect();
            let conversion = &self.extensions(ring)[operand];
            conversion.to_floats(workers, &pair[operand].rows(part), &mut to)?;
        }
        Ok(extended)
    }
}

impl Tensor {
    /// Writes the parts of the product from `first` on, scaled back to Q, until `to` is full.
    pub fn scale(
        &self,
        workers: Workers,
        scaling: &Conversion,
        first: usize,
        to: &mut [&mut [u64]],
    ) -> Result<()> {
        for (part, to) in (first..).zip(to.chunks_exact_mut(self.level)) {
            let from: Vec<_> = self.rows.rows().into_iter().skip(part).step_by(4).collect();
            scaling.to_words(workers, &from, to)?;
        }
        Ok(())
    }
}
