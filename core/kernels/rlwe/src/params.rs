//! Parameters, and ciphertexts as they are passed in.

/// As Python's `RingParams`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Params {
    pub n: usize,
    pub m: usize,
    pub primes: Vec<u64>,
    pub special_prime: Option<u64>,
    pub digit_primes: usize,
}

/// Fully reduced words, by part, then prime, then column.
#[derive(Clone, Copy)]
pub struct Ciphertext<'a> {
    pub words: &'a [u64],
    pub parts: usize,
    pub level: usize,
}

impl<'a> Ciphertext<'a> {
    /// The words of one part.
    pub(crate) fn part(self, part: usize) -> &'a [u64] {
        let len = self.words.len() / self.parts;
        &self.words[part * len..][..len]
    }

    pub(crate) fn parts(self) -> Vec<&'a [u64]> {
        (0..self.parts).map(|part| self.part(part)).collect()
    }

    /// One part modulo the `i`-th prime.
    pub(crate) fn row(self, part: usize, i: usize) -> &'a [u64] {
        let n = self.words.len() / self.parts / self.level;
        &self.part(part)[i * n..][..n]
    }

    /// The rows of one part, one for each prime.
    pub(crate) fn rows(self, part: usize) -> Vec<&'a [u64]> {
        let words = self.part(part);
        words.chunks_exact(words.len() / self.level).collect()
    }
}
