//! The sums of [`crate::sums`], for terms that are used often enough to be kept as residues.
//!
//! Terms are cut into blocks, and each block is kept modulo so many small primes that their product
//! passes a block's share of any sum. Modulo each prime, the sums are then one matrix product of
//! rows × terms by terms × blocks. That is a single multiply-add for each residue, and no transform.
//! Every step is on integers that doubles hold exactly.

mod basis;
pub(crate) mod batch;
mod convert;
pub(crate) mod matrix;
mod multiply;

use std::ops::Range;

use basis::{Basis, PRIME_BITS};
use ciphermill_runtime::simd::Register;
use ciphermill_runtime::{Buffer, Control};
use matrix::{Strip, strip_len};

use crate::shared::Shared;
use crate::sums::{Multipliers, PASS_ROWS, Terms, share};
use crate::{Error, Kernels, on_path};

/// Residues are below 2^20 in magnitude, so a sum of this many products is below 2^52.
pub const MAX_TERMS: usize = 1 << (52 - 2 * (PRIME_BITS - 1));
/// Terms whose residues are unpacked together, and stay in the first-level cache.
const CHUNK: usize = 96;
/// Longer blocks take less memory, but a residue costs more to make and to recombine.
const BLOCK_TO_MULTIPLIER: f64 = 2.2;
const MIN_BLOCK_WORDS: f64 = 16.0;

/// How terms are cut up. A *tile* is a [`Strip`] of blocks.
#[derive(Clone, Copy, Debug)]
pub struct Layout {
    count: usize,
    width: usize,
    lanes: usize,
    tiles: usize,
    block_words: usize,
    /// Words of residues for each block.
    triples: usize,
}

impl Layout {
    /// For so many terms, words in each, and bytes in a multiplier.
    fn new((count, words, width): (usize, usize, usize), ratio: f64, lanes: usize) -> Option<Self> {
        if !(1..=MAX_TERMS).contains(&count) || words == 0 || width == 0 {
            return None;
        }
        let extra_bits = 8 * width + count.ilog2() as usize + 1;
        let most = basis::MAX_BITS.checked_sub(extra_bits)? / 64;
        let longest = (ratio * width.div_ceil(8) as f64).min(most as f64).max(MIN_BLOCK_WORDS);
        let tiles = words.div_ceil(longest as usize).div_ceil(strip_len(lanes));
        let block_words = words.div_ceil(tiles * strip_len(lanes));
        let sum_bits = 64 * block_words + extra_bits;
        Some(Self { count, width, lanes, tiles, block_words, triples: basis::triples(sum_bits)? })
    }

    /// The memory that the residues take.
    pub fn bytes(self) -> usize {
        (8 * self.triples * self.chunks() * CHUNK * strip_len(self.lanes))
            .saturating_mul(self.tiles)
    }

    pub fn takes(self, multipliers: Multipliers) -> bool {
        multipliers.count == self.count && multipliers.width <= self.width
    }

    fn basis(self) -> Basis {
        Basis::new(self.triples, self.block_words.max(self.width.div_ceil(8)), self.lanes)
    }

    fn chunks(self) -> usize {
        self.count.div_ceil(CHUNK)
    }

    /// The index of the strip at which a chunk's terms start.
    fn start(self, triple: usize, chunk: usize, tile: usize) -> usize {
        ((triple * self.chunks() + chunk) * self.tiles + tile) * CHUNK
    }

    fn terms_in(self, chunk: usize) -> usize {
        CHUNK.min(self.count - chunk * CHUNK)
    }
}

/// Terms, ready for sums on the kernels that made it.
pub struct Table {
    pub layout: Layout,
    basis: Basis,
    /// Strips of packed residues, in the order of [`Layout::start`].
    residues: Buffer<u64>,
}

impl Kernels {
    /// For `count` terms of `words` words, and multipliers of up to `width` bytes. `None` if there
    /// are no terms or too many, or if the multipliers need too many primes.
    pub fn table_layout(&self, count: usize, words: usize, width: usize) -> Option<Layout> {
        Layout::new((count, words, width), BLOCK_TO_MULTIPLIER, self.lanes())
    }

