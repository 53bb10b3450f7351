//! The engine for NTT form. Callers allocate the outputs, so that numpy owns them.

use ciphermill_ring::Workers;
use ciphermill_rlwe::{Ciphertext, Loaded};
use ciphermill_runtime::{Pool, Result};
use numpy::{PyReadonlyArray1, PyReadonlyArrayDyn, PyUntypedArrayMethods};
use pyo3::prelude::*;

use crate::call::{exception, run, run_brief, words, words_mut};
use crate::rlwe::{Engine, Input, Output, ciphertext, ciphertexts, product_sums, slices};

#[pyclass(frozen)]
pub struct NttKey(Loaded<ciphermill_rlwe::NttKey>);

#[pymethods]
impl NttKey {
    #[getter]
    fn nbytes(&self) -> usize {
        self.0.value.bytes()
    }
}

#[pyclass(frozen)]
pub struct NttEngine {
    engine: ciphermill_rlwe::NttEngine,
    pool: Pool,
}

impl NttEngine {
    /// Runs a step from one value to another, which is too brief to cancel.
    fn step(
        &self,
        input: Input,
        mut out: Output,
        work: impl FnOnce(Workers, Ciphertext, &mut [u64]) -> Result<()> + Send,
    ) -> PyResult<()> {
        let (value, out) = (ciphertext(&input)?, words_mut(&mut out)?);
        run_brief(input.py(), &self.pool, value.words.len(), |workers| work(workers, value, out))
    }
}

#[pymethods]
impl NttEngine {
    #[new]
    fn new(engine: &Engine, t: Option<u64>) -> PyResult<Self> {
        let ours = ciphermill_rlwe::NttEngine::new(&engine.engine, t).map_err(exception)?;
        Ok(Self { engine: ours, pool: engine.pool.clone() })
    }

    fn load_key(
        &self,
        key: PyReadonlyArrayDyn<u64>,
        control: &Bound<'_, PyAny>,
    ) -> PyResult<NttKey> {
        let (shape, words) = (key.shape().to_vec(), words(&key)?);
        run(&self.pool, control, |workers| self.engine.load_key(workers, &shape, words)).map(NttKey)
    }

    fn transform_plain(
        &self,
        plain: PyReadonlyArray1<u64>,
        t: u64,
        mut out: Output,
    ) -> PyResult<()> {
        let (words, level, out) = (words(&plain)?, out.shape()[1], words_mut(&mut out)?);
        run_brief(plain.py(), &self.pool, out.len(), |workers| {
            self.engine.transform_plain(workers, words, t, level, out)
        })
    }

    fn forward(&self, input: Input, out: Output) -> PyResult<()> {
        self.step(input, out, |workers, value, out| self.engine.forward(workers, value, out))
    }

    fn inverse(&self, input: Input, out: Output) -> PyResult<()> {
        self.step(input, out, |workers, value, out| self.engine.inverse(workers, value, out))
    }

    fn scale_and_add(&self, input: Input, constants: Vec<(u64, u64)>, out: Output) -> PyResult<()> {
        self.step(input, out, |workers, value, out| {
            self.engine.scale_and_add(workers, value, &constants, out)
        })
    }

    fn switch_down(&self, input: Input, out: Output) -> PyResult<()> {
        let level = out.shape()[1];
        self.step(input, out, |workers, value, out| {
            self.engine.switch_down(workers, value, level, out)
        })
    }

    fn multiply(
        &self,
        sums: Vec<Vec<(Input, Input)>>,
        key: Option<&NttKey>,
        switch_down: bool,
        mut outputs: Vec<Output>,
        control: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let (sums, outputs) = (product_sums(&sums)?, slices(&mut outputs)?);
        run(&self.pool, control, |workers| {
            self.engine.multiply(workers, &sums, key.map(|key| &key.0), switch_down, outputs)
        })
    }

    fn relinearize(
        &self,
        inputs: Vec<Input>,
        key: &NttKey,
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
        key: &NttKey,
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
        keys: Vec<(usize, Bound<'_, NttKey>)>,
        mut outputs: Vec<Output>,
        control: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let (input, outputs) = (ciphertext(&input)?, slices(&mut outputs)?);
        let keys: Vec<_> = keys.iter().map(|(element, key)| (*element, &key.get().0)).collect();
        run(&self.pool, control, |workers| {
            self.engine.apply_galois_many(workers, input, &keys, outputs)
        })
    }

    fn dot(
        &self,
        inputs: Vec<Input>,
        rows: Vec<Vec<Input>>,
        mut outputs: Vec<Output>,
        control: &Bound<'_, PyAny>,
    ) -> PyResult<()> {
        let (inputs, outputs) = (ciphertexts(&inputs)?, slices(&mut outputs)?);
        let rows = rows.iter().map(|row| ciphertexts(row)).collect::<PyResult<Vec<_>>>()?;
        run(&self.pool, control, |workers| self.engine.dot(workers, &inputs, &rows, outputs))
    }
}
