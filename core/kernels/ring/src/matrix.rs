//! A small, fixed matrix times columns of integers, with each row modulo its own prime.
//!
//! Rows go two at a time over two vectors, which fills the registers and halves the loads. A wide
//! prime's row makes such a pair by itself, from the two limbs of its weights.

use ciphermill_runtime::simd::{Pack, Vector};

use crate::Prime;
use crate::modular::{
    LIMB_BITS, Modulus, Scale, SplitSum, rounded_product, to_signed_words, two_to,
};

/// Columns whose sums are formed together.
pub(crate) type Group<V> = Pack<V, 2>;

/// Products with a wide prime's limbs are below 2^79, so 257 of them and the quotient's fit sums
/// of this unit.
const WIDE_UNIT: u32 = 40;

/// What a group of columns holds after its inputs: an integer to start every sum from, in a part
/// within 2^56 of zero and a part within 2^16.
const START_PARTS: usize = 2;

/// For up to 257 inputs within 2^49 of zero.
pub(crate) struct Matrix {
    inputs: usize,
    narrow: Vec<Pair>,
    wide: Vec<Pair>,
}

struct Pair {
    /// The same row twice, if it is wide or has no partner. One with no partner is summed once.
    rows: [Row; 2],
    scale: Scale,
    terms: Vec<Term>,
}

#[derive(Clone, Copy)]
struct Row {
    index: usize,
    prime: Prime,
    modulus: Modulus<f64>,
}

struct Term {
    /// Below `Matrix::inputs`.
    input: usize,
    weights: [f64; 2],
}

/// The limbs of a signed value.
#[inline(always)]
fn split(value: i64) -> [f64; 2] {
    [(value & ((1 << LIMB_BITS) - 1)) as f64, (value >> LIMB_BITS) as f64]
}

impl Matrix {
    /// Each prime has a weight in [0, p) for each input, and zeros cost nothing. Inputs are within
    /// 2^`bits` of zero, but for one that may reach 2^38.
    pub fn new(primes: &[Prime], bits: u32, weights: &[Vec<u64>]) -> Self {
        let inputs = weights[0].len();
        let row = |(index, &prime)| Row { index, prime, modulus: Modulus::scalar(prime) };
        let pair = |rows: [Row; 2]| {
            let term = |input| {
                let centred = rows.map(|row| row.prime.centre(weights[row.index][input]));
                let is_narrow = rows[0].prime.is_narrow();
                let weights = if is_narrow { centred.map(|w| w as f64) } else { split(centred[0]) };
                Term { input, weights }
            };
            let terms = (0..inputs).map(term).filter(|term| term.weights != [0.0; 2]).collect();
            let [a, b] = rows.map(|row| Scale::new(bits, row.prime));
            Pair { rows, scale: if a == b { a } else { Scale::LONG }, terms }
        };
        let (narrow, wide): (Vec<_>, Vec<_>) =
            primes.iter().enumerate().map(row).partition(|row| row.prime.is_narrow());
        Self {
            inputs,
            narrow: narrow.chunks(2).map(|rows| pair([rows[0], rows[rows.len() - 1]])).collect(),
            wide: wide.into_iter().map(|row| pair([row; 2])).collect(),
        }
    }

    pub fn is_narrow(&self) -> bool {
        self.wide.is_empty()
    }

    /// Vectors in a group of columns: the inputs, and then the start.
    #[inline(always)]
    pub fn stride(&self) -> usize {
        self.inputs + START_PARTS
    }

    /// Columns whose inputs fill half the first-level cache.
    pub fn block(&self, lanes: usize) -> usize {
        (1 << (2048 / self.stride()).ilog2()).max(4 * lanes)
    }

