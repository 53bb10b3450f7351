//! Vectors of 64-bit lanes, read as doubles or as bits. Kernels are generic over them.
//!
//! Code gets its instruction set only by being inlined into [`Simd::vectorize`], hence the many
//! `#[inline(always)]`. Lanes always belong to independent transforms.

pub(crate) mod portable;
#[cfg(target_arch = "x86_64")]
mod x86;

use bytemuck::Pod;
use ciphermill_runtime::Isa;

pub const MAX_LANES: usize = 8;
pub const CACHE_LINE: usize = 64;

/// Proof that the processor has an instruction set.
pub trait Simd: Copy + Send + Sync {
    const LANES: usize;
    type V: Pod + Send + Sync;
    /// `LANES` vectors.
    type Square: Pod + AsRef<[Self::V]> + AsMut<[Self::V]>;

    fn vectorize<R>(self, work: impl FnOnce() -> R) -> R;

    fn splat(self, value: f64) -> Self::V;
    fn add(self, a: Self::V, b: Self::V) -> Self::V;
    fn sub(self, a: Self::V, b: Self::V) -> Self::V;
    fn mul(self, a: Self::V, b: Self::V) -> Self::V;
    /// c + a·b. The error bounds hold whether or not it is fused.
    fn mul_add(self, a: Self::V, b: Self::V, c: Self::V) -> Self::V;
    /// c − a·b.
    fn neg_mul_add(self, a: Self::V, b: Self::V, c: Self::V) -> Self::V;

    fn and(self, a: Self::V, b: Self::V) -> Self::V;
    fn or(self, a: Self::V, b: Self::V) -> Self::V;
    fn xor(self, a: Self::V, b: Self::V) -> Self::V;
    fn wrapping_add(self, a: Self::V, b: Self::V) -> Self::V;
    /// The products of the low 32 bits of each lane.
    fn mul_halves(self, a: Self::V, b: Self::V) -> Self::V;
    /// Shifts each lane by its own count. A count of 64 or more gives 0.
    fn shl(self, a: Self::V, counts: Self::V) -> Self::V;
    fn shr(self, a: Self::V, counts: Self::V) -> Self::V;

    fn transpose(self, rows: Self::Square) -> Self::Square;

    /// Hints that `value` will be read soon.
    #[inline(always)]
    fn prefetch<T>(self, _value: &T) {}

    /// Hints that this address, valid or not, will be used after the step in hand.
    #[inline(always)]
    fn prefetch_far(self, _address: usize) {}

    #[inline(always)]
    fn prefetch_all<T>(self, values: &[T]) {
        values.iter().step_by(CACHE_LINE.div_ceil(size_of::<T>())).for_each(|v| self.prefetch(v));
    }

    #[inline(always)]
    fn splat_bits(self, bits: u64) -> Self::V {
        self.splat(f64::from_bits(bits))
    }

    #[inline(always)]
    fn load_bits(self, words: &[u64]) -> Self::V {
        bytemuck::pod_read_unaligned(bytemuck::cast_slice(&words[..Self::LANES]))
    }
}

#[derive(Clone, Copy)]
pub enum Path {
    Portable(portable::Portable<2>),
    /// The lanes of AVX-512, so that any host tests the kernels at that width.
    #[cfg(test)]
    Wide(portable::Portable<8>),
    #[cfg(target_arch = "x86_64")]
    Avx2(x86::Avx2),
    #[cfg(target_arch = "x86_64")]
    Avx512(x86::Avx512),
}

impl Path {
    pub fn new(isa: Isa) -> Option<Self> {
        match isa {
            Isa::Portable => Some(Self::Portable(portable::Portable)),
            #[cfg(target_arch = "x86_64")]
            Isa::Avx2 => x86::Avx2::detect().map(Self::Avx2),
            #[cfg(target_arch = "x86_64")]
            Isa::Avx512 => x86::Avx512::detect().map(Self::Avx512),
            #[cfg(not(target_arch = "x86_64"))]
            _ => None,
        }
    }
}

/// Evaluates an expression that is generic over [`Simd`] on a [`Path`].
macro_rules! on_path {
    ($path:expr, $simd:ident => $body:expr) => {
        match $path {
            $crate::simd::Path::Portable($simd) => $body,
            #[cfg(test)]
            $crate::simd::Path::Wide($simd) => $body,
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Path::Avx2($simd) => $body,
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Path::Avx512($simd) => $body,
        }
    };
}
pub(crate) use on_path;

/// Runs a block with the instruction set of `$simd` enabled.
macro_rules! vectorized {
    ($simd:expr, $body:expr) => {
        $simd.vectorize(
            #[inline(always)]
            || $body,
        )
    };
}
pub(crate) use vectorized;
