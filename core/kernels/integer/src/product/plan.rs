//! The size of a long product's transform, and its tables.

use std::sync::{Arc, Mutex};

use crate::complex::Complex;
use crate::fft::{self, Fft};
use crate::memory::lock;
use crate::roots::Roots;
use crate::rounding;

/// Columns in a panel. So many digits fill whole words, whatever their width.
pub const PANEL: usize = 64;
/// Eight digits and the bit below them must lie within two words.
pub const MAX_WIDTH: usize = 15;
const KEPT_PLANS: usize = 8;

/// A transform of rows × columns points, on digits of `width` bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub rows: usize,
    pub columns: usize,
    pub width: usize,
}

impl Shape {
    /// The cheapest exact shape for factors of these lengths whose [`Self::bits`] is at least
    /// `least_bits`. `None` if they are far beyond 2^29 bits.
    pub fn choose(a_bits: usize, b_bits: usize, least_bits: usize) -> Option<Self> {
        let least_bits = least_bits.max(a_bits.max(b_bits) + 1) as u64;
        let nearly_square = |rows: usize| {
            fft::sizes(6, 14)
                .filter(move |&columns| columns.is_multiple_of(PANEL))
                .filter(move |&columns| rows <= columns && columns <= (8 * rows).max(2 * PANEL))
                .map(move |columns| (rows, columns))
        };
        fft::sizes(4, 13)
            .flat_map(nearly_square)
            .filter_map(|(rows, columns)| {
                let width = least_bits.div_ceil(2 * (rows * columns) as u64).max(8);
                (width <= MAX_WIDTH as u64).then_some(Self { rows, columns, width: width as usize })
            })
            .filter(|shape| shape.error(a_bits, b_bits) < rounding::LIMIT)
            .min_by_key(|shape| (shape.points() as u64 * (shape.passes() + 6), shape.columns))
    }

    /// Products are taken modulo 2^bits + 1.
    pub fn bits(self) -> usize {
        2 * self.points() * self.width
    }

    /// The most that rounding can move a coefficient.
    pub fn error(self, a_bits: usize, b_bits: usize) -> f64 {
        let transform = fft::error(self.rows) + rounding::TWIST + fft::error(self.columns);
        let digits = |bits| bits / self.width + 1;
        rounding::bound(transform, self.width, (digits(a_bits), digits(b_bits)), 1)
    }

    pub fn points(self) -> usize {
        self.rows * self.columns
    }

    pub fn panels(self) -> usize {
        self.columns / PANEL
    }

    fn passes(self) -> u64 {
        (fft::radices(self.rows).count() + fft::radices(self.columns).count()) as u64
    }
}

/// With y = x^columns, the column transform splits y^rows − i and leaves row k modulo
/// x^columns − ρ_k. Scaling its column c by θ_k^c, the *twist*, makes that x^columns − i.
pub struct Plan {
    size: (usize, usize),
    pub down: Fft,
    pub across: Fft,
    /// For each band of rows: θ^j for j below `PANEL`, then θ^(PANEL·p) for each panel p. Each
    /// entry is the band's real parts and then its imaginary parts.
    twists: Vec<f64>,
}

impl Plan {
    fn new(shape: Shape, lanes: usize) -> Self {
        let (down, order) = (Fft::new(shape.rows), 4 * shape.points());
        let circle = Roots::new(order);
        let mut twists = Vec::with_capacity(2 * shape.rows * (PANEL + shape.panels()));
        let mut entry: Vec<Complex<f64>> = Vec::new();
        for band in down.exponents().chunks_exact(lanes) {
            for column in (0..PANEL).chain((0..shape.columns).step_by(PANEL)) {
                let theta = |e: &usize| (e + order - shape.rows) as u64;
                entry.splice(.., band.iter().map(|e| circle.power(theta(e) * column as u64)));
                twists.extend(entry.iter().map(|z| z.re).chain(entry.iter().map(|z| z.im)));
            }
        }
        Self { size: (shape.rows, shape.columns), down, across: Fft::new(shape.columns), twists }
    }

    /// A band's entries, by column within a panel and by panel.
    pub fn twists(&self, band: usize, lanes: usize) -> (&[f64], &[f64]) {
        let length = self.twists.len() / self.size.0 * lanes;
        self.twists[band * length..][..length].split_at(2 * lanes * PANEL)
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
        plans.truncate(KEPT_PLANS);
        plan
    }
}
