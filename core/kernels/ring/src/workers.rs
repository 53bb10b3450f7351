//! The threads that one call runs on, and the `Control` that can stop it.

use std::sync::Mutex;

use ciphermill_runtime::{Control, Pool, Result};

#[derive(Clone, Copy)]
pub struct Workers<'a> {
    pub pool: &'a Pool,
    pub control: &'a Control,
}

impl Workers<'_> {
    /// Runs `work` on each item, in parallel, checking for cancellation before each.
    pub fn for_each<T: Send>(
        self,
        items: impl IntoIterator<Item = T>,
        work: impl Fn(T) -> Result<()> + Sync,
    ) -> Result<()> {
        let items: Vec<_> = items.into_iter().map(|item| Mutex::new(Some(item))).collect();
        self.for_each_index(items.len(), &|index| {
            let item = items[index].lock().ok().and_then(|mut slot| slot.take());
            work(item.expect("each index comes once"))
        })
    }

    /// Cuts rows of one length into tiles of `width` columns, and runs `work` on each tile with
    /// its first column.
    pub fn for_each_tile<T: Send>(
        self,
        rows: &mut [&mut [T]],
        width: usize,
        work: impl Fn(usize, &mut [&mut [T]]) -> Result<()> + Sync,
    ) -> Result<()> {
        let (height, mut pieces) = (rows.len(), tiles(rows, width));
        self.for_each(pieces.chunks_mut(height).enumerate(), |(i, tile)| work(i * width, tile))
    }

    /// Not generic, so that rayon is compiled once and not for every loop.
    fn for_each_index(
        self,
        count: usize,
        work: &(dyn Fn(usize) -> Result<()> + Sync),
    ) -> Result<()> {
        let pool = if count > 1 { self.pool } else { &Pool::INLINE };
        pool.try_for_each(0..count, |index| {
            self.control.check()?;
            work(index)
        })
    }
}

/// The pieces of `width` columns of rows of one length: by tile, and then by row.
pub(crate) fn tiles<'a, T>(rows: &'a mut [&mut [T]], width: usize) -> Vec<&'a mut [T]> {
    let (height, count) = (rows.len(), rows[0].len().div_ceil(width));
    let mut pieces: Vec<&mut [T]> = (0..height * count).map(|_| Default::default()).collect();
    for (i, row) in rows.iter_mut().enumerate() {
        for (tile, piece) in row.chunks_mut(width).enumerate() {
            pieces[tile * height + i] = piece;
        }
    }
    pieces
}
