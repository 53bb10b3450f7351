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

/// Fully reduced coefficients, by part, then prime, then degree.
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

    /// The rows of one part, one for each prime.
    pub(crate) fn rows(self, part: usize) -> Vec<&'a [u64]> {
        let words = self.part(part);
        words.chunks_exact(words.len() / self.level).collect()
    }
}
