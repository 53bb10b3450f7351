//! Sums of long integers times short ones: out_r = Σ_t multiplier_rt·term_t.
//!
//! Terms are cut into overlapping blocks, a vector's worth of which is a *group*. Each block is
//! transformed once for all rows. Products are summed in the frequency domain over a *chunk* of
//! terms, as many as the rounding bound allows, and each row is transformed back once a chunk.
//! A task is one chunk over one *tile* of groups. Narrow and sparse multipliers need no transform,
//! and on some processors large batches go to [`crate::table`].
//!
//! Digits are first taken as long as random ones allow, and every coefficient's rounding is checked.
//! A sum that fails the check is formed again, in digits that are safe for every input.

mod cipher;
mod digits;
mod layout;
mod matrix;
mod narrow;
mod sparse;
mod stream;
mod terms;

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use bytemuck::Zeroable;
use ciphermill_runtime::simd::Register;
use ciphermill_runtime::{Buffer, Control, lock, quarter, vectorized};
pub use layout::{Cut, Layout, MAX_MULTIPLIER_BYTES, Sizes};
pub use terms::{Corrected, Pieces, Seeded, Terms};

use crate::ahead::Ahead;
use crate::carry::ripple;
use crate::complex::Point;
use crate::fft::Fft;
use crate::table::batch;
use crate::table::matrix::WIDE;
use crate::{Error, Kernels, on_path};

/// Rows that share one pass over the terms. This bounds the scratch memory.
pub(crate) const PASS_ROWS: usize = 64;
/// Chunks run side by side while their multipliers' spectra fit in this much memory.
const SPECTRA_BYTES: usize = 128 << 20;

/// Short little-endian integers of `width` bytes: for each row, one for each of `count` terms.
#[derive(Clone, Copy)]
pub struct Multipliers<'a> {
    pub bytes: &'a [u8],
    pub count: usize,
    pub width: usize,
}

impl<'a> Multipliers<'a> {
    pub(crate) fn rows(self) -> usize {
        self.bytes.len() / (self.count * self.width)
    }

    fn get(self, row: usize, term: usize) -> &'a [u8] {
        &self.bytes[(row * self.count + term) * self.width..][..self.width]
    }
}

impl Kernels {
    /// Writes each row's sum, modulo 2^64 to the common length of `outs`.
    ///
    /// There is at least one term, and `width` is from 1 to [`MAX_MULTIPLIER_BYTES`]. Advances
    /// `control` by `units` in all.
    pub fn sums(
        &self,
        terms: &dyn Terms,
        multipliers: Multipliers,
        outs: &mut [&mut [u64]],
        control: &Control,
        units: u32,
    ) -> Result<(), Error> {
        let row_bytes = multipliers.count * multipliers.width;
        assert_eq!(multipliers.bytes.len(), outs.len() * row_bytes);
        assert!(outs.iter().all(|out| out.len() == outs[0].len()));
        if outs.is_empty() {
            control.advance(units);
            return Ok(());
        }
        if narrow::is_quicker(multipliers) {
            return self.narrow_sums(terms, multipliers, outs, control, units);
        }
        if sparse::is_quicker(multipliers) {
            return self.sparse_sums(terms, multipliers, outs, control, units);
        }
        let passes = outs.len().div_ceil(PASS_ROWS);
        let shares = multipliers.bytes.chunks(PASS_ROWS * row_bytes);
        for (pass, (outs, bytes)) in outs.chunks_mut(PASS_ROWS).zip(shares).enumerate() {
            let units = share(pass, passes, units as usize).len();
            let multipliers = Multipliers { bytes, ..multipliers };
            self.pool.install(|| {
                on_path!(self, V => {
                    self.dense_sums::<V>(terms, multipliers, outs, (control, units))
                })
            })?;
        }
        Ok(())
    }

    fn dense_sums<V: Register>(
        &self,
        terms: &dyn Terms,
        multipliers: Multipliers,
        outs: &mut [&mut [u64]],
        (control, units): (&Control, usize),
    ) -> Result<(), Error> {
        let words = outs[0].len();
        if let Some(layout) = batch::layout(self, multipliers, words, V::LANES) {
            return batch::sums::<V>(self, (terms, layout), multipliers, outs, (control, units));
        }
        let (multiplier_bytes, rows) = (multipliers.width, outs.len());
        let sizes = Sizes { multiplier_bytes, words, rows, lanes: V::LANES };
        let sum = |layout| Sum::<V>::new(self, terms, multipliers, layout, control);
        if !sum(Layout::quick(sizes)).run(outs, units)? {
            sum(Layout::safe(sizes)).run(outs, 0)?;
        }
        Ok(())
    }
}

