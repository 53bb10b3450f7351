//! The big-integer kernels.

use ciphermill_integer::Kernels;
use ciphermill_integer::linear::{self, MAX_MODULUS_BITS};
use ciphermill_integer::product::{self, Factor, Shape, Task};
use ciphermill_integer::sums::{
    Corrected, MAX_MULTIPLIER_BYTES, Multipliers, Pieces, Seeded, Terms,
};
use ciphermill_integer::table;
use numpy::{
    PyReadonlyArray1, PyReadonlyArray2, PyReadonlyArray3, PyReadwriteArray1, PyUntypedArrayMethods,
};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::call::{detached, isa, pool};

type Bytes<'py> = PyReadonlyArray1<'py, u8>;
type Pairs<'py> = Vec<(Bytes<'py>, Second<'py>)>;
type Words<'py> = PyReadwriteArray1<'py, u64>;

#[derive(FromPyObject)]
enum Second<'py> {
    Number(Bytes<'py>),
    Kept(Bound<'py, Spectra>),
}

#[derive(FromPyObject)]
struct SeededIntegers {
    seed: [u8; 16],
    bits: usize,
    first: u64,
    count: usize,
}

impl SeededIntegers {
    fn stream(&self, kernels: &Kernels) -> Seeded {
        Seeded::new(kernels, self.seed, self.bits, self.first)
    }

    fn corrected(
        &self,
        kernels: &Kernels,
        corrections: PyReadonlyArray2<u8>,
    ) -> PyResult<Option<Corrected>> {
        let (count, width) = (corrections.shape()[0], corrections.shape()[1]);
        require(count == self.count && width > 0, "each term needs a correction")?;
        require(corrections.is_c_contiguous(), "corrections must be in C order")?;
        Ok(Corrected::new(self.stream(kernels), corrections.as_slice()?, width))
    }
}

#[pyclass(frozen)]
pub struct IntegerKernels(Kernels);

#[pymethods]
impl IntegerKernels {
    #[new]
    fn new(threads: usize, simd: &str) -> PyResult<Self> {
        Ok(Self(Kernels::new(isa(simd)?, pool(threads)?)))
    }

    #[getter]
    fn is_fused(&self) -> bool {
        self.0.is_fused()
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
            self.run_sums(&terms.stream(&self.0), multipliers, outs, control, terms.count)?;
            return Ok(true);
        };
        let Some(corrected) = terms.corrected(&self.0, corrections)? else {
            return Ok(false);
        };
        self.run_sums(&corrected, multipliers, outs, control, terms.count)?;
        Ok(true)
    }

    fn multiples(
        &self,
        number: Bytes,
        multipliers: PyReadonlyArray3<u8>,
        outs: Vec<Words>,
        control: &Bound<PyAny>,
    ) -> PyResult<()> {
        require(multipliers.shape()[1] == 1, "each row needs one multiplier")?;
        self.run_sums(&vec![number.as_slice()?], multipliers, outs, control, 0)
    }

    fn table_bytes(&self, count: usize, bits: usize, width: usize) -> Option<usize> {
        self.0.table_layout(count, bits.div_ceil(64), width).map(table::Layout::bytes)
    }

    fn table(
        &self,
        terms: Vec<Bytes>,
        bits: usize,
        width: usize,
        control: &Bound<PyAny>,
    ) -> PyResult<Table> {
        require(terms.iter().all(|term| term.len() <= bits.div_ceil(8)), "a term is too long")?;
        self.make_table(&slices(&terms)?, (terms.len(), bits, width), control)
    }

    fn seeded_table(
        &self,
        terms: SeededIntegers,
        corrections: PyReadonlyArray2<u8>,
        width: usize,
        control: &Bound<PyAny>,
    ) -> PyResult<Option<Table>> {
        let sizes = (terms.count, terms.bits, width);
        let corrected = terms.corrected(&self.0, corrections)?;
        corrected.map(|terms| self.make_table(&terms, sizes, control)).transpose()
    }

    fn table_sums(
        &self,
        table: &Table,
        multipliers: PyReadonlyArray3<u8>,
        mut outs: Vec<Words>,
        control: &Bound<PyAny>,
    ) -> PyResult<()> {
        let (multipliers, mut outs) = rows(&multipliers, &mut outs)?;
        require(table.0.layout.takes(multipliers), "the table was made for other multipliers")?;
        detached(control, |control| {
            self.0.table_sums(&table.0, multipliers, &mut outs, control, multipliers.count as u32)
        })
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
        let pieces =
            Pieces { chi: terms.stream(&self.0), count: terms.count, piece_words, slot_words };
        self.run_sums(&pieces, powers, vec![out], control, terms.count)
    }

    fn products(
        &self,
        mut sums: Vec<(Bound<Transform>, Pairs, Words)>,
        control: &Bound<PyAny>,
    ) -> PyResult<()> {
        let mut tasks = Vec::with_capacity(sums.len());
        for (transform, pairs, out) in &mut sums {
            let transform = transform.get();
            require((1..=transform.terms).contains(&pairs.len()), OTHER_FACTORS)?;
            let pairs = pairs.iter().map(|(a, b)| transform.pair(a, b));
            let (shape, pairs) = (transform.shape, pairs.collect::<PyResult<_>>()?);
            tasks.push(Task { shape, pairs, out: out.as_slice_mut()? });
        }
        detached(control, |control| self.0.products(tasks, control))
    }

    fn spectra(
        &self,
        transform: &Transform,
        number: Bytes,
        control: &Bound<PyAny>,
    ) -> PyResult<Spectra> {
        let number = number.as_slice()?;
        require(number.len() <= transform.lengths.1, OTHER_FACTORS)?;
        let kept = detached(control, |control| self.0.spectra(transform.shape, number, control))?;
        Ok(Spectra { kept, length: number.len() })
    }

    fn dots(
        &self,
        terms: SeededIntegers,
        weights: PyReadonlyArray2<u64>,
        mut out: Words,
        control: &Bound<PyAny>,
    ) -> PyResult<()> {
        let (rows, length) = (weights.shape()[0], weights.shape()[1]);
        require(rows * length > 0 && weights.is_c_contiguous(), "bad weights")?;
        require(out.len() == rows * terms.count, "each row and term needs an output")?;
        let (weights, out) = (weights.as_slice()?, out.as_slice_mut()?);
        detached(control, |control| {
            self.0.dots(&terms.stream(&self.0), weights, length, out, control)
        })
    }
}

