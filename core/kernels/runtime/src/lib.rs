//! What all kernels share: cancellation and progress, threads, and the choice of instruction set.

mod control;
mod isa;
mod pool;
#[cfg(feature = "python")]
pub mod python;

pub use control::{Cancelled, Control};
pub use isa::Isa;
pub use pool::Pool;
