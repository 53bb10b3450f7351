//! From the residues of a product's coefficients to its words.
//!
//! With M the primes' product and y = v·(M/p)^−1 mod p, a coefficient v of about M/4 at most is
//! Σ y·M/p − k·M, where k is Σ y/p rounded. Each y is cut into halves and each constant into signed
//! digits, so plain multiply-adds give v's digits. A lane takes a *run* of neighbouring
//! coefficients, and carries along it. What is left at the end is the run's *tail*.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use bytemuck::Zeroable;
use ciphermill_ring::{Arithmetic, Modulus, Prepared, Prime, Rows};
use ciphermill_runtime::simd::{MAX_LANES, Register, vectors};
use ciphermill_runtime::{Buffer, Control, Pool, vectorized};
use num_bigint::BigUint;

use super::plan::{MAX_PRIMES, MAX_WIDTH, PRIMES, Shape};
use crate::Error;
use crate::carry::{Packer, RUN, UNIT_SPACING, add_words, ripple, store_runs};

/// The most coefficients that reach one digit of the product.
pub const OVERLAP: usize = 3;
/// |y| is at most 5p/8, so its halves come to at most 18·2^20, and |k| ≤ 5. A digit of the product
/// is then at most 3·(8·18·2^20 + 5)·2^22, which is below the 2^51 − 2^45 that [`Packer`] takes.
pub const DIGIT_BITS: RangeInclusive<usize> = 20..=23;
const HALF_BITS: u32 = 24;
const MAX_DIGITS: usize = (OVERLAP * MAX_WIDTH / *DIGIT_BITS.start()).next_multiple_of(2);
const MAX_TAIL_WORDS: usize = OVERLAP * MAX_WIDTH / 64;

/// For each number of primes, the inverse of each M/p modulo p.
static INVERSE_COFACTORS: LazyLock<Vec<Vec<u64>>> = LazyLock::new(|| {
    let of_primes = |primes: &[Prime]| {
        let inverse = |p: &Prime| p.inverse(p.residue(&(Prime::product(primes) / p.value())));
        primes.iter().map(inverse).collect()
    };
    (0..=MAX_PRIMES).map(|count| of_primes(&PRIMES[..count])).collect()
});

/// In two's complement.
type Tail = [u64; MAX_TAIL_WORDS];
/// By digit: the coefficients of one step, after the last two of the step before.
type Digits<V> = [[V; OVERLAP - 1 + MAX_LANES]; MAX_DIGITS];

pub struct Recombiner<V> {
    shape: Shape,
    /// Each prime, with the inverse of `len`·M/p.
    primes: Vec<(Modulus<V>, Prepared<V>)>,
    /// For each pair of digits, those of each M/p and 2^24·M/p, and then of −M.
    weights: Vec<[f64; 2]>,
}

impl<V: Register> Recombiner<V> {
    pub fn new(shape: Shape) -> Self {
        let (chosen, bits) = (&PRIMES[..shape.primes], shape.digit_bits);
        let modulus = Prime::product(chosen);
        let columns = 2 * chosen.len() + 1;
        let pairs = (modulus.bits() as usize + 1).div_ceil(bits).div_ceil(2);
        let mut weights = vec![[0.0; 2]; pairs * columns];
        let mut set = |column: usize, number: &BigUint, sign: i64| {
            let (words, mut lent) = (number.to_u64_digits(), 0);
            let word = |index: usize| u128::from(words.get(index).copied().unwrap_or(0));
            for (place, at) in (0..2 * pairs).map(|place| (place, place * bits)) {
                let window = (word(at / 64) | word(at / 64 + 1) << 64) >> (at % 64);
                let digit = (window as i64 & ((1 << bits) - 1)) + lent;
                lent = i64::from(digit > 1 << (bits - 1));
                weights[place / 2 * columns + column][place % 2] =
                    (sign * (digit - (lent << bits))) as f64;
            }
        };
        set(columns - 1, &modulus, -1);
        let mut primes = Vec::new();
        for (index, &prime) in chosen.iter().enumerate() {
            let cofactor = &modulus / prime.value();
            // `len` divides p − 1, which gives its inverse.
            let over_len = prime.value() - prime.value() / shape.len as u64;
            let scale = prime.mul(INVERSE_COFACTORS[chosen.len()][index], over_len);
            set(2 * index, &cofactor, 1);
            set(2 * index + 1, &(cofactor << HALF_BITS), 1);
            let p = Modulus::<V>::new(prime);
            primes.push((p, vectorized!(V, p.constant(prime, scale))));
        }
        Self { shape, primes, weights }
    }

