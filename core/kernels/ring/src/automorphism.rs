//! The automorphisms x → x^g of Z[x]/(x^n + 1) in SEAL's NTT form, where they only move words.
//!
//! Word i is the value at ψ^(2·rev(i)+1), and comes from the word whose exponent is g times that.
//! The lane within a vector is the top of rev(i), which a product cannot carry downwards. So each
//! vector comes whole from one other, in one of as many orders as there are lanes.

use ciphermill_runtime::simd::{MAX_LANES, Register, vectors_mut};

use crate::Path;
use crate::path::kernel;

pub struct Automorphism {
    path: Path,
    /// For each vector, its source times the lanes, plus the number of its order.
    sources: Vec<u32>,
    orders: [[u64; MAX_LANES]; MAX_LANES],
}

/// The low log₂(`count`) bits of `index`, reversed. `count` is a power of two from 2 up.
fn reversed(index: u32, count: u32) -> u32 {
    index.reverse_bits() >> (count.leading_zeros() + 1)
}

impl Automorphism {
    /// For an odd `element` below 2n.
    pub fn new(path: Path, n: usize, element: usize) -> Self {
        let (lanes, g) = (path.lanes() as u32, element as u32);
        let vectors = n as u32 / lanes;
        let source = |vector| {
            let exponent = reversed(vector, vectors).wrapping_mul(g).wrapping_add(g / 2);
            reversed(exponent, vectors) * lanes + ((exponent >> vectors.ilog2()) & (lanes - 1))
        };
        let order = |top: usize| {
            let lane = |lane: usize| reversed(top as u32 + g * reversed(lane as u32, lanes), lanes);
            std::array::from_fn(|i| lane(i).into())
        };
        Self {
            path,
            sources: (0..vectors).map(source).collect(),
            orders: std::array::from_fn(order),
        }
    }

    pub fn apply(&self, words: &[u64], out: &mut [u64]) {
        apply(self.path, self, words, out);
    }

    /// Puts a spectrum's values into SEAL's order, as [`Self::spectrum`] takes them.
    pub fn prepare(path: Path, spectrum: &mut [f64]) {
        transpose_squares(path, spectrum);
    }

    /// Sets `out` to the columns from `start` of the spectrum of a `prepared` row's image.
    pub fn spectrum(&self, prepared: &[f64], start: usize, out: &mut [f64]) {
        spectrum(self.path, self, bytemuck::cast_slice(prepared), start, out);
    }

    #[inline(always)]
    fn moved<V: Register>(&self, words: &[u64], source: u32) -> V {
        let order = source as usize % V::LANES;
        V::load_bits(&words[source as usize - order..]).permute(V::load_bits(&self.orders[order]))
    }
}

kernel! {
    fn apply<V>(plan: &Automorphism, words: &[u64], out: &mut [u64]) {
        for (&source, out) in plan.sources.iter().zip(out.chunks_exact_mut(V::LANES)) {
            plan.moved::<V>(words, source).store_bits(out);
        }
    }
}

kernel! {
    fn transpose_squares<V>(row: &mut [f64]) {
        for square in vectors_mut::<V>(row).chunks_exact_mut(V::LANES) {
            V::transpose(square);
        }
    }
}

kernel! {
    fn spectrum<V>(plan: &Automorphism, values: &[u64], start: usize, out: &mut [f64]) {
        let sources = plan.sources[start / V::LANES..].chunks_exact(V::LANES);
        for (sources, square) in sources.zip(vectors_mut::<V>(out).chunks_exact_mut(V::LANES)) {
            let mut x = [V::zeroed(); 8];
            for i in 0..V::LANES {
                x[i] = plan.moved(values, sources[i]);
            }
            V::transpose(&mut x);
            square.copy_from_slice(&x[..V::LANES]);
        }
    }
}
