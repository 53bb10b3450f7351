//! The forward transform: passes *above* the squares of vectors, and then one *within* each.
//!
//! The two take about as long, and callers may do other work between them.

use std::ops::Range;

use ciphermill_runtime::simd::{Pack, Register, Vector, vectors, vectors_mut};

use super::{LEAF, Plan, descendant, fits_pairs};
use crate::ahead::Places;
use crate::butterfly::{Butterflies, Form, Method, Recentre};

/// Where the first pass finds the coefficients.
#[derive(Clone, Copy)]
pub(crate) enum Input<'a> {
    Row,
    /// The row's lower half. The rest count as zeros, and are not read.
    Half,
    /// As many as the row is long.
    Words(&'a [u64], Form),
}

/// How many of the stages that are `left` above the squares the next pass takes. Three need the
/// registers of AVX-512, so elsewhere only the first pass has three, if their number is odd.
#[inline(always)]
fn next_stages<V: Vector>(left: u32) -> u32 {
    match left {
        0..=3 => left,
        4 => 2,
        _ if V::LANES == 8 || left % 2 == 1 => 3,
        _ => 2,
    }
}

#[inline(always)]
fn recentre(plan: &Plan, stages_before: u32) -> Recentre {
    match (plan.reduces, stages_before) {
        (false, _) => Recentre::None,
        (true, 3) => Recentre::AfterThree,
        (true, _) => Recentre::AfterTwo,
    }
}

/// Brings the leaves in `columns` down to their squares, once that has been done for all before
/// them. Meanwhile it fetches about as many values from each of the places `ahead`.
#[inline(always)]
pub(crate) fn above_squares<V: Register, M: Method>(
    plan: Plan,
    input: Input,
    row: &mut [f64],
    columns: Range<usize>,
    mut ahead: Places,
) {
    let (len, total) = (row.len(), (row.len() / (V::LANES * V::LANES)).ilog2());
    let (single, pair) = (M::On::<V>::new(plan.prime), M::On::<Pack<V, 2>>::new(plan.prime));
    for start in columns.step_by(LEAF) {
        let (mut done, mut before) = (0, 0);
        loop {
            let (block, stages) = (len >> done, next_stages::<V>(total - done));
            if start & (block - 1) == 0 {
                let columns = start..start + block.max(LEAF.min(len));
                let first = (1 << done) + (start >> block.ilog2());
                let pass = Pass { plan, first, block, recentre: recentre(&plan, before) };
                let (input, span) = ((done == 0).then_some(input), &mut row[columns]);
                macro_rules! run {
                    ($radix:literal) => {
                        if const { $radix > 1 && fits_pairs::<V, M>($radix) } {
                            pass.run::<Pack<V, 2>, $radix>(pair, input, span, &mut ahead)
                        } else {
                            pass.run::<V, $radix>(single, input, span, &mut ahead)
                        }
                    };
                }
                match stages {
                    0 => run!(1),
                    1 => run!(2),
                    2 => run!(4),
                    _ => run!(8),
                }
            }
            (done, before) = (done + stages, stages);
            if done == total {
                break;
            }
        }
    }
}

/// Some stages on blocks of `block` values, whose nodes run from `first`.
#[derive(Clone, Copy)]
struct Pass<'a> {
    plan: Plan<'a>,
    first: usize,
    block: usize,
    recentre: Recentre,
}

impl Pass<'_> {
    /// The first pass has the `input`, and a single block.
    #[inline(always)]
    fn run<V: Vector, const R: usize>(
        self,
        p: impl Butterflies<V>,
        input: Option<Input>,
        span: &mut [f64],
        ahead: &mut Places,
    ) {
        // Later passes get a loop of their own, with no choice of input in it.
        match input {
            None => self.on_blocks::<V, R>(p, None, span, ahead),
            _ => self.on_blocks::<V, R>(p, input, span, ahead),
        }
    }

    #[inline(always)]
    fn on_blocks<V: Vector, const R: usize>(
        self,
        p: impl Butterflies<V>,
        input: Option<Input>,
        span: &mut [f64],
        ahead: &mut Places,
    ) {
        let stride = self.block / V::LANES / R;
        let is_half = matches!(input, Some(Input::Half));
        for index in 0..span.len() >> self.block.ilog2() {
            let block = vectors_mut::<V>(&mut span[index * self.block..][..self.block]);
            let (w, to) = (self.plan.twiddles::<V, R>(p, self.first + index), block.as_mut_ptr());
            let (from, form) = match input {
                None => (to.cast_const(), None),
                Some(Input::Row | Input::Half) => (to.cast_const(), Some(Form::Values)),
                Some(Input::Words(words, form)) => {
                    (words[..self.block].as_ptr().cast(), Some(form))
                }
            };
            for column in 0..stride {
                let mut x = [V::zeroed(); 8];
                for i in 0..R {
                    if 2 * i == R && is_half {
                        break;
                    }
                    // SAFETY: column < stride and i < R, and both places hold R·stride vectors.
                    x[i] = unsafe { from.add(column + i * stride).read_unaligned() };
                }
                if let Some(form) = form {
                    p.enter::<R>(&mut x, form);
                }
                // An eighth of the values for each stage: a long transform has about eight here.
                ahead.fetch::<V>(R.ilog2() as usize * R * V::LANES);
                p.recentre::<R>(&mut x, self.recentre);
                p.stages::<R, true>(
                    &mut x,
                    #[inline(always)]
                    |slot| w[slot],
                );
                for i in 0..R {
                    // SAFETY: as above.
                    unsafe { to.add(column + i * stride).write(x[i]) };
                }
            }
        }
    }
}

