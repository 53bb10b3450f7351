//! Division by primes in NTT form: the end of key switching, a switch of level, or both at once.
//!
//! To divide x by p is to take off an *excess* δ ≡ x mod p, and multiply by 1/p. Dividing by p₁ and
//! then by p₂ gives (x − δ₁ − p₁δ₂)/p₁p₂, and δ₂ needs only the residue modulo p₂. So the primes
//! that go are worked out first, in coefficient form, and each prime that stays takes one transform
//! of the whole excess, however many went.

use std::sync::Arc;

use bytemuck::cast_slice_mut;
use ciphermill_ring::words::{self, Weighted};
use ciphermill_ring::{Error, MixedSum, Result, Rows, Workers, pointwise};
use num_bigint::BigUint;

use super::by_prime;
use crate::Key;
use crate::digits::Digits;
use crate::ring::Ring;
use crate::switch::{Operand, Switcher};

pub(super) struct Divider {
    ring: Arc<Ring>,
    pub switcher: Switcher,
    /// Row i has the inverse of each key prime modulo the i-th, or 1 for itself.
    inverses: Vec<Vec<u64>>,
    /// t, and −1/p modulo t for each key prime p.
    plain: Option<(u64, Vec<u64>)>,
}

/// The excess of one division by the key prime p of this index.
struct Excess {
    index: usize,
    /// For rounding, r = (x + ⌊p/2⌋) mod p, and δ = r − ⌊p/2⌋. With a t, r = x mod p and then
    /// k = −r/p mod t, and δ = r + p·k.
    rows: Rows<u64>,
}

impl Divider {
    pub fn new(ring: Arc<Ring>, t: Option<u64>) -> Result<Self> {
        let primes = &ring.key_primes;
        let inverses = primes
            .iter()
            .map(|q| primes.iter().map(|p| if p == q { 1 } else { q.inverse(p.value()) }).collect())
            .collect();
        let negated_inverses = |t: u64| {
            let inverses = primes.iter().map(|p| BigUint::from(p.value()).modinv(&t.into()));
            let negated = inverses.map(|inverse| Some(t - u64::try_from(inverse?).ok()?));
            let shared = || Error::Invalid(format!("t = {t} is a multiple of a key prime"));
            Ok((t, negated.collect::<Option<_>>().ok_or_else(shared)?))
        };
        let plain = t.map(negated_inverses).transpose()?;
        Ok(Self { switcher: Switcher::direct(&ring, 1, true), ring, inverses, plain })
    }

    /// Sets `out` to `parts`, plus the switch of a polynomial by a key, brought down to `level`.
    /// Parts that `out` has beyond those count as zero.
    pub fn divide(
        &self,
        workers: Workers,
        parts: &[&[u64]],
        switched: Option<(&Key, Operand)>,
        level: usize,
        out: &mut [u64],
    ) -> Result<()> {
        let (ring, n) = (&*self.ring, self.ring.n);
        let (from, count) = (parts[0].len() / n, out.len() / (level * n));
        // Modulo the ciphertext's primes, the key's sums come divided by the special prime.
        let key_sums = |index: usize| {
            let Some((key, operand)) = switched else { return Ok(None) };
            let mut sums = Rows::scratch(2, n)?;
            let rows = &mut sums.rows_mut();
            self.switcher.spectra_of_sums(workers, ring, index, key, operand, rows)?;
            Ok(Some(sums))
        };
        let row = |part: usize, index: usize| {
            Some(&parts.get(part)?[index.checked_sub(ring.specials)? * n..][..n])
        };

        let mut excesses: Vec<Vec<Excess>> = (0..count).map(|_| Vec::new()).collect();
        let going = (ring.specials + level..ring.specials + from).rev();
        for index in switched.map(|_| 0).into_iter().chain(going) {
            let sums = key_sums(index)?;
            workers.for_each(excesses.iter_mut().enumerate(), |(part, earlier)| {
                let plus = sums.as_ref().map(|sums| &sums[part]);
                let x = MixedSum { words: row(part, index), plus, minus: None };
                earlier.push(self.excess(index, x, earlier)?);
                Ok(())
            })?;
        }

        let mut rows = by_prime(out, level, n);
        workers.for_each((ring.specials..).zip(rows.chunks_mut(count)), |(index, outs)| {
            let (sums, transform) = (key_sums(index)?, &ring.transforms[index]);
            let prime = transform.prime();
            workers.for_each(outs.iter_mut().zip(&excesses).enumerate(), |(part, (out, excess))| {
                let (terms, constant, factor) = self.whole_excess(index, excess);
                let residues = &mut Rows::scratch(1, n)?[0];
                words::weighted_sum(ring.path, prime.value(), &terms, constant, residues);
                let spectrum = &mut Rows::scratch(1, n)?[0];
                transform.forward_words(residues, prime, spectrum);
                let plus = sums.as_ref().map(|sums| &sums[part]);
                let x = MixedSum { words: row(part, index), plus, minus: Some(spectrum) };
                transform.export(x, factor, out);
                Ok(())
            })
        })
    }

