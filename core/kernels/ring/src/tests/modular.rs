use ciphermill_runtime::simd::{vectors, vectors_mut};

use super::*;
use crate::arithmetic::Arithmetic;
use crate::modular::Modulus;
use crate::path::kernel;
use crate::pointwise;

kernel! {
    fn products<V>(prime: Prime, is_prepared: bool, a: &mut [f64], b: &[f64]) {
        let p = Modulus::new(prime);
        for (a, &b) in vectors_mut::<V>(a).iter_mut().zip(vectors::<V>(b)) {
            *a = if is_prepared { p.times_lazy(*a, p.prepare(b)) } else { p.mul_lazy(*a, b) };
        }
    }
}

#[test]
fn lazy_products_keep_their_bound() {
    on_each_path(LEN, |path, _, rng| {
        for (prime, is_prepared) in narrow_primes(LEN).into_iter().flat_map(both) {
            let (p, len) = (prime.value(), 1 << 14);
            let (a, b) = (signed(rng, (1 << 52) - 1, len), signed(rng, p / 2, len));
            let mut row = floats(&[&a]);
            products(path, prime, is_prepared, &mut row[0], &floats(&[&b])[0]);
            for i in 0..len {
                let bound = (0.5 + a[i].abs() as f64 / 2f64.powi(53)) * p as f64;
                let expected = residue(i128::from(a[i]) * i128::from(b[i]), prime);
                assert_eq!(checked(row[0][i], bound as u64, prime), expected);
            }
        }
    });
}

#[test]
fn doubles_reduce_from_their_whole_range() {
    on_each_path(LEN, |path, _, rng| {
        for prime in narrow_primes(LEN) {
            let values = signed(rng, 1 << 53, 1024);
            let mut row = floats(&[&values]);
            pointwise::to_words(path, prime, &mut row[0]);
            assert!(row[0].iter().zip(values).all(|(x, v)| x.to_bits() == residue(v, prime)));

            let values = signed(rng, (1 << 52) - 1, 1024);
            for factor in words(rng, prime, 6) {
                let mut row = floats(&[&values]);
                pointwise::scale(path, prime, factor, &mut row[0]);
                for (&x, &value) in row[0].iter().zip(&values) {
                    let expected = prime.mul(residue(value, prime), factor);
                    assert_eq!(checked(x, prime.value() / 2, prime), expected);
                }
            }
        }
    });
}

#[test]
fn words_of_any_width_lift_and_add() {
    on_each_path(LEN, |path, _, rng| {
        let all = [&narrow_primes(LEN)[..], &wide_primes(LEN)].concat();
        for (prime, &source) in
            narrow_primes(LEN).into_iter().flat_map(|p| all.iter().map(move |s| (p, s)))
        {
            let (x, factor) = (words(rng, source, LEN), prime.value() / 2);
            let mut row = floats(&[[7; 2 * LEN]]);
            pointwise::lift(path, prime, &x, source, &mut row[0]);
            assert_eq!(row[0][LEN..], [0.0; LEN]);
            assert!((0..LEN).all(|i| checked(row[0][i], 1 << 50, prime) == residue(x[i], prime)));

            let start = signed(rng, 1 << 52, LEN);
            let mut row = floats(&[&start]);
            pointwise::add_scaled(path, prime, &x, factor, &mut row[0]);
            for i in 0..LEN {
                let sum = i128::from(start[i]) + i128::from(x[i]) * i128::from(factor);
                assert_eq!(checked(row[0][i], reduced(prime), prime), residue(sum, prime));
            }
        }
        for (prime, subtract) in all.into_iter().flat_map(both) {
            let (a, mut out) = (words(rng, prime, LEN), [0; LEN]);
            for b in words(rng, prime, 6) {
                pointwise::combine_words(path, prime, &a, &[b; LEN], subtract, &mut out);
                let b = i128::from(b) * if subtract { -1 } else { 1 };
                assert!((0..LEN).all(|i| out[i] == residue(i128::from(a[i]) + b, prime)));
            }
        }
    });
}

#[test]
fn division_rounds_to_nearest_on_both_sides_of_a_half() {
    on_each_path(LEN, |path, _, rng| {
        for prime in narrow_primes(LEN) {
            for divisor in narrow_primes(LEN).into_iter().filter(|&divisor| divisor != prime) {
                let (d, inverse) = (divisor.value() as i64, prime.inverse(divisor.value()));
                let (x, centred) = (signed(rng, 1 << 51, LEN), signed(rng, d as u64 / 2, LEN));
                let far = ((1 << 50) - d / 2) / d * d;
                for shift in [-far, 0, far] {
                    let mut rows =
                        floats(&[x.clone(), centred.iter().map(|r| r + shift).collect()]);
                    pointwise::centre(path, divisor, &mut rows[1]);
                    let before = words(rng, prime, LEN);
                    let (mut after, remainders) = (before.clone(), (inverse, &rows[1]));
                    pointwise::add_to_words(path, prime, &rows[0], Some(remainders), &mut after);
                    for i in 0..LEN {
                        let quotient = i128::from(centred[i]) * i128::from(inverse);
                        let sum = i128::from(before[i]) + i128::from(x[i]) - quotient;
                        assert_eq!(after[i], residue(sum, prime));
                    }
                }
            }
        }
    });
}

#[test]
fn differences_of_the_largest_values_scale() {
    on_each_path(LEN, |path, _, rng| {
        for prime in narrow_primes(LEN) {
            let x = signed(rng, 1 << 50, LEN);
            let other = floats(&[x.iter().map(|x| -x).collect::<Vec<_>>()]);
            for factor in words(rng, prime, 6) {
                let mut row = floats(&[&x]);
                pointwise::subtract_and_scale_lazy(path, prime, &other[0], factor, &mut row[0]);
                for i in 0..LEN {
                    let expected = prime.mul(residue(2 * x[i], prime), factor);
                    assert_eq!(checked(row[0][i], prime.value(), prime), expected);
                }
            }
        }
    });
}

#[test]
fn tensors_of_the_largest_values() {
    on_each_path(LEN, |path, _, rng| {
        for prime in narrow_primes(LEN) {
            let values = [(); 4].map(|()| signed(rng, reduced(prime), 1024));
            let mut rows = floats(&values);
            pointwise::tensor_lazy(path, prime, &mut rows.rows_mut().try_into().unwrap());
            for i in 0..1024 {
                let [a0, a1, b0, b1] = values.each_ref().map(|row| i128::from(row[i]));
                for (part, exact) in [a0 * b0, a0 * b1 + a1 * b0, a1 * b1].into_iter().enumerate() {
                    assert_eq!(checked(rows[part][i], prime.value(), prime), residue(exact, prime));
                }
            }
        }
    });
}
