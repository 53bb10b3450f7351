//! Cancellation and progress, in the three words of Python's `Control`.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::{Error, Result};

const CANCELLED: usize = 0;
const DONE: usize = 1;

/// A cancel flag, units done, and units in all. Another thread or process may share the words.
#[derive(Debug, Default)]
#[repr(transparent)]
pub struct Control([AtomicU32; 3]);

impl Control {
    /// Kernels call this at least every 100 ms.
    pub fn check(&self) -> Result<()> {
        if self.0[CANCELLED].load(Relaxed) == 0 { Ok(()) } else { Err(Error::Cancelled) }
    }

    pub fn cancel(&self) {
        self.0[CANCELLED].store(1, Relaxed);
    }

    pub fn advance(&self, units: u32) {
        self.0[DONE].fetch_add(units, Relaxed);
    }

    pub fn done(&self) -> u32 {
        self.0[DONE].load(Relaxed)
    }
}
