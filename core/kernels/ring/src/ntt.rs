//! The negacyclic transform modulo a prime of either width.
//!
//! The last stages pair values within a vector: they transpose each square of vectors, and leave
//! it so. The *spectrum's order* is therefore SEAL's with each such square transposed.

use std::ops::Range;

use ciphermill_runtime::simd::{vectors, vectors_mut};

use crate::arithmetic::Arithmetic;
use crate::butterfly::{ByWords, Form, NarrowInverse};
use crate::fraction::{self, ByFractions};
use crate::passes::forward::{self, Input};
use crate::passes::{LEAF, Plan, descendant, inverse};
use crate::path::kernel;
use crate::prime::shoup_quotient;
use crate::{Path, Places, Prime, Result, Rows, pointwise};

pub struct Transform {
    path: Path,
    prime: Prime,
    len: usize,
    lanes: usize,
    /// ψ^rev(i) is the twiddle of node i in a heap of blocks. The first len/lanes stand in that
    /// order; the rest are grouped by the square that uses them, with its vectors across the lanes.
    /// A narrow prime's two rows hold them as fractions, and a wide one's with their Shoup quotients.
    twiddles: Rows<f64>,
}

impl Transform {
    /// `root` is ψ, a primitive root of unity of order 2·`len`.
    pub fn new(path: Path, prime: Prime, len: usize, root: u64) -> Result<Self> {
        Self::in_rows(Rows::new(2, len)?, path, prime, root)
    }

    /// The same in scratch memory, for one operation.
    pub fn temporary(path: Path, prime: Prime, len: usize, root: u64) -> Result<Self> {
        Self::in_rows(Rows::scratch(2, len)?, path, prime, root)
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
        if let (true, [high, low]) = (prime.is_narrow(), &mut twiddles.rows_mut()[..]) {
            fraction::to_fractions(path, prime, high, low);
        } else {
            for i in 0..len {
                let quotient = shoup_quotient(twiddles[0][i].to_bits(), prime.value());
                twiddles[1][i] = f64::from_bits(quotient);
            }
        }
        Ok(Self { path, prime, len, lanes, twiddles })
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
        self.whole(Input::Row, row, None);
    }

    /// `forward` on each row, fetching the next meanwhile.
    pub fn forward_each(&self, rows: &mut [&mut [f64]]) {
        for i in 0..rows.len() {
            let next = rows.get(i + 1).map(|row| row.as_ptr());
            self.whole(Input::Row, rows[i], next);
        }
    }

    /// The reduced spectrum of `words`, which are below `source`, padded with zeros.
    pub fn forward_words(&self, words: &[u64], source: Prime, row: &mut [f64]) {
        self.whole(self.ready_words(words, source, row), row, None);
    }

    /// `forward`, less the stages that [`Self::finish`] does. Meanwhile it fetches about a row from
    /// each of the places `ahead`.
    pub fn begin(&self, row: &mut [f64], ahead: Option<Places>) {
        self.above_squares(Input::Row, row, 0..self.len, ahead);
    }

    /// `begin` for the [`LEAF`] columns from `start`, once it has been done for all before them.
    /// If the row `is_half`, its upper half counts as zeros, whatever it holds.
    pub fn begin_leaf(&self, start: usize, row: &mut [f64], is_half: bool, ahead: Option<Places>) {
        assert!(start.is_multiple_of(LEAF) && start < self.len && self.len > self.lanes.pow(2));
        let input = if is_half { Input::Half } else { Input::Row };
        self.above_squares(input, row, start..self.len.min(start + LEAF), ahead);
    }

    /// `forward_words`, likewise.
    pub fn begin_words(
        &self,
        words: &[u64],
        source: Prime,
        row: &mut [f64],
        ahead: Option<Places>,
    ) {
        self.above_squares(self.ready_words(words, source, row), row, 0..self.len, ahead);
    }

    /// Finishes the columns from `start` of rows that were begun. The `tiles` are whole rows, or a
    /// multiple of 128 long. Meanwhile it fetches as many values from each of the places `ahead`.
    pub fn finish(&self, start: usize, tiles: &mut [&mut [f64]], ahead: Option<Places>) {
        let Some(len) = tiles.first().map(|tile| tile.len()) else { return };
        assert!(len == self.len || (start | len).is_multiple_of(128));
        let within = self.for_its_width([within_roomy, within_narrow, within_wide]);
        within(self.path, self.plan(), start, tiles, ahead.unwrap_or(self.twiddles_from(start)));
    }

