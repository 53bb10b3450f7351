//! AES-128 in counter mode. A counter block is two big-endian words: a stream and a position.

use aes::Aes128Enc;
use aes::cipher::{Array, BlockCipherEncrypt, KeyInit};
use ciphermill_runtime::Isa;

pub struct Cipher {
    portable: Aes128Enc,
    /// Twice as quick, since it skips two rounds and its counters never pass through memory.
    #[cfg(target_arch = "x86_64")]
    x86: Option<x86::RoundKeys>,
}

impl Cipher {
    #[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables, reason = "one way is all"))]
    pub fn new(isa: Isa, key: [u8; 16]) -> Self {
        Self {
            portable: Aes128Enc::new(&key.into()),
            #[cfg(target_arch = "x86_64")]
            x86: x86::RoundKeys::new(isa, key),
        }
    }

    /// Writes the blocks of `stream` from `position` on.
    pub fn fill(&self, stream: u64, position: u64, blocks: &mut [[u64; 2]]) {
        #[cfg(target_arch = "x86_64")]
        if let Some(keys) =
            self.x86.as_ref().filter(|_| x86::is_early(stream, position, blocks.len()))
        {
            return keys.fill(stream, position, blocks);
        }
        self.fill_portable(stream, position, blocks);
    }

    fn fill_portable(&self, stream: u64, position: u64, blocks: &mut [[u64; 2]]) {
        for (position, block) in (position..).zip(&mut *blocks) {
            *block = [stream.to_be(), position.to_be()];
        }
        self.portable
            .encrypt_blocks(Array::slice_as_chunks_mut(bytemuck::cast_slice_mut(blocks)).0);
    }
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::is_x86_feature_detected as has;
    use std::arch::x86_64::*;

    use bytemuck::cast;
    use ciphermill_runtime::Isa;

    /// Registers in flight: two units with a latency of four.
    const BATCH: usize = 8;
    const ROUND_CONSTANTS: [u32; 10] = [1, 2, 4, 8, 16, 32, 64, 128, 0x1b, 0x36];

    /// Exists only after the instructions were detected.
    pub struct RoundKeys {
        keys: [[u32; 4]; 11],
        has_vaes: bool,
        /// What each last byte of a counter adds to the state after two rounds.
        last_bytes: Vec<[u64; 2]>,
    }

    /// Whether bytes 0, 5 and 10 of all these counters are zero, as they are for every published key.
    pub fn is_early(stream: u64, position: u64, blocks: usize) -> bool {
        stream < 1 << 16 && position + blocks as u64 <= 1 << 40
    }

    /// A method that encrypts early counters in eight rounds, so many blocks to a register.
    ///
    /// The first round mixes a counter's last byte only with its bytes 0, 5 and 10, and the second
    /// is linear after its bytewise step. So while those three are zero, the last byte adds the same
    /// to the state whatever the other twelve are.
    macro_rules! encrypt_counters {
        ($name:ident, $features:literal, [$register:ty; $blocks:literal], $xor:ident, $round:ident, $last_round:ident) => {
            #[target_feature(enable = $features)]
            fn $name(&self, stream: u64, mut position: u64, mut blocks: &mut [[u64; 2]]) {
                let key = |round: usize| cast([self.keys[round]; $blocks]);
                while !blocks.is_empty() {
                    let last_bytes = self.last_bytes[position as usize % 256..]
                        .as_chunks::<{ $blocks * BATCH }>()
                        .0;
                    let run;
                    (run, blocks) =
                        blocks.split_at_mut(blocks.len().min(256 - position as usize % 256));
                    let shared = cast([self.two_rounds(stream, position & !255); $blocks]);
                    position += run.len() as u64;
                    for (out, last_bytes) in run.chunks_mut($blocks * BATCH).zip(last_bytes) {
                        let mut batch: [$register; BATCH] = cast(*last_bytes);
                        for state in &mut batch {
                            *state = $xor(*state, shared);
                        }
                        for round in 3..10 {
                            for state in &mut batch {
                                *state = $round(*state, key(round));
                            }
                        }
                        for state in &mut batch {
                            *state = $last_round(*state, key(10));
                        }
                        let batch: [[u64; 2]; $blocks * BATCH] = cast(batch);
                        match out.first_chunk_mut() {
                            Some(whole) => *whole = batch,
                            None => out.iter_mut().zip(batch).for_each(|(out, block)| *out = block),
                        }
                    }
                }
            }
        };
    }

