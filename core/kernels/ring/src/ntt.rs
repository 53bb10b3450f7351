//! The negacyclic transform modulo a prime of either width.
//!
//! Passes of two stages run depth first, so that most work on a block in the first-level
//! cache. The last stages pair values within a vector: they transpose each square of vectors, and
//! leave it so. The *spectrum's order* is therefore SEAL's with each such square transposed.

use ciphermill_runtime::simd::{Pack, Register, vectors, vectors_mut};

use crate::arithmetic::{Arithmetic, Prepared, Width};
use crate::butterfly::{Butterflies, forward_lazy, inverse_lazy};
use crate::path::kernel;
use crate::prime::shoup_quotient;
use crate::{Path, Prime, Result, Rows, pointwise};

/// A block of this many values takes all its remaining passes before the next block starts.
pub const LEAF: usize = 2048;

pub struct Transform {
    path: Path,
    prime: Prime,
    len: usize,
    /// ψ^rev(i) is the twiddle of node i in a heap of blocks. The first len/lanes stand in that
    /// order; the rest are grouped by the square that uses them, with its vectors across the lanes.
    /// A wide prime has a second row, of the twiddles' Shoup quotients.
    twiddles: Rows<f64>,
}

impl Transform {
    /// `root` is ψ, a primitive root of unity of order 2·`len`.
    pub fn new(path: Path, prime: Prime, len: usize, root: u64) -> Result<Self> {
        Self::in_rows(Rows::new(table_rows(prime), len)?, path, prime, root)
    }

    /// The same in scratch memory, for one operation.
    pub(crate) fn temporary(path: Path, prime: Prime, len: usize, root: u64) -> Result<Self> {
        Self::in_rows(Rows::scratch(table_rows(prime), len)?, path, prime, root)
    }

    fn in_rows(mut twiddles: Rows<f64>, path: Path, prime: Prime, root: u64) -> Result<Self> {
        let (len, lanes) = (twiddles[0].len(), path.lanes());
        assert!(len.is_power_of_two() && len >= lanes * lanes);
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
        if !prime.is_narrow() {
            for i in 0..len {
                let quotient = shoup_quotient(twiddles[0][i].to_bits(), prime.value());
                twiddles[1][i] = f64::from_bits(quotient);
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

    /// From coefficients within 2^50 of zero, or below 2^63 if the prime is wide, to the reduced
    /// spectrum.
    pub fn forward(&self, row: &mut [f64]) {
        self.run_forward(Stages::All, None, row);
    }

    /// The reduced spectrum of `words`, which are below `source`, padded with zeros.
    pub fn forward_words(&self, words: &[u64], source: Prime, row: &mut [f64]) {
        self.run_forward(Stages::All, self.ready_words(words, source, row), row);
    }

    /// `forward`, less the stages that [`Self::finish_leaf`] does.
    pub fn begin(&self, row: &mut [f64]) {
        self.run_forward(Stages::AboveLeaves, None, row);
    }

    /// `forward_words`, likewise.
    pub fn begin_words(&self, words: &[u64], source: Prime, row: &mut [f64]) {
        self.run_forward(Stages::AboveLeaves, self.ready_words(words, source, row), row);
    }

    /// Finishes the [`LEAF`] columns from `start` of a row that was begun. That works in the cache,
    /// so meanwhile it can fetch as many values from each of two places `ahead`.
    pub fn finish_leaf(&self, start: usize, leaf: &mut [f64], ahead: Option<[&[f64]; 2]>) {
        assert!(leaf.len() == LEAF.min(self.len) && start.is_multiple_of(LEAF));
        let ahead = ahead.unwrap_or([leaf; 2]).map(<[f64]>::as_ptr);
        let stages = Stages::Leaf { start, ahead };
        forward(self.path, self.prime, self, stages, None, leaf);
    }

    fn run_forward(&self, stages: Stages, words: Option<&[u64]>, row: &mut [f64]) {
        assert_eq!(row.len(), self.len);
        forward(self.path, self.prime, self, stages, words, row);
    }

    /// The words, if the first pass can read them as they are. Otherwise lifts them into the row.
    fn ready_words<'a>(
        &self,
        words: &'a [u64],
        source: Prime,
        row: &mut [f64],
    ) -> Option<&'a [u64]> {
        if words.len() == self.len && (source.is_narrow() || !self.prime.is_narrow()) {
            return Some(words);
        }
        pointwise::lift(self.path, self.prime, words, source, row);
        None
    }

    /// From a spectrum within p of zero to `len` times its coefficients, within 2^50. With a wide
    /// prime, both are below 4p.
    pub fn inverse_lazy(&self, row: &mut [f64]) {
        assert_eq!(row.len(), self.len);
        inverse(self.path, self.prime, self, row);
    }

    /// The reduced spectrum of `factor` times the polynomial whose NTT form in SEAL is `words`.
    pub fn import(&self, words: &[u64], factor: u64, row: &mut [f64]) {
        assert!(words.len() == self.len && row.len() == self.len);
        import(self.path, self.prime, words, factor, row);
    }

    /// Sets `out` to `factor` times the sum, as words in SEAL's NTT form.
    pub fn export(&self, sum: MixedSum, factor: u64, out: &mut [u64]) {
        assert_eq!(out.len(), self.len);
        export(self.path, self.prime, sum, factor, out);
    }

    /// The twiddles, and their quotients if the prime is wide.
    #[inline(always)]
    fn tables(&self) -> Tables<'_> {
        [&self.twiddles[0], &self.twiddles[table_rows(self.prime) - 1]]
    }
}

