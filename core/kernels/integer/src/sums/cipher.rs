//! AES-128 in counter mode. A counter block is two big-endian words: a stream and a position.

use aes::Aes128Enc;
use aes::cipher::{Array, BlockCipherEncrypt, KeyInit};
use ciphermill_runtime::Isa;

pub struct Cipher {
    portable: Aes128Enc,
    /// Twice as quick, since its counters never pass through memory.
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
        if let Some(keys) = &self.x86 {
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
    }

    /// A method that encrypts counters, so many blocks to a register.
    macro_rules! encrypt_counters {
        ($name:ident, $features:literal, $blocks:literal,
         $xor:ident, $shuffle:ident, $add:ident, $round:ident, $last_round:ident) => {
            #[target_feature(enable = $features)]
            fn $name(&self, stream: u64, position: u64, blocks: &mut [[u64; 2]]) {
                let key = |round: usize| cast([self.keys[round]; $blocks]);
                let swap_bytes = cast([[0x0001_0203_0405_0607u64, 0x0809_0a0b_0c0d_0e0f]; $blocks]);
                let first: [_; $blocks] = std::array::from_fn(|i| [stream, position + i as u64]);
                let mut counters = cast(first);
                for out in blocks.chunks_mut($blocks * BATCH) {
                    let mut batch = [counters; BATCH];
                    for state in &mut batch {
                        *state = $xor($shuffle(counters, swap_bytes), key(0));
                        counters = $add(counters, cast([[0u64, $blocks]; $blocks]));
                    }
                    for round in 1..10 {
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
        };
    }

    impl RoundKeys {
        /// Processors that have AVX-512 without IFMA lack VAES too. So that path never uses it,
        /// and runs on any host just what it runs on those.
        pub fn new(isa: Isa, key: [u8; 16]) -> Option<Self> {
            let has_vaes = isa != Isa::Avx512 && has!("vaes");
            let is_usable = isa != Isa::Portable && has!("aes") && has!("avx2");
            // SAFETY: the features were just detected.
            is_usable.then(|| Self { keys: unsafe { Self::expand(key) }, has_vaes })
        }

        pub fn fill(&self, stream: u64, position: u64, blocks: &mut [[u64; 2]]) {
            let fill = if self.has_vaes { Self::fill_in_pairs } else { Self::fill_singly };
            // SAFETY: `self` proves that `new` detected the features.
            unsafe { fill(self, stream, position, blocks) }
        }

        encrypt_counters! {
            fill_singly, "avx2,aes", 1,
            _mm_xor_si128, _mm_shuffle_epi8, _mm_add_epi64, _mm_aesenc_si128, _mm_aesenclast_si128
        }

        encrypt_counters! {
            fill_in_pairs, "avx2,vaes", 2,
            _mm256_xor_si256, _mm256_shuffle_epi8, _mm256_add_epi64,
            _mm256_aesenc_epi128, _mm256_aesenclast_epi128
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
            for (position, len) in [(0, 0), (1, 1), (250, 16), (u64::from(u32::MAX) - 8, 45)] {
                let (mut fast, mut portable) = (vec![[1; 2]; len], vec![[2; 2]; len]);
                cipher.fill(1 << 40 | 3, position, &mut fast);
                cipher.fill_portable(1 << 40 | 3, position, &mut portable);
                assert_eq!(fast, portable);
            }
        }
    }
}
