//! The size of a long product's transform, and its tables.

use std::sync::{Arc, Mutex};

use bytemuck::{Pod, Zeroable};
use ciphermill_runtime::lock;
use ciphermill_runtime::simd::{MAX_LANES, Register};

use super::whole_bits;
use crate::complex::Point;
use crate::fft::{self, Fft};
use crate::roots::Roots;
use crate::rounding;

/// Columns in a panel. So many digits fill whole words, whatever their width.
pub const PANEL: usize = 64;
/// Eight digits and the bit below them must lie within two words.
pub const MAX_WIDTH: usize = 15;
/// One division takes about twenty plans, most of them small.
const KEPT_PLANS: usize = 64;
const KEPT_BYTES: usize = 64 << 20;
/// Narrower digits never pay.
const MIN_WIDTH: usize = 8;

/// A transform of rows × columns points, on digits of `width` bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub rows: usize,
    pub columns: usize,
    pub width: usize,
}

impl Shape {
    /// The cheapest exact shape for a sum of `terms` products of factors of these lengths, whose
    /// [`Self::bits`] is at least `least_bits`. `None` if they are far beyond 2^29 bits.
    pub fn choose(a_bits: usize, b_bits: usize, least_bits: usize, terms: usize) -> Option<Self> {
        let least_bits = least_bits.max(a_bits.max(b_bits) + 1) as u64;
        let most_points = (least_bits / MIN_WIDTH as u64).max(1 << 11);
        let nearly_square = |rows: usize| {
            fft::sizes(6, 14)
                .filter(move |&columns| columns.is_multiple_of(PANEL))
                .filter(move |&columns| rows <= columns && columns <= (8 * rows).max(2 * PANEL))
                .map(move |columns| (rows, columns))
        };
        fft::sizes(4, 13)
            .filter(|rows| rows.is_multiple_of(MAX_LANES))
            .flat_map(nearly_square)
            .filter(|(rows, columns)| (rows * columns) as u64 <= most_points)
            .filter_map(|(rows, columns)| {
                let width = least_bits.div_ceil(2 * (rows * columns) as u64).max(MIN_WIDTH as u64);
                (width <= MAX_WIDTH as u64).then_some(Self { rows, columns, width: width as usize })
            })
            .filter(|shape| shape.error(a_bits, b_bits, terms) < rounding::LIMIT)
            .min_by_key(|shape| (shape.cost(), shape.columns))
    }

    /// The quickest way to sum `terms` whole products: how many to take in a task, and its shape.
    ///
    /// A task transforms back once, but its rounding errors add up and may need narrower digits.
    pub fn choose_for_sum(a_bits: usize, b_bits: usize, terms: usize) -> Option<(usize, Self)> {
        let shape = |group| Self::choose(a_bits, b_bits, whole_bits(a_bits, b_bits), group);
        let groups = (0..=terms.ilog2() + 1).map(|halvings| terms.div_ceil(1 << halvings));
        groups.filter_map(|group| Some((group, shape(group)?))).min_by_key(|(group, shape)| {
            shape.cost() * (2 * terms + 2 * terms.div_ceil(*group)) as u64
        })
    }

    /// Products are taken modulo 2^bits + 1.
    pub fn bits(self) -> usize {
        2 * self.points() * self.width
    }

    /// The most that rounding can move a coefficient.
    pub fn error(self, a_bits: usize, b_bits: usize, terms: usize) -> f64 {
        let transform = fft::error(self.rows) + rounding::TWIST + fft::error(self.columns);
        let digits = |bits| bits / self.width + 1;
        rounding::bound(transform, self.width, (digits(a_bits), digits(b_bits)), terms)
    }

    pub fn points(self) -> usize {
        self.rows * self.columns
    }

    pub fn panels(self) -> usize {
        self.columns / PANEL
    }

    /// The time of one transform, in passes over one point.
    fn cost(self) -> u64 {
        let passes = fft::radices(self.rows).count() + fft::radices(self.columns).count();
        self.points() as u64 * (passes as u64 + 6)
    }
}

/// With y = x^columns, the column transform splits y^rows − i and leaves row k modulo
/// x^columns − ρ_k. Scaling its column c by θ_k^c, the *twist*, makes that x^columns − i.
pub struct Plan {
    size: (usize, usize),
    pub down: Fft,
    pub across: Fft,
    /// For each band of rows, as points: θ^j for j below `fine`, then θ^j for its multiples.
    twists: Vec<Line>,
    fine: usize,
}

/// Aligned for the widest vector.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Line([f64; 8]);

// SAFETY: eight doubles may be all zeros.
unsafe impl Zeroable for Line {}
// SAFETY: eight doubles fill its 64 bytes, and have no invalid bits.
unsafe impl Pod for Line {}

impl Plan {
    fn new(shape: Shape, lanes: usize) -> Self {
        let (down, order) = (Fft::new(shape.rows), 4 * shape.points());
        let circle = Roots::new(order);
        let fine = if shape.columns <= 1024 { 16 } else { PANEL };
        let mut twists = vec![Line::zeroed(); shape.rows * (fine + shape.columns / fine) / 4];
        let mut points =
            bytemuck::cast_slice_mut::<_, f64>(&mut twists).chunks_exact_mut(2 * lanes);
        for band in down.exponents().chunks_exact(lanes) {
            let columns = (0..fine).chain((0..shape.columns).step_by(fine));
            for (column, point) in columns.zip(&mut points) {
                for (lane, exponent) in band.iter().enumerate() {
                    let root = circle.power((exponent + order - shape.rows) as u64 * column as u64);
                    (point[lane], point[lanes + lane]) = (root.re, root.im);
                }
            }
        }
        let across = Fft::new(shape.columns);
        Self { size: (shape.rows, shape.columns), down, across, twists, fine }
    }

    /// A band's fine and coarse roots.
    pub fn twists<V: Register>(&self, band: usize) -> (&[Point<V>], &[Point<V>]) {
        let length = self.fine + self.size.1 / self.fine;
        bytemuck::cast_slice(&self.twists)[band * length..][..length].split_at(self.fine)
    }
}

/// The plans last used, all for one number of lanes.
#[derive(Default)]
pub struct Plans(Mutex<Vec<Arc<Plan>>>);

impl Plans {
    pub fn get(&self, shape: Shape, lanes: usize) -> Arc<Plan> {
        let mut plans = lock(&self.0);
        let plan = match plans.iter().position(|plan| plan.size == (shape.rows, shape.columns)) {
            Some(index) => plans.remove(index),
            None => Arc::new(Plan::new(shape, lanes)),
        };
        plans.insert(0, plan.clone());
        let mut bytes = 0;
        plans.truncate(KEPT_PLANS);
        plans.retain(|plan| {
            bytes += size_of_val(&*plan.twists);
            bytes <= KEPT_BYTES
        });
        plan
    }
}
