//! The column transforms, with the conversions from and to words, a panel at a time.

use bytemuck::Zeroable;
use ciphermill_runtime::simd::Register;
use ciphermill_runtime::{Buffer, vectorized};

use super::Product;
use super::plan::{MAX_WIDTH, PANEL};
use crate::Error;
use crate::ahead::Ahead;
use crate::carry::{Packer, UNIT_SPACING, ripple, word_at};
use crate::complex::{Complex, Point, Square};
use crate::shared::Shared;

/// One row of a panel as bytes: the word below it, its own words, and room to read past them.
type Line = [u8; 8 * (1 + MAX_WIDTH + 2)];

/// Rows ahead of the one in hand whose words are fetched.
const FETCH_AHEAD: usize = 8;

impl<'a, V: Register> Product<'a, V> {
    /// Cuts a number into digits and transforms its columns.
    pub(super) fn strips_of(&self, number: &[u8]) -> Result<Buffer<Point<V>>, Error> {
        let mut strips = self.points()?;
        let panels = strips.chunks_exact_mut(self.panel_len()).enumerate();
        self.kernels
            .pool
            .try_for_each(panels, |(i, panel)| self.panel_forward(number, i, panel))?;
        Ok(strips)
    }

    /// Transforms the columns back, and writes the number that they hold.
    pub(super) fn words_of(&self, strips: &mut [Point<V>], out: &mut [u64]) -> Result<(), Error> {
        let (rows, width) = (2 * self.shape.rows, self.shape.width);
        // Indexed by panel and row.
        let mut carries = Buffer::<i64>::scratch(self.shape.panels() * rows)?;
        let panels = strips.chunks_exact_mut(self.panel_len()).zip(carries.chunks_exact_mut(rows));
        let shared = Shared::new(out);
        self.kernels.pool.try_for_each(panels.enumerate(), |(index, (panel, carries))| {
            self.panel_backward(index, panel, carries, &shared)
        })?;
        let places = (0..rows).flat_map(|row| carries[row..].iter().step_by(rows));
        let (within, above) = out.split_at_mut(out.len().min(self.shape.bits() / 64));
        let carry = within
            .chunks_mut(width)
            .zip(places)
            .fold(0, |carry, (words, own)| ripple(words, carry) + own);
        above.fill(0);
        ripple(above, carry);
        Ok(())
    }

    fn panel_len(&self) -> usize {
        PANEL / V::LANES * self.strip_stride()
    }

    fn strip_after(&self, strip: &[Point<V>]) -> Ahead {
        Ahead::run::<V>(strip.as_ptr().wrapping_add(self.strip_stride()), self.shape.rows)
    }

    /// Where a panel's share of a row starts. Rows from `rows` up are the imaginary parts.
    fn first_word(&self, panel: usize, row: usize) -> usize {
        (row * self.shape.panels() + panel) * self.shape.width
    }

    fn panel_forward(
        &self,
        number: &[u8],
        index: usize,
        panel: &mut [Point<V>],
    ) -> Result<(), Error> {
        self.control.check()?;
        let shape = self.shape;
        // Rows past the number are zero.
        let used = (number.len() / (8 * self.first_word(0, 1)) + 1).min(2 * shape.rows);
        let mut lines = Buffer::<u8>::scratch(used * size_of::<Line>())?;
        let lines: &mut [Line] = lines.as_chunks_mut().0;
        vectorized!(V, {
            for (row, line) in lines.iter_mut().enumerate() {
                let ahead = 8 * self.first_word(index, row + FETCH_AHEAD);
                V::prefetch_all(number.get(ahead..ahead + size_of::<Line>()).unwrap_or_default());
                copy_line(number, self.first_word(index, row), line);
            }
        });
        let (real, imaginary) = lines.split_at(used.min(shape.rows));
        for (strip, points) in panel.chunks_exact_mut(self.strip_stride()).enumerate() {
            let points = &mut points[..shape.rows];
            vectorized!(V, {
                let reader = DigitReader::new(shape.width, strip * V::LANES);
                let (both, rest) = points.split_at_mut(imaginary.len());
                let (one, neither) = rest.split_at_mut(real.len() - both.len());
                for ((point, re), im) in both.iter_mut().zip(real).zip(imaginary) {
                    *point = Complex { re: reader.read(re), im: reader.read(im) };
                }
                for (point, re) in one.iter_mut().zip(&real[imaginary.len()..]) {
                    *point = Complex { re: reader.read(re), im: V::splat(0.0) };
                }
                neither.fill(Zeroable::zeroed());
            });
            let mut ahead = self.strip_after(points);
            self.plan.down.forward(points, &mut ahead);
        }
        Ok(())
    }

