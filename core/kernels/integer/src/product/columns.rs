//! The column transforms, with the conversions from and to words, a panel at a time.

use ciphermill_runtime::Buffer;

use bytemuck::Zeroable;

use super::Product;
use super::plan::{MAX_WIDTH, PANEL};
use crate::Error;
use crate::ahead::Ahead;
use crate::carry::{Packer, UNIT_SPACING, ripple, word_at};
use crate::complex::{Complex, ComplexOps, Point};
use crate::shared::Shared;
use crate::simd::{Simd, vectorized};

/// One row of a panel as bytes: the word below it, its own words, and room to read past them.
type Line = [u8; 8 * (1 + MAX_WIDTH + 2)];

/// Rows ahead of the one in hand whose words are fetched.
const FETCH_AHEAD: usize = 8;

impl<'a, S: Simd> Product<'a, S> {
    /// Cuts a number into digits and transforms its columns.
    pub(super) fn strips_of(&self, number: &[u8]) -> Result<Buffer<Point<S>>, Error> {
        let mut strips = self.points()?;
        let panels = strips.chunks_exact_mut(self.panel_len()).enumerate();
        self.kernels
            .pool
            .try_for_each(panels, |(i, panel)| self.panel_forward(number, i, panel))?;
        Ok(strips)
    }

    /// Transforms the columns back, and writes the number that they hold.
    pub(super) fn words_of(&self, strips: &mut [Point<S>], out: &mut [u64]) -> Result<(), Error> {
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
        PANEL / S::LANES * self.strip_stride()
    }

    fn strip_after(&self, strip: &[Point<S>]) -> Ahead {
        Ahead::run::<S>(strip.as_ptr().wrapping_add(self.strip_stride()), self.shape.rows)
    }

    /// Where a panel's share of a row starts. Rows from `rows` up are the imaginary parts.
    fn first_word(&self, panel: usize, row: usize) -> usize {
        (row * self.shape.panels() + panel) * self.shape.width
    }

    fn panel_forward(
        &self,
        number: &[u8],
        index: usize,
        panel: &mut [Point<S>],
    ) -> Result<(), Error> {
        self.control.check()?;
        let (simd, shape) = (self.simd, self.shape);
        // Rows past the number are zero.
        let used = (number.len() / (8 * self.first_word(0, 1)) + 1).min(2 * shape.rows);
        let mut lines = Buffer::<u8>::scratch(used * size_of::<Line>())?;
        let lines: &mut [Line] = lines.as_chunks_mut().0;
        vectorized!(simd, {
            for (row, line) in lines.iter_mut().enumerate() {
                let ahead = 8 * self.first_word(index, row + FETCH_AHEAD);
                simd.prefetch_all(number.get(ahead..ahead + size_of::<Line>()).unwrap_or_default());
                copy_line(number, self.first_word(index, row), line);
            }
        });
        let (real, imaginary) = lines.split_at(used.min(shape.rows));
        for (strip, points) in panel.chunks_exact_mut(self.strip_stride()).enumerate() {
            let points = &mut points[..shape.rows];
            vectorized!(simd, {
                let reader = DigitReader::new(simd, shape.width, strip * S::LANES);
                let (both, rest) = points.split_at_mut(imaginary.len());
                let (one, neither) = rest.split_at_mut(real.len() - both.len());
                for ((point, re), im) in both.iter_mut().zip(real).zip(imaginary) {
                    *point = Complex { re: reader.read(re), im: reader.read(im) };
                }
                for (point, re) in one.iter_mut().zip(&real[imaginary.len()..]) {
                    *point = Complex { re: reader.read(re), im: simd.splat(0.0) };
                }
                neither.fill(Zeroable::zeroed());
            });
            let mut ahead = self.strip_after(points);
            self.plan.down.forward(simd, points, &mut ahead);
        }
        Ok(())
    }