impl IntegerKernels {
    fn run_sums(
        &self,
        terms: &dyn Terms,
        multipliers: PyReadonlyArray3<u8>,
        mut outs: Vec<Words>,
        control: &Bound<PyAny>,
        units: usize,
    ) -> PyResult<()> {
        let (multipliers, mut outs) = rows(&multipliers, &mut outs)?;
        detached(control, |control| {
            self.0.sums(terms, multipliers, &mut outs, control, units as u32)
        })
    }

    fn make_table(
        &self,
        terms: &dyn Terms,
        (count, bits, width): (usize, usize, usize),
        control: &Bound<PyAny>,
    ) -> PyResult<Table> {
        let layout = self.0.table_layout(count, bits.div_ceil(64), width);
        let layout = layout.ok_or_else(|| PyValueError::new_err("no table has these sizes"))?;
        detached(control, |control| self.0.table(terms, layout, control)).map(Table)
    }
}

fn packed<'a>(multipliers: &'a PyReadonlyArray3<u8>) -> PyResult<Multipliers<'a>> {
    let &[_, count, width] = multipliers.shape() else { unreachable!() };
    require(count > 0 && (1..=MAX_MULTIPLIER_BYTES).contains(&width), "bad multipliers")?;
    require(multipliers.is_c_contiguous(), "multipliers must be in C order")?;
    Ok(Multipliers { bytes: multipliers.as_slice()?, count, width })
}

/// The rows of multipliers, and where the sum of each goes.
fn rows<'a>(
    multipliers: &'a PyReadonlyArray3<u8>,
    outs: &'a mut [Words],
) -> PyResult<(Multipliers<'a>, Vec<&'a mut [u64]>)> {
    let alike = outs.iter().all(|out| out.len() == outs[0].len());
    let rows = multipliers.shape()[0];
    require(rows == outs.len() && alike, "each row needs an output of the same length")?;
    let outs = outs.iter_mut().map(|out| out.as_slice_mut()).collect::<Result<_, _>>()?;
    Ok((packed(multipliers)?, outs))
}

