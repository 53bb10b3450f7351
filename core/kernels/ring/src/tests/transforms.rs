use super::*;
use crate::wide::WideTransform;
use crate::{Cyclotomic, Transform};

/// Word `i` of SEAL's NTT form, by Horner's rule.
fn evaluate(coefficients: &[u64], prime: Prime, root: u64, i: usize) -> u64 {
    let reversed = i.reverse_bits() >> (usize::BITS - coefficients.len().ilog2());
    let point = prime.pow(root, 2 * reversed as u64 + 1);
    coefficients.iter().rev().fold(0, |sum, &c| (prime.mul(sum, point) + c) % prime.value())
}

/// The transform on words, once it has agreed with Horner's rule at every point or at eight.
fn checked_spectrum(coefficients: &[u64], prime: Prime, root: u64) -> Vec<u64> {
    let (len, mut spectrum) = (coefficients.len(), coefficients.to_vec());
    WideTransform::new(prime, len, root).forward(&mut spectrum);
    for i in (0..len).step_by(if len <= 128 { 1 } else { len / 7 }) {
        assert_eq!(spectrum[i], evaluate(coefficients, prime, root, i));
    }
    spectrum
}

#[test]
fn wide_transforms_evaluate_and_interpolate() {
    let rng = &mut fastrand::Rng::with_seed(1);
    for len in [16, 32, 128, 4096] {
        for prime in wide_primes(len) {
            let root = prime.smallest_root(2 * len);
            for x in [vec![0; len], vec![prime.value() - 1; len], words(rng, prime, len)] {
                let mut row = checked_spectrum(&x, prime, root);
                WideTransform::new(prime, len, root).inverse(&mut row);
                assert!(row.iter().zip(x).all(|(&y, x)| y == prime.mul(x, len as u64)));
            }
        }
    }
}

/// The lengths give every count of passes, with and without a single stage first.
#[test]
fn narrow_transforms_take_their_largest_inputs() {
    for len in (4..=17).map(|bits| 1 << bits) {
        on_each_path(len, |path, _, rng| {
            let widths: &[u32] = if len <= 4096 { &[20, 30, 44, 49] } else { &[49] };
            for prime in widths.iter().map(|&bits| largest(bits, len)) {
                let root = prime.root(2 * len);
                let transform = Transform::new(path, prime, len, root).unwrap();
                let mut order = floats(&[vec![0; len]]);
                let indices: Vec<_> = (0..len as u64).collect();
                transform.import(&indices, 1, &mut order[0]);

                for x in [vec![0; len], vec![1 << 50; len], signed(rng, 1 << 50, len)] {
                    let residues: Vec<_> = x.iter().map(|&x| residue(x, prime)).collect();
                    let expected = checked_spectrum(&residues, prime, root);
                    let mut row = floats(&[x]);
                    transform.forward(&mut row[0]);
                    for (&y, &i) in row[0].iter().zip(&order[0]) {
                        assert_eq!(checked(y, reduced(prime), prime), expected[i as usize]);
                    }
                }
                let p = prime.value();
                for y in [vec![p as i64 - 1; len], signed(rng, p, len)] {
                    let mut row = floats(&[&y]);
                    transform.inverse_lazy(&mut row[0]);
                    let x: Vec<_> = row[0].iter().map(|&x| checked(x, 1 << 50, prime)).collect();
                    let spectrum = checked_spectrum(&x, prime, root);
                    for (&y, &i) in y.iter().zip(&order[0]) {
                        assert_eq!(spectrum[i as usize], prime.mul(residue(y, prime), len as u64));
                    }
                }
            }
        });
    }
}

/// A remainder modulo Φ_m keeps the polynomial's value at each primitive m-th root of unity.
#[test]
fn cyclotomic_remainders_agree_at_the_roots() {
    for (m, degree) in [(17, 16), (255, 128), (257, 256), (65535, 32768)] {
        on_each_path(degree, |path, _, rng| {
            let plan = Cyclotomic::new(path, m as usize, degree).unwrap();
            let candidates = (1..(1 << Cyclotomic::MAX_BITS) / (2 * m)).rev();
            let prime = candidates.filter_map(|k| Prime::for_transform(2 * m * k + 1, 1)).next();
            let (prime, p) = (prime.unwrap(), prime.unwrap().value());
            let is_primitive = |&root: &u64| {
                [3, 5, 17, 257].into_iter().all(|f| m % f != 0 || prime.pow(root, m / f) != 1)
            };
            let roots = (2..).map(|base| prime.pow(base, (p - 1) / m)).filter(is_primitive);
            for x in [vec![p - 1; 2 * degree], words(rng, prime, 2 * degree)] {
                let mut remainder = vec![0; degree];
                plan.reduce(prime, &x, &mut remainder).unwrap();
                assert!(remainder.iter().all(|&word| word < p));
                for root in roots.clone().take(8) {
                    let at = |x: &[u64]| x.iter().rev().fold(0, |sum, c| (sum * root + c) % p);
                    assert_eq!(at(&remainder), at(&x));
                }
            }
        });
    }
}