    /// What is fetched for want of anything else: the twiddles that [`Self::finish`] takes for the
    /// columns from `start`.
    fn twiddles_from(&self, start: usize) -> Places {
        let at = self.len / self.lanes + start - start / self.lanes;
        Places::of(self.twiddles[0][at..].as_ptr(), self.twiddles[1][at..].as_ptr())
    }

    /// A leaf at a time, which so stays in the first-level cache.
    fn whole(&self, input: Input, row: &mut [f64], next: Option<*const f64>) {
        for start in (0..self.len).step_by(LEAF) {
            let columns = start..self.len.min(start + LEAF);
            self.above_squares(input, row, columns.clone(), None);
            let ahead = next.map(|next| Places::of(next, next).after(start));
            self.finish(start, &mut [&mut row[columns]], ahead);
        }
    }

    fn above_squares(
        &self,
        input: Input,
        row: &mut [f64],
        columns: Range<usize>,
        ahead: Option<Places>,
    ) {
        assert_eq!(row.len(), self.len);
        let ahead = ahead.unwrap_or(self.twiddles_from(columns.start));
        let above = self.for_its_width([above_roomy, above_narrow, above_wide]);
        above(self.path, self.plan(), input, row, columns, ahead);
    }

    fn for_its_width<T>(&self, [roomy, narrow, wide]: [T; 3]) -> T {
        match (self.prime.is_roomy(), self.prime.is_narrow()) {
            (true, _) => roomy,
            (_, true) => narrow,
            _ => wide,
        }
    }

    /// The words, if the first pass can read them as they are. Otherwise lifts them into the row.
    fn ready_words<'a>(&self, words: &'a [u64], source: Prime, row: &mut [f64]) -> Input<'a> {
        if words.len() == self.len && (source.is_narrow() || self.prime.width() > 12) {
            return Input::Words(
                words,
                if source.is_narrow() { Form::NarrowWords } else { Form::WideWords },
            );
        }
        pointwise::lift(self.path, self.prime, words, source, row);
        Input::Row
    }

    /// From a spectrum within p of zero to `len` times its coefficients, within 2^50. With a wide
    /// prime, both are below 4p.
    pub fn inverse_lazy(&self, row: &mut [f64]) {
        assert_eq!(row.len(), self.len);
        let inverse = if self.prime.is_narrow() { inverse_narrow } else { inverse_wide };
        inverse(self.path, self.plan(), row);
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

    fn plan(&self) -> Plan<'_> {
        let reduces = self.prime.is_narrow() && fraction::needs_reductions(self.prime, self.len);
        Plan { prime: self.prime, tables: [&self.twiddles[0], &self.twiddles[1]], reduces }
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

/// The two halves of the forward transform, for one method.
macro_rules! forward_kernels {
    ($above:ident, $within:ident, $method:ty $(, $words:ident)?) => {
        kernel! {
            fn $above<V $(: $words)?>(plan: Plan, input: Input, row: &mut [f64], columns: Range<usize>, ahead: Places) {
                forward::above_squares::<V, $method>(plan, input, row, columns, ahead);
            }
        }

        kernel! {
            fn $within<V $(: $words)?>(plan: Plan, start: usize, tiles: &mut [&mut [f64]], ahead: Places) {
                forward::within_squares::<V, $method>(plan, start, tiles, ahead);
            }
        }
    };
}
forward_kernels!(above_roomy, within_roomy, ByFractions<true>);
forward_kernels!(above_narrow, within_narrow, ByFractions<false>);
forward_kernels!(above_wide, within_wide, ByWords<true>, Words);

kernel! {
    fn inverse_narrow<V>(plan: Plan, row: &mut [f64]) {
        inverse::inverse::<V, NarrowInverse>(plan, row);
    }
}

kernel! {
    fn inverse_wide<V: Words>(plan: Plan, row: &mut [f64]) {
        inverse::inverse::<V, ByWords<false>>(plan, row);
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
