use ciphermill_runtime::simd::vectors;

use super::*;
use crate::matrix::{Group, Matrix};
use crate::path::kernel;
use crate::{Interleaved, pointwise};

/// Numbers of terms on both sides of each point where a sum is reduced on the way.
const COUNTS: [usize; 9] = [1, 8, 9, 12, 13, 25, 63, 64, 257];

/// Rows within `bound` of zero. The first two columns hold the largest value of each sign.
fn rows(rng: &mut fastrand::Rng, count: usize, bound: u64) -> Vec<Vec<i64>> {
    (0..count).map(|_| signed(rng, bound, LEN)).collect()
}

fn dot(a: &[Vec<i64>], b: &[Vec<i64>], column: usize, prime: Prime) -> u64 {
    let term = |(a, b): (&Vec<i64>, &Vec<i64>)| i128::from(a[column]) * i128::from(b[column]);
    residue(a.iter().zip(b).map(term).map(|x| x % i128::from(prime.value())).sum::<i128>(), prime)
}

#[test]
fn dot_products_of_the_largest_values() {
    on_each_path(LEN, |path, workers, rng| {
        for (prime, count) in narrow_primes(LEN).into_iter().flat_map(|p| COUNTS.map(|c| (p, c))) {
            let values = [(); 3].map(|()| rows(rng, count, reduced(prime)));
            let [mut a, b, c] = values.each_ref().map(|rows| floats(rows));
            let check = |out: &Rows<f64>, terms: usize| {
                for (part, i) in (0..2).flat_map(|part| (0..LEN).map(move |i| (part, i))) {
                    let expected = dot(&values[0][..terms], &values[1 + part], i, prime);
                    assert_eq!(checked(out[part][i], reduced(prime), prime), expected);
                }
            };
            let mut out = Rows::new(2, LEN).unwrap();
            let terms: Vec<_> = (0..count).map(|j| (&a[j], [&b[j], &c[j]])).collect();
            pointwise::dot_pair(path, prime, &terms, 0, out.rows_mut().try_into().unwrap());
            check(&out, count);

            let mut key = Interleaved::new(path, 2, count, LEN).unwrap();
            key.set(workers, 0, 2, &b.rows()).unwrap();
            key.set(workers, 1, 2, &c.rows()).unwrap();
            for terms in [count.div_ceil(2), count] {
                key.dot(prime, &a.rows_mut()[..terms], terms, 0, 0, &mut out.rows_mut());
                check(&out, terms);
            }
        }
    });
}

#[test]
fn wide_dot_products_of_the_largest_values() {
    on_each_path(LEN, |path, workers, rng| {
        for (prime, count) in wide_primes(LEN).into_iter().flat_map(|p| COUNTS.map(|c| (p, c))) {
            // The first column has p − 1, and the last has the largest low limb beneath it.
            let low_limb = (1 << prime.width().div_ceil(2)) - 1;
            let mut values = [(); 3].map(|()| words(rng, prime, LEN));
            values.iter_mut().for_each(|row| row[LEN - 1] = (prime.value() & !low_limb) - 1);
            let rows = bits(&values);
            let check = |out: &Rows<f64>| {
                for (part, i) in (0..2).flat_map(|part| (0..LEN).map(move |i| (part, i))) {
                    let product = prime.mul(values[0][i], values[1 + part][i]);
                    assert_eq!(out[part][i].to_bits(), prime.mul(product, count as u64));
                }
            };
            let (terms, mut out) =
                (vec![(&rows[0], [&rows[1], &rows[2]]); count], bits(&[[0; LEN]; 2]));
            pointwise::dot_pair(path, prime, &terms, 0, out.rows_mut().try_into().unwrap());
            check(&out);

            let (mut key, mut out) =
                (Interleaved::new(path, 2, count, LEN).unwrap(), bits(&[[0; LEN]; 2]));
            key.set(workers, 0, 1, &[&rows[1], &rows[2]].repeat(count)).unwrap();
            let mut factors = bits(&vec![&values[0]; count]);
            key.dot(prime, &factors.rows_mut(), count, 0, 0, &mut out.rows_mut());
            check(&out);
        }
    });
}

