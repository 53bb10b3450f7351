//! AVX2 and AVX-512. A value of either type exists only after its instructions were detected.

use std::arch::x86_64::*;

use bytemuck::cast;
use ciphermill_runtime::Isa;

use super::Simd;

/// Methods that are one intrinsic each. `cast` is free, and lets integer intrinsics take part.
macro_rules! intrinsics {
    ($($method:ident($($arg:ident),+) => $intrinsic:ident;)+) => {$(
        #[inline(always)]
        fn $method(self, $($arg: Self::V),+) -> Self::V {
            // SAFETY: `self` proves that the instruction exists, and it touches no memory.
            cast(unsafe { $intrinsic($(cast($arg)),+) })
        }
    )+};
}

macro_rules! instruction_set {
    ($name:ident, $features:literal, [$vector:ty; $lanes:literal], { $($methods:tt)+ }) => {
        #[derive(Clone, Copy)]
        pub struct $name(());

        impl $name {
            pub fn detect() -> Option<Self> {
                Isa::$name.is_supported().then_some(Self(()))
            }
        }

        impl Simd for $name {
            const LANES: usize = $lanes;
            type V = $vector;
            type Square = [$vector; $lanes];

            #[inline(always)]
            fn vectorize<R>(self, work: impl FnOnce() -> R) -> R {
                #[target_feature(enable = $features)]
                fn enabled<R>(work: impl FnOnce() -> R) -> R {
                    work()
                }
                // SAFETY: `self` proves that `Isa::is_supported` found these features.
                unsafe { enabled(work) }
            }

            #[inline(always)]
            fn splat(self, value: f64) -> Self::V {
                cast([value; $lanes])
            }

            #[inline(always)]
            fn prefetch<T>(self, value: &T) {
                // SAFETY: every x86-64 processor has the instruction, and it cannot fault.
                unsafe { _mm_prefetch::<_MM_HINT_T0>(std::ptr::from_ref(value).cast()) }
            }

            #[inline(always)]
            fn prefetch_far(self, address: usize) {
                // SAFETY: every x86-64 processor has the instruction, and it cannot fault.
                unsafe { _mm_prefetch::<_MM_HINT_T1>(std::ptr::without_provenance(address)) }
            }

            $($methods)+
        }
    };
}

instruction_set!(Avx2, "avx2,fma,bmi2", [__m256d; 4], {
    intrinsics! {
        add(a, b) => _mm256_add_pd;
        sub(a, b) => _mm256_sub_pd;
        mul(a, b) => _mm256_mul_pd;
        mul_add(a, b, c) => _mm256_fmadd_pd;
        neg_mul_add(a, b, c) => _mm256_fnmadd_pd;
        and(a, b) => _mm256_and_si256;
        or(a, b) => _mm256_or_si256;
        xor(a, b) => _mm256_xor_si256;
        wrapping_add(a, b) => _mm256_add_epi64;
        mul_halves(a, b) => _mm256_mul_epu32;
        shl(a, counts) => _mm256_sllv_epi64;
        shr(a, counts) => _mm256_srlv_epi64;
    }

    #[inline(always)]
    fn transpose(self, [a, b, c, d]: Self::Square) -> Self::Square {
        // SAFETY: `self` proves that the instructions exist, and they touch no memory.
        unsafe {
            let (ab_even, ab_odd) = (_mm256_unpacklo_pd(a, b), _mm256_unpackhi_pd(a, b));
            let (cd_even, cd_odd) = (_mm256_unpacklo_pd(c, d), _mm256_unpackhi_pd(c, d));
            [
                _mm256_permute2f128_pd::<0x20>(ab_even, cd_even),
                _mm256_permute2f128_pd::<0x20>(ab_odd, cd_odd),
                _mm256_permute2f128_pd::<0x31>(ab_even, cd_even),
                _mm256_permute2f128_pd::<0x31>(ab_odd, cd_odd),
            ]
        }
    }
});

instruction_set!(Avx512, "avx2,fma,bmi2,avx512f,avx512dq,avx512bw,avx512vl", [__m512d; 8], {
    intrinsics! {
        add(a, b) => _mm512_add_pd;
        sub(a, b) => _mm512_sub_pd;
        mul(a, b) => _mm512_mul_pd;
        mul_add(a, b, c) => _mm512_fmadd_pd;
        neg_mul_add(a, b, c) => _mm512_fnmadd_pd;
        and(a, b) => _mm512_and_si512;
        or(a, b) => _mm512_or_si512;
        xor(a, b) => _mm512_xor_si512;
        wrapping_add(a, b) => _mm512_add_epi64;
        mul_halves(a, b) => _mm512_mul_epu32;
        shl(a, counts) => _mm512_sllv_epi64;
        shr(a, counts) => _mm512_srlv_epi64;
    }

    #[inline(always)]
    fn transpose(self, rows: Self::Square) -> Self::Square {
        let (mut first, mut second) = (rows, rows);
        // SAFETY: `self` proves that the instructions exist, and they touch no memory.
        unsafe {
            for i in 0..4 {
                first[i] = _mm512_unpacklo_pd(rows[2 * i], rows[2 * i + 1]);
                first[i + 4] = _mm512_unpackhi_pd(rows[2 * i], rows[2 * i + 1]);
            }
            // Each round deals the even 128-bit quarters to one half, and the odd to the other.
            for _ in 0..2 {
                for i in 0..4 {
                    second[i] = _mm512_shuffle_f64x2::<0x88>(first[2 * i], first[2 * i + 1]);
                    second[i + 4] = _mm512_shuffle_f64x2::<0xdd>(first[2 * i], first[2 * i + 1]);
                }
                first = second;
            }
        }
        second
    }
});
