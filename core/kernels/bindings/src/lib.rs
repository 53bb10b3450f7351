//! The ring and FV kernels as a Python module. `_rns.pyi` documents it.

mod blake2xb;
mod call;
mod fv;
mod product;

use ciphermill_runtime::Isa;
use ciphermill_runtime::python::UnavailableError;
use pyo3::prelude::*;

#[pyfunction]
fn instruction_sets() -> Vec<&'static str> {
    Isa::supported().into_iter().map(Isa::name).collect()
}

#[pyfunction]
fn choose_instruction_set() -> PyResult<&'static str> {
    Isa::choose().map(Isa::name).map_err(UnavailableError::new_err)
}

#[pymodule]
mod _rns {
    #[pymodule_export]
    use super::{
        blake2xb::blake2xb_stream,
        choose_instruction_set,
        fv::{Engine, Key, Plain},
        instruction_sets,
        product::ring_product,
    };
}
