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
mod memory;
pub mod product;
#[cfg(feature = "python")]
mod python;
mod roots;
pub mod rounding;
mod simd;
pub mod sums;
#[cfg(test)]
mod tests;

use ciphermill_runtime::{Cancelled, Isa, Pool};

/// Why a kernel gave no result.
#[derive(Debug, PartialEq, Eq)]
pub enum Error {
    Cancelled,
    OutOfMemory { bytes: usize },
}

impl From<Cancelled> for Error {
    fn from(_: Cancelled) -> Self {
        Self::Cancelled
    }
}

/// An instruction set and threads, with the plans and scratch memory that calls reuse.
pub struct Kernels {
    path: simd::Path,
    pool: Pool,
    memory: memory::Stash,
    plans: product::Plans,
}

impl Kernels {
    /// `None` if this processor lacks `isa`.
    pub fn new(isa: Isa, pool: Pool) -> Option<Self> {
        let path = simd::Path::new(isa)?;
        Some(Self { path, pool, memory: Default::default(), plans: Default::default() })
    }
}
