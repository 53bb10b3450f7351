use super::*;
use crate::{Automorphism, Cyclotomic, MixedSum, Substitution, Transform};

/// Word `i` of SEAL's NTT form, by Horner's rule.
fn evaluate(coefficients: &[u64], prime: Prime, root: u64, i: usize) -> u64 {
    let reversed = i.reverse_bits() >> (usize::BITS - coefficients.len().ilog2());
    let point = prime.pow(root, 2 * reversed as u64 + 1);
    coefficients.iter().rev().fold(0, |sum, &c| (prime.mul(sum, point) + c) % prime.value())
}

/// The textbook transform, once it has agreed with Horner's rule at every point or at eight.
fn checked_spectrum(coefficients: &[u64], prime: Prime, root: u64) -> Vec<u64> {
    let (len, mut spectrum) = (coefficients.len(), coefficients.to_vec());
    let mut twiddles = vec![1];
    while twiddles.len() < len {
        let step = prime.pow(root, (len / twiddles.len() / 2) as u64);
        let stage: Vec<_> = twiddles.iter().map(|&power| prime.mul(power, step)).collect();
        for (block, &twiddle) in spectrum.chunks_mut(len / stage.len()).zip(&stage) {
            let (upper, lower) = block.split_at_mut(block.len() / 2);
            for (x, y) in upper.iter_mut().zip(lower) {
                let product = prime.mul(*y, twiddle);
                (*x, *y) = (prime.add(*x, product), prime.sub(*x, product));
            }
        }
        twiddles.extend(stage);
    }
    for i in (0..len).step_by(if len <= 128 { 1 } else { len / 7 }) {
        assert_eq!(spectrum[i], evaluate(coefficients, prime, root, i));
    }
    spectrum
}

/// The lengths go past a leaf, with and without a single stage first.
#[test]
fn wide_transforms_take_their_largest_inputs() {
    for len in [16, 32, 64, 128, 256, 4096, 8192] {
        on_each_path(len, |path, _, rng| {
            for prime in wide_primes(len) {
                let (root, p) = (prime.root(2 * len), prime.value());
                let transform = Transform::new(path, prime, len, root).unwrap();
                let (mut row, mut found) = (bits(&[vec![0; len]]), vec![0; len]);
                let any = (0..len).map(|_| rng.u64(..1 << 63)).collect();
                for x in [vec![0; len], vec![(1 << 63) - 1; len], any] {
                    let residues: Vec<_> = x.iter().map(|x| x % p).collect();
                    row = bits(&[x]);
                    transform.forward(&mut row[0]);
                    assert!(as_words(&row[0]).iter().all(|&y| y < p));
                    transform.export(MixedSum::of(&row[0]), 1, &mut found);
                    assert_eq!(found, checked_spectrum(&residues, prime, root));
                }
                for y in [vec![p - 1; len], words(rng, prime, len)] {
                    transform.import(&y, 1, &mut row[0]);
                    row[0].iter_mut().for_each(|y| *y = f64::from_bits(y.to_bits() + 3 * p));
                    transform.inverse_lazy(&mut row[0]);
                    assert!(as_words(&row[0]).iter().all(|&x| x < 4 * p));
                    let x: Vec<_> = as_words(&row[0]).iter().map(|x| x % p).collect();
                    let spectrum = checked_spectrum(&x, prime, root);
                    assert!((0..len).all(|i| spectrum[i] == prime.mul(y[i], len as u64)));
                }
            }
        });
    }
}

#[test]
fn words_of_any_width_go_in_and_come_out() {
    for len in [16, 64, 128] {
        on_each_path(len, |path, _, rng| {
            // Above 2^12, the first pass reduces wide words itself.
            let tiny = [largest(12, len), smallest_above(12, len)];
            let all = [&tiny[..], &narrow_primes(len), &wide_primes(len)].concat();
            for &prime in &all {
                let (root, p) = (prime.root(2 * len), prime.value());
                let transform = Transform::new(path, prime, len, root).unwrap();
                let (mut rows, mut found) = (Rows::new(2, len).unwrap(), vec![0; len]);
                for &source in &all {
                    let (x, y) = (words(rng, source, len), words(rng, prime, len));
                    let residues: Vec<_> = x.iter().map(|x| x % p).collect();
                    let spectrum = checked_spectrum(&residues, prime, root);
                    transform.forward_words(&x, source, &mut rows[0]);
                    for factor in words(rng, prime, 6) {
                        transform.import(&y, factor, &mut rows[1]);
                        let (plus, minus) = (Some(&rows[1]), Some(&rows[0]));
                        transform.export(
                            MixedSum { words: Some(&y), plus, minus },
                            factor,
                            &mut found,
                        );
                        for i in 0..len {
                            let sum = prime.sub(prime.mul(y[i], factor + 1), spectrum[i]);
                            assert_eq!(found[i], prime.mul(sum, factor));
                        }
                    }
                }
            }
        });
    }
}