/// The remaining stages on each of `tiles`, which are the columns from `start` of different rows.
/// Meanwhile it fetches as many values from each of the places `ahead`.
#[inline(always)]
pub(crate) fn within_squares<V: Register, M: Method>(
    plan: Plan,
    start: usize,
    tiles: &mut [&mut [f64]],
    ahead: Places,
) {
    let prime = plan.prime;
    if const { V::LANES == 8 && fits_pairs::<V, M>(8) } {
        on_squares::<V, 8, 2>(plan, M::On::new(prime), start, tiles, ahead);
    } else if const { V::LANES == 8 } {
        on_squares::<V, 8, 1>(plan, M::On::new(prime), start, tiles, ahead);
    } else if const { fits_pairs::<V, M>(4) } {
        on_squares::<V, 4, 2>(plan, M::On::new(prime), start, tiles, ahead);
    } else {
        on_squares::<V, 4, 1>(plan, M::On::new(prime), start, tiles, ahead);
    }
}

/// N squares of R vectors at a time. A lone square comes twice.
#[inline(always)]
fn on_squares<V: Register, const R: usize, const N: usize>(
    plan: Plan,
    p: impl Butterflies<Pack<V, N>>,
    start: usize,
    tiles: &mut [&mut [f64]],
    mut ahead: Places,
) {
    let (squares, mut before) = (plan.tables[0].len() / (R * R), 0);
    let mut left = squares.ilog2();
    while left > 0 {
        before = next_stages::<V>(left);
        left -= before;
    }
    let recentres = [recentre(&plan, before), recentre(&plan, R.ilog2())];
    let (first, count) = (start / (R * R), tiles[0].len() / (R * R));
    assert!(count == 1 || count.is_multiple_of(N));
    let second = usize::from(count > 1);
    let groups = plan
        .tables
        .map(|table| &vectors::<V>(table)[squares + first * (R - 1)..][..count * (R - 1)]);
    for tile in tiles {
        let tile = vectors_mut::<V>(&mut tile[..count * R * R]).as_chunks_mut::<R>().0;
        for index in (0..count).step_by(N) {
            let mut x = [Pack([V::zeroed(); N]); 8];
            let mut indices = [index; N];
            for k in 0..N {
                indices[k] += k * second;
                for i in 0..R {
                    x[i].0[k] = tile[indices[k]][i];
                }
            }
            ahead.fetch::<V>(4 * N * R * R);
            p.recentre::<R>(&mut x, recentres[0]);
            // Each twiddle is read where it is used, since the registers cannot hold them all.
            p.stages::<R, false>(
                &mut x,
                #[inline(always)]
                |slot| {
                    let mut entries = [Pack([V::zeroed(); N]); 2];
                    for k in 0..N {
                        let node = descendant(squares + first + indices[k], slot);
                        for table in 0..2 {
                            // SAFETY: the groups lie further on in the tables than any such node.
                            entries[table].0[k] =
                                V::splat(unsafe { *plan.tables[table].get_unchecked(node) });
                        }
                    }
                    p.twiddle(entries[0], entries[1])
                },
            );
            for k in 0..N {
                let mut square = [V::zeroed(); 8];
                for i in 0..R {
                    square[i] = x[i].0[k];
                }
                V::transpose(&mut square);
                for i in 0..R {
                    x[i].0[k] = square[i];
                }
            }
            ahead.fetch::<V>(4 * N * R * R);
            p.recentre::<R>(&mut x, recentres[1]);
            p.stages::<R, false>(
                &mut x,
                #[inline(always)]
                |slot| {
                    let mut entries = [Pack([V::zeroed(); N]); 2];
                    for k in 0..N {
                        for table in 0..2 {
                            // SAFETY: the square is one of `count`, and each has R − 1 vectors of twiddles.
                            entries[table].0[k] = unsafe {
                                *groups[table].get_unchecked(indices[k] * (R - 1) + slot - 1)
                            };
                        }
                    }
                    p.twiddle(entries[0], entries[1])
                },
            );
            for i in 0..R {
                let values = p.leave(x[i]);
                for k in 0..N {
                    tile[indices[k]][i] = values.0[k];
                }
            }
        }
    }
}
