//! Sums of products of long integers, by `ring`'s transform modulo a few primes.
//!
//! A number is a polynomial whose coefficients have 64 to 184 bits. Modulo each prime, the
//! factors' spectra are multiplied and summed, and only the total is transformed back. No step
//! rounds, so a sum may have any number of products.

mod plan;
mod recombine;
mod residues;

use ciphermill_ring::{LEAF, Modulus, Places, Prime, Rows, Transform};
use ciphermill_runtime::simd::{Register, vectors, vectors_mut};
use ciphermill_runtime::{Control, vectorized};
pub use plan::Shape;
pub(crate) use plan::Transforms;
use recombine::Recombiner;

use crate::{Error, Kernels, on_path};

/// Tasks of up to this length run side by side. Longer ones share out only their own steps.
const SIDE_BY_SIDE_LEN: usize = 1 << 16;

/// A number's transform modulo each prime, for products of one shape on the kernels that made it.
pub struct Spectra {
    pub shape: Shape,
    rows: Rows<f64>,
}

/// A product's second factor.
#[derive(Clone, Copy)]
pub enum Factor<'a> {
    Number(&'a [u8]),
    Kept(&'a Spectra),
}

/// A sum of products. `shape` was chosen for their number and their longest factors.
pub struct Task<'a> {
    pub shape: Shape,
    /// At least one.
    pub pairs: Vec<(&'a [u8], Factor<'a>)>,
    /// Receives, in two's complement, a number congruent to the sum modulo 2^`shape.bits()` + 1,
    /// which takes one word more than those bits. If the shape is [`Shape::whole`], it is the sum
    /// itself, and takes only its own words.
    pub out: &'a mut [u64],
}

impl Kernels {
    /// Advances `control` by one a product.
    ///
    /// A second factor that is the same slice in every pair, as in Barrett's reduction of a
    /// batch, is transformed once.
    pub fn products(&self, tasks: Vec<Task>, control: &Control) -> Result<(), Error> {
        self.pool.install(|| {
            let common = common_factor(&tasks).map(|(shape, b)| {
                self.fill_spectra(Rows::scratch(shape.primes, shape.len)?, shape, b, control)
            });
            let common = common.transpose()?;
            let run = |Task { shape, pairs, out }| {
                let shared = |(a, b)| (a, common.as_ref().map_or(b, Factor::Kept));
                let task = Task { shape, pairs: pairs.into_iter().map(shared).collect(), out };
                on_path!(self, V => self.sum::<V>(task, control))
            };
            if tasks.iter().all(|task| task.shape.len <= SIDE_BY_SIDE_LEN) {
                self.pool.try_for_each(tasks, run)
            } else {
                tasks.into_iter().try_for_each(run)
            }
        })
    }

    /// To keep. The number is no longer than a second factor that the shape was chosen for.
    pub fn spectra(
        &self,
        shape: Shape,
        number: &[u8],
        control: &Control,
    ) -> Result<Spectra, Error> {
        self.fill_spectra(Rows::new(shape.primes, shape.len)?, shape, number, control)
    }

    fn fill_spectra(
        &self,
        mut rows: Rows<f64>,
        shape: Shape,
        number: &[u8],
        control: &Control,
    ) -> Result<Spectra, Error> {
        let len =
            on_path!(self, V => residues::write::<V>(number, shape.width(), &mut rows, &self.pool));
        self.pool.try_for_each(rows.iter_mut().enumerate(), |(index, row)| {
            control.check()?;
            row[len..].fill(0.0);
            self.transforms.get(self.isa, shape.len, index).map(|plan| plan.forward(row))
        })?;
        Ok(Spectra { shape, rows })
    }

