//! The ring engine. Callers allocate the outputs, so that numpy owns them.

use ciphermill_rlwe::{Ciphertext, Loaded, Params};
use ciphermill_runtime::Pool;
use numpy::{PyReadonlyArray3, PyReadonlyArrayDyn, PyReadwriteArray3, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::call::{self, exception, run, run_brief, words, words_mut};

pub type Input<'py> = PyReadonlyArray3<'py, u64>;
pub type Output<'py> = PyReadwriteArray3<'py, u64>;

pub fn ciphertext<'a>(array: &'a Input) -> PyResult<Ciphertext<'a>> {
    Ok(Ciphertext { words: words(array)?, parts: array.shape()[0], level: array.shape()[1] })
}

pub fn ciphertexts<'a>(arrays: &'a [Input]) -> PyResult<Vec<Ciphertext<'a>>> {
    arrays.iter().map(ciphertext).collect()
}

pub fn product_sums<'a>(
    sums: &'a [Vec<(Input, Input)>],
) -> PyResult<Vec<Vec<[Ciphertext<'a>; 2]>>> {
    sums.iter()
        .map(|sum| sum.iter().map(|(a, b)| Ok([ciphertext(a)?, ciphertext(b)?])).collect())
        .collect()
}

pub fn slices<'a>(arrays: &'a mut [Output]) -> PyResult<Vec<&'a mut [u64]>> {
    arrays.iter_mut().map(words_mut).collect()
}

#[pyclass(frozen)]
pub struct Key(Loaded<ciphermill_rlwe::Key>);

#[pymethods]
impl Key {
    #[getter]
    fn nbytes(&self) -> usize {
        self.0.value.bytes()
    }
}

#[pyclass(frozen)]
pub struct Plain(Loaded<ciphermill_rlwe::Plain>);

#[pymethods]
impl Plain {
    #[getter]
    fn nbytes(&self) -> usize {
        self.0.value.bytes()
    }
}

#[pyclass(frozen)]
pub struct Engine {
    pub engine: ciphermill_rlwe::Engine,
    pub pool: Pool,
}

#[pymethods]
impl Engine {
    #[new]
    fn new(params: &Bound<'_, PyAny>, threads: usize, simd: &str) -> PyResult<Self> {
        let (py, isa, pool) = (params.py(), call::isa(simd)?, call::pool(threads)?);
        let params = Params {
            n: params.getattr("n")?.extract()?,
            m: params.getattr("m")?.extract()?,
            primes: params.getattr("primes")?.extract()?,
            special_prime: params.getattr("special_prime")?.extract()?,
            digit_primes: params.getattr("digit_primes")?.extract()?,
        };
        let engine = py.detach(|| ciphermill_rlwe::Engine::new(params, isa)).map_err(exception)?;
        Ok(Self { engine, pool })
    }

    #[getter]
    fn nbytes(&self) -> usize {
        self.engine.bytes()
    }

    fn load_key(&self, key: PyReadonlyArrayDyn<u64>, control: &Bound<'_, PyAny>) -> PyResult<Key> {
        let (shape, words) = (key.shape().to_vec(), words(&key)?);
        run(&self.pool, control, |workers| self.engine.load_key(workers, &shape, words)).map(Key)
    }

    fn load_plain(&self, plain: PyReadonlyArrayDyn<u64>, t: u64, level: usize) -> PyResult<Plain> {
        let (shape, words) = (plain.shape().to_vec(), words(&plain)?);
        let loaded = plain.py().detach(|| self.engine.load_plain(&shape, words, t, level));
        loaded.map(Plain).map_err(exception)
    }

    fn multiply_scaled(
        &self,
        sums: Vec<Vec<(Input, Input)>>,
        t: u64,
        key: Option<&Key>,
        mut outputs: Vec<Output>,
        control: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let sums = product_sums(&sums)?;
        let (key, outputs) = (key.map(|key| &key.0), slices(&mut outputs)?);
        run(&self.pool, control, |workers| {
            self.engine.multiply_scaled(workers, &sums, t, key, outputs)
        })
    }

    fn relinearize(
        &self,
        inputs: Vec<Input>,
        key: &Key,
        mut outputs: Vec<Output>,
        control: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let (inputs, outputs) = (ciphertexts(&inputs)?, slices(&mut outputs)?);
        run(&self.pool, control, |workers| {
            self.engine.relinearize(workers, &inputs, &key.0, outputs)
        })
    }

    fn apply_galois(
        &self,
        inputs: Vec<Input>,
        element: usize,
        key: &Key,
        mut outputs: Vec<Output>,
        control: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let (inputs, outputs) = (ciphertexts(&inputs)?, slices(&mut outputs)?);
        run(&self.pool, control, |workers| {
            self.engine.apply_galois(workers, &inputs, element, &key.0, outputs)
        })
    }

    fn apply_galois_many(
        &self,
        input: Input,
        keys: Vec<(usize, Bound<'_, Key>)>,
        mut outputs: Vec<Output>,
        control: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let (input, outputs) = (ciphertext(&input)?, slices(&mut outputs)?);
        let keys: Vec<_> = keys.iter().map(|(element, key)| (*element, &key.get().0)).collect();
        run(&self.pool, control, |workers| {
            self.engine.apply_galois_many(workers, input, &keys, outputs)
        })
    }

    fn dot_plain(
        &self,
        inputs: Vec<Input>,
        rows: Vec<Vec<Bound<'_, Plain>>>,
        mut outputs: Vec<Output>,
        control: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let (inputs, outputs) = (ciphertexts(&inputs)?, slices(&mut outputs)?);
        let rows: Vec<Vec<_>> =
            rows.iter().map(|row| row.iter().map(|plain| &plain.get().0).collect()).collect();
        run(&self.pool, control, |workers| self.engine.dot_plain(workers, &inputs, &rows, outputs))
    }

    fn combine(&self, a: Input, b: Input, subtract: bool, mut out: Output) -> PyResult<()> {
        let (operands, out) = ([ciphertext(&a)?, ciphertext(&b)?], words_mut(&mut out)?);
        run_brief(a.py(), &self.pool, out.len(), |workers| {
            self.engine.combine(workers, operands, subtract, out)
        })
    }

    fn switch_down(&self, input: Input, mut out: Output) -> PyResult<()> {
        let (from, level, out) = (ciphertext(&input)?, out.shape()[1], words_mut(&mut out)?);
        run_brief(input.py(), &self.pool, from.words.len(), |workers| {
            self.engine.switch_down(workers, from, level, out)
        })
    }
}
