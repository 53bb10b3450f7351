//! A polynomial cut into digits, each its residue in [0, D) for a product D of consecutive primes.

use ciphermill_ring::{Path, Places, Prime, Result, Rows, Transform, Workers, pointwise};

/// A digit is held in mixed radix, as x₀ + q₀·x₁ + q₀q₁·x₂ + … with xᵢ in [0, qᵢ).
pub(crate) struct Digits<'a> {
    primes: &'a [Prime],
    residues: &'a [&'a [u64]],
    /// Primes to a digit.
    width: usize,
    /// The xᵢ after the first, which is a residue as it stands.
    places: Option<Rows<u64>>,
    /// The polynomial in NTT form, if that is known. Its digits then have one prime each.
    ntt_form: Option<&'a [u64]>,
}

impl<'a> Digits<'a> {
    pub fn new(
        workers: Workers,
        primes: &'a [Prime],
        width: usize,
        residues: &'a [&'a [u64]],
    ) -> Result<Self> {
        let mut digits = Self { primes, residues, width, places: None, ntt_form: None };
        if width > 1 {
            let mut places = Rows::scratch(digits.count() * (width - 1), residues[0].len())?;
            let mut rows = places.rows_mut();
            let each = rows.chunks_mut(width - 1).zip(primes.chunks(width));
            workers.for_each(
                each.zip(residues.chunks(width)),
                |((places, primes), residues)| {
                    mixed_radix(primes, residues, places);
                    Ok(())
                },
            )?;
            digits.places = Some(places);
        }
        Ok(digits)
    }

    /// Digits of one prime, of a polynomial that is given in both forms.
    pub fn with_ntt_form(primes: &'a [Prime], residues: &'a [&'a [u64]], words: &'a [u64]) -> Self {
        Self { primes, residues, width: 1, places: None, ntt_form: Some(words) }
    }

    pub fn level(&self) -> usize {
        self.primes.len()
    }

    /// A digit in NTT form modulo `prime`, if that takes no transform.
    pub fn known(&self, digit: usize, prime: Prime) -> Option<&[u64]> {
        let n = self.residues[0].len();
        Some(&self.ntt_form.filter(|_| self.primes[digit] == prime)?[digit * n..][..n])
    }

    pub fn count(&self) -> usize {
        self.primes.len().div_ceil(self.width)
    }

    /// The first words that a digit's transform reads.
    pub fn source(&self, digit: usize) -> &[u64] {
        self.residues[digit * self.width]
    }

    /// Begins a digit's transform in `row`. Digits of several primes need a narrow transform.
    pub fn begin(
        &self,
        path: Path,
        digit: usize,
        transform: &Transform,
        row: &mut [f64],
        ahead: Option<Places>,
    ) {
        let (first, prime) = (digit * self.width, transform.prime());
        let Some(places) = &self.places else {
            return transform.begin_words(self.residues[first], self.primes[first], row, ahead);
        };
        pointwise::lift(path, prime, self.residues[first], self.primes[first], row);
        let mut weight = 1;
        for (i, below) in self.primes[first..].windows(2).take(self.width - 1).enumerate() {
            weight = prime.mul(weight, below[0].value());
            pointwise::add_scaled(path, prime, &places[digit * (self.width - 1) + i], weight, row);
        }
        transform.begin(row, ahead);
    }
}

/// Garner's algorithm: xᵢ = ((rᵢ − x₀)/q₀ − x₁)/q₁ … modulo qᵢ.
fn mixed_radix(primes: &[Prime], residues: &[&[u64]], places: &mut [&mut [u64]]) {
    for (i, &prime) in primes.iter().enumerate().skip(1) {
        let (known, rest) = places.split_at_mut(i - 1);
        rest[0].copy_from_slice(residues[i]);
        let lower = [residues[0]].into_iter().chain(known.iter().map(|place| &**place));
        for (lower, radix) in lower.zip(primes) {
            let inverse = prime.factor(prime.inverse(radix.value()));
            // A multiple of the prime that keeps each difference positive.
            let offset = radix.value().next_multiple_of(prime.value());
            for (x, &lower) in rest[0].iter_mut().zip(lower) {
                *x = inverse.times(x.wrapping_add(offset).wrapping_sub(lower));
            }
        }
    }
}
