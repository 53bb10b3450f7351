//! Sums for many rows, from terms that are not kept. Each piece of their table is made and dropped.
//!
//! That takes about as many multiply-adds as transforms do, but far less memory traffic.

use ciphermill_runtime::simd::{MAX_LANES, Register};
use ciphermill_runtime::{Buffer, Control, Isa};

use super::matrix::strip_len;
use super::{CHUNK, Layout, Table};
use crate::sums::{Multipliers, Terms, share};
use crate::{Error, Kernels};

/// With fewer rows, making the residues costs more than it saves. With fewer terms, recombining.
pub const MIN_BATCH_ROWS: usize = 40;
pub const MIN_BATCH_TERMS: usize = 128;
/// Residues are made for each use here, so blocks are shorter than those of a table that is kept.
const BLOCK_TO_MULTIPLIER: f64 = 0.85;
/// A piece has at most so many terms, and as many tiles as fit in so much memory.
pub const PIECE_TERMS: usize = 12 * CHUNK;
const PIECE_BYTES: usize = if cfg!(test) { 1 << 20 } else { 48 << 20 };

/// Some terms, from a word on.
struct Window<'a> {
    terms: &'a dyn Terms,
    first: usize,
    start: usize,
}

impl Terms for Window<'_> {
    fn words(&self) -> usize {
        self.terms.words().saturating_sub(self.start)
    }

    fn fill(&self, term: usize, start: usize, out: &mut [u64]) {
        self.terms.fill(self.first + term, self.start + start, out);
    }
}

/// The layout of a piece, if this is the quicker way to sums of so many words.
pub fn layout(
    kernels: &Kernels,
    multipliers: Multipliers,
    words: usize,
    lanes: usize,
) -> Option<Layout> {
    let Multipliers { count, width, .. } = multipliers;
    // It wins where multiply-adds are quick beside memory, as on the Xeons that lack IFMA. With
    // fewer lanes it loses, and on newer processors it has not been timed.
    let suits = lanes == MAX_LANES && kernels.isa != Isa::Avx512Ifma;
    if !suits || multipliers.rows() < MIN_BATCH_ROWS || count < MIN_BATCH_TERMS {
        return None;
    }
    let terms = count.div_ceil(count.div_ceil(PIECE_TERMS));
    let whole = Layout::new((terms, words, width), BLOCK_TO_MULTIPLIER, lanes)?;
    let most_tiles = (PIECE_BYTES / Layout { tiles: 1, ..whole }.bytes()).max(1);
    Some(Layout { tiles: whole.tiles.div_ceil(whole.tiles.div_ceil(most_tiles)), ..whole })
}

/// One pass of [`Kernels::sums`].
pub fn sums<V: Register>(
    kernels: &Kernels,
    (terms, layout): (&dyn Terms, Layout),
    multipliers: Multipliers,
    outs: &mut [&mut [u64]],
    (control, units): (&Control, usize),
) -> Result<(), Error> {
    let residues = Buffer::scratch(layout.bytes() / 8)?;
    let mut table = Table { layout, basis: layout.basis(), residues };
    let (words, tile_words) = (outs[0].len(), strip_len(V::LANES) * layout.block_words);
    let starts = (0..words).step_by(layout.tiles * tile_words);
    let firsts = (0..multipliers.count).step_by(layout.count);
    let pieces = firsts.len() * starts.len();
    let mut shares = (0..pieces).map(|piece| share(piece, pieces, units).len() as u32);
    outs.iter_mut().for_each(|out| out.fill(0));
    for first in firsts {
        let some = first..multipliers.count.min(first + layout.count);
        table.layout.count = some.len();
        let factors = kernels.factors::<V>(&table, multipliers, some, control)?;
        for start in starts.clone() {
            table.layout.tiles = layout.tiles.min((words - start).div_ceil(tile_words));
            kernels.fill_table::<V>(&mut table, &Window { terms, first, start }, control)?;
            kernels.add_sums(&table, &factors, (outs, start), control)?;
            control.advance(shares.next().unwrap_or_default());
        }
    }
    Ok(())
}
