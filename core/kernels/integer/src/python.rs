//! The kernels as a Python module. `_integer.pyi` documents it.

use ciphermill_runtime::python::{UnavailableError, detached, isa, pool};
use ciphermill_runtime::{Cancelled, Control};
use numpy::{
    PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3, PyReadwriteArray1, PyUntypedArrayMethods,
};
use pyo3::exceptions::{PyMemoryError, PyValueError};
use pyo3::prelude::*;

use crate::Error;
use crate::product::{Shape, Task, whole_bits};
use crate::sums::{Corrected, MAX_MULTIPLIER_BYTES, Multipliers, Pieces, Seeded, Terms};

type Bytes<'py> = PyReadonlyArray1<'py, u8>;
type Words<'py> = PyReadwriteArray1<'py, u64>;

#[derive(FromPyObject)]
struct SeededIntegers {
    seed: [u8; 16],
    bits: usize,
    first: u64,
    count: usize,
}

impl SeededIntegers {
    fn stream(&self) -> Seeded {
        Seeded::new(self.seed, self.bits, self.first)
    }
}

#[pyclass(frozen)]
struct Kernels(crate::Kernels);

#[pymethods]
impl Kernels {
    #[new]
    fn new(threads: usize, simd: &str) -> PyResult<Self> {
        let kernels = crate::Kernels::new(isa(simd)?, pool(threads)?);
        kernels.map(Self).ok_or_else(|| UnavailableError::new_err(format!("no {simd} here")))
    }

    fn sums(
        &self,
        terms: SeededIntegers,
        corrections: Option<PyReadonlyArray2<u8>>,
        multipliers: PyReadonlyArray3<u8>,
        outs: Vec<Words>,
        control: &Bound<PyAny>,
    ) -> PyResult<bool> {
        require(multipliers.shape()[1] == terms.count, "each term needs a multiplier")?;
        let Some(corrections) = corrections else {
            self.run_sums(&terms.stream(), multipliers, outs, control, terms.count)?;
            return Ok(true);
        };
        let (count, width) = (corrections.shape()[0], corrections.shape()[1]);
        require(count == terms.count && width > 0, "each term needs a correction")?;
        require(corrections.is_c_contiguous(), "corrections must be in C order")?;
        let Some(corrected) = Corrected::new(terms.stream(), corrections.as_slice()?, width) else {
            return Ok(false);
        };
        self.run_sums(&corrected, multipliers, outs, control, count)?;
        Ok(true)
    }

    fn fold(
        &self,
        terms: SeededIntegers,
        piece_words: usize,
        powers: PyReadonlyArray3<u8>,
        out: Words,
        control: &Bound<PyAny>,
    ) -> PyResult<()> {
        let slot_words = out.len() / terms.count.max(1);
        require((1..=slot_words).contains(&piece_words), "a piece must fit its slot")?;
        require((piece_words | slot_words).is_multiple_of(2), "lengths must be even")?;
        let pieces = Pieces { chi: terms.stream(), count: terms.count, piece_words, slot_words };
        self.run_sums(&pieces, powers, vec![out], control, terms.count)
    }

    fn products(
        &self,
        mut products: Vec<(Bytes, Bytes, Option<usize>, Words)>,
        control: &Bound<PyAny>,
    ) -> PyResult<()> {
        let mut tasks = Vec::with_capacity(products.len());
        for (a, b, least_bits, out) in &mut products {
            let (a, b) = (a.as_slice()?, b.as_slice()?);
            let shape = shape(a.len(), b.len(), *least_bits)?;
            tasks.push(Task { shape, a, b, out: out.as_slice_mut()? });
        }
        run(control, |control| self.0.products(tasks, control))
    }
}

impl Kernels {
    fn run_sums(
        &self,
        terms: &dyn Terms,
        multipliers: PyReadonlyArray3<u8>,
        mut outs: Vec<Words>,
        control: &Bound<PyAny>,
        units: usize,
    ) -> PyResult<()> {
        let &[rows, count, width] = multipliers.shape() else { unreachable!() };
        require(count > 0 && (1..=MAX_MULTIPLIER_BYTES).contains(&width), "bad multipliers")?;
        require(multipliers.is_c_contiguous(), "multipliers must be in C order")?;
        let alike = outs.iter().all(|out| out.len() == outs[0].len());
        require(rows == outs.len() && alike, "each row needs an output of the same length")?;
        let multipliers = Multipliers { bytes: multipliers.as_slice()?, count, width };
        let outs = outs.iter_mut().map(|out| out.as_slice_mut());
        let mut outs = outs.collect::<Result<Vec<_>, _>>()?;
        run(control, |control| self.0.sums(terms, multipliers, &mut outs, control, units as u32))
    }
}

#[pyfunction]
fn wrap_bits(a_bytes: usize, b_bytes: usize, least_bits: usize) -> PyResult<usize> {
    Ok(shape(a_bytes, b_bytes, Some(least_bits))?.bits())
}

fn shape(a_bytes: usize, b_bytes: usize, least_bits: Option<usize>) -> PyResult<Shape> {
    const TOO_LONG: &str = "the factors are too long for one transform";
    // Counts of bits must also fit a 32-bit host.
    require(a_bytes.saturating_add(b_bytes) < 1 << 28, TOO_LONG)?;
    let (a_bits, b_bits) = (8 * a_bytes, 8 * b_bytes);
    Shape::choose(a_bits, b_bits, least_bits.unwrap_or(whole_bits(a_bits, b_bits)))
        .ok_or_else(|| PyValueError::new_err(TOO_LONG))
}

fn require(condition: bool, message: &'static str) -> PyResult<()> {
    if condition { Ok(()) } else { Err(PyValueError::new_err(message)) }
}

fn run(
    control: &Bound<PyAny>,
    work: impl FnOnce(&Control) -> Result<(), Error> + Send,
) -> PyResult<()> {
    detached(control, |control| Ok(work(control)))?.map_err(|error| match error {
        Error::Cancelled => Cancelled.into(),
        Error::OutOfMemory { bytes } => PyMemoryError::new_err(format!("cannot map {bytes} bytes")),
    })
}

#[pymodule]
mod _integer {
    #[pymodule_export]
    use super::{Kernels, wrap_bits};

    #[pymodule_export]
    const MAX_MULTIPLIER_BYTES: usize = super::MAX_MULTIPLIER_BYTES;
}
