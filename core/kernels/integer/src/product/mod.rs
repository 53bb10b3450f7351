//! Products of two long integers, by a transform in two dimensions.
//!
//! Digit j sits in row j / columns and column j % columns. Points are stored by *panel* of 64
//! columns, then by *band* of one vector's worth of rows, then by column. Columns are transformed
//! a panel at a time and rows a band at a time, so each step works in the cache.

mod columns;
mod plan;

use ciphermill_runtime::Control;
pub(crate) use plan::Plans;
pub use plan::Shape;
use plan::{PANEL, Plan};

use crate::complex::{ComplexOps, Point};
use crate::memory::Scratch;
use crate::simd::{Simd, on_path, vectorized};
use crate::{Error, Kernels};

/// Products of up to this many points run side by side. Longer ones share out their own steps.
const SIDE_BY_SIDE_POINTS: usize = 1 << 19;

/// One product. `shape` comes from [`Shape::choose`] for these factors.
pub struct Task<'a> {
    pub shape: Shape,
    pub a: &'a [u8],
    pub b: &'a [u8],
    /// Receives, in two's complement, a number congruent to a·b modulo 2^`shape.bits()` + 1. That
    /// is a·b itself if the shape was chosen with [`whole_bits`].
    pub out: &'a mut [u64],
}

/// The size at which nothing wraps around: each factor gains up to one digit when signed.
pub fn whole_bits(a_bits: usize, b_bits: usize) -> usize {
    a_bits + b_bits + plan::MAX_WIDTH
}

impl Kernels {
    /// Advances `control` by one a product.
    pub fn products(&self, tasks: Vec<Task>, control: &Control) -> Result<(), Error> {
        let run = |task: Task| {
            on_path!(self.path, simd => multiply(simd, self, task, control))?;
            control.advance(1);
            Ok(())
        };
        if tasks.iter().all(|task| task.shape.points() <= SIDE_BY_SIDE_POINTS) {
            self.pool.try_for_each(tasks, run)
        } else {
            self.pool.install(|| tasks.into_iter().try_for_each(run))
        }
    }
}

fn multiply<S: Simd>(
    simd: S,
    kernels: &Kernels,
    task: Task,
    control: &Control,
) -> Result<(), Error> {
    let plan = kernels.plans.get(task.shape, S::LANES);
    let product = Product { simd, kernels, shape: task.shape, plan: &plan, control };
    let mut points = product.transform_columns(task.a)?;
    if std::ptr::eq(task.a, task.b) {
        product.multiply_rows(&mut points, None)?;
    } else {
        product.multiply_rows(&mut points, Some(&product.transform_columns(task.b)?))?;
    }
    let panels = points.chunks_exact_mut(product.panel_len());
    kernels.pool.try_for_each(panels, |panel| product.columns_backward(panel))?;
    product.join(&points, task.out);
    Ok(())
}

struct Product<'a, S> {
    simd: S,
    kernels: &'a Kernels,
    shape: Shape,
    plan: &'a Plan,
    control: &'a Control,
}

impl<'a, S: Simd> Product<'a, S> {
    fn bands(&self) -> usize {
        self.shape.rows / S::LANES
    }

    fn panel_len(&self) -> usize {
        self.bands() * PANEL
    }

    fn transform_columns(&self, number: &[u8]) -> Result<Scratch<'a, Point<S>>, Error> {
        let mut points = self.kernels.memory.take(self.shape.panels() * self.panel_len())?;
        let panels = points.chunks_exact_mut(self.panel_len()).enumerate();
        self.kernels
            .pool
            .try_for_each(panels, |(index, panel)| self.columns_forward(number, index, panel))?;
        Ok(points)
    }

    /// Multiplies each row of `a` by that of `b`, or by itself, as a polynomial.
    fn multiply_rows(&self, a: &mut [Point<S>], b: Option<&[Point<S>]>) -> Result<(), Error> {
        let simd = self.simd;
        let mut bands: Vec<Vec<&mut [Point<S>]>> = (0..self.bands()).map(|_| Vec::new()).collect();
        for (index, run) in a.chunks_exact_mut(PANEL).enumerate() {
            bands[index % self.bands()].push(run);
        }
        self.kernels.pool.try_for_each(bands.into_iter().enumerate(), |(band, mut runs)| {
            self.control.check()?;
            let mut scratch = self.kernels.memory.take::<Point<S>>(2 * self.shape.columns)?;
            let (x, y) = scratch.split_at_mut(self.shape.columns);
            self.transform_band(band, runs.iter().map(|run| &**run), x);
            match b {
                Some(b) => {
                    self.transform_band(band, b.chunks(PANEL).skip(band).step_by(self.bands()), y);
                }
                None => y.copy_from_slice(x),
            }
            vectorized!(simd, {
                for (x, y) in x.iter_mut().zip(&*y) {
                    *x = simd.c_mul(*x, *y);
                }
            });
            self.plan.across.backward(simd, x);
            for (panel, (run, x)) in runs.iter_mut().zip(x.chunks_exact(PANEL)).enumerate() {
                self.twist::<false>(band, panel, x, run);
            }
            Ok(())
        })
    }

    fn transform_band<'r>(
        &self,
        band: usize,
        runs: impl Iterator<Item = &'r [Point<S>]>,
        out: &mut [Point<S>],
    ) {
        for (panel, (run, out)) in runs.zip(out.chunks_exact_mut(PANEL)).enumerate() {
            self.twist::<true>(band, panel, run, out);
        }
        self.plan.across.forward(self.simd, out);
    }

    /// Applies or undoes the twist of one band within one panel.
    fn twist<const FORWARD: bool>(
        &self,
        band: usize,
        panel: usize,
        from: &[Point<S>],
        to: &mut [Point<S>],
    ) {
        let simd = self.simd;
        let (by_column, by_panel) = self.plan.twists(band, S::LANES);
        vectorized!(simd, {
            let coarse = load::<S>(&by_panel[2 * S::LANES * panel..]);
            for ((to, from), fine) in
                to.iter_mut().zip(from).zip(by_column.chunks_exact(2 * S::LANES))
            {
                let root = simd.c_mul(coarse, load::<S>(fine));
                *to = if FORWARD { simd.c_mul(*from, root) } else { simd.c_mul_conj(*from, root) };
            }
        });
    }

    /// Strings together the words that `columns_backward` left, and adds their carries.
    fn join(&self, points: &[Point<S>], out: &mut [u64]) {
        let Shape { rows, width, .. } = self.shape;
        let words: &[u64] = bytemuck::cast_slice(points);
        let point_words = 2 * S::LANES;
        let mut pieces = out.chunks_mut(width);
        let mut carry = 0i128;
        for row in 0..2 * rows {
            let (band, lane) = (row % rows / S::LANES, row / rows * S::LANES + row % S::LANES);
            for (panel, out) in words.chunks_exact(self.panel_len() * point_words).zip(&mut pieces)
            {
                let run = &panel[band * PANEL * point_words + lane..];
                for (index, out) in out.iter_mut().enumerate() {
                    carry += i128::from(run[index * point_words]);
                    *out = carry as u64;
                    carry >>= 64;
                }
                carry += i128::from(run[width * point_words] as i64);
            }
        }
        for out in pieces.flatten() {
            *out = carry as u64;
            carry >>= 64;
        }
    }
}

#[inline(always)]
fn load<S: Simd>(parts: &[f64]) -> Point<S> {
    bytemuck::pod_read_unaligned(bytemuck::cast_slice(&parts[..2 * S::LANES]))
}
