//! The same, as the extension modules meet them in Python.

use numpy::{PyArray1, PyArrayMethods, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::{import_exception, intern};

use crate::{Cancelled, Control, Isa, Pool};

import_exception!(ciphermill_core.errors, CancelledError);
import_exception!(ciphermill_core.errors, UnavailableError);

impl From<Cancelled> for PyErr {
    fn from(_: Cancelled) -> Self {
        CancelledError::new_err(())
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
    work: impl FnOnce(&Control) -> Result<R, Cancelled> + Send,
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
    Ok(py.detach(|| work(shared))?)
}
