//! Primes, and arithmetic modulo one of them on single words.

use num_bigint::BigUint;
use num_traits::ToPrimitive;

/// A prime below 2^60.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Prime(u64);

impl Prime {
    /// Residues modulo a *narrow* prime, one below 2^49, are multiplied as doubles.
    pub const NARROW_BITS: u32 = 49;
    /// Those modulo a *roomy* one, below 2^48, have a quicker forward transform.
    pub const ROOMY_BITS: u32 = 48;
    pub const MAX_BITS: u32 = 60;

    /// `value`, if it is a prime in range with a negacyclic transform of `len` points.
    pub fn for_transform(value: u64, len: usize) -> Option<Self> {
        let fits = value >> Self::MAX_BITS == 0 && value % (2 * len as u64) == 1;
        (fits && primal_check::miller_rabin(value)).then_some(Self(value))
    }

    /// The primes below 2^`bits` with a transform of `len` points, largest first.
    pub fn below(bits: u32, len: usize) -> impl Iterator<Item = Self> {
        let step = 2 * len as u64;
        (1..(1 << bits) / step).rev().filter_map(move |i| Self::for_transform(i * step + 1, len))
    }

    pub fn product(primes: &[Self]) -> BigUint {
        primes.iter().map(|prime| prime.0).product()
    }

    /// log₂ of the product of `primes`.
    pub fn bits(primes: &[Self]) -> f64 {
        primes.iter().map(|prime| (prime.0 as f64).log2()).sum()
    }

    pub fn value(self) -> u64 {
        self.0
    }

    /// The number of its bits.
    pub fn width(self) -> u32 {
        self.0.ilog2() + 1
    }

    pub fn is_narrow(self) -> bool {
        self.0 >> Self::NARROW_BITS == 0
    }

    pub fn is_roomy(self) -> bool {
        self.0 >> Self::ROOMY_BITS == 0
    }

    /// Brings `a` from [0, 2p) to [0, p).
    #[inline(always)]
    fn settle(self, a: u64) -> u64 {
        a.min(a.wrapping_sub(self.0))
    }

    /// Takes and returns values in [0, p), as does `sub`. Here `b` may also be p.
    #[inline(always)]
    pub fn add(self, a: u64, b: u64) -> u64 {
        self.settle(a.wrapping_add(b))
    }

    #[inline(always)]
    pub fn sub(self, a: u64, b: u64) -> u64 {
        self.add(a, self.0.wrapping_sub(b))
    }

    /// Divides, so it is for making tables. Loops use a [`Factor`].
    pub fn mul(self, a: u64, b: u64) -> u64 {
        (u128::from(a) * u128::from(b) % u128::from(self.0)) as u64
    }

    pub fn pow(self, base: u64, exponent: u64) -> u64 {
        (0..u64::BITS - exponent.leading_zeros()).rev().fold(1, |power, bit| {
            let square = self.mul(power, power);
            if exponent >> bit & 1 == 1 { self.mul(square, base) } else { square }
        })
    }

    pub fn inverse(self, a: u64) -> u64 {
        self.pow(a, self.0 - 2)
    }

    pub fn residue(self, value: &BigUint) -> u64 {
        (value % self.0).to_u64().expect("a residue is below its prime")
    }

    /// The representative of `a`, from [0, p), that lies in (−p/2, p/2).
    pub fn centre(self, a: u64) -> i64 {
        if a > self.0 / 2 { a as i64 - self.0 as i64 } else { a as i64 }
    }

    /// Some primitive root of unity of this order, a power of two that divides p − 1.
    pub fn root(self, order: usize) -> u64 {
        let order = order as u64;
        (2..self.0)
            .map(|base| self.pow(base, (self.0 - 1) / order))
            .find(|&root| self.pow(root, order / 2) == self.0 - 1)
            .expect("the order divides p − 1")
    }

    /// The smallest such root, which is the one that SEAL uses. Takes time linear in `order`.
    pub fn smallest_root(self, order: usize) -> u64 {
        let root = self.root(order);
        let square = self.factor(self.mul(root, root));
        let odd_powers = std::iter::successors(Some(root), |&power| Some(square.times(power)));
        odd_powers.take(order / 2).fold(root, u64::min)
    }

    pub fn factor(self, value: u64) -> Factor {
        let value = value % self.0;
        Factor { prime: self, value, quotient: shoup_quotient(value, self.0) }
    }
}

/// ⌊w·2^64/m⌋, for w < m.
#[inline(always)]
pub(crate) fn shoup_quotient(w: u64, m: u64) -> u64 {
    ((u128::from(w) << 64) / u128::from(m)) as u64
}

/// A constant w with ⌊w·2^64/p⌋, for Shoup's multiplication.
#[derive(Debug, Clone, Copy)]
pub struct Factor {
    prime: Prime,
    value: u64,
    quotient: u64,
}

impl Factor {
    /// w·a in [0, 2p), for any word `a`.
    #[inline(always)]
    pub fn times_lazy(self, a: u64) -> u64 {
        let estimate = ((u128::from(a) * u128::from(self.quotient)) >> 64) as u64;
        a.wrapping_mul(self.value).wrapping_sub(estimate.wrapping_mul(self.prime.0))
    }

    /// w·a in [0, p), for any word `a`.
    #[inline(always)]
    pub fn times(self, a: u64) -> u64 {
        self.prime.settle(self.times_lazy(a))
    }
}
