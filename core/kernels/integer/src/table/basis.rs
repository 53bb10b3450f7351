//! The primes, their constants, and residues three to a word.

use ciphermill_runtime::simd::Register;

use crate::carry::UNIT_SPACING;

pub const PRIME_BITS: usize = 21;
/// The primes whose residues share a word are a *triple*.
pub const TRIPLE: usize = 3;
pub const DIGIT_BITS: usize = 24;
/// So many words are a whole number of digits.
pub const RUN_WORDS: usize = 3;
pub const RUN_DIGITS: usize = 64 * RUN_WORDS / DIGIT_BITS;
/// Recombining sums 250 products of a residue below 2^20 and a digit of at most 2^23. That is below
/// 2^51 − 2^45, which `Packer` takes. And no number has more than 224 unsigned digits, so their sum
/// of products with residues is below 2^52.
pub const MAX_TRIPLES: usize = 83;
/// The longest sum that they hold.
pub const MAX_BITS: usize = MAX_TRIPLES * TRIPLE * PRIME_BITS - 3;

const HALF: f64 = (1u64 << (PRIME_BITS - 1)) as f64;
const MASK: u64 = (1 << PRIME_BITS) - 1;

/// The fewest triples whose product M is at least 4·2^bits.
pub fn triples(bits: usize) -> Option<usize> {
    // The largest 249 primes of this size multiply to within a factor of two of 2^(21·249).
    Some((bits + 3).div_ceil(TRIPLE * PRIME_BITS)).filter(|&triples| triples <= MAX_TRIPLES)
}

#[derive(Clone, Copy)]
pub struct Prime {
    value: f64,
    pub reciprocal: f64,
    /// The inverse of M/p, modulo p.
    pub inverse_cofactor: f64,
}

impl Prime {
    /// From |a| ≤ 2^52 to within p/2 + 2, which is below 2^20. The multiple of p is exact unfused.
    #[inline(always)]
    pub fn reduce<V: Register>(self, a: V) -> V {
        let shift = V::splat(1.5 * UNIT_SPACING);
        let quotient = a.mul_add(V::splat(self.reciprocal), shift) - shift;
        quotient.neg_mul_add(V::splat(self.value), a)
    }
}

/// A reduced residue, as the bits that it has in place `slot` of a word.
#[inline(always)]
pub fn pack<V: Register>(residue: V, slot: usize) -> V {
    let bits = (residue + V::splat(UNIT_SPACING + HALF)).and(V::splat_bits(MASK));
    bits.shift_left((slot * PRIME_BITS) as u32)
}

#[inline(always)]
pub fn unpack<V: Register>(word: V, slot: usize) -> V {
    // The lower two stay in place, under an exponent that makes them units.
    let (word, at) = match slot {
        2 => (word.shift_right(2 * PRIME_BITS as u32), 0),
        _ => (word, slot * PRIME_BITS),
    };
    let base = f64::from_bits(UNIT_SPACING.to_bits() - ((at as u64) << 52));
    word.and(V::splat_bits(MASK << at)).or(V::splat(base)) - V::splat(base + HALF)
}

pub struct Basis {
    pub primes: Vec<Prime>,
    /// The digits of the longest number that is converted, and those of M.
    digits_in: usize,
    pub digits_out: usize,
    /// 2^(24·digit) modulo each prime. Indexed by band of triples, slot, digit and lane.
    powers: Vec<f64>,
    /// The signed digits of each M/p, and then of −M. Indexed by band of digits, prime and lane.
    cofactors: Vec<f64>,
    lanes: usize,
}

impl Basis {
    /// For numbers of up to `words` words.
    pub fn new(triples: usize, words: usize, lanes: usize) -> Self {
        let values: Vec<i64> = largest_primes().take(TRIPLE * triples).collect();
        let digits_in = words.div_ceil(RUN_WORDS) * RUN_DIGITS;
        let digits_out = (values.len() * PRIME_BITS / DIGIT_BITS + 1).next_multiple_of(RUN_DIGITS);
        let mut powers = vec![0.0; triples.next_multiple_of(lanes) * TRIPLE * digits_in];
        let mut cofactors = vec![0.0; digits_out * (values.len() + 1)];
        let mut set_cofactor = |index: usize, digits: &[i64], sign: i64| {
            let mut lent = 0;
            for (place, digit) in digits.iter().enumerate() {
                let digit = digit + lent;
                lent = i64::from(digit >= 1 << (DIGIT_BITS - 1));
                let column = place / lanes * (values.len() + 1) + index;
                cofactors[column * lanes + place % lanes] =
                    (sign * (digit - (lent << DIGIT_BITS))) as f64;
            }
        };
        let modulus = product_of(&values, digits_out);
        set_cofactor(values.len(), &modulus, -1);
        let mut primes = Vec::new();
        for (index, &p) in values.iter().enumerate() {
            set_cofactor(index, &quotient_of(&modulus, p), 1);
            let (triple, slot, mut power) = (index / TRIPLE, index % TRIPLE, 1);
            for digit in 0..digits_in {
                let column = (triple / lanes * TRIPLE + slot) * digits_in + digit;
                powers[column * lanes + triple % lanes] = centred(power, p);
                power = (power << DIGIT_BITS) % p;
            }
            let cofactor = values.iter().filter(|&&q| q != p).fold(1, |all, q| all * q % p);
            let (value, inverse_cofactor) = (p as f64, centred(inverse(cofactor, p), p));
            primes.push(Prime { value, reciprocal: 1.0 / value, inverse_cofactor });
        }
        Self { primes, digits_in, digits_out, powers, cofactors, lanes }
    }

