//! Exact big-integer products.
//!
//! In [`sums`] of long integers times short ones, both are cut into signed digits and multiplied
//! as polynomials modulo x^2n + 1, on a double-precision FFT. Digits j and j + n share a complex
//! number, which turns that ring into C[x]/(x^n − i). [`rounding`] sizes the digits: for random
//! inputs with a check of each result, and for any input where that check fails. Factors that are
//! used again and again can be kept in a [`table`], which needs no transform. A [`product`] of two
//! long integers is taken modulo primes.
//!
//! Integers are little-endian, as bytes coming in and as 64-bit words going out.

#[cfg(target_endian = "big")]
compile_error!("bytes are read as little-endian words");

mod ahead;
mod carry;
mod fft;
pub mod linear;
pub mod product;
pub mod rounding;
mod shared;
pub mod sums;
pub mod table;
#[cfg(test)]
mod tests;

pub use ciphermill_runtime::Error;
use ciphermill_runtime::simd::Vector;
use ciphermill_runtime::{Isa, Pool, complex, roots};

/// An instruction set and threads, with the plans that calls reuse.
pub struct Kernels {
    isa: Isa,
    /// Use as many portable lanes as AVX-512 has, so that any host tests the kernels at that width.
    #[cfg(test)]
    eight_lanes: bool,
    pool: Pool,
    transforms: product::Transforms,
}

impl Kernels {
    pub fn new(isa: Isa, pool: Pool) -> Self {
        Self {
            isa,
            #[cfg(test)]
            eight_lanes: false,
            pool,
            transforms: Default::default(),
        }
    }

    /// Without fused multiply-adds, a [`product`] takes about three times as long as GMP's.
    pub fn is_fused(&self) -> bool {
        on_path!(self, V => <V as Vector>::FUSED)
    }

    fn lanes(&self) -> usize {
        on_path!(self, V => size_of::<V>() / 8)
    }
}

/// Evaluates `$body` with `$V` as the vector that these [`Kernels`] run on.
macro_rules! on_path {
    ($kernels:expr, $V:ident => $body:expr) => {
        match $kernels.isa {
            #[cfg(test)]
            _ if $kernels.eight_lanes => {
                type $V = ciphermill_runtime::simd::Portable<8>;
                $body
            }
            // Two portable lanes are one register of SSE2 or NEON, and a butterfly fills them all.
            isa => ciphermill_runtime::with_vector!(isa, 2, $V => $body),
        }
    };
}
use on_path;
