use ciphermill_runtime::simd::vectors_mut;
use num_bigint::{BigInt, BigUint};
use num_traits::ToPrimitive;

use super::layout::STRIP;
use super::limbs::{MAX_DEVIATION, MAX_NOISE, deviation};
use super::*;
use crate::ahead::Ahead;
use crate::path::kernel;
use crate::tests::on_each_path;

fn primes(n: usize, widths: &[u32]) -> Vec<Prime> {
    let mut primes = Vec::new();
    for &bits in widths {
        primes.push(Prime::below(bits, n).find(|prime| !primes.contains(prime)).unwrap());
    }
    primes
}

/// Random residues. Those of every eighth coefficient have their pieces at the edges.
fn polynomial(rng: &mut fastrand::Rng, n: usize, primes: &[Prime]) -> Vec<u64> {
    let mut residue = |index: usize| {
        let (p, low) = (primes[index / n].value(), (1 << (primes[index / n].width() / 2)) - 1);
        if index.is_multiple_of(8) {
            [0, low, (p - 1) & !low, p - 1][rng.usize(..4)]
        } else {
            rng.u64(..p)
        }
    };
    (0..primes.len() * n).map(&mut residue).collect()
}

/// Coefficients in plain integers, within Q/2 of zero.
struct Integers {
    modulus: BigInt,
    basis: Vec<BigInt>,
}

impl Integers {
    fn new(primes: &[Prime]) -> Self {
        let modulus = Prime::product(primes);
        let unit = |p: &Prime| {
            let (others, p) = (&modulus / p.value(), BigUint::from(p.value()));
            (others.modinv(&p).unwrap() * others).into()
        };
        Self { basis: primes.iter().map(unit).collect(), modulus: modulus.into() }
    }

    fn centred(&self, x: BigInt) -> BigInt {
        let half = &self.modulus / 2;
        ((x + &half) % &self.modulus + &self.modulus) % &self.modulus - half
    }

    fn coefficient(&self, words: &[u64], index: usize) -> BigInt {
        let residues = words[index..].iter().step_by(words.len() / self.basis.len());
        self.centred(residues.zip(&self.basis).map(|(&x, unit)| unit * x).sum())
    }
}

fn product_coefficient(a: &[BigInt], b: &[BigInt], index: usize) -> BigInt {
    let term = |i: usize| match index.checked_sub(i) {
        Some(j) => &a[i] * &b[j],
        None => -(&a[i] * &b[a.len() + index - i]),
    };
    (0..a.len()).map(term).sum()
}

#[test]
fn products_are_within_their_noise_of_the_exact_ones() {
    let cases: [(usize, &[u32], u64); 7] = [
        (1024, &[20], 2),
        (1024, &[30, 31, 49, 50], (1 << 60) - 1),
        (1024, &[60; 14], 65537),
        (2048, &[36, 36], 2),
        (4096, &[60, 40, 40], 65537),
        (8192, &[43, 43, 44, 44], 1032193),
        (32768, &[55], 65537),
    ];
    for (n, widths, t) in cases {
        let (primes, rng) = (primes(n, widths), &mut fastrand::Rng::with_seed(1));
        let (integers, words) =
            (Integers::new(&primes), [(); 4].map(|()| polynomial(rng, n, &primes)));
        let [a0, a1, b0, b1] =
            words.each_ref().map(|x| Vec::from_iter((0..n).map(|i| integers.coefficient(x, i))));
        let indices = [0, n / 2 - 1, n / 2, n - 1, rng.usize(..n), rng.usize(..n)];
        for (count, b0, b1) in [(4, &b0, &b1), (2, &a0, &a1)] {
            let exact = indices.map(|i| {
                let [low, high, left, right] = [(&a0, b0), (&a1, b1), (&a0, b1), (&a1, b0)]
                    .map(|(a, b)| product_coefficient(a, b, i));
                [low, left + right, high].map(|x| x * t / &integers.modulus)
            });
            on_each_path(n, |path, workers, _| {
                let product = PositionalProduct::new(path, n, &primes, t).unwrap().unwrap();
                let (factors, mut out) =
                    (words.each_ref().map(Vec::as_slice), [(); 3].map(|()| words[0].clone()));
                assert!(
                    product
                        .multiply(workers, &factors[..count], out.each_mut().map(Vec::as_mut_slice))
                        .unwrap()
                );
                for (&index, exact) in indices.iter().zip(&exact) {
                    for (found, exact) in out.iter().zip(exact) {
                        let error = integers.centred(integers.coefficient(found, index) - exact);
                        // Four deviations of the middle part of a square, and the two roundings.
                        let most = 8.0 * MAX_NOISE * t as f64 + 2.0;
                        assert!(error.to_f64().unwrap().abs() <= most, "{n} {widths:?}: {error}");
                    }
                }
            });
        }
    }
}

kernel! {
    fn last_stages<V>(product: &PositionalProduct, blocks: &mut [&mut [f64]], is_fused: &mut bool) {
        *is_fused = V::FUSED;
        for start in (0..product.layout.row_len()).step_by(product.layout.panel) {
            product.fourier.across::<V, false>(blocks, start, product.limbs.count);
        }
    }
}

