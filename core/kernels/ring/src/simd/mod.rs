//! The vector of doubles that every kernel is written over, and the choice among its kinds.

mod pack;
mod scalar;
#[cfg(target_arch = "x86_64")]
pub(crate) mod x86;

use std::ops::{Add, Mul, Sub};

use bytemuck::Pod;
use ciphermill_runtime::Isa;

pub(crate) use pack::Pack;

pub(crate) type Portable = Pack<scalar::Scalar, 4>;

/// Lanes of 64 bits, read as doubles by the arithmetic and as words by the bit operations.
pub(crate) trait Vector:
    Pod + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self>
{
    const LANES: usize = size_of::<Self>() / 8;
    /// Whether `mul_add` rounds once.
    const FUSED: bool = true;

    fn splat(value: f64) -> Self;
    /// self·b + c, rounded once or twice.
    fn mul_add(self, b: Self, c: Self) -> Self;
    /// self·b − c without error, where the two cancel to a result that a double holds.
    fn mul_sub_exact(self, b: Self, c: Self) -> Self;
    /// c − self·b, likewise.
    fn neg_mul_add_exact(self, b: Self, c: Self) -> Self;

    fn and(self, other: Self) -> Self;
    fn or(self, other: Self) -> Self;
    fn wrapping_add(self, other: Self) -> Self;
    fn wrapping_sub(self, other: Self) -> Self;
    fn shift_left(self, bits: u32) -> Self;
    fn shift_right(self, bits: u32) -> Self;
    /// Adds the word `other` to the lanes whose top bit is set.
    fn add_where_negative(self, other: Self) -> Self;

    /// Asks the cache for the vector at `address`, which need not be valid.
    #[inline(always)]
    fn prefetch(_address: *const f64) {}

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

/// A vector of four or eight lanes that can move values between them.
pub(crate) trait Shuffle: Vector {
    /// Whether it is one register, and not an array of scalars.
    const IS_REGISTER: bool = true;

    fn reverse(self) -> Self;
    /// Transposes the square that `LANES` vectors make.
    fn transpose(square: &mut [Self]);
}

/// An instruction set that this processor has.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Path(Isa);

impl Path {
    /// Rows must be a power of two at least this long.
    pub const MIN_LEN: usize = 16;

    /// The path for rows of `len` values. Vector paths need 64, so shorter rows go portably.
    ///
    /// # Panics
    /// If the processor lacks `isa`.
    pub fn new(isa: Isa, len: usize) -> Self {
        assert!(isa.is_supported(), "this processor lacks {}", isa.name());
        Self(if len < 64 { Isa::Portable } else { isa })
    }

    pub fn isa(self) -> Isa {
        self.0
    }

    pub fn lanes(self) -> usize {
        if self.0 == Isa::Avx512 { 8 } else { 4 }
    }
}

/// Turns `fn name<V>(arguments)` into `fn name(path, arguments)`, compiled once for each path.
///
/// Whatever the body calls with a `V` must be `#[inline(always)]`, to take on its instruction set.
macro_rules! kernel {
    ($(#[$doc:meta])* $vis:vis fn $name:ident<$V:ident>($($arg:ident: $type:ty),* $(,)?)
     $body:block) => {
        $(#[$doc])*
        $vis fn $name(path: $crate::Path, $($arg: $type),*) {
            #[inline(always)]
            #[allow(clippy::extra_unused_type_parameters, reason = "some leave it to the compiler")]
            fn generic<$V: $crate::simd::Shuffle>($($arg: $type),*) $body

            #[cfg(target_arch = "x86_64")]
            #[target_feature(enable = "avx2,fma,bmi2")]
            fn avx2($($arg: $type),*) {
                generic::<$crate::simd::x86::Avx2>($($arg),*)
            }

            #[cfg(target_arch = "x86_64")]
            #[target_feature(enable = "avx2,fma,bmi2,avx512f,avx512dq,avx512vl")]
            fn avx512($($arg: $type),*) {
                generic::<$crate::simd::x86::Avx512>($($arg),*)
            }

            match path.isa() {
                #[cfg(target_arch = "x86_64")]
                // SAFETY: `Path::new` saw that the processor has these features.
                ciphermill_runtime::Isa::Avx2 => unsafe { avx2($($arg),*) },
                #[cfg(target_arch = "x86_64")]
                // SAFETY: as above.
                ciphermill_runtime::Isa::Avx512 => unsafe { avx512($($arg),*) },
                _ => generic::<$crate::simd::Portable>($($arg),*),
            }
        }
    };
}
pub(crate) use kernel;

/// Views a row as vectors. Panics unless it is aligned to one and holds a whole number of them.
#[inline(always)]
pub(crate) fn vectors<V: Vector>(row: &[f64]) -> &[V] {
    bytemuck::cast_slice(row)
}

#[inline(always)]
pub(crate) fn vectors_mut<V: Vector>(row: &mut [f64]) -> &mut [V] {
    bytemuck::cast_slice_mut(row)
}
