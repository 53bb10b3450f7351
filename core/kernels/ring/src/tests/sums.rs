use ciphermill_runtime::simd::{Vector, vectors_mut};

use super::*;
use crate::matrix::{Matrix, START_UNIT, with_group};
use crate::path::kernel;
use crate::{Factors, Interleaved, dot_pair, pointwise};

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

fn pair(rows: &mut Rows<f64>) -> [&mut [u64]; 2] {
    Vec::from_iter(rows.iter_mut().map(bytemuck::cast_slice_mut)).try_into().unwrap()
}

#[test]
fn dot_products_of_the_largest_values() {
    on_each_path(LEN, |path, workers, rng| {
        let primes = narrow_primes(LEN).into_iter().chain([largest(Prime::ROOMY_BITS, LEN)]);
        for (prime, count) in primes.flat_map(|p| COUNTS.map(|c| (p, c))) {
            let values = [(); 3].map(|()| rows(rng, count, reduced(prime)));
            let [mut a, b, c] = values.each_ref().map(|rows| floats(rows));
            let check = |out: &Rows<f64>, terms: usize| {
                for (part, i) in (0..2).flat_map(|part| (0..LEN).map(move |i| (part, i))) {
                    let expected = dot(&values[0][..terms], &values[1 + part], i, prime);
                    assert_eq!(checked(out[part][i], reduced(prime), prime), expected);
                }
            };
            let mut out = Rows::new(2, LEN).unwrap();
            let rows: Vec<_> = a.rows().into_iter().map(as_words).collect();
            let factors = Factors { rows: &rows, are_words: false, start: 0 };
            dot_pair(path, prime, factors, (0..count).map(|j| [&b[j], &c[j]]), pair(&mut out));
            check(&out, count);

            let pairs: Vec<_> = (0..count).flat_map(|j| [&b[j], &c[j]]).collect();
            for is_packed in [false, prime.is_roomy()] {
                let mut key = Interleaved::new(path, 2, count, LEN, is_packed).unwrap();
                key.set(workers, 1, 2, &pairs).unwrap();
                for terms in [count.div_ceil(2), count] {
                    key.dot(prime, &a.rows_mut()[..terms], terms, 1, 0, &mut out.rows_mut());
                    check(&out, terms);
                }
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
            let (same, mut out) = (vec![&values[0][..]; count], bits(&[[0; LEN]; 2]));
            let factors = Factors { rows: &same, are_words: false, start: 0 };
            dot_pair(
                path,
                prime,
                factors,
                (0..count).map(|_| [&rows[1], &rows[2]]),
                pair(&mut out),
            );
            check(&out);

            let (mut key, mut out) =
                (Interleaved::new(path, 1, count, LEN, false).unwrap(), bits(&[[0; LEN]; 2]));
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
                let mut rows: Vec<_> = (0..3 * count).map(|_| words(rng, prime, 2 * LEN)).collect();
                // The first column has the largest factor, and the largest reduced values.
                rows[count..].iter_mut().for_each(|row| row[0] = prime.value() / 2);
                let mut values = Rows::new(2 * count, LEN).unwrap();
                for (words, row) in rows[count..].iter().zip(values.iter_mut()) {
                    pointwise::from_residues(path, prime, &words[start..], row);
                }
                let (rows, mut out) =
                    (Vec::from_iter(rows.iter().map(Vec::as_slice)), bits(&[[7; LEN]; 2]));
                let values = (0..count).map(|j| [&values[j], &values[count + j]]);
                let factors = Factors { rows: &rows, are_words: true, start };
                dot_pair(path, prime, factors, values, pair(&mut out));
                for (k, i) in (0..2).flat_map(|k| (0..LEN).map(move |i| (k, i))) {
                    let term = |j: usize| {
                        prime.mul(rows[j][start + i], rows[(1 + k) * count + j][start + i])
                    };
                    let sum = (0..count).map(term).fold(0, |sum, x| prime.add(sum, x));
                    assert_eq!(out[k][i].to_bits(), sum);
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
    fn apply<V>(matrix: &Matrix, inputs: &[Vec<i64>], to: &mut [&mut [u64]]) {
        with_group!(V, apply_to_groups(matrix, inputs, to));
    }
}

#[inline(always)]
fn apply_to_groups<G: Vector>(matrix: &Matrix, inputs: &[Vec<i64>], to: &mut [&mut [u64]]) {
    let groups = &mut Rows::new(1, matrix.stride() * LEN).unwrap()[0];
    for (place, row) in inputs.iter().enumerate() {
        for (i, &x) in row.iter().enumerate() {
            groups[(i / G::LANES * matrix.stride() + place) * G::LANES + i % G::LANES] = x as f64;
        }
    }
    matrix.apply(vectors_mut::<G>(groups), false, to, 0, || ());
}

#[test]
fn matrices_of_the_largest_inputs() {
    on_each_path(LEN, |path, _, rng| {
        let all = [&narrow_primes(LEN)[..], &wide_primes(LEN), &[largest(7, 16)]].concat();
        // A prime whose low half is as large as its high one.
        let mut uneven = ((3 << 58) + (1 << 29) + 1..).step_by(2 * LEN);
        let uneven = uneven.find_map(|value| Prime::for_transform(value, LEN));
        let bases = all.iter().chain(&uneven).map(|&p| vec![p]);
        let shapes = [(20, 257), (24, 64), (30, 9), (49, 1), (49, 13), (49, 40), (49, 257)];
        for primes in bases.chain([narrow_primes(LEN).to_vec(), all.clone()]) {
            for (bits, count) in shapes {
                let weights: Vec<_> = primes.iter().map(|&p| words(rng, p, count)).collect();
                let bounds = vec![1 << bits; count];
                let matrix = Matrix::new(&primes, &bounds, &weights);

                // The last columns take each half to its bound. The two parts of the start follow.
                let mut inputs = rows(rng, count, 1 << bits);
                for half in 0..2 {
                    for (row, worst) in inputs.iter_mut().zip(matrix.worst_inputs(&bounds, half)) {
                        (row[LEN - 1 - half], row[LEN - 3 - half]) = (worst, -worst);
                    }
                }
                inputs.extend([56 - START_UNIT, 39].map(|bits| signed(rng, 1 << bits, LEN)));
                inputs[count].iter_mut().for_each(|high| *high <<= START_UNIT);

                let mut out = Rows::new(primes.len(), LEN).unwrap();
                apply(path, &matrix, &inputs, &mut out.rows_mut());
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