/// Part `index` of 0..total, cut into nearly equal parts.
pub(crate) fn share(index: usize, parts: usize, total: usize) -> Range<usize> {
    let cut = |index: usize| (index as u64 * total as u64 / parts as u64) as usize;
    cut(index)..cut(index + 1)
}

/// For each run of so many words, each row's share of it, with a carry of zero.
fn cut_into_tiles<'a, Carry: Default>(
    outs: &'a mut [&mut [u64]],
    words: usize,
) -> Vec<Vec<(&'a mut [u64], Carry)>> {
    let (rows, count) = (outs.len(), outs[0].len().div_ceil(words));
    let mut tiles: Vec<_> = (0..count).map(|_| Vec::with_capacity(rows)).collect();
    for out in outs {
        for (tile, out) in tiles.iter_mut().zip(out.chunks_mut(words)) {
            tile.push((out, Carry::default()));
        }
    }
    tiles
}

/// The words of each row's sum that belong to some groups.
struct Tile<'a> {
    groups: Range<usize>,
    /// For each row, its words and the signed carry that has left them.
    rows: Vec<Mutex<(&'a mut [u64], i64)>>,
}

/// One pass over the terms.
pub(crate) struct Sum<'a, V> {
    kernels: &'a Kernels,
    terms: &'a dyn Terms,
    multipliers: Multipliers<'a>,
    layout: Layout,
    fft: Fft,
    /// The words of a term that are centred, and what stands for zeros around them in a group.
    term_words: usize,
    centres: Vec<u64>,
    has_passed: AtomicBool,
    vector: PhantomData<V>,
    control: &'a Control,
}

impl<'a, V: Register> Sum<'a, V> {
    pub fn new(
        kernels: &'a Kernels,
        terms: &'a dyn Terms,
        multipliers: Multipliers<'a>,
        layout: Layout,
        control: &'a Control,
    ) -> Self {
        Self {
            kernels,
            terms,
            multipliers,
            layout,
            fft: Fft::new(layout.points),
            term_words: terms.words().next_multiple_of(layout.cut.period()),
            centres: digits::centres(layout.cut, V::LANES * layout.stride() + layout.overlap),
            has_passed: AtomicBool::new(true),
            vector: PhantomData,
            control,
        }
    }

    /// Returns whether the rounding passed its check, which a safe layout's need not.
    pub fn run(self, outs: &mut [&mut [u64]], units: usize) -> Result<bool, Error> {
        let Multipliers { bytes, count, width } = self.multipliers;
        let (pool, centred) = (&self.kernels.pool, (self.layout.cut, self.term_words));
        let rows = outs.iter_mut().zip(bytes.chunks(count * width));
        pool.for_each(rows, |(out, row)| digits::centring_loss(centred, row, width, out));

        let streamed = self.layout.cut == Cut::Stream;
        let spectra = outs.len() * self.layout.chunk * self.layout.cut.pieces().len();
        let spectra_bytes = spectra * self.layout.points * 16;
        let least_chunks = count.div_ceil(self.layout.chunk);
        let teams = (SPECTRA_BYTES / spectra_bytes).clamp(1, pool.threads().min(least_chunks));
        let chunks = least_chunks.next_multiple_of(teams).min(count);
        let tiles = self.tiles(outs, if streamed { (1, 1) } else { (self.tile_strips(), WIDE) });
        let roots = stream::roots();
        pool.try_for_each(0..teams, |team| {
            for chunk in (team..chunks).step_by(teams) {
                let terms = share(chunk, chunks, count);
                if streamed {
                    self.stream_chunk(&roots, terms, &tiles)?;
                } else {
                    self.matrix_chunk(terms, &tiles)?;
                }
                self.control.advance(share(chunk, chunks, units).len() as u32);
            }
            Ok::<_, Error>(())
        })?;
        pool.for_each(0..self.multipliers.rows(), |row| join_tiles(&tiles, row));
        Ok(self.has_passed.into_inner())
    }

    fn group_words(&self) -> usize {
        V::LANES * self.layout.stride()
    }

