//! A small, fixed matrix times columns of integers, with each row modulo its own prime.
//!
//! Inputs are cut into *limbs*, each with a weight of its own, and weights into two *halves*. These
//! are so short that doubles hold their sums of products exactly, so a limb costs a row two
//! multiply-adds. The bounds are worked out from the weights themselves.
//!
//! Rows go two at a time over a group of vectors, which fills the registers and halves the loads.

use ciphermill_runtime::simd::Vector;

use crate::modular::{Modulus, rounded_product, rounder, to_signed_words, two_to};
use crate::{Path, Prime};

/// Calls `$body` with the vector of columns whose sums are formed together.
macro_rules! with_group {
    ($V:ty, $body:ident($($arg:expr),*)) => {
        if const { <$V>::LANES == 8 } {
            $body::<ciphermill_runtime::simd::Pack<$V, 4>>($($arg),*)
        } else {
            $body::<ciphermill_runtime::simd::Pack<$V, 2>>($($arg),*)
        }
    };
}
pub(crate) use with_group;

/// The lanes of that vector.
pub(crate) fn group_lanes(path: Path) -> usize {
    if path.lanes() == 8 { 32 } else { 2 * path.lanes() }
}

/// What a group of columns holds after its inputs: an integer to start every sum from, in a
/// multiple of 2^`START_UNIT` within 2^56 of zero and a part within 2^39.
const START_PARTS: usize = 2;
pub(crate) const START_UNIT: u32 = 30;

/// What the terms may add to a half between reductions, in its own unit. A narrow row's half then
/// stays below 2^53, with its start and a multiple of p. A wide row's stays below 2^51, which is
/// as much as converts to a word.
const NARROW_BUDGET: f64 = two_to(53) - two_to(51);
const WIDE_BUDGET: f64 = two_to(51) - two_to(41);

/// For up to 257 inputs within 2^49 of zero, or three times as many within 2^20.
pub(crate) struct Matrix {
    inputs: usize,
    /// Each takes a limb off an input. The limbs follow the start, and keep their place values.
    cuts: Vec<Cut>,
    pairs: Vec<Pair>,
}

#[derive(Clone, Copy)]
struct Cut {
    input: usize,
    /// The limb is the input rounded to a multiple of 2^unit.
    unit: u32,
}

/// A place in the group, which holds a multiple of 2^`unit` within `bound` such units of zero.
struct Limb {
    place: usize,
    input: usize,
    unit: u32,
    bound: f64,
}

/// Rows of one width.
struct Pair {
    /// The same row twice, if it has no partner. It is then summed once.
    rows: [Row; 2],
    /// The terms between one reduction and the next. Wide rows have one such run.
    runs: Vec<Vec<Term>>,
}

#[derive(Clone, Copy)]
struct Row {
    index: usize,
    prime: Prime,
    modulus: Modulus<f64>,
    /// The high half of a weight is a multiple of 2^unit, and the low half within half of that.
    unit: u32,
    prime_halves: [f64; 2],
}

struct Term {
    /// Below `Matrix::stride`.
    place: usize,
    /// For each row, the low and high halves, over the limb's place value.
    weights: [[f64; 2]; 2],
}

fn halves(value: i64, unit: u32) -> [f64; 2] {
    let high = (value + (1 << (unit - 1))) >> unit << unit;
    [(value - high) as f64, high as f64]
}

impl Row {
    fn new((index, &prime): (usize, &Prime)) -> Self {
        let unit = prime.width().div_ceil(2).max(16);
        let prime_halves = halves(prime.value() as i64, unit);
        Self { index, prime, modulus: Modulus::scalar(prime), unit, prime_halves }
    }

    /// The share of the budget that a limb within `bound` takes, with a weight of these halves.
    fn share(self, bound: f64, [low, high]: [f64; 2]) -> f64 {
        let half = low.abs().max(high.abs() / two_to(self.unit));
        match self.prime.is_narrow() {
            true => bound * half / NARROW_BUDGET,
            // The limb adds up to half its size to the quotient, which multiplies p's low half.
            false => bound * (half + self.prime_halves[0].abs() / 2.0) / WIDE_BUDGET,
        }
    }
}

impl Pair {
    fn new(rows: [Row; 2], limbs: &[Limb], weights: &[Vec<u64>]) -> Self {
        let (mut runs, mut used) = (vec![Vec::new()], 0.0);
        for &Limb { place, input, unit, bound } in limbs {
            let weights = rows.map(|Row { index, prime, unit: half, .. }| {
                halves(prime.centre(prime.mul(weights[index][input], 1 << unit)), half)
            });
            let share = rows[0].share(bound, weights[0]).max(rows[1].share(bound, weights[1]));
            if used + share > 1.0 {
                runs.push(Vec::new());
                used = 0.0;
            }
            if let (true, Some(run)) = (share > 0.0, runs.last_mut()) {
                let weights = weights.map(|halves| halves.map(|half| half / two_to(unit)));
                run.push(Term { place, weights });
                used += share;
            }
        }
        Self { rows, runs }
    }
}

