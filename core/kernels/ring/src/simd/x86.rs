//! The AVX2 and AVX-512 vectors.
//!
//! Only `kernel!` names these types, and only in functions that it calls after `Path::new` has
//! checked the processor. That is what makes their methods safe.

use std::arch::x86_64::*;
use std::ops::{Add, Mul, Sub};

use bytemuck::{Pod, Zeroable};

use super::{Shuffle, Vector};

/// Defines methods whose bodies are intrinsics on registers.
macro_rules! intrinsics {
    ($(fn $name:ident($($parameter:tt)*) $(-> $result:ty)? $body:block)*) => {$(
        #[inline(always)]
        fn $name($($parameter)*) $(-> $result)? {
            // SAFETY: the processor has the instructions (see the module's comment), and none of
            // them reads or writes through a pointer.
            unsafe { $body }
        }
    )*};
}

macro_rules! register {
    ($name:ident, $floats:ty, $words:ty, $to_words:ident, $to_floats:ident,
     $($trait:ident $method:ident $intrinsic:ident),*) => {
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub(crate) struct $name($floats);

        // SAFETY: a transparent wrapper of doubles, for which every bit pattern is valid.
        unsafe impl Zeroable for $name {}
        // SAFETY: as above.
        unsafe impl Pod for $name {}

        impl $name {
            intrinsics! {
                fn words(self) -> $words { $to_words(self.0) }
                fn from_words(words: $words) -> Self { Self($to_floats(words)) }
            }
        }

        $(impl $trait for $name {
            type Output = Self;
            intrinsics! {
                fn $method(self, other: Self) -> Self { Self($intrinsic(self.0, other.0)) }
            }
        })*
    };
}

register!(Avx2, __m256d, __m256i, _mm256_castpd_si256, _mm256_castsi256_pd,
    Add add _mm256_add_pd, Sub sub _mm256_sub_pd, Mul mul _mm256_mul_pd);
register!(Avx512, __m512d, __m512i, _mm512_castpd_si512, _mm512_castsi512_pd,
    Add add _mm512_add_pd, Sub sub _mm512_sub_pd, Mul mul _mm512_mul_pd);

impl Vector for Avx2 {
    intrinsics! {
        fn splat(value: f64) -> Self { Self(_mm256_set1_pd(value)) }
        fn mul_add(self, b: Self, c: Self) -> Self { Self(_mm256_fmadd_pd(self.0, b.0, c.0)) }
        fn mul_sub_exact(self, b: Self, c: Self) -> Self { Self(_mm256_fmsub_pd(self.0, b.0, c.0)) }
        fn neg_mul_add_exact(self, b: Self, c: Self) -> Self {
            Self(_mm256_fnmadd_pd(self.0, b.0, c.0))
        }
        fn and(self, other: Self) -> Self { Self(_mm256_and_pd(self.0, other.0)) }
        fn or(self, other: Self) -> Self { Self(_mm256_or_pd(self.0, other.0)) }
        fn wrapping_add(self, other: Self) -> Self {
            Self::from_words(_mm256_add_epi64(self.words(), other.words()))
        }
        fn wrapping_sub(self, other: Self) -> Self {
            Self::from_words(_mm256_sub_epi64(self.words(), other.words()))
        }
        fn shift_left(self, bits: u32) -> Self {
            Self::from_words(_mm256_sllv_epi64(self.words(), _mm256_set1_epi64x(bits.into())))
        }
        fn shift_right(self, bits: u32) -> Self {
            Self::from_words(_mm256_srlv_epi64(self.words(), _mm256_set1_epi64x(bits.into())))
        }
        fn add_where_negative(self, other: Self) -> Self {
            Self(_mm256_blendv_pd(self.0, self.wrapping_add(other).0, self.0))
        }
        fn prefetch(address: *const f64) { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
    }
}

impl Shuffle for Avx2 {
    intrinsics! {
        fn reverse(self) -> Self { Self(_mm256_permute4x64_pd::<0b00_01_10_11>(self.0)) }
        fn transpose(square: &mut [Self]) {
            let [a, b, c, d] = [square[0].0, square[1].0, square[2].0, square[3].0];
            let even = [_mm256_unpacklo_pd(a, b), _mm256_unpacklo_pd(c, d)];
            let odd = [_mm256_unpackhi_pd(a, b), _mm256_unpackhi_pd(c, d)];
            square[0].0 = _mm256_permute2f128_pd::<0x20>(even[0], even[1]);
            square[1].0 = _mm256_permute2f128_pd::<0x20>(odd[0], odd[1]);
            square[2].0 = _mm256_permute2f128_pd::<0x31>(even[0], even[1]);
            square[3].0 = _mm256_permute2f128_pd::<0x31>(odd[0], odd[1]);
        }
    }
}

impl Vector for Avx512 {
    intrinsics! {
        fn splat(value: f64) -> Self { Self(_mm512_set1_pd(value)) }
        fn mul_add(self, b: Self, c: Self) -> Self { Self(_mm512_fmadd_pd(self.0, b.0, c.0)) }
        fn mul_sub_exact(self, b: Self, c: Self) -> Self { Self(_mm512_fmsub_pd(self.0, b.0, c.0)) }
        fn neg_mul_add_exact(self, b: Self, c: Self) -> Self {
            Self(_mm512_fnmadd_pd(self.0, b.0, c.0))
        }
        fn and(self, other: Self) -> Self { Self(_mm512_and_pd(self.0, other.0)) }
        fn or(self, other: Self) -> Self { Self(_mm512_or_pd(self.0, other.0)) }
        fn wrapping_add(self, other: Self) -> Self {
            Self::from_words(_mm512_add_epi64(self.words(), other.words()))
        }
        fn wrapping_sub(self, other: Self) -> Self {
            Self::from_words(_mm512_sub_epi64(self.words(), other.words()))
        }
        fn shift_left(self, bits: u32) -> Self {
            Self::from_words(_mm512_sllv_epi64(self.words(), _mm512_set1_epi64(bits.into())))
        }
        fn shift_right(self, bits: u32) -> Self {
            Self::from_words(_mm512_srlv_epi64(self.words(), _mm512_set1_epi64(bits.into())))
        }
        fn add_where_negative(self, other: Self) -> Self {
            let (words, negative) = (self.words(), _mm512_movepi64_mask(self.words()));
            Self::from_words(_mm512_mask_add_epi64(words, negative, words, other.words()))
        }
        fn prefetch(address: *const f64) { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
    }
}

impl Shuffle for Avx512 {
    intrinsics! {
        fn reverse(self) -> Self {
            Self(_mm512_permutexvar_pd(_mm512_set_epi64(0, 1, 2, 3, 4, 5, 6, 7), self.0))
        }
        fn transpose(square: &mut [Self]) {
            for i in [0, 2, 4, 6] {
                let (a, b) = (square[i].0, square[i + 1].0);
                square[i].0 = _mm512_unpacklo_pd(a, b);
                square[i + 1].0 = _mm512_unpackhi_pd(a, b);
            }
            // Two rounds of dealing out even and odd 128-bit quarters finish it.
            for (i, j) in [(0, 2), (1, 3), (4, 6), (5, 7), (0, 4), (1, 5), (2, 6), (3, 7)] {
                let (a, b) = (square[i].0, square[j].0);
                square[i].0 = _mm512_shuffle_f64x2::<0b10_00_10_00>(a, b);
                square[j].0 = _mm512_shuffle_f64x2::<0b11_01_11_01>(a, b);
            }
        }
    }
}
