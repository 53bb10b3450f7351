use num_bigint::{BigInt, BigUint};

use super::*;
use crate::Conversion;

fn big_residue(value: &BigInt, prime: Prime) -> u64 {
    residue(i128::try_from(value % prime.value()).unwrap(), prime)
}

/// Integers up to the edge of where a conversion is sure of their sign: M/2 − M/128.
fn integers(rng: &mut fastrand::Rng, modulus: &BigInt) -> Vec<BigInt> {
    let edge: BigInt = modulus * 63 / 128;
    let random = |_| (&edge * rng.i64(..)) >> 63;
    let edges = [edge.clone(), -edge.clone(), 0.into(), 1.into(), (-1).into()];
    edges.into_iter().chain((0..).map(random)).take(LEN).collect()
}

/// Converts `values` from words if every target is narrow, and otherwise from the largest doubles.
fn convert(
    (path, workers): (Path, Workers),
    values: &[BigInt],
    from: &[Prime],
    scale: &BigUint,
    to: &[Prime],
) -> Vec<Vec<u64>> {
    let conversion = Conversion::new(path, from, 1, scale, to);
    let row = |&q: &Prime| values.iter().map(|x| big_residue(x, q)).collect();
    let residues: Vec<Vec<_>> = from.iter().map(row).collect();
    if to.iter().all(|p| p.is_narrow()) {
        let (from, mut out) =
            (residues.iter().map(|row| &row[..]), Rows::new(to.len(), LEN).unwrap());
        conversion.to_floats(workers, &from.collect::<Vec<_>>(), &mut out.rows_mut()).unwrap();
        let row =
            |(i, &p): (usize, &Prime)| out[i].iter().map(|&x| checked(x, p.value(), p)).collect();
        return to.iter().enumerate().map(row).collect();
    }
    let far = |(row, q): (&Vec<u64>, &Prime)| -> Vec<_> {
        row.iter().map(|&x| (x + ((1 << 50) - x) / q.value() * q.value()) as i64).collect()
    };
    let from = floats(&residues.iter().zip(from).map(far).collect::<Vec<_>>());
    let mut out = Rows::new(to.len(), LEN).unwrap();
    conversion.to_words(workers, &from.rows(), &mut out.rows_mut()).unwrap();
    out.rows().into_iter().map(Vec::from).collect()
}

/// Sources and targets, up to the 256 inputs that the error bounds allow.
fn bases() -> Vec<(Vec<Prime>, Vec<Prime>)> {
    let many = |bits, count| Prime::below(bits, LEN).skip(1).take(count).collect::<Vec<_>>();
    let (narrow, wide) = (narrow_primes(LEN).to_vec(), wide_primes(LEN).to_vec());
    let all = [&narrow[..], &wide].concat();
    let mut bases = vec![(all.clone(), many(49, 3)), (many(60, 128), narrow.clone())];
    for (bits, count) in [(20, 1), (30, 41), (37, 2), (38, 2), (44, 4), (49, 13), (49, 256)] {
        bases.extend([(many(bits, count), narrow.clone()), (many(bits, count), all.clone())]);
    }
    bases
}

#[test]
fn extension_is_exact() {
    on_each_path(LEN, |path, workers, rng| {
        for (from, to) in bases() {
            let modulus = Prime::product(&from);
            let values = integers(rng, &modulus.clone().into());
            for (row, &p) in convert((path, workers), &values, &from, &modulus, &to).iter().zip(&to)
            {
                assert!(row.iter().zip(&values).all(|(&y, x)| y == big_residue(x, p)));
            }
        }
    });
}

/// The integers in `candidates` that have the residues in column `i`.
fn matches(candidates: &[BigInt], rows: &[Vec<u64>], to: &[Prime], i: usize) -> usize {
    let fits = |x: &&BigInt| rows.iter().zip(to).all(|(row, &p)| row[i] == big_residue(x, p));
    candidates.iter().filter(fits).count()
}

#[test]
fn scaling_gives_one_integer_within_the_stated_error() {
    on_each_path(LEN, |path, workers, rng| {
        for (from, to) in bases() {
            let modulus = BigInt::from(Prime::product(&from));
            let values = integers(rng, &modulus);
            for scale in [Prime::product(&to) * 65537u32, Prime::product(&to[..2]), 1u32.into()] {
                let rows = convert((path, workers), &values, &from, &scale, &to);
                // In units of 2^−5: a half for the rounding, one for each term, one for this test's.
                let slack = 16 + from.len() + 1;
                for (i, x) in values.iter().enumerate() {
                    let exact = x * BigInt::from(scale.clone()) * 32 / &modulus;
                    let (low, high): (BigInt, BigInt) =
                        ((&exact - slack + 31) >> 5, (&exact + slack) >> 5);
                    let range = (0..).map(|k| &low + k).take_while(|x| *x <= high);
                    assert_eq!(matches(&range.collect::<Vec<_>>(), &rows, &to, i), 1);
                }
            }
        }
    });
}

#[test]
fn half_the_modulus_takes_one_sign_for_all_targets() {
    on_each_path(LEN, |path, workers, _| {
        for (from, to) in bases() {
            let modulus = Prime::product(&from);
            let values: Vec<_> =
                (0..LEN).map(|i| BigInt::from(&modulus / 2u32 + i - LEN / 2)).collect();
            let rows = convert((path, workers), &values, &from, &modulus, &to);
            for (i, x) in values.iter().enumerate() {
                assert_eq!(
                    matches(&[x.clone(), x - BigInt::from(modulus.clone())], &rows, &to, i),
                    1
                );
            }
        }
    });
}