/// Cuts each input into as few limbs as leaves them at most `most_bits` long, with their signs.
fn limbs(bounds: &[u64], most_bits: u32) -> (Vec<Cut>, Vec<Limb>) {
    let (mut cuts, mut limbs) = (Vec::new(), Vec::new());
    for (input, &bound) in bounds.iter().enumerate() {
        let bits = bound.next_power_of_two().ilog2() + 1;
        let (count, mut rest) = (bits.div_ceil(most_bits), bound as f64);
        for unit in (1..count).rev().map(|k| k * bits.div_ceil(count)) {
            let place = bounds.len() + START_PARTS + cuts.len();
            limbs.push(Limb { place, input, unit, bound: (rest / two_to(unit)).ceil() });
            cuts.push(Cut { input, unit });
            rest = two_to(unit - 1);
        }
        limbs.push(Limb { place: input, input, unit: 0, bound: rest });
    }
    (cuts, limbs)
}

impl Matrix {
    /// Each prime has a weight in [0, p) for each input, and zeros cost nothing. Each input is
    /// within its bound of zero.
    pub fn new(primes: &[Prime], bounds: &[u64], weights: &[Vec<u64>]) -> Self {
        let (narrow, wide): (Vec<_>, Vec<_>) =
            primes.iter().enumerate().map(Row::new).partition(|row| row.prime.is_narrow());
        let with_limbs = |most_bits| {
            let (cuts, limbs) = limbs(bounds, most_bits);
            let pair = |rows: &[Row]| Pair::new([rows[0], rows[rows.len() - 1]], &limbs, weights);
            let pairs = narrow.chunks(2).chain(wide.chunks(2)).map(pair).collect();
            Self { inputs: bounds.len(), cuts, pairs }
        };
        let is_exact = |matrix: &Self| matrix.wide_pairs().all(|pair| pair.runs.len() == 1);
        // A limb of 25 bits takes under a twentieth of a narrow row's budget.
        let lengths = if wide.is_empty() { &[25][..] } else { &[21, 17, 13, 10] };
        let mut matrices = lengths.iter().copied().map(with_limbs);
        matrices.find(is_exact).expect("2,400 limbs of 10 bits fit a wide row's budget")
    }

    fn wide_pairs(&self) -> impl Iterator<Item = &Pair> {
        self.pairs.iter().filter(|pair| !pair.rows[0].prime.is_narrow())
    }

    pub fn is_narrow(&self) -> bool {
        self.wide_pairs().next().is_none()
    }

    /// Vectors in a group of columns: the inputs, the start, and room for the limbs.
    #[inline(always)]
    pub fn stride(&self) -> usize {
        self.inputs + START_PARTS + self.cuts.len()
    }

    pub fn ticks(&self) -> usize {
        self.pairs.iter().flat_map(|pair| &pair.runs).map(|run| run.len() / 2).sum()
    }

    /// Columns whose limbs fill half the first-level cache.
    pub fn block(&self, lanes: usize) -> usize {
        (1 << (2048 / self.stride()).max(1).ilog2()).max(4 * lanes)
    }

    /// Writes the sums for `groups` to the columns of `to` from `first` on: as the bits of doubles
    /// within p of zero if `to_floats` and the prime is narrow, and otherwise as words in [0, p).
    /// It calls `tick` [so many](Self::ticks) times for each group.
    #[inline(always)]
    pub fn apply<V: Vector>(
        &self,
        groups: &mut [V],
        to_floats: bool,
        to: &mut [&mut [u64]],
        first: usize,
        mut tick: impl FnMut(),
    ) {
        for group in groups.chunks_exact_mut(self.stride()) {
            let (inputs, limbs) = group.split_at_mut(self.inputs + START_PARTS);
            for (&Cut { input, unit }, limb) in self.cuts.iter().zip(limbs) {
                let rounder = V::splat(rounder(unit));
                *limb = inputs[input] + rounder - rounder;
                inputs[input] = inputs[input] - *limb;
            }
        }
        for pair in &self.pairs {
            if pair.rows[0].index == pair.rows[1].index {
                self.apply_rows::<V, 1>(pair, groups, to_floats, to, first, &mut tick);
            } else {
                self.apply_rows::<V, 2>(pair, groups, to_floats, to, first, &mut tick);
            }
        }
    }

