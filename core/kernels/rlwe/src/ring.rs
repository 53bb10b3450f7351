//! The ring Z[x]/Φ_m, and the transforms modulo each of the parameters' primes.

use std::sync::Arc;

use ciphermill_ring::wide::WideTransform;
use ciphermill_ring::{
    Cyclotomic, Error, Path, Prime, Result, Rows, Transform, Workers, ensure, pointwise,
};
use ciphermill_runtime::Isa;

use crate::Params;

const MAX_DEGREE: usize = 1 << 17;
/// Keeps every base conversion within the 256 inputs that its error bounds allow.
pub(crate) const MAX_PRIMES: usize = 96;

pub(crate) enum AnyTransform {
    Narrow(Arc<Transform>),
    Wide(WideTransform),
}

pub(crate) struct Ring {
    pub path: Path,
    pub n: usize,
    /// The length of a transform: n for x^n + 1, and otherwise 2n, to hold an unreduced product.
    pub len: usize,
    /// The special prime, if there is one, and then the others. So a level uses a prefix.
    pub key_primes: Vec<Prime>,
    /// How many special primes there are: none or one.
    pub specials: usize,
    /// One for each of `key_primes`, on SEAL's root.
    pub transforms: Vec<AnyTransform>,
    cyclotomic: Option<Cyclotomic>,
}

impl Ring {
    pub fn new(params: &Params, isa: Isa) -> Result<Self> {
        let (n, m) = (params.n, params.m);
        ensure!(
            n.is_power_of_two() && (Path::MIN_LEN..=MAX_DEGREE).contains(&n),
            "n = {n} is not a power of two from {} to {MAX_DEGREE}",
            Path::MIN_LEN
        );
        let path = Path::new(isa, n);
        let cyclotomic = Cyclotomic::new(path, m, n);
        ensure!(m == 2 * n || cyclotomic.is_some(), "m = {m} gives no ring of degree {n}");
        let len = if cyclotomic.is_some() { 2 * n } else { n };
        let key_primes = checked_primes(params, len)?;
        ensure!(
            cyclotomic.is_none() || key_primes.iter().all(|p| p.width() <= Cyclotomic::MAX_BITS),
            "with m = {m}, primes have at most {} bits",
            Cyclotomic::MAX_BITS
        );
        let transform = |&prime: &Prime| {
            let root = prime.smallest_root(2 * len);
            Ok(match prime.is_narrow() {
                true => AnyTransform::Narrow(Transform::new(path, prime, len, root)?.into()),
                false => AnyTransform::Wide(WideTransform::new(prime, len, root)),
            })
        };
        let transforms = key_primes.iter().map(transform).collect::<Result<_>>()?;
        let specials = usize::from(params.special_prime.is_some());
        Ok(Self { path, n, len, key_primes, specials, transforms, cyclotomic })
    }

    pub fn is_negacyclic(&self) -> bool {
        self.cyclotomic.is_none()
    }

    pub fn top_level(&self) -> usize {
        self.key_primes.len() - self.specials
    }

    /// The primes of a ciphertext at this level.
    pub fn primes(&self, level: usize) -> &[Prime] {
        &self.key_primes[self.specials..][..level]
    }

    /// The transform modulo `key_primes[index]`, which is narrow.
    pub fn narrow(&self, index: usize) -> &Arc<Transform> {
        match &self.transforms[index] {
            AnyTransform::Narrow(transform) => transform,
            AnyTransform::Wide(_) => unreachable!("only narrow primes are chosen to compute in"),
        }
    }

    pub fn bytes(&self) -> usize {
        let bytes = |transform: &AnyTransform| match transform {
            AnyTransform::Narrow(transform) => transform.bytes(),
            AnyTransform::Wide(transform) => transform.bytes(),
        };
        self.transforms.iter().map(bytes).sum()
    }

    /// Sets `out` to `factor` times the coefficients of a row modulo `key_primes[index]`. The row
    /// is in NTT form if the ring has one.
    pub fn coefficients(
        &self,
        index: usize,
        row: &[u64],
        factor: u64,
        out: &mut [u64],
    ) -> Result<()> {
        let prime = self.key_primes[index];
        let scale = |factor: u64, out: &mut [u64]| {
            let factor = prime.factor(factor);
            out.iter_mut().zip(row).for_each(|(out, &word)| *out = factor.times(word));
        };
        let over_len = prime.mul(factor, prime.inverse(self.len as u64));
        match &self.transforms[index] {
            _ if !self.is_negacyclic() => scale(factor, out),
            AnyTransform::Wide(transform) => {
                scale(over_len, out);
                transform.inverse(out);
            }
            AnyTransform::Narrow(transform) => {
                let spectrum = &mut Rows::scratch(1, self.len)?[0];
                transform.import(row, over_len, spectrum);
                transform.inverse_lazy(spectrum);
                pointwise::to_words(self.path, prime, spectrum);
                out.copy_from_slice(bytemuck::cast_slice(spectrum));
            }
        }
        Ok(())
    }

    /// Sets `out` to the remainder of a row of `len` words.
    pub fn reduce(&self, prime: Prime, row: &[u64], out: &mut [u64]) -> Result<()> {
        match &self.cyclotomic {
            Some(cyclotomic) => cyclotomic.reduce(prime, row, out),
            None => {
                out.copy_from_slice(row);
                Ok(())
            }
        }
    }

    /// Has `fill` write rows of `len` words, one for each row of `out`, and leaves their
    /// remainders there. The rows cycle through `primes`. In x^n + 1 they are `out` itself.
    pub fn write_reduced(
        &self,
        workers: Workers,
        primes: &[Prime],
        out: &mut [u64],
        fill: impl FnOnce(Vec<&mut [u64]>) -> Result<()>,
    ) -> Result<()> {
        let out = out.chunks_exact_mut(self.n);
        if self.is_negacyclic() {
            return fill(out.collect());
        }
        let mut long = Rows::scratch(out.len(), self.len)?;
        fill(long.rows_mut())?;
        let rows = out.zip(long.rows()).zip(primes.iter().cycle());
        workers.for_each(rows, |((out, row), &prime)| self.reduce(prime, row, out))
    }
}

fn checked_primes(params: &Params, len: usize) -> Result<Vec<Prime>> {
    let count = params.primes.len();
    ensure!((1..=MAX_PRIMES).contains(&count), "{count} primes are not from 1 to {MAX_PRIMES}");
    let mut primes = Vec::new();
    for &value in params.special_prime.iter().chain(&params.primes) {
        let prime = Prime::for_transform(value, len).ok_or_else(|| {
            let bits = Prime::MAX_BITS;
            Error::Invalid(format!("{value} is not a prime ≡ 1 mod {} below 2^{bits}", 2 * len))
        })?;
        ensure!(!primes.contains(&prime), "the prime {value} is repeated");
        primes.push(prime);
    }
    Ok(primes)
}
