//! The kernels as a Python module. `_kernels.pyi` documents it.

mod blake2xb;
mod call;
mod integer;
mod ntt_form;
mod product;
mod rlwe;
mod slots;

use ciphermill_runtime::Isa;
use pyo3::prelude::*;

use crate::call::UnavailableError;

#[pyfunction]
fn instruction_sets() -> Vec<&'static str> {
    Isa::supported().into_iter().map(Isa::name).collect()
}

#[pyfunction]
fn choose_instruction_set() -> PyResult<&'static str> {
    Isa::choose().map(Isa::name).map_err(UnavailableError::new_err)
}

#[pyfunction]
fn release_unused_scratch(py: Python) {
    py.detach(ciphermill_runtime::release_unused_scratch);
}

#[pymodule]
mod _kernels {
    #[pymodule_export]
    use super::{
        blake2xb::blake2xb_stream,
        choose_instruction_set, instruction_sets,
        integer::{IntegerKernels, Spectra, Table, Transform, residue, sum_residues},
        ntt_form::{NttEngine, NttKey},
        product::ring_product,
        release_unused_scratch,
        rlwe::{Engine, Key, Plain},
        slots::SlotTransform,
    };

    #[pymodule_export]
    const MAX_MULTIPLIER_BYTES: usize = ciphermill_integer::sums::MAX_MULTIPLIER_BYTES;
    #[pymodule_export]
    const MAX_MODULUS_BITS: u32 = ciphermill_integer::linear::MAX_MODULUS_BITS;
}
