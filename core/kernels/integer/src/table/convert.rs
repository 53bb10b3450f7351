//! From words to residues and back, a strip of numbers at a time. Each way is a matrix product.

use bytemuck::{Zeroable, cast_slice, cast_slice_mut};
use ciphermill_runtime::simd::{MAX_LANES, Register};
use ciphermill_runtime::{Buffer, vectorized};

use super::basis::{Basis, DIGIT_BITS, RUN_DIGITS, RUN_WORDS, TRIPLE, pack, unpack};
use super::matrix::{Band, Strip, WIDE, fetch_strip, product, strip_len};
use super::{CHUNK, Layout};
use crate::Error;
use crate::carry::{Packer, UNIT_SPACING, add_words, ripple, word_at};
use crate::shared::Shared;
use crate::sums::Terms;

/// Writes the residues of one tile of each term of a chunk.
pub fn keep_terms<V: Register>(
    basis: &Basis,
    layout: Layout,
    terms: &dyn Terms,
    (chunk, tile): (usize, usize),
    out: &Shared<Strip<V>>,
) -> Result<(), Error> {
    let mut blocks = Buffer::<u64>::scratch(strip_len(V::LANES) * layout.block_words)?;
    let mut converter = Converter::new(basis, 8 * layout.block_words)?;
    for term in 0..layout.terms_in(chunk) {
        terms.fill(chunk * CHUNK + term, tile * blocks.len(), &mut blocks);
        converter.convert(cast_slice(&blocks), |triple, strip| {
            let at = layout.start(triple, chunk, tile) + term;
            // SAFETY: this strip belongs to this chunk and tile alone.
            unsafe { out.part(at, 1)[0] = *strip };
            fetch_strip(out.as_ptr().wrapping_add(at + 1));
        });
    }
    Ok(())
}

/// Writes the residues of a row's multipliers, by triple and term.
pub fn read_multipliers<V: Register>(
    basis: &Basis,
    row: &[u8],
    width: usize,
    out: &mut [Strip<V>],
) -> Result<(), Error> {
    let (mut converter, stride) = (Converter::new(basis, width)?, out.len() / basis.triples());
    for (index, numbers) in row.chunks(strip_len(V::LANES) * width).enumerate() {
        converter.convert(numbers, |triple, strip| {
            out[triple * stride + index] = *strip;
            fetch_strip(out.as_ptr().wrapping_add(triple * stride + index + 1));
        });
    }
    Ok(())
}

/// Takes numbers of `width` bytes to their residues.
struct Converter<'a, V> {
    basis: &'a Basis,
    width: usize,
    words: Buffer<Strip<V>>,
    digits: Buffer<Strip<V>>,
}

impl<'a, V: Register> Converter<'a, V> {
    fn new(basis: &'a Basis, width: usize) -> Result<Self, Error> {
        let runs = width.div_ceil(8 * RUN_WORDS);
        let mut words = Buffer::<Strip<V>>::scratch(runs * RUN_WORDS)?;
        words.fill(Zeroable::zeroed());
        Ok(Self { basis, width, words, digits: Buffer::scratch(runs * RUN_DIGITS)? })
    }

    /// Calls `put` with each triple and its packed residues. Columns past the numbers are junk.
    fn convert(&mut self, numbers: &[u8], mut put: impl FnMut(usize, &Strip<V>)) {
        let columns: &mut [u64] = cast_slice_mut(&mut self.words);
        for (column, number) in numbers.chunks_exact(self.width).enumerate() {
            let (whole, rest) = number.as_chunks();
            let mut places = columns[column..].iter_mut().step_by(strip_len(V::LANES));
            whole.iter().zip(&mut places).for_each(|(word, out)| *out = u64::from_le_bytes(*word));
            places.take(1).for_each(|out| *out = word_at(rest, 0));
        }
        let (basis, words, digits) = (self.basis, &*self.words, &mut *self.digits);
        vectorized!(V, cut_into_digits(words, digits));
        let digits = &digits[..(8 * self.width).div_ceil(DIGIT_BITS)];
        for (band, primes) in basis.primes.chunks(TRIPLE * V::LANES).enumerate() {
            let mut packed: Band<V> = Zeroable::zeroed();
            for slot in 0..TRIPLE {
                vectorized!(V, {
                    let sums = product(basis.powers(band * V::LANES, slot), digits);
                    for row in 0..V::LANES {
                        let prime = primes[(TRIPLE * row + slot).min(primes.len() - 1)];
                        for k in 0..WIDE {
                            let residue = prime.reduce(sums[row][k]);
                            packed[row][k] = packed[row][k].or(pack(residue, slot));
                        }
                    }
                });
            }
            vectorized!(V, {
                for (row, strip) in packed[..primes.len() / TRIPLE].iter().enumerate() {
                    put(band * V::LANES + row, strip);
                }
            });
        }
    }
}

