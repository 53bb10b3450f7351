//! The negacyclic transform modulo a narrow prime, in doubles.
//!
//! Passes of two or three stages run depth first, so that most work on a block in the first-level
//! cache. The last stages pair values within a vector: they transpose each square of vectors, and
//! leave it so. The *spectrum's order* is therefore SEAL's with each such square transposed.

use crate::butterfly::{forward_lazy, inverse_lazy};
use crate::modular::Modulus;
use crate::simd::{Shuffle, kernel, vectors, vectors_mut};
use crate::{Path, Prime, Result, Rows, pointwise};

/// A block of this many values takes all its remaining passes before the next block starts.
const LEAF: usize = 2048;

pub struct Transform {
    path: Path,
    prime: Prime,
    len: usize,
    /// ψ^rev(i) is the twiddle of node i in a heap of blocks. The first len/lanes stand in that
    /// order; the rest are grouped by the square that uses them, with its vectors across the lanes.
    twiddles: Rows<f64>,
    /// The radix and the block length, in vectors, of each pass between vectors.
    passes: Vec<(usize, usize)>,
}

impl Transform {
    /// `root` is ψ, a primitive root of unity of order 2·`len`.
    pub fn new(path: Path, prime: Prime, len: usize, root: u64) -> Result<Self> {
        Self::in_rows(Rows::new(1, len)?, path, prime, root)
    }

    /// The same in scratch memory, for one operation.
    pub(crate) fn temporary(path: Path, prime: Prime, len: usize, root: u64) -> Result<Self> {
        Self::in_rows(Rows::scratch(1, len)?, path, prime, root)
    }

    fn in_rows(mut twiddles: Rows<f64>, path: Path, prime: Prime, root: u64) -> Result<Self> {
        let (len, lanes) = (twiddles[0].len(), path.lanes());
        assert!(prime.is_narrow() && len.is_power_of_two() && len >= lanes * lanes);
        let heap = heap_of_powers(path, prime, len, root)?;
        let (heap, (head, tail)) = (&heap[0], twiddles[0].split_at_mut(len / lanes));
        head.copy_from_slice(&heap[..len / lanes]);
        for (square, group) in tail.chunks_exact_mut((lanes - 1) * lanes).enumerate() {
            for (slot, vector) in (1..).zip(group.chunks_exact_mut(lanes)) {
                for (node, twiddle) in (len / lanes + square * lanes..).zip(vector) {
                    *twiddle = heap[descendant(node, slot)];
                }
            }
        }
        let mut passes = Vec::new();
        let mut block = len / lanes;
        while block > 1 {
            let radix = if block.ilog2().is_multiple_of(3) { 8 } else { 4 };
            passes.push((radix, block));
            block /= radix;
        }
        Ok(Self { path, prime, len, twiddles, passes })
    }

    pub fn prime(&self) -> Prime {
        self.prime
    }

    pub fn bytes(&self) -> usize {
        self.twiddles.bytes()
    }

    /// From coefficients within 2^51 of zero to the reduced spectrum.
    pub fn forward(&self, row: &mut [f64]) {
        assert_eq!(row.len(), self.len);
        forward(self.path, self, row);
    }

    /// From a spectrum to `len` times its coefficients, both within p of zero.
    pub fn inverse_lazy(&self, row: &mut [f64]) {
        assert_eq!(row.len(), self.len);
        inverse(self.path, self, row);
    }

    /// The reduced spectrum of `factor` times the polynomial whose NTT form in SEAL is `words`.
    pub fn import(&self, words: &[u64], factor: u64, row: &mut [f64]) {
        pointwise::lift(self.path, self.prime, words, self.prime, row);
        pointwise::scale(self.path, self.prime, factor, row);
        transpose_squares(self.path, row);
    }
}

/// ψ^rev(i) for each i below `len`, centred.
fn heap_of_powers(path: Path, prime: Prime, len: usize, root: u64) -> Result<Rows<f64>> {
    let mut rows = Rows::scratch(1, len)?;
    let heap = &mut rows[0];
    for (i, power) in heap[..Path::MIN_LEN].iter_mut().enumerate() {
        let exponent = i.reverse_bits() >> (usize::BITS - len.ilog2());
        *power = prime.centre(prime.pow(root, exponent as u64)) as f64;
    }
    for level in Path::MIN_LEN.ilog2()..len.ilog2() {
        let known = 1 << level;
        heap.copy_within(..known, known);
        let step = prime.pow(root, (len / known / 2) as u64);
        pointwise::scale(path, prime, step, &mut heap[known..2 * known]);
    }
    Ok(rows)
}

/// The heap index of the node that is number `slot` in the heap under `node`.
#[inline(always)]
fn descendant(node: usize, slot: usize) -> usize {
    ((node - 1) << slot.ilog2()) + slot
}

