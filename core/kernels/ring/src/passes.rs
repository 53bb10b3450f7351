//! The order in which a transform's stages run over a row, for every [`Method`].
//!
//! Passes of two stages run depth first, so that most work on a block in the first-level cache.
//! A butterfly is a long chain of instructions, so vectors go in pairs wherever the registers hold
//! two.

use ciphermill_runtime::simd::{CACHE_LINE, Pack, Register, Vector, vectors, vectors_mut};

use crate::Prime;
use crate::arithmetic::Prepared;
use crate::butterfly::{Butterflies, Method};

/// A block of this many values takes all its remaining passes before the next block starts.
pub const LEAF: usize = 2048;

/// How many vectors ahead of their use the first pass asks for its rows.
const FIRST_PASS_AHEAD: usize = 2;

#[derive(Clone, Copy)]
pub(crate) struct Plan<'a> {
    pub prime: Prime,
    pub tables: [&'a [f64]; 2],
    pub reduces: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Stages {
    /// Meanwhile, it may fetch the row that comes next.
    All {
        next: Option<*const f64>,
    },
    AboveLeaves,
    Leaf {
        start: usize,
        ahead: Option<[*const f64; 2]>,
    },
}

/// Where a pass reads its values.
#[derive(Clone, Copy)]
enum Source<'a> {
    /// An earlier pass left them in the block.
    Passed,
    /// The forward transform's input is in the block.
    Input,
    Words(&'a [u64]),
}

/// Two places that a leaf's passes fetch from. Together they take a leaf's length from each: 5/32
/// in each of four passes, and 3/8 in the last, which is about their shares of the time.
type Ahead = [*const f64; 2];

/// The heap index of the node that is number `slot` in the heap under `node`.
#[inline(always)]
pub(crate) fn descendant(node: usize, slot: usize) -> usize {
    ((node - 1) << slot.ilog2()) + slot
}

/// The length, in vectors, of the longest blocks that take two stages. A row of twice that has
/// an odd number of stages.
#[inline(always)]
fn top_block(vectors: usize) -> usize {
    1 << (vectors.ilog2() & !1)
}

/// With `words`, the first pass reads those and not the row.
#[inline(always)]
pub(crate) fn forward<V: Register, M: Method>(
    plan: Plan,
    stages: Stages,
    words: Option<&[u64]>,
    row: &mut [f64],
) {
    let (row, whole) = (vectors_mut::<V>(row), plan.tables[0].len() / V::LANES);
    // The first pass waits for memory, so it takes the odd stage along with two more.
    let radix = if top_block(whole) < whole { 8 } else { 4 };
    let (top, leaf) = (whole / radix, whole.min(LEAF / V::LANES));
    let (mut offset, mut wanted, p) = (0, None, M::On::<V>::new(plan.prime));
    match (stages, radix == 8, words.map(Source::Words)) {
        (Stages::Leaf { start, ahead }, ..) => (offset, wanted) = (start / V::LANES, ahead),
        (_, true, None) => on_block::<V, 8>(plan, 1, Source::Input, row, None, p),
        (_, true, Some(words)) => on_block::<V, 8>(plan, 1, words, row, None, p),
        (_, false, None) => on_block::<V, 4>(plan, 1, Source::Input, row, None, p),
        (_, false, Some(words)) => on_block::<V, 4>(plan, 1, words, row, None, p),
    }
    let does_leaves = stages != Stages::AboveLeaves;
    for start in (0..row.len()).step_by(leaf) {
        // Unless the caller wants something else, the passes fetch the twiddles of the last one.
        let at = whole + (offset + start) * (V::LANES - 1);
        let mut ahead = wanted.unwrap_or([plan.tables[0][at..].as_ptr(), &plan.tables[1][at]]);
        if let Stages::All { next: Some(next) } = stages {
            ahead[0] = next.wrapping_add(start * V::LANES);
        }
        for block in (1..=top.ilog2() / 2).rev().map(|k| 1 << (2 * k)) {
            let is_due = match block > leaf {
                true => block <= row.len() && start & (block - 1) == 0,
                false => does_leaves,
            };
            if is_due {
                let span = &mut row[start..][..block.max(leaf)];
                pass::<V, M>(plan, span, offset + start, block, Some(&mut ahead));
            }
        }
        if does_leaves {
            pass_within_vectors::<V, M>(
                plan,
                &mut row[start..][..leaf],
                offset + start,
                Some(&mut ahead),
            );
        }
    }
}

#[inline(always)]
pub(crate) fn inverse<V: Register, M: Method>(plan: Plan, row: &mut [f64]) {
    let row = vectors_mut::<V>(row);
    let (top, leaf) = (top_block(row.len()), row.len().min(LEAF / V::LANES));
    for end in (leaf..=row.len()).step_by(leaf) {
        pass_within_vectors::<V, M>(plan, &mut row[end - leaf..end], end - leaf, None);
        for block in (1..=top.ilog2() / 2).map(|k| 1 << (2 * k)) {
            if end & (block - 1) == 0 {
                let start = end - block.max(leaf);
                pass::<V, M>(plan, &mut row[start..end], start, block, None);
            }
        }
    }
    if top < row.len() {
        on_block::<V, 2>(plan, 1, Source::Passed, row, None, M::On::<V>::new(plan.prime));
    }
}

/// Two stages on each block of `block` vectors in `span`, which begins at vector `start` of a row.
#[inline(always)]
fn pass<V: Register, M: Method>(
    plan: Plan,
    span: &mut [V],
    start: usize,
    block: usize,
    mut ahead: Option<&mut Ahead>,
) {
    let blocks = (plan.tables[0].len() / V::LANES) >> block.ilog2();
    let first = blocks + (start >> block.ilog2());
    let mirror = if M::FORWARD { 0 } else { blocks - 1 };
    macro_rules! on_blocks {
        ($V:ty, $len:expr) => {{
            let (p, span) = (M::On::<$V>::new(plan.prime), bytemuck::cast_slice_mut::<V, $V>(span));
            for (node, block) in (first..).zip(span.chunks_exact_mut($len)) {
                on_block::<$V, 4>(
                    plan,
                    node ^ mirror,
                    Source::Passed,
                    block,
                    ahead.as_deref_mut(),
                    p,
                );
            }
        }};
    }
    // With the length known, the inner loop vanishes.
    match (block, V::LANES) {
        (4, 8) => on_pairs_of_blocks::<V, M>(plan, span, [first, mirror], ahead),
        (4, _) => on_blocks!(V, 4),
        (_, 8) => on_blocks!(Pack<V, 2>, block / 2),
        _ => on_blocks!(V, block),
    }
}

#[inline(always)]
fn on_block<V: Vector, const R: usize>(
    plan: Plan,
    node: usize,
    source: Source,
    block: &mut [V],
    mut ahead: Option<&mut Ahead>,
    p: impl Butterflies<V>,
) {
    let mut w = [Prepared::zero(); 8];
    for slot in (1..R).rev() {
        let at = descendant(node, slot);
        w[slot] = p.twiddle(V::splat(plan.tables[0][at]), V::splat(plan.tables[1][at]));
    }
    let stride = block.len() / R;
    if let Source::Words(words) = source {
        assert!(words.len() == block.len() * V::LANES);
    }
    for column in 0..stride {
        let mut x = [V::zeroed(); 8];
        for (i, x) in x[..R].iter_mut().enumerate() {
            let at = column + i * stride;
            if !matches!(source, Source::Passed) {
                V::prefetch(block.as_ptr().wrapping_add(at + FIRST_PASS_AHEAD));
            }
            if let Source::Words(words) = source {
                V::prefetch(words.as_ptr().wrapping_add((at + FIRST_PASS_AHEAD) * V::LANES));
            }
            // SAFETY: column < stride and i < R, so `at` is below R·stride ≤ block.len(), and
            // `words` holds as many vectors as the block.
            *x = unsafe {
                match source {
                    Source::Passed => *block.get_unchecked(at),
                    Source::Input => p.enter(*block.get_unchecked(at), false),
                    Source::Words(words) => {
                        p.enter(words.as_ptr().cast::<V>().add(at).read_unaligned(), true)
                    }
                }
            };
        }
        fetch::<V>(&mut ahead, 5 * V::LANES);
        p.stages::<R, true>(&mut x, &w, plan.reduces);
        for (i, x) in x[..R].iter().enumerate() {
            // SAFETY: as above.
            unsafe { *block.get_unchecked_mut(column + i * stride) = *x };
        }
    }
}

/// Two stages on each block of four vectors in `span`, whose nodes run from `first`.
#[inline(always)]
fn on_pairs_of_blocks<V: Vector, M: Method>(
    plan: Plan,
    span: &mut [V],
    [first, mirror]: [usize; 2],
    mut ahead: Option<&mut Ahead>,
) {
    let p = M::On::<Pack<V, 2>>::new(plan.prime);
    for (node, pair) in (first..).step_by(2).zip(span.as_chunks_mut::<8>().0) {
        // The two nodes are neighbours, and so are their children. A mirror swaps them.
        let (even, order) = ((node ^ mirror) & !1, if M::FORWARD { [0, 1] } else { [1, 0] });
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
        fetch::<V>(&mut ahead, 10 * V::LANES);
        p.stages::<4, false>(&mut x, &w, plan.reduces);
        for i in 0..4 {
            [pair[i], pair[4 + i]] = x[i].0;
        }
    }
}

/// Asks for so many more bytes from each place.
#[inline(always)]
fn fetch<V: Vector>(ahead: &mut Option<&mut Ahead>, bytes: usize) {
    let Some(places) = ahead else { return };
    for place in places.iter_mut() {
        for line in 0..bytes.div_ceil(CACHE_LINE) {
            V::prefetch_far(place.wrapping_byte_add(line * CACHE_LINE));
        }
        *place = place.wrapping_byte_add(bytes);
    }
}

/// The stages that pair values within a vector, on each square in `span`, which begins at `start`.
#[inline(always)]
fn pass_within_vectors<V: Register, M: Method>(
    plan: Plan,
    span: &mut [V],
    start: usize,
    ahead: Option<&mut Ahead>,
) {
    if V::LANES == 4 && !V::IS_PACKED && !M::IS_WIDE {
        on_squares::<V, M, 2>(plan, span, start, ahead);
    } else {
        on_squares::<V, M, 1>(plan, span, start, ahead);
    }
}

#[inline(always)]
fn on_squares<V: Register, M: Method, const N: usize>(
    plan: Plan,
    span: &mut [V],
    start: usize,
    mut ahead: Option<&mut Ahead>,
) {
    let (lanes, p) = (V::LANES, M::On::<Pack<V, N>>::new(plan.prime));
    let whole = plan.tables[0].len() / lanes;
    let mirror = if M::FORWARD { 0 } else { whole / lanes - 1 };
    let tables = [vectors::<V>(&plan.tables[0][whole..]), vectors::<V>(&plan.tables[1][whole..])];
    let firsts = (start / lanes..).step_by(N);
    for (first, squares) in firsts.zip(span.chunks_exact_mut(N * lanes)) {
        let (mut x, mut entries) = ([Pack([V::zeroed(); N]); 8], [[Pack([V::zeroed(); N]); 8]; 2]);
        for k in 0..N {
            for table in 0..2 {
                let group = &tables[table][((first + k) ^ mirror) * (lanes - 1)..][..lanes - 1];
                for slot in 1..lanes {
                    let entry = group[slot - 1];
                    entries[table][slot].0[k] = if M::FORWARD { entry } else { entry.reverse() };
                }
            }
            let mut square = [V::zeroed(); 8];
            square[..lanes].copy_from_slice(&squares[k * lanes..][..lanes]);
            if M::FORWARD {
                V::transpose(&mut square);
            }
            for i in 0..lanes {
                x[i].0[k] = square[i];
            }
        }
        let mut w = [Prepared::zero(); 8];
        for slot in 1..lanes {
            w[slot] = p.twiddle(entries[0][slot], entries[1][slot]);
        }
        fetch::<V>(&mut ahead, 3 * N * lanes * lanes);
        match lanes {
            4 => p.stages::<4, false>(&mut x, &w, plan.reduces),
            _ => p.stages::<8, false>(&mut x, &w, plan.reduces),
        }
        for x in &mut x[..lanes] {
            *x = p.leave(*x);
        }
        for k in 0..N {
            let mut square = [V::zeroed(); 8];
            for i in 0..lanes {
                square[i] = x[i].0[k];
            }
            if !M::FORWARD {
                V::transpose(&mut square);
            }
            squares[k * lanes..][..lanes].copy_from_slice(&square[..lanes]);
        }
    }
}