    impl RoundKeys {
        /// Processors that have AVX-512 without IFMA lack VAES too. So that path never uses it,
        /// and runs on any host just what it runs on those.
        pub fn new(isa: Isa, key: [u8; 16]) -> Option<Self> {
            let has_vaes = isa != Isa::Avx512 && has!("vaes");
            let is_usable = isa != Isa::Portable && has!("aes") && has!("avx2");
            is_usable.then(|| {
                // SAFETY: the features were just detected.
                let keys = unsafe { Self::expand(key) };
                let mut new = Self { keys, has_vaes, last_bytes: Vec::new() };
                // SAFETY: as above.
                new.last_bytes = unsafe { new.last_bytes() };
                new
            })
        }

        /// For counters that are [early](is_early).
        pub fn fill(&self, stream: u64, position: u64, blocks: &mut [[u64; 2]]) {
            let fill = if self.has_vaes { Self::fill_in_pairs } else { Self::fill_singly };
            // SAFETY: `self` proves that `new` detected the features.
            unsafe { fill(self, stream, position, blocks) }
        }

        encrypt_counters! {
            fill_singly, "avx2,aes", [__m128i; 1], _mm_xor_si128, _mm_aesenc_si128, _mm_aesenclast_si128
        }

        encrypt_counters! {
            fill_in_pairs, "avx2,aes,vaes", [__m256i; 2],
            _mm256_xor_si256, _mm256_aesenc_epi128, _mm256_aesenclast_epi128
        }

        /// With some to spare, so that a whole batch can be read from any of the 256.
        #[target_feature(enable = "aes")]
        fn last_bytes(&self) -> Vec<[u64; 2]> {
            let added = |byte| _mm_xor_si128(self.two_rounds(0, byte), self.two_rounds(0, 0));
            (0..256 + 2 * BATCH as u64).map(|byte| cast(added(byte))).collect()
        }

        #[target_feature(enable = "aes")]
        fn two_rounds(&self, stream: u64, position: u64) -> __m128i {
            let state = _mm_xor_si128(cast([stream.to_be(), position.to_be()]), cast(self.keys[0]));
            _mm_aesenc_si128(_mm_aesenc_si128(state, cast(self.keys[1])), cast(self.keys[2]))
        }

        #[target_feature(enable = "aes")]
        fn expand(key: [u8; 16]) -> [[u32; 4]; 11] {
            let mut words: [u32; 4] = cast(key);
            let mut keys = [words; 11];
            for (key, constant) in keys[1..].iter_mut().zip(ROUND_CONSTANTS) {
                let assisted: [u32; 4] = cast(_mm_aeskeygenassist_si128::<0>(cast(words)));
                let mut previous = assisted[3] ^ constant;
                for word in &mut words {
                    *word ^= previous;
                    previous = *word;
                }
                *key = words;
            }
            keys
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_paths_agree_where_a_counter_carries() {
        for isa in Isa::supported() {
            let cipher = Cipher::new(isa, *b"sixteen byte key");
            let runs = [(0, 0), (1, 1), (250, 16), (255, 600), (u64::from(u32::MAX) - 8, 45)];
            // On both sides of where two rounds can no longer be shared.
            let runs = runs.into_iter().chain([((1 << 40) - 9, 9), ((1 << 40) - 9, 10)]);
            let streams = [3, (1 << 16) - 1, 1 << 16, 1 << 40 | 3, 1 << 56];
            for ((position, len), stream) in runs.flat_map(|run| streams.map(|s| (run, s))) {
                let (mut fast, mut portable) = (vec![[1; 2]; len], vec![[2; 2]; len]);
                cipher.fill(stream, position, &mut fast);
                cipher.fill_portable(stream, position, &mut portable);
                assert_eq!(fast, portable);
            }
        }
    }
}
