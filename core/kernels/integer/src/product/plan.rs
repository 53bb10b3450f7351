//! The size of a long product's transforms, and their tables.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex};

use ciphermill_ring::{Path, Prime, Transform};
use ciphermill_runtime::simd::MAX_LANES;
use ciphermill_runtime::{Isa, lock};

use super::recombine::{DIGIT_BITS, OVERLAP};
use crate::Error;
use crate::carry::RUN;

pub const PRIME_BITS: usize = Prime::ROOMY_BITS as usize;
/// More primes make a transform shorter, but their conversions cost more than that saves.
pub const MAX_PRIMES: usize = 8;
pub const MAX_WIDTH: usize = MAX_PRIMES * PRIME_BITS / 2;
const MIN_WIDTH: usize = 64;
const MIN_LEN: usize = MAX_LANES * RUN;
const MAX_LEN: usize = 1 << 23;
/// Tables are kept for transforms up to this length. Together they can take 64 MiB.
const KEPT_LEN: usize = if cfg!(test) { 1 << 11 } else { 1 << 18 };

/// Their product is within 0.1% of 2^48 to their number.
pub static PRIMES: LazyLock<Vec<Prime>> =
    LazyLock::new(|| Prime::below(Prime::ROOMY_BITS, MAX_LEN).take(MAX_PRIMES).collect());

/// Transforms of `len` coefficients, modulo so many primes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub len: usize,
    pub primes: usize,
    /// A coefficient is so many digits, of so many bits. Recombining carries one at a time.
    pub digits: usize,
    pub digit_bits: usize,
}

impl Shape {
    /// With enough primes for a sum of `terms` products, each with a factor of `shorter_bits`.
    pub(crate) fn new(
        len: usize,
        (digits, digit_bits): (usize, usize),
        shorter_bits: usize,
        terms: usize,
    ) -> Option<Self> {
        let width = digits * digit_bits;
        // A coefficient of the sum stays below a quarter of 2^48 to the number of primes.
        let summed = terms as u64 * shorter_bits.div_ceil(width) as u64;
        let bits = 2 * width + summed.next_power_of_two().ilog2() as usize + 2;
        let primes = bits.div_ceil(PRIME_BITS);
        let fits = primes <= MAX_PRIMES && primes * PRIME_BITS < OVERLAP * width;
        fits.then_some(Self { len, primes, digits, digit_bits })
    }

    /// The cheapest shape for a sum of `terms` products of factors of these lengths, whose
    /// [`Self::bits`] is at least `least_bits`. `None` if that is beyond about 2^30.
    pub fn choose(a_bits: usize, b_bits: usize, least_bits: usize, terms: usize) -> Option<Self> {
        let least_bits = least_bits.max(a_bits).max(b_bits);
        let with = |(len, digit_bits)| {
            let digits = least_bits.div_ceil(len).max(MIN_WIDTH).div_ceil(digit_bits);
            Self::new(len, (digits, digit_bits), a_bits.min(b_bits), terms)
        };
        (MIN_LEN.ilog2()..=MAX_LEN.ilog2())
            .flat_map(|log| DIGIT_BITS.map(move |bits| (1 << log, bits)))
            .filter_map(with)
            .min_by_key(|shape| (shape.cost(), shape.digits, shape.digit_bits))
    }

    /// The same, so that nothing wraps around.
    pub fn whole(a_bits: usize, b_bits: usize, terms: usize) -> Option<Self> {
        let bits = a_bits + b_bits + terms.next_power_of_two().ilog2() as usize;
        Self::choose(a_bits, b_bits, bits, terms)
    }

    /// The bits of a coefficient.
    pub fn width(self) -> usize {
        self.digits * self.digit_bits
    }

    /// Products are taken modulo 2^bits + 1.
    pub fn bits(self) -> usize {
        self.len * self.width()
    }

    /// The memory that one number's [`super::Spectra`] fill.
    pub fn spectra_bytes(self) -> usize {
        8 * self.len * self.primes
    }

    /// The time of a transform and its conversion, in stages over one residue.
    fn cost(self) -> u64 {
        (self.len * self.primes) as u64 * (u64::from(self.len.ilog2()) + self.primes as u64)
    }
}

/// The transforms that have been used, by length and by the index of their prime.
#[derive(Default)]
pub struct Transforms(Mutex<HashMap<(usize, usize), Arc<Transform>>>);

impl Transforms {
    pub fn get(&self, isa: Isa, len: usize, index: usize) -> Result<Arc<Transform>, Error> {
        let (path, prime) = (Path::new(isa, len), PRIMES[index]);
        if len > KEPT_LEN {
            return Transform::temporary(path, prime, len, prime.root(2 * len)).map(Arc::new);
        }
        let mut kept = lock(&self.0);
        if let Some(transform) = kept.get(&(len, index)) {
            return Ok(transform.clone());
        }
        let transform = Arc::new(Transform::new(path, prime, len, prime.root(2 * len))?);
        kept.insert((len, index), transform.clone());
        Ok(transform)
    }
}