    pub fn table(
        &self,
        terms: &dyn Terms,
        layout: Layout,
        control: &Control,
    ) -> Result<Table, Error> {
        let residues = Buffer::zeroed(layout.bytes() / 8)?;
        let mut table = Table { layout, basis: layout.basis(), residues };
        on_path!(self, V => self.fill_table::<V>(&mut table, terms, control))?;
        Ok(table)
    }

    /// As [`Self::sums`], for multipliers that the table [takes](Layout::takes).
    pub fn table_sums(
        &self,
        table: &Table,
        multipliers: Multipliers,
        outs: &mut [&mut [u64]],
        control: &Control,
        units: u32,
    ) -> Result<(), Error> {
        let row_bytes = multipliers.count * multipliers.width;
        assert!(table.layout.takes(multipliers));
        assert_eq!(multipliers.bytes.len(), outs.len() * row_bytes);
        let passes = outs.len().div_ceil(PASS_ROWS);
        let shares = multipliers.bytes.chunks(PASS_ROWS * row_bytes);
        for (pass, (outs, bytes)) in outs.chunks_mut(PASS_ROWS).zip(shares).enumerate() {
            let multipliers = Multipliers { bytes, ..multipliers };
            outs.iter_mut().for_each(|out| out.fill(0));
            self.pool.install(|| {
                on_path!(self, V => {
                    let factors = self.factors::<V>(table, multipliers, 0..multipliers.count, control)?;
                    self.add_sums(table, &factors, (outs, 0), control)
                })
            })?;
            control.advance(share(pass, passes, units as usize).len() as u32);
        }
        Ok(())
    }

    fn fill_table<V: Register>(
        &self,
        Table { layout, basis, residues }: &mut Table,
        terms: &dyn Terms,
        control: &Control,
    ) -> Result<(), Error> {
        assert_eq!(layout.lanes, V::LANES);
        let strips = Shared::new(bytemuck::cast_slice_mut::<_, Strip<V>>(residues));
        self.pool.try_for_each(0..layout.chunks() * layout.tiles, |task| {
            control.check()?;
            let place = (task / layout.tiles, task % layout.tiles);
            convert::keep_terms(basis, *layout, terms, place, &strips)
        })
    }

    /// The residues of some terms' multipliers, by row, triple and term.
    fn factors<V: Register>(
        &self,
        Table { layout, basis, .. }: &Table,
        multipliers: Multipliers,
        terms: Range<usize>,
        control: &Control,
    ) -> Result<Buffer<Strip<V>>, Error> {
        assert_eq!(layout.lanes, V::LANES);
        let Multipliers { bytes, count, width } = multipliers;
        let row_len = layout.triples * layout.chunks() * CHUNK / strip_len(V::LANES);
        let mut factors = Buffer::<Strip<V>>::scratch(multipliers.rows() * row_len)?;
        let rows = bytes.chunks_exact(count * width).zip(factors.chunks_exact_mut(row_len));
        self.pool.try_for_each(rows, |(row, out)| {
            control.check()?;
            convert::read_multipliers(
                basis,
                &row[terms.start * width..terms.end * width],
                width,
                out,
            )
        })?;
        Ok(factors)
    }

    /// Adds each row's sum to its words from `start` on.
    fn add_sums<V: Register>(
        &self,
        table: &Table,
        factors: &[Strip<V>],
        (outs, start): (&mut [&mut [u64]], usize),
        control: &Control,
    ) -> Result<(), Error> {
        let (layout, rows) = (table.layout, outs.len());
        // Indexed by triple, row and tile.
        let mut sums = Buffer::<Strip<V>>::scratch(layout.triples * rows * layout.tiles)?;
        let by_triple = sums.chunks_exact_mut(rows * layout.tiles).enumerate();
        self.pool.try_for_each(by_triple, |(triple, out)| {
            control.check()?;
            table.multiply(triple, factors, out)
        })?;
        self.pool.try_for_each(outs.iter_mut().enumerate(), |(row, out)| {
            control.check()?;
            let sums = (&sums[row * layout.tiles..], rows * layout.tiles);
            convert::recombine(&table.basis, layout, sums, &mut out[start..])
        })
    }
}
