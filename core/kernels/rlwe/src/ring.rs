//! The ring Z[x]/Φ_m, and the transforms modulo each of the parameters' primes.

use std::sync::Arc;

use bytemuck::cast_slice_mut;
use ciphermill_ring::words::{self, Weighted};
use ciphermill_ring::{
    Cyclotomic, Error, Path, Prime, Result, Rows, Transform, Workers, ensure, pointwise,
};
use ciphermill_runtime::Isa;

use crate::Params;

const MAX_DEGREE: usize = 1 << 17;
/// Keeps every base conversion within the 256 primes that its error bounds allow.
pub(crate) const MAX_PRIMES: usize = 96;

pub(crate) struct Ring {
    /// All that the layout of a loaded key or plaintext depends on.
    pub layout: Arc<(Params, Path)>,
    pub path: Path,
    pub n: usize,
    /// The length of a transform: n for x^n + 1, and otherwise 2n, to hold an unreduced product.
    pub len: usize,
    /// The special prime, if there is one, and then the others. So a level uses a prefix.
    pub key_primes: Vec<Prime>,
    /// How many special primes there are: none or one.
    pub specials: usize,
    /// One for each of `key_primes`, on SEAL's root.
    pub transforms: Vec<Arc<Transform>>,
    /// 1/`len` modulo each of `key_primes`.
    pub inv_len: Vec<u64>,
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
            Ok(Arc::new(Transform::new(path, prime, len, prime.smallest_root(2 * len))?))
        };
        let transforms = key_primes.iter().map(transform).collect::<Result<_>>()?;
        let specials = usize::from(params.special_prime.is_some());
        let inv_len = key_primes.iter().map(|prime| prime.inverse(len as u64)).collect();
        let layout = Arc::new((params.clone(), path));
        Ok(Self { layout, path, n, len, key_primes, specials, transforms, inv_len, cyclotomic })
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

    pub fn bytes(&self) -> usize {
        self.transforms.iter().map(|transform| transform.bytes()).sum()
    }

    /// Sets `out`, an aligned row, to `factor` times the coefficients of a row modulo
    /// `key_primes[index]`. The row is in NTT form if the ring has one.
    pub fn coefficients(&self, index: usize, row: &[u64], factor: u64, out: &mut [u64]) {
        let (prime, transform) = (self.key_primes[index], &self.transforms[index]);
        if !self.is_negacyclic() {
            let term = Weighted { words: row, bound: prime.value(), weight: factor };
            return words::weighted_sum(self.path, prime.value(), &[term], 0, out);
        }
        let spectrum = cast_slice_mut(out);
        transform.import(row, prime.mul(factor, self.inv_len[index]), spectrum);
        transform.inverse_lazy(spectrum);
        pointwise::to_words(self.path, prime, spectrum);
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

    /// The same for several outputs, where the rows start as theirs and `add` adds to them.
    pub fn add_reduced(
        &self,
        workers: Workers,
        primes: &[Prime],
        outputs: Vec<&mut [u64]>,
        add: impl FnOnce(Vec<&mut [u64]>) -> Result<()>,
    ) -> Result<()> {
        let out: Vec<_> = outputs.into_iter().flat_map(|out| out.chunks_mut(self.n)).collect();
        if self.is_negacyclic() {
            return add(out);
        }
        let mut long = Rows::scratch(out.len(), self.len)?;
        workers.for_each(long.iter_mut().zip(&out), |(row, words)| {
            row[..self.n].copy_from_slice(words);
            row[self.n..].fill(0);
            Ok(())
        })?;
        add(long.rows_mut())?;
        let rows = out.into_iter().zip(long.rows()).zip(primes.iter().cycle());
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