    /// Writes the number whose coefficients, times `len`, have these residues within 2^50.
    pub fn run(
        &self,
        rows: &Rows<f64>,
        out: &mut [u64],
        (pool, control): (&Pool, &Control),
    ) -> Result<(), Error> {
        let (width, runs) = (self.shape.width(), self.shape.len / RUN);
        let (within, above) = out.split_at_mut(out.len().min(runs * width));
        above.fill(0);
        let mut tails = Buffer::<Tail>::scratch(runs)?;
        tails.fill([0; _]);
        let tiles = within.chunks_mut(V::LANES * width).zip(tails.chunks_exact_mut(V::LANES));
        pool.try_for_each(tiles.enumerate(), |(tile, (out, tails))| {
            control.check()?;
            vectorized!(V, self.tile(rows, tile, out, tails));
            Ok::<_, Error>(())
        })?;
        // The last tail wraps around, and is taken off the first run.
        let mut wrapped = tails[runs - 1].map(|word| !word);
        ripple(&mut wrapped, 1);
        let mut carry = 0;
        for (run, tail) in within.chunks_mut(width).zip([&wrapped].into_iter().chain(&*tails)) {
            let (low, high) = run.split_at_mut(run.len().min(tail.len()));
            let sign = tail[MAX_TAIL_WORDS - 1] as i64 >> 63;
            carry = ripple(high, add_words(low, tail.iter().copied(), carry) + sign);
        }
        ripple(above, carry);
        Ok(())
    }

    /// A run in each lane.
    #[inline(always)]
    fn tile(&self, rows: &Rows<f64>, tile: usize, out: &mut [u64], tails: &mut [Tail]) {
        let Shape { digits: count, digit_bits, .. } = self.shape;
        let (width, steps) = (self.shape.width(), RUN / V::LANES);
        let mut halves = [V::Square::zeroed(); 2 * MAX_PRIMES + 1];
        let mut digits: Digits<V> = [[V::zeroed(); _]; _];
        let mut words = [V::zeroed(); MAX_WIDTH + MAX_TAIL_WORDS];
        let (mut packer, mut filled) = (Packer::new(digit_bits, 1), 0);
        for step in 0..=steps {
            let length = if step < steps {
                self.cut(rows, tile * RUN + step, &mut halves);
                self.multiply(&halves, &mut digits);
                V::LANES
            } else {
                digits.iter_mut().for_each(|digit| digit[OVERLAP - 1..].fill(V::zeroed()));
                OVERLAP
            };
            let (low, middle, high) =
                (&digits[..count], &digits[count..][..count], &digits[2 * count..][..count]);
            for at in 0..length {
                for t in 0..count {
                    if let Some(word) =
                        packer.push(low[t][at + 2] + middle[t][at + 1] + high[t][at])
                    {
                        words[filled] = word;
                        filled += 1;
                    }
                }
            }
            for digit in &mut digits[count..OVERLAP * count] {
                (digit[0], digit[1]) = (digit[V::LANES], digit[V::LANES + 1]);
            }
        }
        for (lane, tail) in tails.iter_mut().enumerate() {
            let words: &[u64] = bytemuck::cast_slice(&words[width..filled]);
            let sign = (words[words.len() - V::LANES + lane] as i64 >> 63) as u64;
            *tail =
                std::array::from_fn(|k| words.get(k * V::LANES + lane).copied().unwrap_or(sign));
        }
        store_runs(&words[..width], out);
    }

