//! The vector of doubles that every kernel is written over, and the choice among its kinds.
//!
//! [`with_vector!`](crate::with_vector) picks the type, once for a call. Code then gets the type's
//! instructions only by being inlined into [`vectorized!`](crate::vectorized), so whatever a kernel
//! calls with a vector must be `#[inline(always)]`.

#[cfg(target_arch = "aarch64")]
#[doc(hidden)]
pub mod neon;
mod pack;
mod scalar;
#[cfg(test)]
mod tests;
#[cfg(target_arch = "x86_64")]
#[doc(hidden)]
pub mod x86;

use std::ops::{Add, Mul, Sub};

use bytemuck::Pod;

pub use pack::Pack;

/// `N` lanes in plain Rust. The compiler maps pairs of them to SSE2 or NEON.
pub type Portable<const N: usize> = Pack<scalar::Scalar, N>;

pub const MAX_LANES: usize = 8;
pub const CACHE_LINE: usize = 64;

/// Lanes of 64 bits, read as doubles by the arithmetic and as words by the bit operations.
pub trait Vector:
    Pod + Send + Sync + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self>
{
    const LANES: usize = size_of::<Self>() / 8;
    /// Whether `mul_add` rounds once.
    const FUSED: bool = true;

    fn splat(value: f64) -> Self;
    /// self·b + c, rounded once or twice.
    fn mul_add(self, b: Self, c: Self) -> Self;
    /// c − self·b, rounded once or twice.
    fn neg_mul_add(self, b: Self, c: Self) -> Self;
    /// self·b − c without error, where the two cancel to a result that a double holds.
    fn mul_sub_exact(self, b: Self, c: Self) -> Self;
    /// c − self·b, likewise.
    fn neg_mul_add_exact(self, b: Self, c: Self) -> Self;

    fn and(self, other: Self) -> Self;
    fn or(self, other: Self) -> Self;
    fn xor(self, other: Self) -> Self;
    fn wrapping_add(self, other: Self) -> Self;
    fn wrapping_sub(self, other: Self) -> Self;
    /// The products of the low 32 bits of each lane.
    fn mul_halves(self, other: Self) -> Self;
    /// Shifts each lane by its own count. A count of 64 or more gives 0.
    fn shift_left_each(self, counts: Self) -> Self;
    fn shift_right_each(self, counts: Self) -> Self;
    /// Adds the word `other` to the lanes whose top bit is set.
    fn add_where_negative(self, other: Self) -> Self;

    /// The low 64 bits of the products of words.
    #[inline(always)]
    fn wrapping_mul(self, other: Self) -> Self {
        let (a, b) = (self.shift_right(32), other.shift_right(32));
        let cross = a.mul_halves(other).wrapping_add(self.mul_halves(b));
        self.mul_halves(other).wrapping_add(cross.shift_left(32))
    }

    /// The high 64 bits of the products of words, or up to 2 less.
    #[inline(always)]
    fn mul_high_estimate(self, other: Self) -> Self {
        let (a, b) = (self.shift_right(32), other.shift_right(32));
        let cross = a.mul_halves(other).shift_right(32);
        a.mul_halves(b).wrapping_add(cross).wrapping_add(self.mul_halves(b).shift_right(32))
    }

    /// Brings words from below 2·`bound` to below `bound`, which is at most 2^63.
    #[inline(always)]
    fn reduce_once(self, bound: Self) -> Self {
        self.wrapping_sub(bound).add_where_negative(bound)
    }

    /// Keeps the compiler from moving later loads ahead of this value. It is no instruction.
    ///
    /// In a loop that needs all sixteen of AVX2's registers, one early load sends a sum to memory
    /// and back on every turn, which halves the loop's speed.
    #[inline(always)]
    fn pin(self) {}

    /// Asks the first-level cache for the vector at `address`, which need not be valid.
    #[inline(always)]
    fn prefetch<T>(_address: *const T) {}

    /// Asks the second-level cache for the line at `address`, for use after the step in hand.
    #[inline(always)]
    fn prefetch_far<T>(_address: *const T) {}

    #[inline(always)]
    fn shift_left(self, bits: u32) -> Self {
        self.shift_left_each(Self::splat_bits(bits.into()))
    }

    #[inline(always)]
    fn shift_right(self, bits: u32) -> Self {
        self.shift_right_each(Self::splat_bits(bits.into()))
    }

    #[inline(always)]
    fn splat_bits(word: u64) -> Self {
        Self::splat(f64::from_bits(word))
    }

    /// The first `LANES` words, at any alignment.
    #[inline(always)]
    fn load_bits(words: &[u64]) -> Self {
        bytemuck::pod_read_unaligned(bytemuck::cast_slice(&words[..Self::LANES]))
    }

    #[inline(always)]
    fn store_bits(self, words: &mut [u64]) {
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut words[..Self::LANES]);
        bytes.copy_from_slice(bytemuck::bytes_of(&self));
    }
}

/// The vector of one instruction set. Unlike a [`Pack`] of them, it can move values between lanes.
pub trait Register: Vector {
    /// Whether it takes several of the processor's registers.
    const IS_PACKED: bool = false;
    /// `LANES` vectors.
    type Square: Pod + AsRef<[Self]> + AsMut<[Self]>;

