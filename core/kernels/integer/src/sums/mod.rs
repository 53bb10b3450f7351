//! Sums of long integers times short ones: out_r = Σ_t multiplier_rt·term_t.
//!
//! Terms are cut into overlapping blocks, a vector's worth of which is a *group*. Each block is
//! transformed once for all rows. Products are summed in the frequency domain over a *chunk* of
//! terms, as many as the rounding bound allows, and each row is transformed back once a chunk.
//! A task is one chunk over one *tile* of groups. Narrow and sparse multipliers need no transform,
//! and on some processors large batches go to [`crate::table`].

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

use bytemuck::Zeroable;
use ciphermill_runtime::simd::Register;
use ciphermill_runtime::{Buffer, Control, lock, vectorized};
pub use layout::{Layout, MAX_MULTIPLIER_BYTES};
pub use terms::{Corrected, Pieces, Seeded, Terms};

use crate::ahead::Ahead;
use crate::carry::ripple;
use crate::complex::Point;
use crate::fft::Fft;
use crate::table::batch;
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
        match batch::layout(self, multipliers, words, V::LANES) {
            Some(layout) => {
                batch::sums::<V>(self, (terms, layout), multipliers, outs, (control, units))
            }
            None => Sum::<V>::new(self, terms, multipliers, words, control).run(outs, units),
        }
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
struct Sum<'a, V> {
    kernels: &'a Kernels,
    terms: &'a dyn Terms,
    multipliers: Multipliers<'a>,
    layout: Layout,
    fft: Fft,
    vector: PhantomData<V>,
    control: &'a Control,
}

impl<'a, V: Register> Sum<'a, V> {
    fn new(
        kernels: &'a Kernels,
        terms: &'a dyn Terms,
        multipliers: Multipliers<'a>,
        words: usize,
        control: &'a Control,
    ) -> Self {
        let layout = Layout::choose(multipliers.width, words, multipliers.rows(), V::LANES);
        Self {
            kernels,
            terms,
            multipliers,
            layout,
            fft: Fft::new(layout.points),
            vector: PhantomData,
            control,
        }
    }

    fn run(&self, outs: &mut [&mut [u64]], units: usize) -> Result<(), Error> {
        let Multipliers { bytes, count, width } = self.multipliers;
        let pool = &self.kernels.pool;
        let rows = outs.iter_mut().zip(bytes.chunks(count * width));
        pool.for_each(rows, |(out, row)| digits::centring_loss(row, width, out));

        let streamed = self.layout.is_streamed;
        let spectra_bytes = outs.len() * self.layout.chunk * self.layout.points * 16;
        let least_chunks = count.div_ceil(self.layout.chunk);
        let teams = (SPECTRA_BYTES / spectra_bytes).clamp(1, pool.threads().min(least_chunks));
        let chunks = least_chunks.next_multiple_of(teams).min(count);
        let tiles = self.tiles(outs, if streamed { 1 } else { self.tile_groups() });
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
        Ok(())
    }

    fn group_words(&self) -> usize {
        V::LANES * self.layout.stride()
    }

    fn tiles<'o>(&self, outs: &'o mut [&mut [u64]], most_groups: usize) -> Vec<Tile<'o>> {
        let groups = outs[0].len().div_ceil(self.group_words());
        let count = groups.div_ceil(most_groups);
        let tile = |index| Tile { groups: share(index, count, groups), rows: Vec::new() };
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
        vectorized!(V, digits::read_blocks(self.layout.stride(), words, out));
        self.fft.forward(out, ahead);
    }

    /// The words of one group of a term's blocks.
    fn read_term(&self, term: usize, group: usize, words: &mut [u64]) {
        let (start, overlap) = (group * self.group_words(), self.layout.overlap);
        // The lowest blocks begin below the term's first word.
        let (below, within) = words.split_at_mut(overlap.saturating_sub(start));
        below.fill(digits::CENTRE);
        let length = self.group_words() + overlap - below.len();
        let within = &mut within[..length];
        self.terms.fill(term, start.saturating_sub(overlap), within);
    }

    /// The spectra of these multipliers, one to a lane. Other lanes are zero.
    fn transform_multipliers(
        &self,
        places: impl Iterator<Item = (usize, usize)>,
        out: &mut [Point<V>],
        ahead: &mut Ahead,
    ) {
        out.fill(Zeroable::zeroed());
        for (lane, (row, term)) in places.take(V::LANES).enumerate() {
            digits::read_multiplier::<V>(self.multipliers.get(row, term), lane, out);
        }
        self.fft.forward(out, ahead);
    }

    /// Transforms back the `index`-th group of a tile, and adds it to that row's words.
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
        let mut ahead = Ahead::run::<V>(spectra.as_ptr_range().end, spectra.len());
        self.fft.backward(spectra, &mut ahead);
        let packed = &mut words[..V::LANES * (self.layout.stride() + 1)];
        let vectors = bytemuck::cast_slice_mut(packed);
        vectorized!(V, digits::pack_blocks(self.layout, spectra, vectors));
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
