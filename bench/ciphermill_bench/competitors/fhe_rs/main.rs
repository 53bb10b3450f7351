//! Times fhe.rs's FV multiplication with relinearisation. drivers.py describes the protocol.

use std::{env, error::Error, io, sync::Arc, time::Instant};

use fhe::bfv::{
    BfvParameters, BfvParametersBuilder, Ciphertext, Encoding, Multiplicator, Plaintext,
    RelinearizationKey, SecretKey,
};
use fhe_math::{rns::ScalingFactor, zq::primes::generate_prime};
use fhe_traits::{FheDecoder, FheDecrypter, FheEncoder, FheEncrypter};
use num_bigint::BigUint;
use rand::Rng;

type Fallible<T> = Result<T, Box<dyn Error>>;

/// The faster of the library's two methods: one operand is scaled by p/q, so p is no larger than q.
fn multiplicator(params: &Arc<BfvParameters>) -> Fallible<Multiplicator> {
    let q: BigUint = params.moduli().iter().product();
    let (mut basis, mut p, mut prime) = (params.moduli().to_vec(), BigUint::from(1u8), 1 << 62);
    while p < q {
        prime = generate_prime(62, 2 * params.degree() as u64, prime).ok_or("too few primes")?;
        basis.push(prime);
        p *= prime;
    }
    let before = ScalingFactor::new(&p, &q);
    let after = ScalingFactor::new(&params.plaintext().into(), &p);
    Ok(Multiplicator::new(
        ScalingFactor::one(),
        before,
        &basis,
        after,
        params,
    )?)
}

fn main() -> Fallible<()> {
    let numbers: Vec<usize> = env::args()
        .skip(1)
        .map(|a| a.parse())
        .collect::<Result<_, _>>()?;
    let (n, t) = (numbers[0], numbers[1] as u64);
    // Relinearisation needs no special prime here, and is faster without one.
    let params = BfvParametersBuilder::new()
        .set_degree(n)
        .set_plaintext_modulus(t)
        .set_moduli_sizes(&numbers[3..])
        .build_arc()?;
    let mut rng = rand::rng();
    let secret = SecretKey::random(&params, &mut rng);
    let mut multiplicator = multiplicator(&params)?;
    multiplicator.enable_relinearization(&RelinearizationKey::new(&secret, &mut rng)?)?;

    let mut expected = vec![1; n];
    let mut operand = || -> Fallible<Ciphertext> {
        let values: Vec<u64> = (0..n).map(|_| rng.random_range(0..t)).collect();
        expected
            .iter_mut()
            .zip(&values)
            .for_each(|(e, value)| *e = *e * value % t);
        let plain = Plaintext::try_encode(&values, Encoding::simd(), &params)?;
        Ok(secret.try_encrypt(&plain, &mut rng)?)
    };
    let (a, b) = (operand()?, operand()?);
    let mut product = Ciphertext::zero(&params);

    println!(
        "{} 0.1.1 with tfhe-ntt",
        params.moduli().iter().product::<BigUint>().bits()
    );
    for line in io::stdin().lines() {
        if line? == "run" {
            let start = Instant::now();
            product = multiplicator.multiply(&a, &b)?;
            println!("{}", start.elapsed().as_secs_f64());
        } else {
            let found = Vec::<u64>::try_decode(&secret.try_decrypt(&product)?, Encoding::simd())?;
            println!("{}", product.len() == 2 && found == expected);
        }
    }
    Ok(())
}
