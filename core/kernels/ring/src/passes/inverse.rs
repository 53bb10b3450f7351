//! The inverse transform: a pass within each square of vectors, and then passes of two stages.

use ciphermill_runtime::simd::{Pack, Register, Vector, vectors, vectors_mut};

use super::{LEAF, Plan, fits_pairs};
use crate::arithmetic::Prepared;
use crate::butterfly::{Butterflies, Method};

/// The length, in vectors, of the longest blocks that take two stages. A row of twice that has
/// an odd number of stages.
#[inline(always)]
fn top_block(vectors: usize) -> usize {
    1 << (vectors.ilog2() & !1)
}

#[inline(always)]
pub(crate) fn inverse<V: Register, M: Method>(plan: Plan, row: &mut [f64]) {
    let row = vectors_mut::<V>(row);
    let (top, leaf) = (top_block(row.len()), row.len().min(LEAF / V::LANES));
    for end in (leaf..=row.len()).step_by(leaf) {
        pass_within_vectors::<V, M>(plan, &mut row[end - leaf..end], end - leaf);
        for block in (1..=top.ilog2() / 2).map(|k| 1 << (2 * k)) {
            if end & (block - 1) == 0 {
                let start = end - block.max(leaf);
                pass::<V, M>(plan, &mut row[start..end], start, block);
            }
        }
    }
    if top < row.len() {
        on_block::<V, 2>(plan, 1, row, M::On::<V>::new(plan.prime));
    }
}

/// Two stages on each block of `block` vectors in `span`, which begins at vector `start` of a row.
#[inline(always)]
fn pass<V: Register, M: Method>(plan: Plan, span: &mut [V], start: usize, block: usize) {
    let blocks = (plan.tables[0].len() / V::LANES) >> block.ilog2();
    let (first, mirror) = (blocks + (start >> block.ilog2()), blocks - 1);
    macro_rules! on_blocks {
        ($V:ty, $len:expr) => {{
            let (p, span) = (M::On::<$V>::new(plan.prime), bytemuck::cast_slice_mut::<V, $V>(span));
            for (node, block) in (first..).zip(span.chunks_exact_mut($len)) {
                on_block::<$V, 4>(plan, node ^ mirror, block, p);
            }
        }};
    }
    // With the length known, the inner loop vanishes.
    match block {
        4 if const { fits_pairs::<V, M>(4) } => {
            on_pairs_of_blocks::<V, M>(plan, span, [first, mirror])
        }
        4 if const { !fits_pairs::<V, M>(4) } => on_blocks!(V, 4),
        _ if const { fits_pairs::<V, M>(4) } => on_blocks!(Pack<V, 2>, block / 2),
        _ => on_blocks!(V, block),
    }
}

#[inline(always)]
fn on_block<V: Vector, const R: usize>(
    plan: Plan,
    node: usize,
    block: &mut [V],
    p: impl Butterflies<V>,
) {
    let (w, stride) = (plan.twiddles::<V, R>(p, node), block.len() / R);
    for column in 0..stride {
        let mut x = [V::zeroed(); 8];
        for i in 0..R {
            // SAFETY: column < stride and i < R, so the index is below R·stride ≤ block.len().
            x[i] = unsafe { *block.get_unchecked(column + i * stride) };
        }
        p.stages::<R, true>(
            &mut x,
            #[inline(always)]
            |slot| w[slot],
        );
        for i in 0..R {
            // SAFETY: as above.
            unsafe { *block.get_unchecked_mut(column + i * stride) = x[i] };
        }
    }
}

/// Two stages on each block of four vectors in `span`, whose nodes run from `first`.
#[inline(always)]
fn on_pairs_of_blocks<V: Vector, M: Method>(
    plan: Plan,
    span: &mut [V],
    [first, mirror]: [usize; 2],
) {
    let p = M::On::<Pack<V, 2>>::new(plan.prime);
    for (node, pair) in (first..).step_by(2).zip(span.as_chunks_mut::<8>().0) {
        // The two nodes are neighbours, and so are their children. The mirror swaps them.
        let (even, order) = ((node ^ mirror) & !1, [1, 0]);
        let (mut x, mut w) = ([Pack([V::zeroed(); 2]); 8], [Prepared::zero(); 8]);
        let mut entries = [x; 2];
        for table in 0..2 {
            let parents = &plan.tables[table][even..][..2];
            let children = &plan.tables[table][2 * even..][..4];
            for k in 0..2 {
                entries[table][1].0[k] = V::splat(parents[order[k]]);
                entries[table][2].0[k] = V::splat(children[2 * order[k]]);
                entries[table][3].0[k] = V::splat(children[2 * order[k] + 1]);
            }
        }
        for i in 0..4 {
            (x[i], w[i]) = (Pack([pair[i], pair[4 + i]]), p.twiddle(entries[0][i], entries[1][i]));
        }
        p.stages::<4, false>(
            &mut x,
            #[inline(always)]
            |slot| w[slot],
        );
        for i in 0..4 {
            [pair[i], pair[4 + i]] = x[i].0;
        }
    }
}

/// The stages that pair values within a vector, on each square in `span`, which begins at `start`.
#[inline(always)]
fn pass_within_vectors<V: Register, M: Method>(plan: Plan, span: &mut [V], start: usize) {
    if const { V::LANES == 4 && !V::IS_PACKED && !M::IS_WIDE } {
        on_squares::<V, M, 2>(plan, span, start);
    } else {
        on_squares::<V, M, 1>(plan, span, start);
    }
}

#[inline(always)]
fn on_squares<V: Register, M: Method, const N: usize>(plan: Plan, span: &mut [V], start: usize) {
    let (lanes, p) = (V::LANES, M::On::<Pack<V, N>>::new(plan.prime));
    let whole = plan.tables[0].len() / lanes;
    let mirror = whole / lanes - 1;
    let tables = [vectors::<V>(&plan.tables[0][whole..]), vectors::<V>(&plan.tables[1][whole..])];
    let firsts = (start / lanes..).step_by(N);
    for (first, squares) in firsts.zip(span.chunks_exact_mut(N * lanes)) {
        let (mut x, mut entries) = ([Pack([V::zeroed(); N]); 8], [[Pack([V::zeroed(); N]); 8]; 2]);
        for k in 0..N {
            for table in 0..2 {
                let group = &tables[table][((first + k) ^ mirror) * (lanes - 1)..][..lanes - 1];
                for slot in 1..lanes {
                    entries[table][slot].0[k] = group[slot - 1].reverse();
                }
            }
            for i in 0..lanes {
                x[i].0[k] = squares[k * lanes + i];
            }
        }
        let mut w = [Prepared::zero(); 8];
        for slot in 1..lanes {
            w[slot] = p.twiddle(entries[0][slot], entries[1][slot]);
        }
        match const { V::LANES } {
            4 => p.stages::<4, false>(
                &mut x,
                #[inline(always)]
                |slot| w[slot],
            ),
            _ => p.stages::<8, false>(
                &mut x,
                #[inline(always)]
                |slot| w[slot],
            ),
        }
        for k in 0..N {
            let mut square = [V::zeroed(); 8];
            for i in 0..lanes {
                square[i] = x[i].0[k];
            }
            V::transpose(&mut square);
            squares[k * lanes..][..lanes].copy_from_slice(&square[..lanes]);
        }
    }
}
