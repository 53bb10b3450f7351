//! What all kernels share: errors, cancellation and progress, threads, scratch memory, vectors, and
//! complex numbers with a check of their rounding.

pub mod complex;
mod control;
mod error;
mod isa;
mod memory;
mod pool;
pub mod quarter;
pub mod roots;
pub mod simd;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub use control::Control;
pub use error::{Error, Result};
pub use isa::Isa;
pub use memory::{Buffer, release_unused_scratch};
pub use pool::Pool;

/// Locks a mutex whose contents stay usable after a panic.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
