//! Sums of products of long integers, by a transform in two dimensions.
//!
//! Digit j sits in row j / columns and column j % columns. A *strip* is one vector's worth of
//! columns, and a *band* one vector's worth of rows. Strips are transformed where they lie; bands
//! are gathered from them, so each step works in the cache and memory is crossed twice.

mod columns;
mod plan;
mod rows;

use std::marker::PhantomData;

use ciphermill_runtime::simd::Register;
use ciphermill_runtime::{Buffer, Control};
use plan::Plan;
pub(crate) use plan::Plans;
pub use plan::Shape;
use rows::Factor;

use crate::complex::Point;
use crate::{Error, Kernels, on_path};

/// Tasks of up to this many points run side by side. Longer ones share out their own steps.
const SIDE_BY_SIDE_POINTS: usize = 1 << 19;

/// A sum of products. `shape` comes from [`Shape::choose`] for their number and longest factors.
pub struct Task<'a> {
    pub shape: Shape,
    /// At least one.
    pub pairs: Vec<(&'a [u8], &'a [u8])>,
    /// Receives, in two's complement, a number congruent to the sum modulo 2^`shape.bits()` + 1.
    /// That is the sum itself if the shape was chosen with [`whole_bits`].
    pub out: &'a mut [u64],
}

/// The size at which nothing wraps around: each factor gains up to one digit when signed.
pub fn whole_bits(a_bits: usize, b_bits: usize) -> usize {
    a_bits + b_bits + plan::MAX_WIDTH
}

impl Kernels {
    /// Advances `control` by one a product.
    ///
    /// A second factor that is the same slice in every pair, as in Barrett's reduction of a
    /// batch, is transformed once.
    pub fn products(&self, tasks: Vec<Task>, control: &Control) -> Result<(), Error> {
        self.pool.install(|| on_path!(self, V => run_all::<V>(self, tasks, control)))
    }
}

fn run_all<V: Register>(
    kernels: &Kernels,
    tasks: Vec<Task>,
    control: &Control,
) -> Result<(), Error> {
    let on = |shape| Product::<V> {
        vector: PhantomData,
        kernels,
        shape,
        plan: kernels.plans.get(shape, V::LANES),
        control,
    };
    let common = common_factor(&tasks).map(|(shape, b)| on(shape).spectrum(b)).transpose()?;
    let run = |task: Task| on(task.shape).sum(&task.pairs, common.as_deref(), task.out);
    if tasks.iter().all(|task| task.shape.points() <= SIDE_BY_SIDE_POINTS) {
        kernels.pool.try_for_each(tasks, run)
    } else {
        tasks.into_iter().try_for_each(run)
    }
}

fn common_factor<'a>(tasks: &[Task<'a>]) -> Option<(Shape, &'a [u8])> {
    let mut seconds =
        tasks.iter().flat_map(|task| task.pairs.iter().map(|(_, b)| (task.shape, *b)));
    let first = seconds.next()?;
    let same = |(shape, b): (Shape, &[u8])| shape == first.0 && std::ptr::eq(b, first.1);
    (same(seconds.next()?) && seconds.all(same)).then_some(first)
}

struct Product<'a, V> {
    kernels: &'a Kernels,
    shape: Shape,
    plan: std::sync::Arc<Plan>,
    vector: PhantomData<V>,
    control: &'a Control,
}

impl<'a, V: Register> Product<'a, V> {
    /// The points from one strip to the next. The gap spreads a band over the sets of a cache.
    fn strip_stride(&self) -> usize {
        self.shape.rows + V::LANES
    }

    /// Room for a number, as strips or as bands.
    fn points(&self) -> Result<Buffer<Point<V>>, Error> {
        Buffer::scratch(self.shape.columns / V::LANES * self.strip_stride())
    }

    /// The whole transform of a number, as bands.
    fn spectrum(&self, number: &[u8]) -> Result<Buffer<Point<V>>, Error> {
        let mut bands = self.points()?;
        self.transform_rows(&self.strips_of(number)?, &mut bands)?;
        Ok(bands)
    }

    /// `common` is the spectrum of every second factor, if they are all the same.
    fn sum(
        &self,
        pairs: &[(&[u8], &[u8])],
        common: Option<&[Point<V>]>,
        out: &mut [u64],
    ) -> Result<(), Error> {
        let mut total = (pairs.len() > 1).then(|| self.points()).transpose()?;
        for (index, &(a, b)) in pairs.iter().enumerate() {
            let mut strips = self.strips_of(a)?;
            let (first, last) = (index == 0, index + 1 == pairs.len());
            {
                let second;
                let factor = match common {
                    Some(bands) => Factor::Bands(bands),
                    None if std::ptr::eq(a, b) => Factor::Same,
                    None => {
                        second = self.strips_of(b)?;
                        Factor::Strips(&second)
                    }
                };
                match total.as_deref_mut() {
                    Some(total) if !last => self.accumulate_rows(&strips, factor, first, total)?,
                    total => self.finish_rows(&mut strips, factor, total.as_deref())?,
                }
            }
            if last {
                self.words_of(&mut strips, out)?;
            }
            self.control.advance(1);
        }
        Ok(())
    }
}
