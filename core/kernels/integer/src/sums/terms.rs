//! The long factors of a sum, produced a piece at a time.

use super::cipher::Cipher;
use crate::Kernels;
use crate::carry::word_at;

pub trait Terms: Sync {
    /// The length of the longest.
    fn words(&self) -> usize;

    /// Writes the words of a term from `start` on. Past its end they are zero.
    ///
    /// `start` and the length of `out` are even.
    fn fill(&self, term: usize, start: usize, out: &mut [u64]);
}

/// Terms held in memory, as bytes.
impl<T: AsRef<[u8]> + Sync> Terms for Vec<T> {
    fn words(&self) -> usize {
        self.iter().map(|term| term.as_ref().len().div_ceil(8)).max().unwrap_or(0)
    }

    fn fill(&self, term: usize, start: usize, out: &mut [u64]) {
        let bytes = self[term].as_ref().get(8 * start..).unwrap_or_default();
        let out: &mut [u8] = bytemuck::cast_slice_mut(out);
        let (within, beyond) = out.split_at_mut(bytes.len().min(out.len()));
        within.copy_from_slice(&bytes[..within.len()]);
        beyond.fill(0);
    }
}

/// Term i is χ_(first + i): `bits` bits of AES-128-CTR, as `SeededIntegers` defines them.
pub struct Seeded {
    cipher: Cipher,
    bits: usize,
    first: u64,
}

impl Seeded {
    pub fn new(kernels: &Kernels, seed: [u8; 16], bits: usize, first: u64) -> Self {
        Self { cipher: Cipher::new(kernels.isa, seed), bits, first }
    }
}

impl Terms for Seeded {
    fn words(&self) -> usize {
        self.bits.div_ceil(64)
    }

    fn fill(&self, term: usize, start: usize, out: &mut [u64]) {
        let bits = self.bits.saturating_sub(64 * start).min(64 * out.len());
        let blocks = &mut out.as_chunks_mut().0[..bits.div_ceil(128)];
        self.cipher.fill(self.first + term as u64, start as u64 / 2, blocks);
        if let [last, beyond @ ..] = &mut out[bits / 64..] {
            *last &= (1 << (bits % 64)) - 1;
            beyond.fill(0);
        }
    }
}

/// Term i is χ_i − δ_i, for short δ_i. Only the lowest words differ from χ_i's.
pub struct Corrected {
    chi: Seeded,
    head_words: usize,
    heads: Vec<u64>,
}

impl Corrected {
    /// `None` if a borrow would reach beyond the heads: χ_i is short, or has 192 zeros in a row.
    pub fn new(chi: Seeded, corrections: &[u8], width: usize) -> Option<Self> {
        let head_words = (width.div_ceil(8) + 3).next_multiple_of(2);
        let mut heads = vec![0; corrections.len() / width * head_words];
        let deltas = corrections.chunks_exact(width);
        for (term, (head, delta)) in heads.chunks_exact_mut(head_words).zip(deltas).enumerate() {
            chi.fill(term, 0, head);
            // −δ is its complement plus one, with a carry out unless it borrows.
            let complement = (0..).map(|index| !word_at(delta, index));
            if crate::carry::add_words(head, complement, 1) == 0 {
                return None;
            }
        }
        Some(Self { chi, head_words, heads })
    }
}

impl Terms for Corrected {
    fn words(&self) -> usize {
        self.chi.words()
    }

    fn fill(&self, term: usize, start: usize, out: &mut [u64]) {
        self.chi.fill(term, start, out);
        let head = &self.heads[term * self.head_words..][..self.head_words];
        out.iter_mut().zip(head.iter().skip(start)).for_each(|(out, word)| *out = *word);
    }
}

/// Term k holds the k-th piece of every χ_i, piece i at word i·`slot_words`.
///
/// With the multipliers 2^(64·piece_words·k) mod m, slot i of the sum is congruent to χ_i.
pub struct Pieces {
    pub chi: Seeded,
    pub count: usize,
    pub piece_words: usize,
    pub slot_words: usize,
}

impl Terms for Pieces {
    fn words(&self) -> usize {
        self.count * self.slot_words
    }

    fn fill(&self, term: usize, mut start: usize, mut out: &mut [u64]) {
        while !out.is_empty() {
            let (slot, offset) = (start / self.slot_words, start % self.slot_words);
            let (here, rest) = out.split_at_mut(out.len().min(self.slot_words - offset));
            let words = if slot < self.count { self.piece_words.saturating_sub(offset) } else { 0 };
            let (piece, gap) = here.split_at_mut(words.min(here.len()));
            self.chi.fill(slot, term * self.piece_words + offset, piece);
            gap.fill(0);
            (start, out) = (start + here.len(), rest);
        }
    }
}