    /// Writes this panel's words of each row to `out`, and the signed carry that leaves them.
    fn panel_backward(
        &self,
        index: usize,
        panel: &mut [Point<S>],
        carries: &mut [i64],
        out: &Shared<u64>,
    ) -> Result<(), Error> {
        self.control.check()?;
        let (simd, shape, stride) = (self.simd, self.shape, self.strip_stride());
        for strip in panel.chunks_exact_mut(stride) {
            let mut ahead = self.strip_after(strip);
            self.plan.down.backward(simd, &mut strip[..shape.rows], &mut ahead);
        }
        vectorized!(simd, {
            let mut words = [Point::<S>::zeroed(); MAX_WIDTH + 1];
            for first_row in (0..shape.rows).step_by(S::LANES) {
                for row in (first_row..first_row + S::LANES).flat_map(|r| [r, shape.rows + r]) {
                    let start = out.as_ptr().wrapping_add(self.first_word(index, row + S::LANES));
                    for word in [0, shape.width / 2, shape.width - 1] {
                        simd.prefetch_far(start.wrapping_add(word).addr());
                    }
                }
                self.pack_band(&panel[first_row..], &mut words);
                let words: &[u64] = bytemuck::cast_slice(&words);
                for place in 0..2 * S::LANES {
                    let row = place / S::LANES * shape.rows + first_row + place % S::LANES;
                    let word = |k: usize| words[2 * S::LANES * k + place];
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
    fn pack_band(&self, panel: &[Point<S>], words: &mut [Point<S>; MAX_WIDTH + 1]) {
        let (simd, shape) = (self.simd, self.shape);
        let mut real = Packer::new(simd, shape.width, shape.points());
        let mut imaginary = Packer::new(simd, shape.width, shape.points());
        let mut filled = 0;
        for strip in panel.chunks(self.strip_stride()) {
            simd.prefetch_all(strip.get(S::LANES..2 * S::LANES).unwrap_or_default());
            let square = simd.c_transposed(strip);
            for column in 0..S::LANES {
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
struct DigitReader<S: Simd> {
    simd: S,
    width: usize,
    byte: usize,
    /// Whether the digits reach into a second word.
    spills: bool,
    /// For each lane: s, 64 − s and s − 64, where s is the place of the bit below its digit.
    shifts: [S::V; 3],
}

impl<S: Simd> DigitReader<S> {
    #[inline(always)]
    fn new(simd: S, width: usize, column: usize) -> Self {
        let first = 63 + column * width;
        let places: [u64; 8] = std::array::from_fn(|lane| (first % 8 + lane * width) as u64);
        let shifts = [
            simd.load_bits(&places),
            simd.load_bits(&places.map(|place| 64u64.wrapping_sub(place))),
            simd.load_bits(&places.map(|place| place.wrapping_sub(64))),
        ];
        Self { simd, width, byte: first / 8, spills: first % 8 + S::LANES * width >= 64, shifts }
    }

    #[inline(always)]
    fn read(&self, line: &Line) -> S::V {
        let (simd, sign) = (self.simd, 1u64 << self.width);
        let bytes = &line[self.byte..][..16];
        let mut bits = simd.shr(simd.splat_bits(word_at(bytes, 0)), self.shifts[0]);
        if self.spills {
            let high = simd.splat_bits(word_at(bytes, 1));
            bits = simd.or(bits, simd.shl(high, self.shifts[1]));
            bits = simd.or(bits, simd.shr(high, self.shifts[2]));
        }
        let offset = simd.xor(simd.and(bits, simd.splat_bits(2 * sign - 1)), simd.splat_bits(sign));
        // Adding one and halving moves the low bit up, and the exponent into its place.
        let doubled = simd.wrapping_add(offset, simd.splat_bits(2 * UNIT_SPACING.to_bits() + 1));
        simd.sub(
            simd.shr(doubled, simd.splat_bits(1)),
            simd.splat(UNIT_SPACING + (sign / 2) as f64),
        )
    }
}