#[test]
fn the_worst_column_errs_as_the_limbs_were_sized_for() {
    for (n, widths) in [(1024, &[55; 15][..]), (8192, &[44; 4]), (32768, &[44; 2])] {
        on_each_path(n, |path, workers, rng| {
            let primes = primes(n, widths);
            let product = PositionalProduct::new(path, n, &primes, 2).unwrap().unwrap();
            let (Limbs { count, radix }, layout) = (product.limbs, product.layout);
            let mut random =
                || Vec::from_iter((0..primes.len() * n).map(|i| rng.u64(..primes[i / n].value())));
            let mut columns = product.columns(workers, &[&random(), &random()]).unwrap();
            let (mut blocks, mut is_fused) =
                (Vec::from_iter(columns.iter_mut().skip(1).step_by(3)), false);
            last_stages(path, &product, &mut blocks, &mut is_fused);

            let panels = blocks.iter().flat_map(|block| block.chunks(layout.panel));
            let values = panels.flat_map(|panel| &panel[(count - 2) * STRIP..][..2 * WIDTH]);
            let errors = values.map(|x| x * 2.0 / n as f64).map(|x| x - x.round());
            let found = (errors.map(|error| error * error).sum::<f64>() / n as f64).sqrt();
            let ratio = found / (deviation(n, count, 4 * (count - 1)) * (radix * radix) as f64);
            assert!((0.85..if is_fused { 1.05 } else { 1.2 }).contains(&ratio), "{n}: {ratio}");
        });
    }
}

#[test]
fn limbs_keep_both_bounds_for_any_modulus() {
    for (n, bits) in
        (10..=17).flat_map(|log| (14..5760).step_by(7).map(move |bits| (1 << log, bits)))
    {
        let Limbs { count, radix } = Limbs::choose(n, bits.into());
        assert!((1 << 16..1 << 21).contains(&radix));
        assert!(deviation(n, count, 4 * (count - 1)) * (radix * radix) as f64 <= MAX_DEVIATION);
        let spare = (count - 1) as f64 * (radix as f64).log2() - f64::from(bits);
        assert!(deviation(n, count, count).log2() - spare <= MAX_NOISE.log2() + 0.01);
    }
}

kernel! {
    /// Whether two columns that are each the same in every lane pass the check.
    fn check<V>(join: &Join, columns: [f64; 2], passed: &mut bool) {
        let strips = [[columns[0].to_bits(); STRIP], [columns[1].to_bits(); STRIP]];
        let mut group = Rows::new(1, 5 * V::LANES).unwrap();
        let mut nowhere = Ahead::new(strips.as_ptr(), 0);
        let faults = join.carry::<V>(strips.as_flattened(), vectors_mut(&mut group[0]), &mut nowhere);
        *passed = ciphermill_runtime::quarter::passes(bytemuck::cast_slice(&[faults]));
    }
}

#[test]
fn the_check_has_its_stated_edges() {
    let (n, top) = (1024, 2f64.powi(49));
    on_each_path(n, |path, _, _| {
        let product = PositionalProduct::new(path, n, &primes(n, &[20]), 2).unwrap().unwrap();
        assert_eq!(product.limbs.count, 2);
        let passes = |exact: f64, last: f64| {
            let mut passed = false;
            check(path, &product.join, [exact, last].map(|x| x * (n / 2) as f64), &mut passed);
            passed
        };
        for whole in [0.0, 7.0, -7.0, 2f64.powi(46), -(2f64.powi(46))] {
            assert!([-0.23, 0.0, 0.23].iter().all(|error| passes(whole + error, whole + 0.5)));
            assert!(
                [-0.73, -0.27, 0.27, 0.5, 0.73].iter().all(|error| !passes(whole + error, 0.0))
            );
        }
        assert!(passes(top - 1.0, -top) && passes(-top, top - 1.0));
        for far in [top, -top - 1.0, -4.0 * top, -5.0 * top, -9.0 * top, 11.0 * top, 2f64.powi(60)]
        {
            assert!(!passes(far, 0.0) && !passes(0.0, far), "{far}");
        }
    });
}

#[test]
fn coefficients_that_are_all_alike_fail_the_check() {
    let (n, primes) = (4096, primes(4096, &[44; 4]));
    on_each_path(n, |path, workers, rng| {
        let product = PositionalProduct::new(path, n, &primes, 65537).unwrap().unwrap();
        let alike: Vec<_> = primes.iter().flat_map(|p| vec![rng.u64(..p.value()); n]).collect();
        let mut out = [(); 3].map(|()| alike.clone());
        let out = out.each_mut().map(Vec::as_mut_slice);
        assert!(!product.multiply(workers, &[&alike, &alike], out).unwrap());
    });
}

#[test]
fn short_polynomials_and_sums_past_a_double_are_declined() {
    let serves = |n, widths: &[u32]| {
        let path = Path::new(ciphermill_runtime::Isa::Portable, n);
        PositionalProduct::new(path, n, &primes(n, widths), 2).unwrap().is_some()
    };
    assert!(serves(1024, &[60; 14]));
    assert!(!serves(512, &[60; 14]) && !serves(1024, &[60; 96]));
}
