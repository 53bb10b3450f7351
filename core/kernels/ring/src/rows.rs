//! Aligned rows of words or doubles, and the reuse of their memory between operations.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut};
use std::sync::{Mutex, MutexGuard, PoisonError};

use bytemuck::Pod;
use memmap2::MmapMut;

use crate::{Error, Result};

/// Values between rows: nine cache lines, so that one column's values fall in different sets.
const PADDING: usize = 72;
const HUGE_PAGE: usize = 2 << 20;
const MAX_IDLE_BYTES: usize = 1 << 30;

/// Scratch memory that is mapped already, so that the next operation takes no page faults.
struct Scratch {
    /// Least recently used first.
    idle: Vec<MmapMut>,
    lent_bytes: usize,
    peak_lent_bytes: usize,
}

impl Scratch {
    fn lock() -> MutexGuard<'static, Self> {
        static SCRATCH: Mutex<Scratch> =
            Mutex::new(Scratch { idle: Vec::new(), lent_bytes: 0, peak_lent_bytes: 0 });
        SCRATCH.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn lend(&mut self, bytes: usize) -> Result<MmapMut> {
        let fitting = self.idle.iter().rposition(|map| (bytes..2 * bytes).contains(&map.len()));
        let map = match fitting {
            Some(index) => self.idle.remove(index),
            None => allocate(bytes)?,
        };
        self.lent_bytes += map.len();
        self.peak_lent_bytes = self.peak_lent_bytes.max(self.lent_bytes);
        Ok(map)
    }

    fn take_back(&mut self, map: MmapMut) {
        self.lent_bytes -= map.len();
        self.idle.push(map);
        let limit = MAX_IDLE_BYTES.min(self.peak_lent_bytes.saturating_mul(2));
        while self.idle.iter().map(|map| map.len()).sum::<usize>() > limit {
            self.idle.remove(0);
        }
    }
}

fn allocate(bytes: usize) -> Result<MmapMut> {
    let bytes = if bytes < HUGE_PAGE { bytes } else { bytes.next_multiple_of(HUGE_PAGE) };
    let map = MmapMut::map_anon(bytes).map_err(|_| Error::OutOfMemory(bytes))?;
    #[cfg(target_os = "linux")]
    if bytes >= HUGE_PAGE {
        // Only advice: a kernel without huge pages refuses it, and small pages serve.
        let _ = map.advise(memmap2::Advice::HugePage);
    }
    Ok(map)
}

/// Rows of values. Rows of words or doubles are aligned to a cache line if their length is a
/// multiple of eight.
pub struct Rows<T> {
    /// `None` only while dropping.
    map: Option<MmapMut>,
    count: usize,
    len: usize,
    is_scratch: bool,
    values: PhantomData<T>,
}

impl<T: Pod> Rows<T> {
    /// Rows of zeros, to keep.
    pub fn new(count: usize, len: usize) -> Result<Self> {
        let map = Some(allocate(Self::bytes_for(count, len)?)?);
        Ok(Self { map, count, len, is_scratch: false, values: PhantomData })
    }

    /// Rows of arbitrary contents, for the length of one operation.
    pub fn scratch(count: usize, len: usize) -> Result<Self> {
        let map = Some(Scratch::lock().lend(Self::bytes_for(count, len)?)?);
        Ok(Self { map, count, len, is_scratch: true, values: PhantomData })
    }

    fn bytes_for(count: usize, len: usize) -> Result<usize> {
        let bytes = count.max(1).checked_mul((len + PADDING) * size_of::<T>());
        bytes.filter(|&bytes| bytes < usize::MAX / 2).ok_or(Error::OutOfMemory(usize::MAX))
    }

    pub fn bytes(&self) -> usize {
        self.map.as_ref().map_or(0, |map| map.len())
    }

    fn values(&self) -> &[T] {
        bytemuck::cast_slice(self.map.as_deref().unwrap_or_default())
    }

    fn values_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(self.map.as_deref_mut().unwrap_or_default())
    }

    pub fn rows(&self) -> Vec<&[T]> {
        (0..self.count).map(|row| &self[row]).collect()
    }

    pub fn rows_mut(&mut self) -> Vec<&mut [T]> {
        self.iter_mut().collect()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut [T]> {
        let (count, len) = (self.count, self.len);
        let padded = self.values_mut().chunks_exact_mut(len + PADDING);
        padded.take(count).map(move |row| &mut row[..len])
    }
}

impl<T: Pod> Index<usize> for Rows<T> {
    type Output = [T];

    fn index(&self, row: usize) -> &[T] {
        assert!(row < self.count);
        &self.values()[row * (self.len + PADDING)..][..self.len]
    }
}

impl<T: Pod> IndexMut<usize> for Rows<T> {
    fn index_mut(&mut self, row: usize) -> &mut [T] {
        assert!(row < self.count);
        let len = self.len;
        &mut self.values_mut()[row * (len + PADDING)..][..len]
    }
}

impl<T> Drop for Rows<T> {
    fn drop(&mut self) {
        if let Some(map) = self.map.take().filter(|_| self.is_scratch) {
            Scratch::lock().take_back(map);
        }
    }
}
