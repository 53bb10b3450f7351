//! The AVX2 and AVX-512 vectors.
//!
//! Only the parent module's macros name these types, and only after they have checked the processor.
//! That is what makes their methods safe.

use std::arch::asm;
use std::arch::x86_64::*;
use std::ops::{Add, Mul, Sub};

use bytemuck::{Pod, Zeroable, cast};

use super::{Register, Vector};

/// Methods that are one intrinsic each. `cast` is free, and lets integer intrinsics take part.
macro_rules! intrinsics {
    ($($method:ident($($arg:ident),*) => $intrinsic:ident;)+) => {$(
        #[inline(always)]
        fn $method(self $(, $arg: Self)*) -> Self {
            // SAFETY: the processor has the instruction (see the module's comment), and it touches
            // no memory.
            Self(cast(unsafe { $intrinsic(cast(self.0) $(, cast($arg.0))*) }))
        }
    )+};
}

macro_rules! register {
    ($name:ident([$floats:ty; $lanes:literal]), $features:literal,
     operators { $($trait:ident $method:ident => $intrinsic:ident;)+ }
     vector { $($vector:tt)+ }
     register { $($register:tt)+ }) => {
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub struct $name($floats);

        // SAFETY: a transparent wrapper of doubles, for which every bit pattern is valid.
        unsafe impl Zeroable for $name {}
        // SAFETY: as above.
        unsafe impl Pod for $name {}

        $(impl $trait for $name {
            type Output = Self;
            intrinsics! { $method(other) => $intrinsic; }
        })+

        impl Vector for $name {
            #[inline(always)]
            fn splat(value: f64) -> Self {
                Self(cast([value; $lanes]))
            }

            #[inline(always)]
            fn prefetch<T>(address: *const T) {
                // SAFETY: every x86-64 processor has the instruction, and it cannot fault.
                unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
            }

            #[inline(always)]
            fn prefetch_far<T>(address: *const T) {
                // SAFETY: as above.
                unsafe { _mm_prefetch::<_MM_HINT_T1>(address.cast()) }
            }

            $($vector)+
        }

        impl Register for $name {
            type Square = [Self; $lanes];

            #[inline(always)]
            fn vectorize<R>(work: impl FnOnce() -> R) -> R {
                #[target_feature(enable = $features)]
                fn enabled<R>(work: impl FnOnce() -> R) -> R {
                    work()
                }
                // SAFETY: `Isa::is_supported` found these features (see the module's comment).
                unsafe { enabled(work) }
            }

            $($register)+
        }
    };
}

register! {
    Avx2([__m256d; 4]), "avx2,fma,bmi2",
    operators {
        Add add => _mm256_add_pd;
        Sub sub => _mm256_sub_pd;
        Mul mul => _mm256_mul_pd;
    }
    vector {
        intrinsics! {
            mul_add(b, c) => _mm256_fmadd_pd;
            neg_mul_add(b, c) => _mm256_fnmadd_pd;
            mul_sub_exact(b, c) => _mm256_fmsub_pd;
            neg_mul_add_exact(b, c) => _mm256_fnmadd_pd;
            and(other) => _mm256_and_si256;
            or(other) => _mm256_or_si256;
            xor(other) => _mm256_xor_si256;
            wrapping_add(other) => _mm256_add_epi64;
            wrapping_sub(other) => _mm256_sub_epi64;
            mul_halves(other) => _mm256_mul_epu32;
            shift_left_each(counts) => _mm256_sllv_epi64;
            shift_right_each(counts) => _mm256_srlv_epi64;
        }

        #[inline(always)]
        fn add_where_negative(self, other: Self) -> Self {
            // SAFETY: as in `intrinsics!`.
            Self(unsafe { _mm256_blendv_pd(self.0, self.wrapping_add(other).0, self.0) })
        }

        #[inline(always)]
        fn pin(self) {
            #[inline]
            #[target_feature(enable = "avx")]
            fn mention(value: __m256d) {
                // SAFETY: it is only a comment.
                unsafe { asm!("/* {} */", in(ymm_reg) value, options(nomem, nostack, preserves_flags)) }
            }
            // SAFETY: as in `intrinsics!`.
            unsafe { mention(self.0) }
        }
    }
    register {
        #[inline(always)]
        fn reverse(self) -> Self {
            // SAFETY: as in `intrinsics!`.
            Self(unsafe { _mm256_permute4x64_pd::<0b00_01_10_11>(self.0) })
        }

        #[inline(always)]
        fn permute(self, sources: Self) -> Self {
            // The instruction moves halves: lane i is made of halves 2i and 2i + 1.
            let halves = sources.shift_left(1).or(sources.shift_left(33));
            let halves = halves.or(Self::splat_bits(1 << 32));
            // SAFETY: as in `intrinsics!`.
            Self(cast(unsafe { _mm256_permutevar8x32_epi32(cast(self.0), cast(halves.0)) }))
        }

        #[inline(always)]
        fn transpose(square: &mut [Self]) {
            let [a, b, c, d] = [square[0].0, square[1].0, square[2].0, square[3].0];
            // SAFETY: as in `intrinsics!`.
            unsafe {
                let even = [_mm256_unpacklo_pd(a, b), _mm256_unpacklo_pd(c, d)];
                let odd = [_mm256_unpackhi_pd(a, b), _mm256_unpackhi_pd(c, d)];
                square[0].0 = _mm256_permute2f128_pd::<0x20>(even[0], even[1]);
                square[1].0 = _mm256_permute2f128_pd::<0x20>(odd[0], odd[1]);
                square[2].0 = _mm256_permute2f128_pd::<0x31>(even[0], even[1]);
                square[3].0 = _mm256_permute2f128_pd::<0x31>(odd[0], odd[1]);
            }
        }
    }
}

