//! SEAL's transform modulo one prime, which moves a plaintext between its slots and coefficients.

use ciphermill_ring::Prime;
use ciphermill_ring::wide::WideTransform;
use numpy::PyReadwriteArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::call::words_mut;

const MAX_DEGREE: usize = 1 << 17;

#[pyclass(frozen)]
pub struct SlotTransform {
    transform: WideTransform,
    prime: Prime,
    n: usize,
}

#[pymethods]
impl SlotTransform {
    #[new]
    fn new(n: usize, t: u64) -> PyResult<Self> {
        let fits = n.is_power_of_two() && n <= MAX_DEGREE;
        let prime = fits.then(|| Prime::for_transform(t, n)).flatten().ok_or_else(|| {
            PyValueError::new_err(format!("there is no transform of {n} points modulo {t}"))
        })?;
        Ok(Self { transform: WideTransform::new(prime, n, prime.smallest_root(2 * n)), prime, n })
    }

    fn apply(&self, mut row: PyReadwriteArray1<u64>, inverse: bool) -> PyResult<()> {
        let (py, prime, words) = (row.py(), self.prime, words_mut(&mut row)?);
        if words.len() != self.n {
            return Err(PyValueError::new_err(format!("{} words are not {}", words.len(), self.n)));
        }
        py.detach(|| {
            let factor = prime.factor(if inverse { prime.inverse(self.n as u64) } else { 1 });
            words.iter_mut().for_each(|word| *word = factor.times(*word));
            if inverse { self.transform.inverse(words) } else { self.transform.forward(words) }
        });
        Ok(())
    }
}
