//! SEAL's transform modulo one prime, which moves a plaintext between its slots and coefficients.

use ciphermill_ring::{MixedSum, Path, Prime, Rows, Transform, pointwise};
use ciphermill_runtime::Isa;
use numpy::PyReadwriteArray1;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::call::{UnavailableError, exception, words_mut};

const MAX_DEGREE: usize = 1 << 17;

#[pyclass(frozen)]
pub struct SlotTransform {
    transform: Transform,
    path: Path,
    n: usize,
}

#[pymethods]
impl SlotTransform {
    #[new]
    fn new(n: usize, t: u64) -> PyResult<Self> {
        let fits = n.is_power_of_two() && (Path::MIN_LEN..=MAX_DEGREE).contains(&n);
        let prime = fits.then(|| Prime::for_transform(t, n)).flatten().ok_or_else(|| {
            PyValueError::new_err(format!("there is no transform of {n} points modulo {t}"))
        })?;
        let path = Path::new(Isa::choose().map_err(UnavailableError::new_err)?, n);
        let transform = Transform::new(path, prime, n, prime.smallest_root(2 * n));
        Ok(Self { transform: transform.map_err(exception)?, path, n })
    }

    fn apply(&self, mut row: PyReadwriteArray1<u64>, inverse: bool) -> PyResult<()> {
        let (py, prime, words) = (row.py(), self.transform.prime(), words_mut(&mut row)?);
        if words.len() != self.n {
            return Err(PyValueError::new_err(format!("{} words are not {}", words.len(), self.n)));
        }
        let spectrum = &mut Rows::scratch(1, self.n).map_err(exception)?[0];
        py.detach(|| {
            if inverse {
                self.transform.import(words, prime.inverse(self.n as u64), spectrum);
                self.transform.inverse_lazy(spectrum);
                pointwise::to_words(self.path, prime, spectrum);
                words.iter_mut().zip(&*spectrum).for_each(|(word, x)| *word = x.to_bits());
            } else {
                self.transform.forward_words(words, prime, spectrum);
                self.transform.export(MixedSum::of(spectrum), 1, words);
            }
        });
        Ok(())
    }
}
