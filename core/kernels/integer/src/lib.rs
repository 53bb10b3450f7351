//! Exact big-integer products on a double-precision FFT.
//!
//! Integers are cut into signed digits and multiplied as polynomials modulo x^2n + 1. Digits j and
//! j + n share a complex number, which turns that ring into C[x]/(x^n − i). Every plan is sized by
//! the worst-case bound in [`rounding`], so results are exact for all inputs.
//!
//! Integers are little-endian, as bytes coming in and as 64-bit words going out.

#[cfg(target_endian = "big")]
compile_error!("bytes are read as little-endian words");

mod ahead;
mod carry;
mod complex;
mod fft;
pub mod linear;
pub mod product;
mod roots;
pub mod rounding;
mod shared;
mod simd;
pub mod sums;
#[cfg(test)]
mod tests;

pub use ciphermill_runtime::Error;
use ciphermill_runtime::{Isa, Pool};

/// An instruction set and threads, with the plans that calls reuse.
pub struct Kernels {
    path: simd::Path,
    pool: Pool,
    plans: product::Plans,
}

impl Kernels {
    /// `None` if this processor lacks `isa`.
    pub fn new(isa: Isa, pool: Pool) -> Option<Self> {
        let path = simd::Path::new(isa)?;
        Some(Self { path, pool, plans: Default::default() })
    }
}