kernel! {
    fn forward<V>(plan: &Transform, row: &mut [f64]) {
        let (row, p) = (vectors_mut::<V>(row), Modulus::new(plan.prime));
        let leaf = row.len().min(LEAF / V::LANES);
        for start in (0..row.len()).step_by(leaf) {
            for &(radix, block) in &plan.passes {
                if start & (block - 1) == 0 {
                    pass::<V, true>(plan, row, start..start + block.max(leaf), radix, block, p);
                }
            }
            pass_within_vectors::<V, true>(plan, row, start..start + leaf, p);
        }
    }
}

kernel! {
    fn inverse<V>(plan: &Transform, row: &mut [f64]) {
        let (row, p) = (vectors_mut::<V>(row), Modulus::new(plan.prime));
        let leaf = row.len().min(LEAF / V::LANES);
        for end in (leaf..=row.len()).step_by(leaf) {
            pass_within_vectors::<V, false>(plan, row, end - leaf..end, p);
            for &(radix, block) in plan.passes.iter().rev() {
                if end & (block - 1) == 0 {
                    pass::<V, false>(plan, row, end - block.max(leaf)..end, radix, block, p);
                }
            }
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

type Span = std::ops::Range<usize>;

/// One pass over each block of `block` vectors in `row[span]`.
#[inline(always)]
fn pass<V: Shuffle, const FORWARD: bool>(
    plan: &Transform,
    row: &mut [V],
    span: Span,
    radix: usize,
    block: usize,
    p: Modulus<V>,
) {
    let blocks = row.len() >> block.ilog2();
    let first = blocks + (span.start >> block.ilog2());
    let mirror = if FORWARD { 0 } else { blocks - 1 };
    let heap = &plan.twiddles[0];
    if radix == 4 {
        for (node, block) in (first..).zip(row[span].chunks_exact_mut(block)) {
            pass_on_block::<V, FORWARD, 4>(heap, node ^ mirror, block, p);
        }
    } else if block == 8 {
        // The same as below, but with the length known the inner loop vanishes.
        for (node, block) in (first..).zip(row[span].chunks_exact_mut(8)) {
            pass_on_block::<V, FORWARD, 8>(heap, node ^ mirror, block, p);
        }
    } else {
        for (node, block) in (first..).zip(row[span].chunks_exact_mut(block)) {
            pass_on_block::<V, FORWARD, 8>(heap, node ^ mirror, block, p);
        }
    }
}

#[inline(always)]
fn pass_on_block<V: Shuffle, const FORWARD: bool, const R: usize>(
    heap: &[f64],
    node: usize,
    block: &mut [V],
    p: Modulus<V>,
) {
    let mut w = [V::zeroed(); 8];
    for slot in (1..R).rev() {
        w[slot] = V::splat(heap[descendant(node, slot)]);
    }
    let stride = block.len() / R;
    for column in 0..stride {
        let mut x = [V::zeroed(); 8];
        for (i, x) in x[..R].iter_mut().enumerate() {
            // SAFETY: column < stride and i < R, so the index is below R·stride ≤ block.len().
            *x = unsafe { *block.get_unchecked(column + i * stride) };
        }
        if FORWARD {
            x[0] = p.reduce(x[0]);
            forward_lazy::<V, R>(&mut x, &w, p);
        } else {
            inverse_lazy::<V, R>(&mut x, &w, p);
        }
        for (i, x) in x[..R].iter().enumerate() {
            // SAFETY: as above.
            unsafe { *block.get_unchecked_mut(column + i * stride) = *x };
        }
    }
}

/// The stages that pair values within a vector, on each square in `row[span]`.
#[inline(always)]
fn pass_within_vectors<V: Shuffle, const FORWARD: bool>(
    plan: &Transform,
    row: &mut [V],
    span: Span,
    p: Modulus<V>,
) {
    let lanes = V::LANES;
    let mirror = if FORWARD { 0 } else { row.len() / lanes - 1 };
    let groups = vectors::<V>(&plan.twiddles[0][row.len()..]);
    for (index, square) in (span.start / lanes..).zip(row[span].chunks_exact_mut(lanes)) {
        let group = &groups[(index ^ mirror) * (lanes - 1)..][..lanes - 1];
        let (mut x, mut w) = ([V::zeroed(); 8], [V::zeroed(); 8]);
        for slot in 1..lanes {
            w[slot] = if FORWARD { group[slot - 1] } else { group[slot - 1].reverse() };
        }
        x[..lanes].copy_from_slice(square);
        if FORWARD {
            V::transpose(&mut x);
            if lanes == 4 {
                forward_lazy::<V, 4>(&mut x, &w, p);
            } else {
                forward_lazy::<V, 8>(&mut x, &w, p);
            }
            for x in &mut x[..lanes] {
                *x = p.reduce(*x);
            }
        } else {
            if lanes == 4 {
                inverse_lazy::<V, 4>(&mut x, &w, p);
            } else {
                inverse_lazy::<V, 8>(&mut x, &w, p);
            }
            V::transpose(&mut x);
        }
        square.copy_from_slice(&x[..lanes]);
    }
}