fn slices<'a>(numbers: &'a [Bytes]) -> PyResult<Vec<&'a [u8]>> {
    numbers.iter().map(|number| Ok(number.as_slice()?)).collect()
}

#[pyclass(frozen)]
pub struct Table(table::Table);

#[pymethods]
impl Table {
    #[getter]
    fn nbytes(&self) -> usize {
        self.0.layout.bytes()
    }
}

#[pyclass(frozen)]
pub struct Spectra {
    kept: product::Spectra,
    length: usize,
}

#[pyclass(frozen)]
pub struct Transform {
    shape: Shape,
    lengths: (usize, usize),
    terms: usize,
}

const OTHER_FACTORS: &str = "the transform was chosen for other factors";

#[pymethods]
impl Transform {
    #[staticmethod]
    fn whole(a_bytes: usize, b_bytes: usize, terms: usize) -> PyResult<Self> {
        Self::choose((a_bytes, b_bytes), terms, |a, b| Shape::whole(a, b, terms))
    }

    #[staticmethod]
    fn wrapping(a_bytes: usize, b_bytes: usize, least_bits: usize) -> PyResult<Self> {
        Self::choose((a_bytes, b_bytes), 1, |a, b| Shape::choose(a, b, least_bits, 1))
    }

    #[getter]
    fn bits(&self) -> usize {
        self.shape.bits()
    }

    #[getter]
    fn spectra_bytes(&self) -> usize {
        self.shape.spectra_bytes()
    }
}

impl Transform {
    fn choose(
        lengths: (usize, usize),
        terms: usize,
        for_bits: impl FnOnce(usize, usize) -> Option<Shape>,
    ) -> PyResult<Self> {
        const TOO_LONG: &str = "the factors are too long for one transform";
        // Counts of bits must also fit a 32-bit host.
        require(lengths.0.saturating_add(lengths.1) < 1 << 28 && terms < 1 << 30, TOO_LONG)?;
        let shape = for_bits(8 * lengths.0, 8 * lengths.1);
        Ok(Self { shape: shape.ok_or_else(|| PyValueError::new_err(TOO_LONG))?, lengths, terms })
    }

    fn pair<'a>(&self, a: &'a Bytes, b: &'a Second) -> PyResult<(&'a [u8], Factor<'a>)> {
        let (factor, length) = match b {
            Second::Number(b) => (Factor::Number(b.as_slice()?), b.len()),
            Second::Kept(b) => {
                require(b.get().kept.shape == self.shape, OTHER_FACTORS)?;
                (Factor::Kept(&b.get().kept), b.get().length)
            }
        };
        require(a.len() <= self.lengths.0 && length <= self.lengths.1, OTHER_FACTORS)?;
        Ok((a.as_slice()?, factor))
    }
}

#[pyfunction]
pub fn residue(number: Bytes, modulus: u64) -> PyResult<u64> {
    require((1..=1 << MAX_MODULUS_BITS).contains(&modulus), "the modulus is too wide")?;
    let bytes = number.as_slice()?;
    Ok(number.py().detach(|| linear::residue(bytes, modulus)))
}

#[pyfunction]
pub fn sum_residues(
    weights: PyReadonlyArray1<u64>,
    multipliers: PyReadonlyArray3<u8>,
    modulus: u64,
) -> PyResult<Vec<u64>> {
    require((1..=1 << MAX_MODULUS_BITS).contains(&modulus), "the modulus is too wide")?;
    let (py, weights, multipliers) = (weights.py(), weights.as_slice()?, packed(&multipliers)?);
    require(weights.len() == multipliers.count, "each term needs a multiplier")?;
    Ok(py.detach(|| linear::sum_residues(weights, multipliers, modulus)))
}

fn require(condition: bool, message: &'static str) -> PyResult<()> {
    if condition { Ok(()) } else { Err(PyValueError::new_err(message)) }
}