    #[inline(always)]
    fn apply_rows<V: Vector, const ROWS: usize>(
        &self,
        pair: &Pair,
        groups: &[V],
        to_floats: bool,
        to: &mut [&mut [u64]],
        first: usize,
        tick: &mut impl FnMut(),
    ) {
        let (mut column, width) = (first, groups.len() / self.stride() * V::LANES);
        for group in groups.chunks_exact(self.stride()) {
            let mut sums = [[group[self.inputs + 1], group[self.inputs]]; ROWS];
            for (index, run) in pair.runs.iter().enumerate() {
                if index > 0 {
                    for i in 0..ROWS {
                        sums[i] = [pair.rows[i].narrow_total(sums[i]), V::zeroed()];
                    }
                }
                // Two terms a turn leave less of the loop's own work beside the multiply-adds.
                let (twos, rest) = run.as_chunks::<2>();
                for [a, b] in twos {
                    tick();
                    self.add_term(a, group, &mut sums);
                    self.add_term(b, group, &mut sums);
                }
                if let [last] = rest {
                    self.add_term(last, group, &mut sums);
                }
            }
            macro_rules! store {
                (|$row:ident, $sum:ident| $value:expr) => {
                    for i in 0..ROWS {
                        let ($row, $sum) = (&pair.rows[i], sums[i]);
                        let out = &mut to[$row.index][column..];
                        V::prefetch(out.as_ptr().wrapping_add(width));
                        $value.store_bits(out);
                    }
                };
            }
            match (pair.rows[0].prime.is_narrow(), to_floats) {
                (true, true) => store!(|row, sum| row.narrow_total(sum)),
                (true, false) => {
                    store!(|row, sum| Modulus::splat(row.modulus).to_words(row.narrow_total(sum)))
                }
                (false, _) => store!(|row, sum| row.wide_total(sum)),
            }
            column += V::LANES;
        }
    }

    #[inline(always)]
    fn add_term<V: Vector, const ROWS: usize>(
        &self,
        term: &Term,
        group: &[V],
        sums: &mut [[V; 2]; ROWS],
    ) {
        assert!(group.len() == self.stride());
        // SAFETY: every term's place is below the stride.
        let limb = unsafe { *group.get_unchecked(term.place) };
        for i in 0..ROWS {
            for half in 0..2 {
                sums[i][half] = limb.mul_add(V::splat(term.weights[i][half]), sums[i][half]);
            }
        }
    }

    /// Inputs within the bounds whose limbs all push one half of the first row's sum the same way.
    #[cfg(test)]
    pub fn worst_inputs(&self, bounds: &[u64], half: usize) -> Vec<i64> {
        let mut inputs = vec![0; self.inputs];
        let mut limits: Vec<_> = bounds.iter().map(|&bound| bound as i64).collect();
        for term in self.pairs[0].runs.iter().flatten() {
            let cut = term.place.checked_sub(self.inputs + START_PARTS).map(|i| self.cuts[i]);
            let Cut { input, unit } = cut.unwrap_or(Cut { input: term.place, unit: 0 });
            let size = ((limits[input] >> unit) - 1).max(0) << unit;
            inputs[input] += size * term.weights[0][half].signum() as i64;
            limits[input] = (1 << unit) / 2;
        }
        inputs
    }
}

impl Row {
    /// The nearest multiple of p is found to within three roundings of the sum. That is 24 for the
    /// start, and far less than p for the terms.
    #[inline(always)]
    fn quotient<V: Vector>(&self, [low, high]: [V; 2]) -> V {
        rounded_product(high + low, V::splat(self.modulus.inverse), 0)
    }

    /// The sum, within p of zero.
    #[inline(always)]
    fn narrow_total<V: Vector>(&self, sum: [V; 2]) -> V {
        self.quotient(sum).neg_mul_add_exact(V::splat(self.modulus.p), sum[1]) + sum[0]
    }

    /// The sum, as words in [0, p).
    #[inline(always)]
    fn wide_total<V: Vector>(&self, sum: [V; 2]) -> V {
        let quotient = self.quotient(sum);
        let low = quotient.neg_mul_add_exact(V::splat(self.prime_halves[0]), sum[0]);
        let high = quotient.neg_mul_add_exact(V::splat(self.prime_halves[1]), sum[1]);
        // The shift drops the rounder's own bits.
        let high = (high + V::splat(rounder(self.unit))).shift_left(self.unit);
        to_signed_words(low)
            .wrapping_add(high)
            .add_where_negative(V::splat_bits(self.prime.value()))
    }
}
