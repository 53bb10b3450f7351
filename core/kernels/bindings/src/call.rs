//! Running a kernel from Python: without the GIL, and with its errors as exceptions.

use ciphermill_ring::{Error, Result, Workers};
use ciphermill_runtime::python::detached;
use ciphermill_runtime::{Cancelled, Control, Pool};
use numpy::ndarray::Dimension;
use numpy::prelude::*;
use numpy::{PyReadonlyArray, PyReadwriteArray, PyUntypedArray};
use pyo3::exceptions::{PyMemoryError, PyValueError};
use pyo3::prelude::*;

pub fn exception(error: Error) -> PyErr {
    match error {
        Error::Cancelled => Cancelled.into(),
        Error::OutOfMemory(bytes) => PyMemoryError::new_err(format!("cannot map {bytes} bytes")),
        Error::Invalid(why) => PyValueError::new_err(why),
    }
}

/// Runs `work` on the pool, under a Python `Control`.
pub fn run<R: Send>(
    pool: &Pool,
    control: &Bound<'_, PyAny>,
    work: impl FnOnce(Workers) -> Result<R> + Send,
) -> PyResult<R> {
    detached(control, |control| Ok(pool.install(|| work(Workers { pool, control }))))?
        .map_err(exception)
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
