//! SEAL's default generator: BLAKE2Xb, keyed by the seed, over a counter, 4,096 bytes at a time.

use blake2b_simd::many::{HashManyJob, hash_many};
use blake2b_simd::{KEYBYTES, OUTBYTES, Params};
use numpy::{PyArray1, PyArrayMethods};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

const BLOCK_BYTES: usize = 4096;
const BLOCK_WORDS: usize = BLOCK_BYTES / 8;
/// BLAKE2X puts the output's length in the upper half of BLAKE2b's node offset.
const XOF_LENGTH: u64 = (BLOCK_BYTES as u64) << 32;

#[pyfunction]
pub fn blake2xb_stream<'py>(
    py: Python<'py>,
    seed: &[u8],
    first_block: u64,
    blocks: usize,
) -> PyResult<Bound<'py, PyArray1<u64>>> {
    if seed.len() != KEYBYTES {
        return Err(PyValueError::new_err(format!("a seed has 64 bytes, not {}", seed.len())));
    }
    // Through numpy, so that a size past the memory raises instead of aborting.
    let shape = (blocks as u128 * BLOCK_WORDS as u128, "uint64");
    let stream = py.import("numpy")?.call_method1("empty", shape)?.cast_into::<PyArray1<u64>>()?;
    let mut borrowed = stream.readwrite();
    let words = borrowed.as_slice_mut()?;
    py.detach(|| fill(seed, first_block, words));
    Ok(stream)
}

fn fill(seed: &[u8], first_block: u64, words: &mut [u64]) {
    let mut root = Params::new();
    root.key(seed).node_offset(XOF_LENGTH);
    let leaves: [Params; BLOCK_BYTES / OUTBYTES] = std::array::from_fn(|index| {
        let mut leaf = Params::new();
        leaf.fanout(0).max_depth(0).max_leaf_length(OUTBYTES as u32).inner_hash_length(OUTBYTES);
        leaf.node_offset(XOF_LENGTH | index as u64);
        leaf
    });
    for (offset, block) in (0..).zip(words.chunks_exact_mut(BLOCK_WORDS)) {
        let digest = root.hash(&first_block.wrapping_add(offset).to_le_bytes());
        let mut jobs = leaves.each_ref().map(|leaf| HashManyJob::new(leaf, digest.as_bytes()));
        hash_many(&mut jobs);
        for (job, words) in jobs.iter().zip(block.chunks_exact_mut(OUTBYTES / 8)) {
            for (word, bytes) in words.iter_mut().zip(job.to_hash().as_array().as_chunks().0) {
                *word = u64::from_le_bytes(*bytes);
            }
        }
    }
}