#[test]
fn sums_of_products_of_the_largest_words() {
    on_each_path(LEN, |path, _, rng| {
        for prime in [&narrow_primes(LEN)[..], &wide_primes(LEN)].concat() {
            for (count, start) in [(1, 0), (4, 0), (5, 0), (8, 0), (9, LEN), (65, 0)] {
                let rows: Vec<_> = (0..2 * count).map(|_| words(rng, prime, 2 * LEN)).collect();
                let terms: Vec<_> = rows.chunks(2).map(|ab| [&ab[0][..], &ab[1]]).collect();
                let mut out = [u64::MAX; LEN];
                crate::words::sum_of_products(path, prime, &terms, start, &mut out);
                for (i, found) in (start..).zip(out) {
                    let products = terms.iter().map(|[a, b]| prime.mul(a[i], b[i]));
                    assert_eq!(found, products.fold(0, |sum, x| prime.add(sum, x)));
                }
            }
        }
    });
}

#[test]
fn sums_of_tensors_of_the_largest_words() {
    on_each_path(LEN, |path, _, rng| {
        for prime in [&narrow_primes(LEN)[..], &wide_primes(LEN)].concat() {
            for count in [1, 2, 3, 4, 9] {
                let rows: Vec<_> =
                    (0..count).map(|_| [(); 4].map(|()| words(rng, prime, LEN))).collect();
                let terms: Vec<_> =
                    rows.iter().map(|rows| rows.each_ref().map(Vec::as_slice)).collect();
                let mut out = [[u64::MAX; LEN]; 3];
                let parts = &mut out.each_mut().map(|row| &mut row[..]);
                crate::words::sum_of_tensors(path, prime, &terms, parts);
                for i in 0..LEN {
                    let mut expected = [0; 3];
                    for (rows, (j, k)) in
                        terms.iter().flat_map(|t| (0..4).map(move |n| (t, (n / 2, n % 2))))
                    {
                        expected[j + k] =
                            prime.add(expected[j + k], prime.mul(rows[j][i], rows[2 + k][i]));
                    }
                    assert_eq!(out.map(|row| row[i]), expected);
                }
            }
        }
    });
}

kernel! {
    fn apply<V>(matrix: &Matrix, groups: &[f64], to: &mut [&mut [u64]]) {
        matrix.apply(vectors::<Group<V>>(groups), false, to, 0);
    }
}

#[test]
fn matrices_of_the_largest_weights_and_inputs() {
    on_each_path(LEN, |path, _, rng| {
        let each_twice = narrow_primes(LEN).map(|prime| [prime; 2]).concat();
        let primes = [&each_twice[..], &wide_primes(LEN), &narrow_primes(LEN)[1..]].concat();
        for (bits, count) in
            [30, 37, 38, 42, 43, 49].into_iter().flat_map(|b| COUNTS.map(|c| (b, c)))
        {
            // The last input may be wider than the rest. The two parts of the start follow it.
            let mut inputs = rows(rng, count - 1, 1 << bits);
            inputs.extend([bits.max(38), 48, 16].map(|bits| signed(rng, 1 << bits, LEN)));
            inputs[count].iter_mut().for_each(|high| *high <<= 8);
            let piece = 2 * path.lanes();
            let pieces =
                (0..LEN).step_by(piece).flat_map(|i| inputs.iter().map(move |row| (row, i)));
            let groups: Vec<_> = pieces.flat_map(|(row, i)| row[i..i + piece].to_vec()).collect();

            for is_largest in [true, false] {
                let row = |&p: &Prime| match is_largest {
                    true => vec![p.value() / 2; count],
                    false => words(rng, p, count),
                };
                let weights: Vec<_> = primes.iter().map(row).collect();
                let mut out = Rows::new(primes.len(), LEN).unwrap();
                let matrix = Matrix::new(&primes, bits, &weights);
                apply(path, &matrix, &floats(&[&groups])[0], &mut out.rows_mut());
                for (r, &prime) in primes.iter().enumerate() {
                    for i in 0..LEN {
                        let terms = weights[r].iter().chain(&[1, 1]).zip(&inputs);
                        let sum: i128 = terms.map(|(&w, y)| i128::from(w) * i128::from(y[i])).sum();
                        assert_eq!(out[r][i], residue(sum, prime), "{count} of {bits} bits");
                    }
                }
            }
        }
    });
}
