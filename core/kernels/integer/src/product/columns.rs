//! The column transforms of one panel, with the conversions from and to words.

use super::Product;
use super::plan::{MAX_WIDTH, PANEL};
use crate::Error;
use crate::carry::{Packer, UNIT_SPACING, word_at};
use crate::complex::{Complex, ComplexOps, Point};
use crate::simd::{Simd, vectorized};

/// One row of a panel as bytes: the word below it, its own words, and room to read past them.
type Line = [u8; 8 * (1 + MAX_WIDTH + 2)];

impl<S: Simd> Product<'_, S> {
    /// Cuts panel `index` of `number` into digits and transforms its columns.
    pub(super) fn columns_forward(
        &self,
        number: &[u8],
        index: usize,
        panel: &mut [Point<S>],
    ) -> Result<(), Error> {
        self.control.check()?;
        let (simd, shape) = (self.simd, self.shape);
        // Rows of digits from `rows` up are the imaginary parts. Those past the number are zero.
        let row_words = shape.panels() * shape.width;
        let used = (number.len() / (8 * row_words) + 1).min(2 * shape.rows);
        let mut lines = self.kernels.memory.take::<u8>(used * size_of::<Line>())?;
        let lines: &mut [Line] = lines.as_chunks_mut().0;
        for (row, line) in lines.iter_mut().enumerate() {
            copy_line(number, row * row_words + index * shape.width, line);
        }
        let (real, imaginary) = lines.split_at(used.min(shape.rows));
        let mut strip = self.kernels.memory.take::<Point<S>>(shape.rows)?;
        for column in (0..PANEL).step_by(S::LANES) {
            vectorized!(simd, {
                let reader = DigitReader::new(simd, shape.width, column);
                for (row, point) in strip.iter_mut().enumerate() {
                    let (re, im) = (reader.read(real.get(row)), reader.read(imaginary.get(row)));
                    *point = Complex { re, im };
                }
            });
            self.plan.down.forward(simd, &mut strip);
            vectorized!(simd, {
                for (rows, band) in strip.chunks_exact(S::LANES).zip(panel.chunks_exact_mut(PANEL))
                {
                    simd.c_transpose(rows, &mut band[column..]);
                }
            });
        }
        Ok(())
    }

    /// Transforms a panel's columns back and carries along its rows.
    ///
    /// Each band's first `width` points become words, and the next one their signed carries.
    pub(super) fn columns_backward(&self, panel: &mut [Point<S>]) -> Result<(), Error> {
        self.control.check()?;
        let (simd, shape) = (self.simd, self.shape);
        let mut strip = self.kernels.memory.take::<Point<S>>(shape.rows)?;
        for column in (0..PANEL).step_by(S::LANES) {
            vectorized!(simd, {
                for (rows, band) in strip.chunks_exact_mut(S::LANES).zip(panel.chunks_exact(PANEL))
                {
                    simd.c_transpose(&band[column..], rows);
                }
            });
            self.plan.down.backward(simd, &mut strip);
            vectorized!(simd, {
                for (rows, band) in strip.chunks_exact(S::LANES).zip(panel.chunks_exact_mut(PANEL))
                {
                    simd.c_transpose(rows, &mut band[column..]);
                }
            });
        }
        vectorized!(simd, {
            for band in panel.as_chunks_mut::<PANEL>().0 {
                let mut real = Packer::new(simd, shape.width, shape.points());
                let mut imaginary = Packer::new(simd, shape.width, shape.points());
                let mut words = 0;
                for column in 0..PANEL {
                    let point = band[column];
                    if let (Some(re), Some(im)) = (real.push(point.re), imaginary.push(point.im)) {
                        band[words] = Complex { re, im };
                        words += 1;
                    }
                }
                band[words] = Complex { re: real.finish(), im: imaginary.finish() };
            }
        });
        Ok(())
    }
}

/// Copies the words of `number` from the one below `start`.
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
        Self { simd, width, byte: first / 8, shifts }
    }

    #[inline(always)]
    fn read(&self, line: Option<&Line>) -> S::V {
        let (simd, sign) = (self.simd, 1u64 << self.width);
        let Some(line) = line else { return simd.splat(0.0) };
        let bytes = &line[self.byte..][..16];
        let (low, high) = (simd.splat_bits(word_at(bytes, 0)), simd.splat_bits(word_at(bytes, 1)));
        let from_high = simd.or(simd.shl(high, self.shifts[1]), simd.shr(high, self.shifts[2]));
        let bits = simd.or(simd.shr(low, self.shifts[0]), from_high);
        let offset = simd.xor(simd.and(bits, simd.splat_bits(2 * sign - 1)), simd.splat_bits(sign));
        // Adding one and halving moves the low bit up, and the exponent into its place.
        let doubled = simd.wrapping_add(offset, simd.splat_bits(2 * UNIT_SPACING.to_bits() + 1));
        simd.sub(
            simd.shr(doubled, simd.splat_bits(1)),
            simd.splat(UNIT_SPACING + (sign / 2) as f64),
        )
    }
}