    /// Writes the sums for `groups` to the columns of `to` from `first` on: as the bits of reduced
    /// doubles if `to_floats` and the prime is narrow, and otherwise as words in [0, p).
    #[inline(always)]
    pub fn apply<V: Vector>(
        &self,
        groups: &[Group<V>],
        to_floats: bool,
        to: &mut [&mut [u64]],
        first: usize,
    ) {
        let (lanes, stride) = (Group::<V>::LANES, self.stride());
        let width = groups.len() / stride * lanes;
        macro_rules! store {
            ($value:expr, $row:expr, $column:expr) => {
                let out = &mut to[$row.index][$column..];
                Group::<V>::prefetch(out.as_ptr().wrapping_add(width));
                $value.store_bits(out);
            };
        }
        macro_rules! narrow {
            ($pair:expr, $rows:literal) => {
                let mut column = first;
                for group in groups.chunks_exact(stride) {
                    let sums = self.narrow_sums::<_, $rows>($pair, group);
                    for i in 0..$rows {
                        let p = Modulus::splat($pair.rows[i].modulus);
                        let value = if to_floats { sums[i] } else { p.to_words(sums[i]) };
                        store!(value, $pair.rows[i], column);
                    }
                    column += lanes;
                }
            };
        }
        for pair in &self.narrow {
            if pair.rows[0].index == pair.rows[1].index {
                narrow!(pair, 1);
            } else {
                narrow!(pair, 2);
            }
        }
        for pair in &self.wide {
            let mut column = first;
            for group in groups.chunks_exact(stride) {
                store!(self.wide_sum(pair, group), pair.rows[0], column);
                column += lanes;
            }
        }
    }

    #[inline(always)]
    fn start<V: Vector>(&self, unit: u32, group: &[V]) -> SplitSum<V> {
        SplitSum::from_parts(unit, group[self.inputs], group[self.inputs + 1])
    }

    #[inline(always)]
    fn accumulate<V: Vector, const ROWS: usize>(
        &self,
        sums: &mut [SplitSum<V>; ROWS],
        terms: &[Term],
        group: &[V],
    ) {
        assert!(group.len() >= self.inputs);
        for term in terms {
            // SAFETY: every term's input is below `self.inputs`, which was just checked.
            let input = unsafe { *group.get_unchecked(term.input) };
            for i in 0..ROWS {
                sums[i].add_product(input, V::splat(term.weights[i]));
            }
        }
    }

    /// The reduced sums of the pair's first `ROWS` rows.
    #[inline(always)]
    fn narrow_sums<V: Vector, const ROWS: usize>(&self, pair: &Pair, group: &[V]) -> [V; ROWS] {
        let scale = pair.scale;
        let mut sums = [self.start(scale.unit, group); ROWS];
        let (mut reduced, mut rest) = ([V::zeroed(); ROWS], &pair.terms[..]);
        loop {
            let chunk;
            (chunk, rest) = rest.split_at(rest.len().min(scale.terms));
            self.accumulate(&mut sums, chunk, group);
            for i in 0..ROWS {
                reduced[i] = sums[i].reduce(scale, Modulus::splat(pair.rows[i].modulus));
                sums[i] = SplitSum::new(scale.unit, reduced[i]);
            }
            if rest.is_empty() {
                return reduced;
            }
        }
    }

    #[inline(always)]
    fn wide_sum<V: Vector>(&self, pair: &Pair, group: &[V]) -> V {
        let mut sums = [self.start(WIDE_UNIT, group), SplitSum::new(WIDE_UNIT, V::zeroed())];
        self.accumulate(&mut sums, &pair.terms, group);
        let [mut low, mut high] = sums;

        // The quotient has up to 57 bits, so it is taken off in two steps. The first leaves less
        // than 2^8·p, and the second estimate is off by less than 2^37/p, so it leaves less than p.
        let (p, inverse) = (pair.rows[0].prime.value(), V::splat(pair.rows[0].modulus.inverse));
        let ([minus_low, minus_high], radix) = (split(-(p as i64)), V::splat(two_to(LIMB_BITS)));
        let total = (high.high() + high.low).mul_add(radix, low.high());
        let quotient = rounded_product(total, inverse, 8);
        low.add_product(quotient, V::splat(minus_low));
        high.add_product(quotient, V::splat(minus_high));
        let total = (high.high() + high.low).mul_add(radix, low.high() + low.low);
        let quotient = rounded_product(total, inverse, 0);
        low.low = quotient.mul_add(V::splat(minus_low), low.low);
        high.low = quotient.mul_add(V::splat(minus_high), high.low);

        // So its low 64 bits are all of it. The top one of the four parts has none of those.
        to_signed_words(low.low)
            .wrapping_add(low.offset_high.shift_left(WIDE_UNIT))
            .wrapping_add(to_signed_words(high.low).shift_left(LIMB_BITS))
            .add_where_negative(V::splat_bits(p))
    }
}