    fn sum<V: Register>(
        &self,
        Task { shape, pairs, out }: Task,
        control: &Control,
    ) -> Result<(), Error> {
        let rows = || Rows::scratch(shape.primes, shape.len);
        let write =
            |number, rows: &mut _| residues::write::<V>(number, shape.width(), rows, &self.pool);
        let mut totals = rows()?;
        for (term, &(a, b)) in pairs.iter().enumerate() {
            // The first product is made where it will stay. A square has no second factor.
            let mut own = (term > 0).then(rows).transpose()?;
            let (a_len, mut b_len) = (write(a, own.as_mut().unwrap_or(&mut totals)), 0);
            let (mut second, kept) = match b {
                Factor::Number(b) if std::ptr::eq(a, b) => (None, None),
                Factor::Number(b) => {
                    let mut second = rows()?;
                    b_len = write(b, &mut second);
                    (Some(second), None)
                }
                Factor::Kept(spectra) => (None, Some(spectra)),
            };
            assert!(kept.is_none_or(|kept| kept.shape == shape));
            let factors = each_row(&mut own).zip(each_row(&mut second));
            let primes = totals.iter_mut().zip(factors).enumerate();
            self.pool.try_for_each(primes, |(index, (total, (x, y)))| {
                control.check()?;
                let transform = self.transforms.get(self.isa, shape.len, index)?;
                let (x, sum) = match x {
                    Some(x) => (x, Some(&mut *total)),
                    None => (&mut *total, None),
                };
                let kept = kept.map(|kept| &kept.rows[index]);
                multiply_rows::<V>(&transform, (x, a_len), (y.map(|y| (y, b_len)), kept), sum);
                if term + 1 == pairs.len() {
                    transform.inverse_lazy(total);
                }
                Ok::<_, Error>(())
            })?;
            control.advance(1);
        }
        Recombiner::<V>::new(shape).run(&totals, out, (&self.pool, control))
    }
}

/// The rows if there are any, and then `None` for ever.
fn each_row(rows: &mut Option<Rows<f64>>) -> impl Iterator<Item = Option<&mut [f64]>> {
    rows.iter_mut().flat_map(Rows::iter_mut).map(Some).chain(std::iter::repeat_with(|| None))
}

fn common_factor<'a>(tasks: &[Task<'a>]) -> Option<(Shape, &'a [u8])> {
    let mut seconds =
        tasks.iter().flat_map(|task| task.pairs.iter().map(|(_, b)| (task.shape, *b)));
    let (shape, Factor::Number(first)) = seconds.next()? else { return None };
    let same =
        |other| matches!(other, (s, Factor::Number(b)) if s == shape && std::ptr::eq(b, first));
    (same(seconds.next()?) && seconds.all(same)).then_some((shape, first))
}

/// A row, and the length after which it counts as zeros.
type Written<'a> = (&'a mut [f64], usize);

/// Transforms `x`, and `y` if there is one, and then does [`multiply`] with that or what is `kept`.
/// It goes a leaf at a time, so that both factors use its twiddles while they are in the cache.
fn multiply_rows<V: Register>(
    transform: &Transform,
    (x, x_len): Written,
    (mut y, kept): (Option<Written>, Option<&[f64]>),
    mut total: Option<&mut [f64]>,
) {
    for start in (0..x.len()).step_by(LEAF) {
        let leaf = start..x.len().min(start + LEAF);
        let total = total.as_mut().map(|total| &mut total[leaf.clone()]);
        let kept = kept.map(|kept| &kept[leaf.clone()]);
        let wanted = kept.or(total.as_deref()).zip(total.as_deref().or(kept));
        let ahead = wanted.map(|(first, second)| Places::of(first.as_ptr(), second.as_ptr()));
        for (row, len) in y.iter_mut().map(|(y, len)| (&mut **y, *len)).chain([(&mut *x, x_len)]) {
            let is_half = 2 * len <= row.len();
            if start == 0 {
                let end = row.len() >> u32::from(is_half);
                row[len..end].fill(0.0);
            }
            // The first passes over a long row wait for memory, so they fetch nothing else.
            let (own, eighth) = (row[start..].as_ptr(), row.len() / 8);
            let is_long = eighth > LEAF && start.is_multiple_of(eighth);
            transform.begin_leaf(start, row, is_half, is_long.then(|| Places::of(own, own)));
            transform.finish(start, &mut [&mut row[leaf.clone()]], ahead);
        }
        let y = y.as_ref().map(|(y, _)| &y[leaf.clone()]).or(kept);
        vectorized!(V, multiply::<V>(transform.prime(), &mut x[leaf], y, total));
    }
}

/// Multiplies reduced `x` by reduced `y`, or by itself. The products are added to `total` if there
/// is one, and otherwise replace `x`. Either way the results are within p.
#[inline(always)]
fn multiply<V: Register>(
    prime: Prime,
    x: &mut [f64],
    y: Option<&[f64]>,
    total: Option<&mut [f64]>,
) {
    let (p, y, mut total) = (Modulus::<V>::new(prime), y.map(vectors), total.map(vectors_mut::<V>));
    for (at, x) in vectors_mut::<V>(x).iter_mut().enumerate() {
        let product = p.mul_lazy(*x, y.map_or(*x, |y| y[at]));
        match &mut total {
            Some(total) => total[at] = p.reduce(product + total[at]),
            None => *x = product,
        }
    }
}
