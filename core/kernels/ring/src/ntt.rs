//! The negacyclic transform modulo a narrow prime, in doubles.
//!
//! Passes of two stages run depth first, so that most work on a block in the first-level
//! cache. The last stages pair values within a vector: they transpose each square of vectors, and
//! leave it so. The *spectrum's order* is therefore SEAL's with each such square transposed.

use ciphermill_runtime::simd::{Pack, Register, vectors, vectors_mut};

use crate::butterfly::{forward_lazy, inverse_lazy};
use crate::modular::Modulus;
use crate::path::kernel;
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
        Ok(Self { path, prime, len, twiddles })
    }

    pub fn prime(&self) -> Prime {
        self.prime
    }

    pub fn bytes(&self) -> usize {
        self.twiddles.bytes()
    }

    /// From coefficients within 2^50 of zero to the reduced spectrum.
    pub fn forward(&self, row: &mut [f64]) {
        assert_eq!(row.len(), self.len);
        forward(self.path, self, row);
    }

    /// From a spectrum within p of zero to `len` times its coefficients, within 2^50.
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

/// The length, in vectors, of the longest blocks that take two stages. A row of twice that takes
/// one stage first.
#[inline(always)]
fn top_block(vectors: usize) -> usize {
    1 << (vectors.ilog2() & !1)
}

kernel! {
    fn forward<V>(plan: &Transform, row: &mut [f64]) {
        let (row, p) = (vectors_mut::<V>(row), Modulus::new(plan.prime));
        let (heap, top) = (&plan.twiddles[0], top_block(row.len()));
        if top < row.len() {
            pass_on_block::<V, true, 2>(heap, 1, row, false, p);
        }
        let leaf = row.len().min(LEAF / V::LANES);
        for start in (0..row.len()).step_by(leaf) {
            // In units of 2^49 the bound grows from 2 by way of 2.7, 4.1 and 5.6. Every third pass
            // then brings it down to 2.5. So the last three stages multiply less than 7.5.
            for (index, block) in (1..=top.ilog2() / 2).rev().map(|k| 1 << (2 * k)).enumerate() {
                if start & (block - 1) == 0 {
                    let span = start..start + block.max(leaf);
                    pass::<V, true>(heap, row, span, block, index % 3 == 2, p);
                }
            }
            pass_within_vectors::<V, true>(plan, row, start..start + leaf);
        }
    }
}

kernel! {
    fn inverse<V>(plan: &Transform, row: &mut [f64]) {
        let (row, p) = (vectors_mut::<V>(row), Modulus::new(plan.prime));
        let (heap, top) = (&plan.twiddles[0], top_block(row.len()));
        let leaf = row.len().min(LEAF / V::LANES);
        for end in (leaf..=row.len()).step_by(leaf) {
            pass_within_vectors::<V, false>(plan, row, end - leaf..end);
            for block in (1..=top.ilog2() / 2).map(|k| 1 << (2 * k)) {
                if end & (block - 1) == 0 {
                    pass::<V, false>(heap, row, end - block.max(leaf)..end, block, false, p);
                }
            }
        }
        if top < row.len() {
            pass_on_block::<V, false, 2>(heap, 1, row, false, p);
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

/// Two stages on each block of `block` vectors in `row[span]`.
#[inline(always)]
fn pass<V: Register, const FORWARD: bool>(
    heap: &[f64],
    row: &mut [V],
    span: Span,
    block: usize,
    reduces: bool,
    p: Modulus<V>,
) {
    let blocks = row.len() >> block.ilog2();
    let first = blocks + (span.start >> block.ilog2());
    let mirror = if FORWARD { 0 } else { blocks - 1 };
    if block == 4 {
        // The same as below, but with the length known the inner loop vanishes.
        for (node, block) in (first..).zip(row[span].chunks_exact_mut(4)) {
            pass_on_block::<V, FORWARD, 4>(heap, node ^ mirror, block, reduces, p);
        }
    } else {
        for (node, block) in (first..).zip(row[span].chunks_exact_mut(block)) {
            pass_on_block::<V, FORWARD, 4>(heap, node ^ mirror, block, reduces, p);
        }
    }
}

#[inline(always)]
fn pass_on_block<V: Register, const FORWARD: bool, const R: usize>(
    heap: &[f64],
    node: usize,
    block: &mut [V],
    reduces: bool,
    p: Modulus<V>,
) {
    let mut w = [p.prepare(V::zeroed()); 8];
    for slot in (1..R).rev() {
        w[slot] = p.prepare(V::splat(heap[descendant(node, slot)]));
    }
    let stride = block.len() / R;
    for column in 0..stride {
        let mut x = [V::zeroed(); 8];
        for (i, x) in x[..R].iter_mut().enumerate() {
            // SAFETY: column < stride and i < R, so the index is below R·stride ≤ block.len().
            *x = unsafe { *block.get_unchecked(column + i * stride) };
        }
        if FORWARD {
            if reduces {
                x[0] = p.reduce(x[0]);
            }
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
fn pass_within_vectors<V: Register, const FORWARD: bool>(
    plan: &Transform,
    row: &mut [V],
    span: Span,
) {
    // The chains are long, so squares go in pairs wherever the registers hold two.
    if V::LANES == 4 && !V::IS_PORTABLE {
        on_squares::<V, FORWARD, 2>(plan, row, span);
    } else {
        on_squares::<V, FORWARD, 1>(plan, row, span);
    }
}

#[inline(always)]
fn on_squares<V: Register, const FORWARD: bool, const N: usize>(
    plan: &Transform,
    row: &mut [V],
    span: Span,
) {
    let (lanes, p) = (V::LANES, Modulus::<Pack<V, N>>::new(plan.prime));
    let mirror = if FORWARD { 0 } else { row.len() / lanes - 1 };
    let groups = vectors::<V>(&plan.twiddles[0][row.len()..]);
    let firsts = (span.start / lanes..).step_by(N);
    for (first, squares) in firsts.zip(row[span].chunks_exact_mut(N * lanes)) {
        let (mut x, mut w) = ([Pack([V::zeroed(); N]); 8], [Pack([V::zeroed(); N]); 8]);
        for k in 0..N {
            let group = &groups[((first + k) ^ mirror) * (lanes - 1)..][..lanes - 1];
            for slot in 1..lanes {
                w[slot].0[k] = if FORWARD { group[slot - 1] } else { group[slot - 1].reverse() };
            }
            let mut square = [V::zeroed(); 8];
            square[..lanes].copy_from_slice(&squares[k * lanes..][..lanes]);
            if FORWARD {
                V::transpose(&mut square);
            }
            for i in 0..lanes {
                x[i].0[k] = square[i];
            }
        }
        match (FORWARD, lanes) {
            (true, 4) => forward_lazy::<_, 4>(&mut x, &w, p),
            (true, _) => forward_lazy::<_, 8>(&mut x, &w, p),
            (false, 4) => inverse_lazy::<_, 4>(&mut x, &w, p),
            (false, _) => inverse_lazy::<_, 8>(&mut x, &w, p),
        }
        if FORWARD {
            for x in &mut x[..lanes] {
                *x = p.reduce(*x);
            }
        }
        for k in 0..N {
            let mut square = [V::zeroed(); 8];
            for i in 0..lanes {
                square[i] = x[i].0[k];
            }
            if !FORWARD {
                V::transpose(&mut square);
            }
            squares[k * lanes..][..lanes].copy_from_slice(&square[..lanes]);
        }
    }
}