/// `words` + `plus` − `minus`, where what is missing counts as zero.
#[derive(Clone, Copy)]
pub struct MixedSum<'a> {
    /// In SEAL's NTT form, below p.
    pub words: Option<&'a [u64]>,
    /// A reduced spectrum, as is `minus`.
    pub plus: Option<&'a [f64]>,
    pub minus: Option<&'a [f64]>,
}

impl<'a> MixedSum<'a> {
    pub fn of(spectrum: &'a [f64]) -> Self {
        Self { words: None, plus: Some(spectrum), minus: None }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Stages {
    All,
    AboveLeaves,
    Leaf { start: usize, ahead: [*const f64; 2] },
}

/// Two places to fetch from, and the values that each moves on for every four butterflies.
#[derive(Clone, Copy)]
struct Ahead([*const f64; 2], usize);

type Tables<'a> = [&'a [f64]; 2];

fn table_rows(prime: Prime) -> usize {
    if prime.is_narrow() { 1 } else { 2 }
}

/// ψ^rev(i) for each i below `len`, reduced.
fn heap_of_powers(path: Path, prime: Prime, len: usize, root: u64) -> Result<Rows<f64>> {
    let mut rows = Rows::scratch(1, len)?;
    let heap = &mut rows[0];
    let first: [_; Path::MIN_LEN] = std::array::from_fn(|i| {
        prime.pow(root, (i.reverse_bits() >> (usize::BITS - len.ilog2())) as u64)
    });
    pointwise::lift(path, prime, &first, prime, &mut heap[..first.len()]);
    pointwise::scale(path, prime, 1, &mut heap[..first.len()]);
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
    /// With `words`, the first pass reads those and not the row.
    fn forward<V, W>(
        prime: Prime,
        plan: &Transform,
        stages: Stages,
        words: Option<&[u64]>,
        row: &mut [f64],
    ) {
        let (row, p) = (vectors_mut::<V>(row), W::Modulus::<V>::new(prime));
        let (heap, whole) = (plan.tables(), plan.len / V::LANES);
        let (top, leaf) = (top_block(whole), whole.min(LEAF / V::LANES));
        let (mut offset, mut ahead) = (0, Ahead([row.as_ptr().cast(); 2], 0));
        match (stages, top < whole, words) {
            // A leaf's four passes have four butterflies for each of its vectors.
            (Stages::Leaf { start, ahead: places }, ..) => {
                (offset, ahead) = (start / V::LANES, Ahead(places, V::LANES));
            }
            (_, true, None) => pass_on_block::<V, true, 2>(heap, 1, None, row, false, None, p),
            (_, true, _) => pass_on_block::<V, true, 2>(heap, 1, words, row, false, None, p),
            (_, false, None) => pass_on_block::<V, true, 4>(heap, 1, None, row, false, None, p),
            (_, false, _) => pass_on_block::<V, true, 4>(heap, 1, words, row, false, None, p),
        }
        let does_leaves = stages != Stages::AboveLeaves;
        for start in (0..row.len()).step_by(leaf) {
            // For a narrow prime, in units of 2^49, the bound grows from 2 by way of 2.7, 4.1 and
            // 5.6. Every third pass then brings it down to 2.5. So the last three stages multiply
            // less than 7.5.
            for (index, block) in (1..=top.ilog2() / 2).rev().map(|k| 1 << (2 * k)).enumerate() {
                let is_due = match block > leaf {
                    true => block <= row.len() && start & (block - 1) == 0,
                    false => does_leaves,
                };
                if is_due && block < whole {
                    let span = &mut row[start..][..block.max(leaf)];
                    let reduces = !W::Modulus::<V>::IS_WIDE && index % 3 == 2;
                    let place = [whole, offset + start];
                    pass::<V, true>(heap, span, place, block, reduces, &mut ahead, p);
                }
            }
            if does_leaves {
                pass_within_vectors::<V, W, true>(plan, &mut row[start..][..leaf], offset + start);
            }
        }
    }
}

kernel! {
    fn inverse<V, W>(prime: Prime, plan: &Transform, row: &mut [f64]) {
        let (row, p) = (vectors_mut::<V>(row), W::Modulus::<V>::new(prime));
        let (heap, top) = (plan.tables(), top_block(row.len()));
        let (leaf, unused) = (row.len().min(LEAF / V::LANES), &mut Ahead([std::ptr::null(); 2], 0));
        for end in (leaf..=row.len()).step_by(leaf) {
            pass_within_vectors::<V, W, false>(plan, &mut row[end - leaf..end], end - leaf);
            for block in (1..=top.ilog2() / 2).map(|k| 1 << (2 * k)) {
                if end & (block - 1) == 0 {
                    let place = [row.len(), end - block.max(leaf)];
                    pass::<V, false>(heap, &mut row[place[1]..end], place, block, false, unused, p);
                }
            }
        }
        if top < row.len() {
            pass_on_block::<V, false, 2>(heap, 1, None, row, false, None, p);
        }
    }
}

kernel! {
    fn import<V, W>(prime: Prime, words: &[u64], factor: u64, row: &mut [f64]) {
        let (p, lanes) = (W::Modulus::<V>::new(prime), V::LANES);
        let prepared = p.constant(prime, factor);
        let squares = vectors_mut::<V>(row).chunks_exact_mut(lanes);
        for (square, words) in squares.zip(words.chunks_exact(lanes * lanes)) {
            let mut x = [V::zeroed(); 8];
            for i in 0..lanes {
                x[i] = p.import(V::load_bits(&words[i * lanes..]));
                x[i] = p.reduce(if factor == 1 { x[i] } else { p.times_lazy(x[i], prepared) });
            }
            V::transpose(&mut x);
            square.copy_from_slice(&x[..lanes]);
        }
    }
}

kernel! {
    fn export<V, W>(prime: Prime, sum: MixedSum, factor: u64, out: &mut [u64]) {
        let (p, lanes) = (W::Modulus::<V>::new(prime), V::LANES);
        let prepared = p.constant(prime, factor);
        for (index, out) in out.chunks_exact_mut(lanes * lanes).enumerate() {
            let (mut x, square) = ([V::zeroed(); 8], index * out.len()..(index + 1) * out.len());
            if let Some(plus) = sum.plus {
                x[..lanes].copy_from_slice(vectors(&plus[square.clone()]));
            }
            if let Some(minus) = sum.minus {
                let minus = vectors::<V>(&minus[square.clone()]);
                for i in 0..lanes {
                    x[i] = p.sub_lazy(x[i], minus[i]);
                }
            }
            V::transpose(&mut x);
            if let Some(words) = sum.words {
                let words = &words[square];
                for i in 0..lanes {
                    x[i] = p.add_lazy(x[i], p.import(V::load_bits(&words[i * lanes..])));
                }
            }
            for i in 0..lanes {
                let x = if factor == 1 { x[i] } else { p.times_lazy(x[i], prepared) };
                p.export(p.reduce(x)).store_bits(&mut out[i * lanes..]);
            }
        }
    }
}

/// Two stages on each block of `block` vectors in `span`, which begins at `start` in a
/// row of `whole` vectors.
#[inline(always)]
fn pass<V: Register, const FORWARD: bool>(
    heap: Tables,
    span: &mut [V],
    [whole, start]: [usize; 2],
    block: usize,
    reduces: bool,
    ahead: &mut Ahead,
    p: impl Butterflies<V>,
) {
    let blocks = whole >> block.ilog2();
    let first = blocks + (start >> block.ilog2());
    let mirror = if FORWARD { 0 } else { blocks - 1 };
    if block == 4 {
        // The same as below, but with the length known the inner loop vanishes.
        for (node, block) in (first..).zip(span.chunks_exact_mut(4)) {
            pass_on_block::<V, FORWARD, 4>(
                heap,
                node ^ mirror,
                None,
                block,
                reduces,
                Some(ahead),
                p,
            );
        }
    } else {
        for (node, block) in (first..).zip(span.chunks_exact_mut(block)) {
            pass_on_block::<V, FORWARD, 4>(
                heap,
                node ^ mirror,
                None,
                block,
                reduces,
                Some(ahead),
                p,
            );
        }
    }
}

#[inline(always)]
fn pass_on_block<V: Register, const FORWARD: bool, const R: usize>(
    heap: Tables,
    node: usize,
    words: Option<&[u64]>,
    block: &mut [V],
    reduces: bool,
    mut ahead: Option<&mut Ahead>,
    p: impl Butterflies<V>,
) {
    let mut w = [Prepared::zero(); 8];
    for slot in (1..R).rev() {
        w[slot] = p.twiddle(heap, descendant(node, slot));
    }
    let stride = block.len() / R;
    assert!(words.is_none_or(|words| words.len() == block.len() * V::LANES));
    for column in 0..stride {
        let mut x = [V::zeroed(); 8];
        for (i, x) in x[..R].iter_mut().enumerate() {
            let at = column + i * stride;
            // SAFETY: column < stride and i < R, so `at` is below R·stride ≤ block.len(), and
            // `words` holds as many vectors as the block.
            *x = unsafe {
                match words {
                    Some(words) => p.import(words.as_ptr().cast::<V>().add(at).read_unaligned()),
                    None => *block.get_unchecked(at),
                }
            };
        }
        if FORWARD {
            if let Some(Ahead(places, step)) = &mut ahead {
                for place in places {
                    V::prefetch_far(*place);
                    *place = place.wrapping_add(*step);
                }
            }
            if reduces {
                x[0] = p.reduce(x[0]);
            }
            forward_lazy::<V, R, true>(&mut x, &w, p);
        } else {
            inverse_lazy::<V, R, true, _>(&mut x, &w, p);
        }
        for (i, x) in x[..R].iter().enumerate() {
            // SAFETY: as above.
            unsafe { *block.get_unchecked_mut(column + i * stride) = *x };
        }
    }
}

/// The stages that pair values within a vector, on each square in `span`, which begins at `start`.
#[inline(always)]
fn pass_within_vectors<V: Register, W: Width, const FORWARD: bool>(
    plan: &Transform,
    span: &mut [V],
    start: usize,
) {
    // The chains are long, so squares go in pairs wherever the registers hold two.
    if V::LANES == 4 && !V::IS_PACKED && !W::Modulus::<V>::IS_WIDE {
        on_squares::<V, W, FORWARD, 2>(plan, span, start);
    } else {
        on_squares::<V, W, FORWARD, 1>(plan, span, start);
    }
}

#[inline(always)]
fn on_squares<V: Register, W: Width, const FORWARD: bool, const N: usize>(
    plan: &Transform,
    span: &mut [V],
    start: usize,
) {
    let (lanes, p) = (V::LANES, W::Modulus::<Pack<V, N>>::new(plan.prime));
    let whole = plan.len / lanes;
    let mirror = if FORWARD { 0 } else { whole / lanes - 1 };
    let values = vectors::<V>(&plan.tables()[0][whole..]);
    let quotients = vectors::<V>(&plan.tables()[1][whole..]);
    let firsts = (start / lanes..).step_by(N);
    for (first, squares) in firsts.zip(span.chunks_exact_mut(N * lanes)) {
        let (mut x, mut w) = ([Pack([V::zeroed(); N]); 8], [Prepared::<Pack<V, N>>::zero(); 8]);
        for k in 0..N {
            let at = ((first + k) ^ mirror) * (lanes - 1);
            let values = &values[at..][..lanes - 1];
            let quotients =
                if W::Modulus::<V>::IS_WIDE { &quotients[at..][..lanes - 1] } else { values };
            for slot in 1..lanes {
                let (value, over_p) = (values[slot - 1], quotients[slot - 1]);
                w[slot].value.0[k] = if FORWARD { value } else { value.reverse() };
                w[slot].over_p.0[k] = if FORWARD { over_p } else { over_p.reverse() };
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
            (true, 4) => forward_lazy::<_, 4, false>(&mut x, &w, p),
            (true, _) => forward_lazy::<_, 8, false>(&mut x, &w, p),
            (false, 4) => inverse_lazy::<_, 4, false, _>(&mut x, &w, p),
            (false, _) => inverse_lazy::<_, 8, false, _>(&mut x, &w, p),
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
