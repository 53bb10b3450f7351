//! AES-128 in counter mode. A counter block is two big-endian words: a stream and a position.

use aes::Aes128Enc;
use aes::cipher::{Array, BlockCipherEncrypt, KeyInit};

pub struct Cipher {
    portable: Aes128Enc,
    /// Twice as quick, since its counters never pass through memory.
    #[cfg(target_arch = "x86_64")]
    vaes: Option<vaes::RoundKeys>,
}

impl Cipher {
    pub fn new(key: [u8; 16]) -> Self {
        Self {
            portable: Aes128Enc::new(&key.into()),
            #[cfg(target_arch = "x86_64")]
            vaes: vaes::RoundKeys::new(key),
        }
    }

    /// Writes the blocks of `stream` from `position` on.
    pub fn fill(&self, stream: u64, position: u64, blocks: &mut [[u64; 2]]) {
        #[cfg(target_arch = "x86_64")]
        if let Some(keys) = &self.vaes {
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
mod vaes {
    use std::arch::is_x86_feature_detected as has;
    use std::arch::x86_64::*;

    use bytemuck::cast;

    /// Vectors of two blocks in flight: two units with a latency of four.
    const BATCH: usize = 8;
    const ROUND_CONSTANTS: [u32; 10] = [1, 2, 4, 8, 16, 32, 64, 128, 0x1b, 0x36];

    /// Exists only after the instructions were detected.
    pub struct RoundKeys([__m256i; 11]);

    impl RoundKeys {
        pub fn new(key: [u8; 16]) -> Option<Self> {
            // SAFETY: the features were just detected.
            (has!("aes") && has!("avx2") && has!("vaes")).then(|| unsafe { Self::expand(key) })
        }

        pub fn fill(&self, stream: u64, position: u64, blocks: &mut [[u64; 2]]) {
            // SAFETY: `self` proves that `new` detected the features.
            unsafe { self.encrypt_counters(stream, position, blocks) }
        }

        #[target_feature(enable = "aes")]
        fn expand(key: [u8; 16]) -> Self {
            let mut words: [u32; 4] = cast(key);
            let mut keys = [cast([words; 2]); 11];
            for (key, constant) in keys[1..].iter_mut().zip(ROUND_CONSTANTS) {
                let assisted: [u32; 4] = cast(_mm_aeskeygenassist_si128::<0>(cast(words)));
                let mut previous = assisted[3] ^ constant;
                for word in &mut words {
                    *word ^= previous;
                    previous = *word;
                }
                *key = cast([words; 2]);
            }
            Self(keys)
        }

        #[target_feature(enable = "avx2,vaes")]
        fn encrypt_counters(&self, stream: u64, position: u64, blocks: &mut [[u64; 2]]) {
            let swap_bytes = cast([[0x0001_0203_0405_0607u64, 0x0809_0a0b_0c0d_0e0f]; 2]);
            let mut counters = cast([stream, position, stream, position + 1]);
            for out in blocks.chunks_mut(2 * BATCH) {
                let mut batch = [counters; BATCH];
                for state in &mut batch {
                    *state = _mm256_xor_si256(_mm256_shuffle_epi8(counters, swap_bytes), self.0[0]);
                    counters = _mm256_add_epi64(counters, cast([0u64, 2, 0, 2]));
                }
                for key in &self.0[1..10] {
                    for state in &mut batch {
                        *state = _mm256_aesenc_epi128(*state, *key);
                    }
                }
                for state in &mut batch {
                    *state = _mm256_aesenclast_epi128(*state, self.0[10]);
                }
                let batch: [[u64; 2]; 2 * BATCH] = cast(batch);
                match out.first_chunk_mut() {
                    Some(whole) => *whole = batch,
                    None => out.iter_mut().zip(batch).for_each(|(out, block)| *out = block),
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_paths_agree_where_a_counter_carries() {
        let cipher = Cipher::new(*b"sixteen byte key");
        for (position, len) in [(0, 0), (1, 1), (250, 16), (u64::from(u32::MAX) - 8, 45)] {
            let (mut fast, mut portable) = (vec![[1; 2]; len], vec![[2; 2]; len]);
            cipher.fill(1 << 40 | 3, position, &mut fast);
            cipher.fill_portable(1 << 40 | 3, position, &mut portable);
            assert_eq!(fast, portable);
        }
    }
}
