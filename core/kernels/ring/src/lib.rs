//! Arithmetic on polynomials in residue form. It knows nothing of any scheme.
//!
//! A polynomial modulo one prime is a *row*, of words or of doubles. Modulo a wide prime, a row
//! of doubles holds the bits of words. Each kernel states the ranges that it takes and returns, and
//! a name that ends in `_lazy` leaves its result unreduced.
//! `docs/kernels.md` explains the methods.

mod ahead;
mod arithmetic;
mod automorphism;
mod butterfly;
mod convert;
mod cyclotomic;
mod dot;
mod fraction;
mod interleaved;
mod matrix;
mod modular;
mod ntt;
mod passes;
mod path;
pub mod pointwise;
mod positional;
mod prime;
mod product;
mod rows;
mod substitution;
#[cfg(test)]
mod tests;
mod wide;
pub mod words;
mod workers;

pub use ahead::Places;
pub use arithmetic::{Arithmetic, Prepared};
pub use automorphism::Automorphism;
pub use ciphermill_runtime::{Error, Result, ensure};
pub use convert::Conversion;
pub use cyclotomic::Cyclotomic;
pub use dot::{Factors, dot_pair};
pub use interleaved::Interleaved;
pub use modular::Modulus;
pub use ntt::{MixedSum, Transform};
pub use passes::LEAF;
pub use path::Path;
pub use positional::PositionalProduct;
pub use prime::{Factor, Prime};
pub use product::ring_product;
pub use rows::Rows;
pub use substitution::Substitution;
pub use workers::Workers;
