use super::*;
use crate::arithmetic::Arithmetic;
use crate::path::kernel;
use crate::pointwise;
use crate::wide::WideModulus;
use crate::words::{MAX_MODULUS, Weighted, add_divided, weighted_sum};
use ciphermill_runtime::simd::vectors_mut;

/// Any words: first the edges, then those around the largest multiple of m, and then random ones.
fn any_words(rng: &mut fastrand::Rng, m: u64, len: usize) -> Vec<u64> {
    let last = u64::MAX / m * m;
    let edges = [u64::MAX, 0, m - 1, m, (1 << 52) - 1, 1 << 52, last - 1, last];
    edges.into_iter().chain((0..).map(|_| rng.u64(..))).take(len).collect()
}

kernel! {
    fn products<V: Words>(prime: Prime, factor: u64, row: &mut [f64]) {
        let p = WideModulus::<V>::new(prime);
        for x in vectors_mut::<V>(row) {
            *x = p.times_lazy(*x, p.constant(prime, factor));
        }
    }
}

#[test]
fn any_word_multiplies_and_reduces() {
    on_each_path(LEN, |path, _, rng| {
        for prime in wide_primes(LEN) {
            let (p, x) = (prime.value(), any_words(rng, prime.value(), 4096));
            let mut row = bits(&[&x]);
            pointwise::to_words(path, prime, &mut row[0]);
            assert!(as_words(&row[0]).iter().zip(&x).all(|(&found, x)| found == x % p));
            for factor in words(rng, prime, 16) {
                let mut row = bits(&[&x]);
                products(path, prime, factor, &mut row[0]);
                for (&found, &x) in as_words(&row[0]).iter().zip(&x) {
                    assert!(found < 4 * p && found % p == prime.mul(x, factor));
                }
            }
        }
    });
}

#[test]
fn weighted_sums_take_any_modulus() {
    on_each_path(LEN, |path, _, rng| {
        for m in [2, 3, 1 << 16, 65537, (1 << 49) - 1, MAX_MODULUS - 1, MAX_MODULUS] {
            // A weight of 1 skips its product up to a bound of 4m, and no further.
            let (any, lazy, past) = (any_words(rng, m, LEN), [4 * m - 1; LEN], [5 * m - 1; LEN]);
            let rows = [(&any[..], u64::MAX), (&lazy, 4 * m), (&past, 5 * m)];
            for weight in [0, 1, m - 1, m + 1, rng.u64(..)] {
                let terms = rows.map(|(words, bound)| Weighted { words, bound, weight }).repeat(5);
                let mut out = [0; LEN];
                weighted_sum(path, m, &terms, 2 * m - 1, &mut out);
                let (m, weight) = (u128::from(m), u128::from(weight));
                for i in 0..LEN {
                    let products = terms.iter().map(|term| u128::from(term.words[i]) * weight % m);
                    assert_eq!(u128::from(out[i]), (products.sum::<u128>() + m - 1) % m);
                }
            }
        }
    });
}

#[test]
fn words_divide_to_nearest_on_both_sides_of_a_half() {
    on_each_path(LEN, |path, _, rng| {
        let all = [&narrow_primes(LEN)[..], &wide_primes(LEN)].concat();
        let pairs = all.iter().flat_map(|&p| all.iter().map(move |&d| (p, d)));
        for (prime, divisor) in pairs.filter(|(p, d)| p != d) {
            let (remainders, inverse) = (words(rng, divisor, LEN), prime.inverse(divisor.value()));
            for x in words(rng, prime, 6) {
                let mut to = [prime.value() - 1; LEN];
                add_divided(path, prime, &[x; LEN], (divisor, inverse, &remainders), &mut to);
                for (found, &r) in to.into_iter().zip(&remainders) {
                    let quotient = i128::from(divisor.centre(r)) * i128::from(inverse);
                    assert_eq!(found, residue(i128::from(x) - 1 - quotient, prime));
                }
            }
        }
    });
}
