//! Running a kernel from Python: without the GIL, and with its errors as exceptions.

use ciphermill_ring::Workers;
use ciphermill_runtime::{Control, Error, Isa, Pool, Result};
use numpy::ndarray::Dimension;
use numpy::prelude::*;
use numpy::{PyArray1, PyReadonlyArray, PyReadwriteArray, PyUntypedArray};
use pyo3::exceptions::{PyMemoryError, PyValueError};
use pyo3::prelude::*;
use pyo3::{import_exception, intern};

import_exception!(ciphermill_core.errors, CancelledError);
import_exception!(ciphermill_core.errors, UnavailableError);

pub fn exception(error: Error) -> PyErr {
    match error {
        Error::Cancelled => CancelledError::new_err(()),
        Error::OutOfMemory(bytes) => PyMemoryError::new_err(format!("cannot map {bytes} bytes")),
        Error::Invalid(why) => PyValueError::new_err(why),
    }
}

/// The instruction set of this name, or `UnavailableError`.
pub fn isa(name: &str) -> PyResult<Isa> {
    Isa::named(name).map_err(UnavailableError::new_err)
}

/// A pool of this size, or `UnavailableError`.
pub fn pool(threads: usize) -> PyResult<Pool> {
    Pool::new(threads).map_err(UnavailableError::new_err)
}

/// Runs `work` without the GIL, on the words of a Python `Control`.
pub fn detached<R: Send>(
    control: &Bound<'_, PyAny>,
    work: impl FnOnce(&Control) -> Result<R> + Send,
) -> PyResult<R> {
    let py = control.py();
    let words = control.getattr(intern!(py, "words"))?.cast_into::<PyArray1<u32>>()?;
    let writable: bool = words.getattr(intern!(py, "flags"))?.get_item("WRITEABLE")?.extract()?;
    if words.len() != 3 || !words.is_c_contiguous() || !words.data().is_aligned() || !writable {
        return Err(PyValueError::new_err("a Control holds three aligned, writable 32-bit words"));
    }
    // SAFETY: `words` keeps three aligned, writable u32 alive until this function returns, and
    // `Control` is three `AtomicU32`, of the same layout. Rust touches them only atomically.
    let shared = unsafe { &*words.data().cast::<Control>() };
    py.detach(|| work(shared)).map_err(exception)
}

/// Runs `work` on the pool, under a Python `Control`.
pub fn run<R: Send>(
    pool: &Pool,
    control: &Bound<'_, PyAny>,
    work: impl FnOnce(Workers) -> Result<R> + Send,
) -> PyResult<R> {
    detached(control, |control| pool.install(|| work(Workers { pool, control })))
}

/// Runs one pass over so many words, which is too brief to cancel. A short one is over before the
/// pool would wake, so it stays on this thread.
pub fn run_brief(
    py: Python,
    pool: &Pool,
    words: usize,
    work: impl FnOnce(Workers) -> Result<()> + Send,
) -> PyResult<()> {
    let pool = if words > 1 << 17 { pool } else { &Pool::INLINE };
    let control = &Control::default();
    py.detach(|| pool.install(|| work(Workers { pool, control }))).map_err(exception)
}

/// `as_slice` alone would also accept Fortran order.
fn check_order(array: &Bound<'_, PyUntypedArray>) -> PyResult<()> {
    match array.is_c_contiguous() {
        true => Ok(()),
        false => Err(PyValueError::new_err("an array is not C-contiguous")),
    }
}

pub fn words<'a, D: Dimension>(array: &'a PyReadonlyArray<u64, D>) -> PyResult<&'a [u64]> {
    check_order(array.as_untyped())?;
    array.as_slice().map_err(|_| PyValueError::new_err("an array is not aligned"))
}

pub fn words_mut<'a, D: Dimension>(
    array: &'a mut PyReadwriteArray<u64, D>,
) -> PyResult<&'a mut [u64]> {
    check_order(array.as_untyped())?;
    array.as_slice_mut().map_err(|_| PyValueError::new_err("an array is not aligned"))
}
