use num_bigint::BigUint;

use super::*;
use crate::product::in_batches;

fn to_words(polynomial: &[BigUint], words: usize) -> Vec<u64> {
    let padded = |x: &BigUint| x.to_u64_digits().into_iter().chain([0; 64]).take(words);
    polynomial.iter().flat_map(padded).collect()
}

fn schoolbook(a: &[BigUint], b: &[BigUint], size: usize, q: &BigUint) -> Vec<BigUint> {
    let mut sums = vec![BigUint::ZERO; 2 * size];
    for (i, x) in a.iter().enumerate() {
        b.iter().enumerate().for_each(|(j, y)| sums[i + j] += x * y);
    }
    (0..size).map(|i| (&sums[i] + q - &sums[size + i] % q) % q).collect()
}

/// The widths fall on both sides of a word, a limb, and the points where one more prime is needed.
#[test]
fn products_match_the_schoolbook_in_batches_of_any_size() {
    on_each_path(LEN, |path, workers, rng| {
        for bits in [1, 2, 20, 21, 22, 23, 24, 44, 45, 48, 49, 63, 64, 65, 96, 128, 129, 1000, 4096]
        {
            let power: BigUint = BigUint::from(1u32) << bits;
            for (q, size) in [
                (&power, 1),
                (&power, 64),
                (&(&power / 2u32 + 1u32), 4),
                (&(&power - 1u32).max(2u32.into()), 64),
            ] {
                let words = (q - 1u32).bits().div_ceil(64) as usize;
                let random = |_| BigUint::new((0..130).map(|_| rng.u32(..)).collect()) % q;
                let (ones, random) =
                    (vec![q - 1u32; size], (0..size).map(random).collect::<Vec<_>>());
                for (a, b) in [(&ones[..], &ones[..]), (&random, &random[size / 2..])] {
                    let expected = to_words(&schoolbook(a, b, size, q), words);
                    let operands = [&to_words(a, words)[..], &to_words(b, words)];
                    for batch_bytes in [3000, usize::MAX] {
                        let mut out = vec![u64::MAX; size * words];
                        in_batches(workers, path.isa(), q, operands, &mut out, batch_bytes)
                            .unwrap();
                        assert_eq!(out, expected, "{bits} bits, size {size}");
                    }
                }
            }
        }
    });
}