    /// Writes this panel's words of each row to `out`, and the signed carry that leaves them.
    fn panel_backward(
        &self,
        index: usize,
        panel: &mut [Point<V>],
        carries: &mut [i64],
        out: &Shared<u64>,
    ) -> Result<(), Error> {
        self.control.check()?;
        let (shape, stride) = (self.shape, self.strip_stride());
        for strip in panel.chunks_exact_mut(stride) {
            let mut ahead = self.strip_after(strip);
            self.plan.down.backward(&mut strip[..shape.rows], &mut ahead);
        }
        vectorized!(V, {
            let mut words = [Point::<V>::zeroed(); MAX_WIDTH + 1];
            for first_row in (0..shape.rows).step_by(V::LANES) {
                for row in (first_row..first_row + V::LANES).flat_map(|r| [r, shape.rows + r]) {
                    let start = out.as_ptr().wrapping_add(self.first_word(index, row + V::LANES));
                    for word in [0, shape.width / 2, shape.width - 1] {
                        V::prefetch_far(start.wrapping_add(word));
                    }
                }
                self.pack_band(&panel[first_row..], &mut words);
                let words: &[u64] = bytemuck::cast_slice(&words);
                for place in 0..2 * V::LANES {
                    let row = place / V::LANES * shape.rows + first_row + place % V::LANES;
                    let word = |k: usize| words[2 * V::LANES * k + place];
                    let start = self.first_word(index, row).min(out.len());
                    // SAFETY: these words belong to this panel and row alone.
                    let share = unsafe { out.part(start, shape.width.min(out.len() - start)) };
                    share.iter_mut().enumerate().for_each(|(k, out)| *out = word(k));
                    carries[row] = word(shape.width) as i64;
                }
            }
        });
        Ok(())
    }

    /// Carries along the rows of one band of a panel: `width` words, and then their carries.
    #[inline(always)]
    fn pack_band(&self, panel: &[Point<V>], words: &mut [Point<V>; MAX_WIDTH + 1]) {
        let shape = self.shape;
        let mut real = Packer::new(shape.width, shape.points());
        let mut imaginary = Packer::new(shape.width, shape.points());
        let mut filled = 0;
        for strip in panel.chunks(self.strip_stride()) {
            V::prefetch_all(strip.get(V::LANES..2 * V::LANES).unwrap_or_default());
            let square = Square::transposed(strip);
            for column in 0..V::LANES {
                let point = square.get(column);
                if let (Some(re), Some(im)) = (real.push(point.re), imaginary.push(point.im)) {
                    words[filled] = Complex { re, im };
                    filled += 1;
                }
            }
        }
        words[filled] = Complex { re: real.finish(), im: imaginary.finish() };
    }
}

/// Copies the words of `number` from the one below `start`.
#[inline(always)]
fn copy_line(number: &[u8], start: usize, line: &mut Line) {
    let whole = start.checked_sub(1).and_then(|below| number.get(8 * below..)?.first_chunk());
    if let Some(bytes) = whole {
        *line = *bytes;
        return;
    }
    for (index, bytes) in (start..).zip(line.as_chunks_mut().0) {
        *bytes = index.checked_sub(1).map_or(0, |index| word_at(number, index)).to_le_bytes();
    }
}

/// Reads adjacent digits into lanes, in [−2^(width − 1), 2^(width − 1)].
///
/// A digit is taken as signed, and gains the top bit of the one below, so no carry ripples.
struct DigitReader<V: Register> {
    width: usize,
    byte: usize,
    /// Whether the digits reach into a second word.
    spills: bool,
    /// For each lane: s, 64 − s and s − 64, where s is the place of the bit below its digit.
    shifts: [V; 3],
}

impl<V: Register> DigitReader<V> {
    #[inline(always)]
    fn new(width: usize, column: usize) -> Self {
        let first = 63 + column * width;
        let places: [u64; 8] = std::array::from_fn(|lane| (first % 8 + lane * width) as u64);
        let shifts = [
            V::load_bits(&places),
            V::load_bits(&places.map(|place| 64u64.wrapping_sub(place))),
            V::load_bits(&places.map(|place| place.wrapping_sub(64))),
        ];
        Self { width, byte: first / 8, spills: first % 8 + V::LANES * width >= 64, shifts }
    }

    #[inline(always)]
    fn read(&self, line: &Line) -> V {
        let sign = 1u64 << self.width;
        let bytes = &line[self.byte..][..16];
        let mut bits = V::splat_bits(word_at(bytes, 0)).shift_right_each(self.shifts[0]);
        if self.spills {
            let high = V::splat_bits(word_at(bytes, 1));
            bits = bits.or(high.shift_left_each(self.shifts[1]));
            bits = bits.or(high.shift_right_each(self.shifts[2]));
        }
        let offset = bits.and(V::splat_bits(2 * sign - 1)).xor(V::splat_bits(sign));
        // Adding one and halving moves the low bit up, and the exponent into its place.
        let doubled = offset.wrapping_add(V::splat_bits(2 * UNIT_SPACING.to_bits() + 1));
        doubled.shift_right(1) - V::splat(UNIT_SPACING + (sign / 2) as f64)
    }
}