#[test]
fn a_transform_can_end_a_tile_at_a_time() {
    for len in [16, 64, 2048, 4096, 8192, 16384, 65536] {
        on_each_path(len, |path, _, rng| {
            for prime in [largest(49, len), largest(60, len)] {
                let transform = Transform::new(path, prime, len, prime.root(2 * len)).unwrap();
                let (x, mut rows) = (words(rng, prime, len), Rows::new(3, len).unwrap());
                transform.forward_words(&x, prime, &mut rows[0]);
                transform.begin_words(&x, prime, &mut rows[1], None);
                transform.begin_words(&x, prime, &mut rows[2], None);
                let [whole, first, second] = &mut rows.rows_mut()[..] else { unreachable!() };
                for (index, tiles) in
                    first.chunks_mut(128).zip(second.chunks_mut(128)).enumerate().rev()
                {
                    transform.finish(index * 128, &mut [tiles.0, tiles.1], None);
                }
                assert!(as_words(first) == as_words(whole) && as_words(second) == as_words(whole));
            }
        });
    }
}

#[test]
fn automorphisms_multiply_the_exponents() {
    for len in [16usize, 64, 512] {
        on_each_path(len, |path, _, _| {
            let exponent = |i: usize| 2 * (i.reverse_bits() >> (usize::BITS - len.ilog2())) + 1;
            let exponents: Vec<_> = (0..len).map(|i| exponent(i) as u64).collect();
            for element in (1..2 * len).step_by(2) {
                let mut moved = vec![0; len];
                Automorphism::new(path, len, element).apply(&exponents, &mut moved);
                assert!((0..len).all(|i| moved[i] as usize == exponent(i) * element % (2 * len)));
            }
        });
    }
}

#[test]
fn spectra_move_as_their_words_do() {
    for len in [16usize, 64, 512] {
        on_each_path(len, |path, _, rng| {
            let prime = largest(60, len);
            let transform = Transform::new(path, prime, len, prime.root(2 * len)).unwrap();
            let (x, mut moved) = (words(rng, prime, len), vec![0; len]);
            let [mut prepared, mut expected, mut found] = [(); 3].map(|()| bits(&[&x]));
            transform.import(&x, 1, &mut prepared[0]);
            Automorphism::prepare(path, &mut prepared[0]);
            for element in (1..2 * len).step_by(2) {
                let automorphism = Automorphism::new(path, len, element);
                automorphism.apply(&x, &mut moved);
                transform.import(&moved, 1, &mut expected[0]);
                for (start, tile) in (0..).step_by(64).zip(found[0].chunks_mut(64)) {
                    automorphism.spectrum(&prepared[0], start, tile);
                }
                assert_eq!(as_words(&found[0]), as_words(&expected[0]));
            }
        });
    }
}

#[test]
fn substitutions_multiply_the_powers() {
    for len in [16usize, 64, 256] {
        on_each_path(len, |path, _, rng| {
            let prime = largest(60, len);
            let (x, mut moved) = (words(rng, prime, len), vec![0; len]);
            for element in (1..2 * len).step_by(2) {
                Substitution::new(path, len, element).apply(prime, &x, &mut moved).unwrap();
                for (power, &x) in (0..).step_by(element).zip(&x) {
                    let sign = if power / len % 2 == 0 { 1 } else { -1 };
                    assert_eq!(moved[power % len], residue(sign * x as i64, prime));
                }
            }
        });
    }
}

/// The lengths give every count of passes, with and without a single stage first.
#[test]
fn narrow_transforms_take_their_largest_inputs() {
    for len in (4..=17).map(|bits| 1 << bits) {
        on_each_path(len, |path, _, rng| {
            let widths: &[u32] = if len <= 4096 { &[20, 30, 45, 46, 48, 49] } else { &[48, 49] };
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