    pub fn triples(&self) -> usize {
        self.primes.len() / TRIPLE
    }

    /// The matrix from digits to one slot's residues, for the band that starts at `triple`.
    pub fn powers(&self, triple: usize, slot: usize) -> &[f64] {
        let len = self.digits_in * self.lanes;
        &self.powers[(triple / self.lanes * TRIPLE + slot) * len..][..len]
    }

    /// For each band of digits, the matrix from residues and the multiple of M to those digits.
    pub fn cofactors(&self) -> impl Iterator<Item = &[f64]> {
        self.cofactors.chunks_exact((self.primes.len() + 1) * self.lanes)
    }
}

fn largest_primes() -> impl Iterator<Item = i64> {
    let is_prime = |n: &i32| (2..=n.isqrt()).all(|d| n % d != 0);
    (2..1 << PRIME_BITS).rev().filter(is_prime).map(i64::from)
}

fn centred(residue: i64, p: i64) -> f64 {
    (if 2 * residue > p { residue - p } else { residue }) as f64
}

/// a^(p − 2).
fn inverse(a: i64, p: i64) -> i64 {
    let step = |x: i64, bit| x * x % p * if (p - 2) >> bit & 1 == 1 { a } else { 1 } % p;
    (0..PRIME_BITS).rev().fold(1, step)
}

/// As so many digits.
fn product_of(factors: &[i64], digits: usize) -> Vec<i64> {
    let mut product = vec![0; digits];
    product[0] = 1;
    for factor in factors {
        let mut carry = 0;
        for digit in &mut product {
            carry += *digit * factor;
            (*digit, carry) = (carry % (1 << DIGIT_BITS), carry >> DIGIT_BITS);
        }
    }
    product
}

fn quotient_of(digits: &[i64], divisor: i64) -> Vec<i64> {
    let (mut quotient, mut rest) = (digits.to_vec(), 0);
    for digit in quotient.iter_mut().rev() {
        rest = rest << DIGIT_BITS | *digit;
        (*digit, rest) = (rest / divisor, rest % divisor);
    }
    quotient
}

#[cfg(test)]
mod tests {
    use ciphermill_runtime::simd::{Portable, Vector};

    use super::*;
    use crate::carry::Packer;

    type V = Portable<1>;

    #[test]
    fn the_primes_are_as_large_as_the_count_of_triples_assumes() {
        let lost = |p: i64| PRIME_BITS as f64 - (p as f64).log2();
        assert!(largest_primes().take(TRIPLE * MAX_TRIPLES).map(lost).sum::<f64>() < 1.0);
    }

    #[test]
    fn the_largest_sums_reduce_and_pack() {
        let primes = Basis::new(MAX_TRIPLES, 1, 2).primes;
        for (index, prime) in primes.into_iter().enumerate() {
            let p = prime.value as i64;
            let half_way = (1 << 52) / p * p - p / 2;
            for a in [1 << 52, half_way, half_way - 1, p / 2, 0].into_iter().flat_map(|a| [a, -a]) {
                let word = pack(prime.reduce(V::splat(a as f64)), index % TRIPLE);
                let others = V::splat_bits(!(MASK << (index % TRIPLE * PRIME_BITS)));
                let residue: f64 = bytemuck::cast(unpack(word.or(others), index % TRIPLE));
                assert!((a - residue as i64) % p == 0 && residue.abs() < HALF);
            }
        }
    }

    #[test]
    fn the_largest_recombined_digits_are_carried() {
        let most = (TRIPLE * MAX_TRIPLES + 1) as i128 * (1 << (PRIME_BITS + DIGIT_BITS - 2));
        for digit in [most, -most] {
            let (mut packer, mut words) = (Packer::<V>::new(DIGIT_BITS, 1), Vec::<u64>::new());
            for _ in 0..RUN_DIGITS {
                words.extend(packer.push(V::splat(digit as f64)).map(bytemuck::cast::<V, u64>));
            }
            words.push(bytemuck::cast(packer.finish()));
            let expected = (0..RUN_DIGITS).map(|k| num_bigint::BigInt::from(digit) << (24 * k));
            let found = num_bigint::BigInt::from_signed_bytes_le(bytemuck::cast_slice(&words));
            assert_eq!(found, expected.sum());
        }
    }
}