    /// Of at most so many strips of so many groups.
    fn tiles<'o>(
        &self,
        outs: &'o mut [&mut [u64]],
        (most, strip): (usize, usize),
    ) -> Vec<Tile<'o>> {
        let groups = outs[0].len().div_ceil(self.group_words());
        let count = groups.div_ceil(most * strip);
        let tile = |index| {
            let strips = share(index, count, groups.div_ceil(strip));
            Tile { groups: strips.start * strip..groups.min(strips.end * strip), rows: Vec::new() }
        };
        let mut tiles: Vec<_> = (0..count).map(tile).collect();
        for out in outs {
            let mut rest = &mut **out;
            for tile in &mut tiles {
                let words = rest.len().min(tile.groups.len() * self.group_words());
                let here;
                (here, rest) = rest.split_at_mut(words);
                tile.rows.push(Mutex::new((here, 0)));
            }
        }
        tiles
    }

    /// Room for the words of one group, coming in or going out.
    fn word_scratch(&self) -> Result<Buffer<u64>, Error> {
        let words = V::LANES * (self.layout.block_words() + 1);
        Buffer::scratch(words)
    }

    /// The spectra of one group of a term's blocks.
    fn transform_term(
        &self,
        term: usize,
        group: usize,
        words: &mut [u64],
        out: &mut [Point<V>],
        ahead: &mut Ahead,
    ) {
        self.read_term(term, group, words);
        vectorized!(V, digits::read_blocks(self.layout, words, out));
        self.fft.forward(out, ahead);
    }

    /// The words of one group of a term's blocks.
    fn read_term(&self, term: usize, group: usize, words: &mut [u64]) {
        let (start, overlap) = (group * self.group_words(), self.layout.overlap);
        // The lowest blocks begin below the term's first word, and the highest end above its last.
        let (below, words) = (overlap.saturating_sub(start), &mut words[..self.centres.len()]);
        let above = (self.term_words + overlap).saturating_sub(start).min(words.len());
        self.terms.fill(
            term,
            start.saturating_sub(overlap),
            &mut words[below..above.next_multiple_of(2)],
        );
        words[..below].copy_from_slice(&self.centres[..below]);
        words[above..].copy_from_slice(&self.centres[above..]);
    }

    /// The spectra of the multipliers' pieces, by row, term and piece, one to a lane. Other lanes are zero.
    fn transform_multipliers(
        &self,
        places: impl Iterator<Item = (usize, usize, usize)>,
        out: &mut [Point<V>],
        ahead: &mut Ahead,
    ) {
        out.fill(Zeroable::zeroed());
        for (lane, (row, term, piece)) in places.take(V::LANES).enumerate() {
            digits::read_multiplier::<V>(
                (self.layout.cut, piece),
                self.multipliers.get(row, term),
                lane,
                out,
            );
        }
        self.fft.forward(out, ahead);
    }

    /// Transforms back the `index`-th group of a tile, and adds it to that row's words. It has
    /// spectra for each piece.
    fn add_group(
        &self,
        (tile, row, index): (&Tile, usize, usize),
        spectra: &mut [Point<V>],
        words: &mut [u64],
    ) {
        let (out, carry_out) = &mut *lock(&tile.rows[row]);
        let rest = &mut out[index * self.group_words()..];
        let (here, above) = rest.split_at_mut(rest.len().min(self.group_words()));
        V::prefetch_all(here);
        for spectra in spectra.chunks_exact_mut(self.layout.points) {
            let mut ahead = Ahead::run::<V>(spectra.as_ptr_range().end, spectra.len());
            self.fft.backward(spectra, &mut ahead);
        }
        let packed = &mut words[..V::LANES * (self.layout.stride() + 1)];
        let vectors = bytemuck::cast_slice_mut(packed);
        let marks = vectorized!(V, digits::pack_blocks(self.layout, spectra, vectors));
        self.has_passed
            .fetch_and(quarter::passes(bytemuck::cast_slice(&[marks])), Ordering::Relaxed);
        *carry_out += ripple(above, digits::add_blocks(V::LANES, packed, here, 0));
    }
}

/// Adds each tile's carry to the tile above.
fn join_tiles(tiles: &[Tile], row: usize) {
    tiles.iter().fold(0, |carry, tile| {
        let (words, carry_out) = &mut *lock(&tile.rows[row]);
        ripple(words, carry) + *carry_out
    });
}