#[inline(always)]
fn cut_into_digits<V: Register>(words: &[Strip<V>], digits: &mut [Strip<V>]) {
    let (mask, unit) = (V::splat_bits((1 << DIGIT_BITS) - 1), V::splat(UNIT_SPACING));
    let runs = words.as_chunks::<RUN_WORDS>().0.iter().zip(digits.as_chunks_mut::<RUN_DIGITS>().0);
    for (words, digits) in runs {
        for place in 0..RUN_DIGITS {
            let (word, bit) = (place * DIGIT_BITS / 64, place * DIGIT_BITS % 64);
            for k in 0..WIDE {
                let mut bits = words[word][k].shift_right(bit as u32);
                if bit + DIGIT_BITS > 64 {
                    bits = bits.or(words[word + 1][k].shift_left(64 - bit as u32));
                }
                digits[place][k] = bits.and(mask).or(unit) - unit;
            }
        }
    }
}

/// Adds a row's blocks to `out`, each in its place.
///
/// Strip `triple·stride + tile` of `sums` holds y = v·(M/p)^−1 mod p, for blocks v below M/4. Then
/// Σ y/p is an integer k plus v/M, so rounding finds k, and v is Σ y·M/p − k·M.
pub fn recombine<V: Register>(
    basis: &Basis,
    layout: Layout,
    (sums, stride): (&[Strip<V>], usize),
    out: &mut [u64],
) -> Result<(), Error> {
    let mut residues = Buffer::<Strip<V>>::scratch(basis.primes.len() + 1)?;
    let mut digits = Buffer::<Strip<V>>::scratch(basis.digits_out + MAX_LANES)?;
    let mut words = Buffer::<Strip<V>>::scratch(basis.digits_out / RUN_DIGITS * RUN_WORDS)?;
    let (residues, digits, words) = (&mut *residues, &mut *digits, &mut *words);
    for tile in 0..layout.tiles {
        vectorized!(V, unpack_sums(basis, sums[tile..].iter().step_by(stride), residues));
        let mut next_tile = sums[tile + 1..].iter().step_by(stride);
        for (cofactors, digits) in basis.cofactors().zip(digits.chunks_exact_mut(V::LANES)) {
            for strip in next_tile.by_ref().take(V::LANES.div_ceil(2)) {
                fetch_strip(strip);
            }
            vectorized!(V, digits.copy_from_slice(&product(cofactors, residues)[..V::LANES]));
        }
        vectorized!(V, carry(&digits[..basis.digits_out], words));
        let (words, columns): (&[u64], _) = (cast_slice(words), strip_len(V::LANES));
        for column in 0..columns {
            let start = out.len().min((tile * columns + column) * layout.block_words);
            let rest = &mut out[start..];
            let (here, above) = rest.split_at_mut(rest.len().min(words.len() / columns));
            let block = words.chunks_exact(columns).map(|words| words[column]);
            ripple(above, add_words(here, block, 0));
        }
    }
    Ok(())
}

/// Each y, and then k.
#[inline(always)]
fn unpack_sums<'a, V: Register>(
    basis: &Basis,
    sums: impl Iterator<Item = &'a Strip<V>>,
    out: &mut [Strip<V>],
) {
    let mut multiples = [V::splat(0.0); WIDE];
    let triples = basis.primes.as_chunks::<TRIPLE>().0.iter().zip(out.as_chunks_mut::<TRIPLE>().0);
    for ((primes, out), packed) in triples.zip(sums) {
        for slot in 0..TRIPLE {
            for k in 0..WIDE {
                let y = unpack(packed[k], slot);
                multiples[k] = y.mul_add(V::splat(primes[slot].reciprocal), multiples[k]);
                out[slot][k] = y;
            }
        }
    }
    let shift = V::splat(1.5 * UNIT_SPACING);
    for k in 0..WIDE {
        out[basis.primes.len()][k] = multiples[k] + shift - shift;
    }
}

#[inline(always)]
fn carry<V: Register>(digits: &[Strip<V>], words: &mut [Strip<V>]) {
    for k in 0..WIDE {
        let (mut packer, mut filled) = (Packer::new(DIGIT_BITS, 1), 0);
        for digit in digits {
            if let Some(word) = packer.push(digit[k]) {
                words[filled][k] = word;
                filled += 1;
            }
        }
    }
}
