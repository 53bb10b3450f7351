//! Products of polynomials modulo any q.

use num_bigint::BigUint;
use numpy::{PyReadonlyArray2, PyReadwriteArray2, PyUntypedArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::call::{self, run, words, words_mut};

#[pyfunction]
pub fn ring_product(
    operands: [PyReadonlyArray2<u64>; 2],
    q: &[u8],
    mut out: PyReadwriteArray2<u64>,
    threads: usize,
    simd: &str,
    control: &Bound<'_, PyAny>,
) -> PyResult<()> {
    let (isa, pool, q) = (call::isa(simd)?, call::pool(threads)?, BigUint::from_bytes_le(q));
    if operands.iter().any(|operand| operand.shape()[1] != out.shape()[1]) {
        return Err(PyValueError::new_err("coefficients must have as many words as q − 1 needs"));
    }
    let (operands, out) = ([words(&operands[0])?, words(&operands[1])?], words_mut(&mut out)?);
    run(&pool, control, |workers| ciphermill_ring::ring_product(workers, isa, &q, operands, out))
}