    /// Runs `work` with the instruction set enabled. Use [`vectorized!`](crate::vectorized).
    fn vectorize<R>(work: impl FnOnce() -> R) -> R;

    fn reverse(self) -> Self;
    /// Lane i becomes the lane whose number is word i of `sources`, which is below `LANES`.
    fn permute(self, sources: Self) -> Self;
    /// Transposes the square that the first `LANES` vectors make.
    fn transpose(square: &mut [Self]);

    #[inline(always)]
    fn prefetch_all<T>(values: &[T]) {
        let lines = values.iter().step_by(CACHE_LINE.div_ceil(size_of::<T>()));
        lines.for_each(|value| Self::prefetch(value));
    }
}

/// Evaluates `$body` with `$V` as the [`Register`] of an instruction set, or as [`Portable`]. That
/// and NEON's have so many lanes.
///
/// # Panics
/// If the processor lacks the instruction set.
#[macro_export]
macro_rules! with_vector {
    ($isa:expr, $portable_lanes:expr, $V:ident => $body:expr) => {{
        let isa: $crate::Isa = $isa;
        isa.assert_supported();
        match isa {
            #[cfg(target_arch = "x86_64")]
            $crate::Isa::Avx2 => {
                type $V = $crate::simd::x86::Avx2;
                $body
            }
            #[cfg(target_arch = "x86_64")]
            $crate::Isa::Avx512 | $crate::Isa::Avx512Ifma => {
                type $V = $crate::simd::x86::Avx512;
                $body
            }
            #[cfg(target_arch = "aarch64")]
            $crate::Isa::Neon => {
                type $V = $crate::simd::neon::Neon<{ usize::div_ceil($portable_lanes, 2) }>;
                $body
            }
            _ => {
                type $V = $crate::simd::Portable<$portable_lanes>;
                $body
            }
        }
    }};
}

/// Evaluates `$body` with the instruction set of the [`Register`] `$V` enabled.
#[macro_export]
macro_rules! vectorized {
    ($V:ty, $body:expr) => {
        <$V as $crate::simd::Register>::vectorize(
            #[inline(always)]
            || $body,
        )
    };
}

/// Calls `$generic::<V>(arguments)` as the two macros above would. Each instruction set gets a
/// function with the same arguments, from which the compiler learns that they do not overlap.
#[macro_export]
macro_rules! call_vectorized {
    ($isa:expr, $portable_lanes:expr, $generic:ident($($arg:ident: $type:ty),*)) => {{
        #[cfg(target_arch = "x86_64")]
        #[target_feature(enable = "avx2,fma,bmi2")]
        fn avx2($($arg: $type),*) {
            $generic::<$crate::simd::x86::Avx2>($($arg),*)
        }

        #[cfg(target_arch = "x86_64")]
        #[target_feature(enable = "avx2,fma,bmi2,avx512f,avx512dq,avx512vl")]
        fn avx512($($arg: $type),*) {
            $generic::<$crate::simd::x86::Avx512>($($arg),*)
        }

        let isa: $crate::Isa = $isa;
        isa.assert_supported();
        match isa {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: the processor has these features, as was just checked.
            $crate::Isa::Avx2 => unsafe { avx2($($arg),*) },
            #[cfg(target_arch = "x86_64")]
            // SAFETY: as above.
            $crate::Isa::Avx512 | $crate::Isa::Avx512Ifma => unsafe { avx512($($arg),*) },
            #[cfg(target_arch = "aarch64")]
            $crate::Isa::Neon => {
                $generic::<$crate::simd::neon::Neon<{ usize::div_ceil($portable_lanes, 2) }>>($($arg),*)
            }
            _ => $generic::<$crate::simd::Portable<$portable_lanes>>($($arg),*),
        }
    }};
}

/// As [`call_vectorized!`](crate::call_vectorized), for a kernel that multiplies words. Only such
/// kernels are compiled once more for IFMA. NEON has no 64-bit product, so it leaves them to the
/// portable vector, which has as many lanes.
#[macro_export]
macro_rules! call_with_ifma {
    ($isa:expr, $portable_lanes:expr, $generic:ident($($arg:ident: $type:ty),*)) => {{
        #[cfg(target_arch = "x86_64")]
        #[target_feature(enable = "avx2,fma,bmi2,avx512f,avx512dq,avx512vl,avx512ifma")]
        fn ifma($($arg: $type),*) {
            $generic::<$crate::simd::x86::Avx512Ifma>($($arg),*)
        }

        match $isa {
            #[cfg(target_arch = "x86_64")]
            // SAFETY: the processor has these features, as the guard checks.
            isa @ $crate::Isa::Avx512Ifma if isa.is_supported() => unsafe { ifma($($arg),*) },
            #[cfg(target_arch = "aarch64")]
            $crate::Isa::Neon => $generic::<$crate::simd::Portable<$portable_lanes>>($($arg),*),
            isa => $crate::call_vectorized!(isa, $portable_lanes, $generic($($arg: $type),*)),
        }
    }};
}

/// Views a row as vectors. Panics unless it is aligned to one and holds a whole number of them.
#[inline(always)]
pub fn vectors<V: Vector>(row: &[f64]) -> &[V] {
    bytemuck::cast_slice(row)
}

#[inline(always)]
pub fn vectors_mut<V: Vector>(row: &mut [f64]) -> &mut [V] {
    bytemuck::cast_slice_mut(row)
}