macro_rules! avx512 {
    ($name:ident, $features:literal, { $($more:tt)* }) => { register! {
        $name([__m512d; 8]), $features,
        operators {
            Add add => _mm512_add_pd;
            Sub sub => _mm512_sub_pd;
            Mul mul => _mm512_mul_pd;
        }
        vector {
            intrinsics! {
                mul_add(b, c) => _mm512_fmadd_pd;
                neg_mul_add(b, c) => _mm512_fnmadd_pd;
                mul_sub_exact(b, c) => _mm512_fmsub_pd;
                neg_mul_add_exact(b, c) => _mm512_fnmadd_pd;
                and(other) => _mm512_and_si512;
                or(other) => _mm512_or_si512;
                xor(other) => _mm512_xor_si512;
                wrapping_add(other) => _mm512_add_epi64;
                wrapping_sub(other) => _mm512_sub_epi64;
                mul_halves(other) => _mm512_mul_epu32;
                shift_left_each(counts) => _mm512_sllv_epi64;
                shift_right_each(counts) => _mm512_srlv_epi64;
                wrapping_mul(other) => _mm512_mullo_epi64;
            }

            #[inline(always)]
            fn reduce_once(self, bound: Self) -> Self {
                // SAFETY: as in `intrinsics!`.
                Self(cast(unsafe { _mm512_min_epu64(cast(self.0), cast(self.wrapping_sub(bound).0)) }))
            }

            $($more)*

            #[inline(always)]
            fn add_where_negative(self, other: Self) -> Self {
                let (words, addend) = (cast(self.0), cast(other.0));
                // SAFETY: as in `intrinsics!`.
                Self(cast(unsafe {
                    _mm512_mask_add_epi64(words, _mm512_movepi64_mask(words), words, addend)
                }))
            }
        }
        register {
            #[inline(always)]
            fn reverse(self) -> Self {
                // SAFETY: as in `intrinsics!`.
                Self(unsafe { _mm512_permutexvar_pd(_mm512_set_epi64(0, 1, 2, 3, 4, 5, 6, 7), self.0) })
            }

            #[inline(always)]
            fn permute(self, sources: Self) -> Self {
                // SAFETY: as in `intrinsics!`.
                Self(unsafe { _mm512_permutexvar_pd(cast(sources.0), self.0) })
            }

            #[inline(always)]
            fn transpose(square: &mut [Self]) {
                // SAFETY: as in `intrinsics!`.
                unsafe {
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
    }};
}

avx512!(Avx512, "avx2,fma,bmi2,avx512f,avx512dq,avx512bw,avx512vl", {});

avx512!(Avx512Ifma, "avx2,fma,bmi2,avx512f,avx512dq,avx512bw,avx512vl,avx512ifma", {
    /// With a = a₀ + 2^52·a₁ and b = b₀ + 2^12·b₁, it is a₁b₁ + ⌊a₀b₁/2^52⌋ + ⌊a₁b₀/2^12⌋. The
    /// instruction reads only the low 52 bits of each factor.
    #[inline(always)]
    fn mul_high_estimate(self, other: Self) -> Self {
        let (a1, b1) = (self.shift_right(52), other.shift_right(12));
        // SAFETY: as in `intrinsics!`.
        Self(cast(unsafe {
            let sum = _mm512_madd52hi_epu64(cast(a1.wrapping_mul(b1).0), cast(self.0), cast(b1.0));
            _mm512_madd52hi_epu64(sum, cast(a1.0), cast(other.shift_left(40).0))
        }))
    }
});