    /// Calls `work` with the digits of a polynomial in NTT form.
    pub fn with_digits<R>(
        &self,
        workers: Workers,
        polynomial: &[u64],
        work: impl FnOnce(&[Digits; 1]) -> Result<R>,
    ) -> Result<R> {
        let ring = &self.ring;
        let mut rows = Rows::scratch(polynomial.len() / ring.n, ring.n)?;
        let pairs = polynomial.chunks(ring.n).zip(rows.rows_mut());
        workers.for_each((ring.specials..).zip(pairs), |(index, (row, out))| {
            ring.coefficients(index, row, 1, out);
            Ok(())
        })?;
        let residues = rows.rows();
        work(&[Digits::with_ntt_form(ring.primes(residues.len()), &residues, polynomial)])
    }

    /// The excess for the key prime of this index, from the residue `x` and the divisions so far.
    fn excess(&self, index: usize, x: MixedSum, earlier: &[Excess]) -> Result<Excess> {
        let (ring, transform) = (&self.ring, &self.ring.transforms[index]);
        let (prime, p) = (transform.prime(), transform.prime().value());
        let mut rows = Rows::scratch(if self.plain.is_some() { 2 } else { 1 }, ring.n)?;
        let coefficients = &mut Rows::<u64>::scratch(1, ring.n)?[0];
        match (x.words, x.plus) {
            (Some(words), None) => ring.coefficients(index, words, 1, coefficients),
            // The special prime's key is already divided by the transform's length.
            (None, Some(sum)) if index < ring.specials => {
                let row = cast_slice_mut(coefficients);
                row.copy_from_slice(sum);
                transform.inverse_lazy(row);
                pointwise::to_words(ring.path, prime, row);
            }
            _ => {
                transform.export(x, 1, &mut rows[0]);
                ring.coefficients(index, &rows[0], 1, coefficients);
            }
        }

        let (mut terms, constant, factor) = self.whole_excess(index, earlier);
        terms.iter_mut().for_each(|term| term.weight = prime.mul(p - term.weight, factor));
        terms.push(Weighted { words: coefficients, bound: p, weight: factor });
        let half = if self.plain.is_some() { 0 } else { p / 2 };
        let constant = prime.sub(half, prime.mul(constant, factor));
        words::weighted_sum(ring.path, p, &terms, constant, &mut rows[0]);
        if let (Some((t, weights)), [r, k]) = (&self.plain, &mut rows.rows_mut()[..]) {
            let term = Weighted { words: r, bound: p, weight: weights[index] };
            words::weighted_sum(ring.path, *t, &[term], 0, k);
        }
        Ok(Excess { index, rows })
    }

    /// Modulo the key prime of this index: the terms and constant of δ₁ + p₁δ₂ + …, and 1/p₁p₂….
    /// A special prime is divided out of the former instead, as it is out of the key's sums.
    fn whole_excess<'a>(
        &self,
        index: usize,
        excesses: &'a [Excess],
    ) -> (Vec<Weighted<'a>>, u64, u64) {
        let (q, inverses) = (self.ring.key_primes[index], &self.inverses[index]);
        let (mut terms, mut constant, mut weight, mut factor) = (Vec::new(), 0, 1, 1);
        for Excess { index, rows } in excesses {
            let p = self.ring.key_primes[*index].value();
            if *index < self.ring.specials {
                weight = inverses[*index];
            } else {
                factor = q.mul(factor, inverses[*index]);
            }
            terms.push(Weighted { words: &rows[0], bound: p, weight });
            match self.plain {
                Some((t, _)) => {
                    terms.push(Weighted { words: &rows[1], bound: t, weight: q.mul(weight, p) });
                }
                None => constant = q.sub(constant, q.mul(weight, p / 2)),
            }
            weight = q.mul(weight, p);
        }
        (terms, constant, factor)
    }
}