    /// The halves of each y, and then k, for `LANES` coefficients of each run from vector `first`.
    #[inline(always)]
    fn cut(&self, rows: &Rows<f64>, first: usize, halves: &mut [V::Square]) {
        let (shift, unit) = (V::splat(1.5 * UNIT_SPACING), f64::from(1 << HALF_BITS));
        let mut multiples = V::Square::zeroed();
        for (index, &(p, scale)) in self.primes.iter().enumerate() {
            let (row, mut square) = (&vectors::<V>(&rows[index])[first..], V::Square::zeroed());
            for (lane, x) in square.as_mut().iter_mut().enumerate() {
                let at = lane * RUN / V::LANES;
                V::prefetch_far(row.as_ptr().wrapping_add(at + RUN));
                *x = row[at];
            }
            V::transpose(square.as_mut());
            for at in 0..V::LANES {
                let y = p.times_lazy(square.as_ref()[at], scale);
                let high = y.mul_add(V::splat(1.0 / unit), shift) - shift;
                halves[2 * index].as_mut()[at] = high.neg_mul_add(V::splat(unit), y);
                halves[2 * index + 1].as_mut()[at] = high;
                multiples.as_mut()[at] = y.mul_add(p.inverse, multiples.as_ref()[at]);
            }
        }
        for at in 0..V::LANES {
            halves[2 * self.primes.len()].as_mut()[at] = multiples.as_ref()[at] + shift - shift;
        }
    }

    #[inline(always)]
    fn multiply(&self, halves: &[V::Square], digits: &mut Digits<V>) {
        let pairs = self.weights.chunks_exact(2 * self.primes.len() + 1);
        for (weights, digits) in pairs.zip(digits.as_chunks_mut::<2>().0) {
            let mut sums = [V::Square::zeroed(); 2];
            for (weights, halves) in weights.iter().zip(halves) {
                for at in 0..V::LANES {
                    for k in 0..2 {
                        let sum = &mut sums[k].as_mut()[at];
                        *sum = halves.as_ref()[at].mul_add(V::splat(weights[k]), *sum);
                    }
                }
            }
            for k in 0..2 {
                digits[k][OVERLAP - 1..][..V::LANES].copy_from_slice(sums[k].as_ref());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use ciphermill_runtime::simd::Portable;
    use num_bigint::BigInt;

    use super::*;

    #[test]
    fn the_largest_coefficients_from_the_largest_residues() {
        let shape = Shape::new(512, (8, *DIGIT_BITS.end()), 1, 1).unwrap();
        let primes = &PRIMES[..shape.primes];
        let modulus = BigInt::from(Prime::product(primes));
        let quarter = BigInt::from(1) << (48 * MAX_PRIMES - 2);
        assert!(primes.len() == MAX_PRIMES && &quarter * 3996 < &modulus * 1000);
        for sign in [1, -1] {
            let (value, mut rows) = (&quarter * sign, Rows::scratch(MAX_PRIMES, 512).unwrap());
            for (row, prime) in rows.iter_mut().zip(primes) {
                let (p, scaled) = (prime.value() as i64, (&value + &modulus) * 512u32);
                let residue = prime.residue(BigInt::magnitude(&scaled)) as i64;
                row.fill((residue + (sign * (1 << 50) - residue) / p * p) as f64);
            }
            let (mut out, control) = (vec![1; shape.bits() / 64 + 1], Control::default());
            let recombiner = Recombiner::<Portable<2>>::new(shape);
            recombiner.run(&rows, &mut out, (&Pool::INLINE, &control)).unwrap();
            let expected: BigInt = (0..512).map(|k| &value << (k * shape.width())).sum();
            let found = BigInt::from_signed_bytes_le(bytemuck::cast_slice(&out));
            assert!((found - expected) % ((BigInt::from(1) << shape.bits()) + 1) == BigInt::ZERO);
        }
    }
}
