//! Page-aligned buffers, and the one pool of scratch memory that all kernels share.
//!
//! Fresh pages cost as much as a pass over them, so scratch stays mapped between calls. It is not
//! marked free: reclaiming splits huge pages, and faulting them in again is slower than the product
//! that needs them.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::Mutex;

use bytemuck::Pod;
use memmap2::MmapMut;

use crate::{Error, Result, lock};

const PAGE: usize = 4096;
const HUGE_PAGE: usize = 2 << 20;
/// From this size up, any longer mapping will do.
const LARGE_BYTES: usize = 8 << 20;
/// Before it maps more, the pool cuts its idle memory to the most that it has lent at once, held
/// within these bounds.
const MIN_IDLE_BYTES: usize = 128 << 20;
const MAX_IDLE_BYTES: usize = 1 << 30;

struct ScratchPool {
    /// Least recently used first.
    idle: Vec<MmapMut>,
    /// How many of the first of those have been idle since the last release.
    stale: usize,
    lent_bytes: usize,
    peak_lent_bytes: usize,
}

static SCRATCH: Mutex<ScratchPool> =
    Mutex::new(ScratchPool { idle: Vec::new(), stale: 0, lent_bytes: 0, peak_lent_bytes: 0 });

impl ScratchPool {
    fn lend(&mut self, bytes: usize) -> Result<MmapMut> {
        // Few distinct sizes, so that a mapping often fits the next request.
        let size = if bytes < HUGE_PAGE / 4 { bytes.next_power_of_two() } else { bytes };
        let size = size.next_multiple_of(if size < HUGE_PAGE / 4 { PAGE } else { HUGE_PAGE });
        let fits = |len: usize| len == size || (len > size && size >= LARGE_BYTES);
        let fitting = (0..self.idle.len()).rev().filter(|&index| fits(self.idle[index].len()));
        let map = match fitting.min_by_key(|&index| self.idle[index].len()) {
            Some(index) => self.remove(index),
            None => {
                self.trim();
                map(size)?
            }
        };
        self.lent_bytes += map.len();
        self.peak_lent_bytes = self.peak_lent_bytes.max(self.lent_bytes);
        Ok(map)
    }

    fn trim(&mut self) {
        let limit = self.peak_lent_bytes.clamp(MIN_IDLE_BYTES, MAX_IDLE_BYTES);
        while self.idle.iter().map(|map| map.len()).sum::<usize>() > limit {
            self.remove(0);
        }
    }

    fn remove(&mut self, index: usize) -> MmapMut {
        self.stale -= usize::from(index < self.stale);
        self.idle.remove(index)
    }

    fn take_back(&mut self, map: MmapMut) {
        self.lent_bytes -= map.len();
        self.idle.push(map);
    }
}

/// Unmaps the scratch memory that nothing has used since the last call.
pub fn release_unused_scratch() {
    let pool = &mut *lock(&SCRATCH);
    pool.idle.drain(..pool.stale);
    (pool.stale, pool.peak_lent_bytes) = (pool.idle.len(), pool.lent_bytes);
}

fn map(bytes: usize) -> Result<MmapMut> {
    let bytes = if bytes < HUGE_PAGE { bytes } else { bytes.next_multiple_of(HUGE_PAGE) };
    let map = MmapMut::map_anon(bytes).map_err(|_| Error::OutOfMemory(bytes))?;
    #[cfg(target_os = "linux")]
    if bytes >= HUGE_PAGE {
        // Only advice: a system without huge pages refuses it, and small pages serve.
        let _ = map.advise(memmap2::Advice::HugePage);
    }
    Ok(map)
}

/// A page-aligned slice.
pub struct Buffer<T> {
    /// `None` only while dropping.
    map: Option<MmapMut>,
    bytes: usize,
    is_scratch: bool,
    items: PhantomData<T>,
}

impl<T: Pod> Buffer<T> {
    /// Zeros, to keep.
    pub fn zeroed(len: usize) -> Result<Self> {
        let bytes = Self::bytes_for(len)?;
        Ok(Self { map: Some(map(bytes)?), bytes, is_scratch: false, items: PhantomData })
    }

    /// Arbitrary contents, for the length of one operation. Dropping it returns it to the pool.
    pub fn scratch(len: usize) -> Result<Self> {
        let bytes = Self::bytes_for(len)?;
        let map = Some(lock(&SCRATCH).lend(bytes)?);
        Ok(Self { map, bytes, is_scratch: true, items: PhantomData })
    }

    /// The memory that it holds, which may be more than its items fill.
    pub fn mapped_bytes(&self) -> usize {
        self.map.as_ref().map_or(0, |map| map.len())
    }

    fn bytes_for(len: usize) -> Result<usize> {
        let bytes = len.saturating_mul(size_of::<T>());
        if bytes < usize::MAX / 2 { Ok(bytes) } else { Err(Error::OutOfMemory(bytes)) }
    }
}

impl<T: Pod> Deref for Buffer<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        self.map.as_ref().map_or(&[], |map| bytemuck::cast_slice(&map[..self.bytes]))
    }
}

impl<T: Pod> DerefMut for Buffer<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        self.map.as_mut().map_or(&mut [], |map| bytemuck::cast_slice_mut(&mut map[..self.bytes]))
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        if let Some(map) = self.map.take().filter(|_| self.is_scratch) {
            lock(&SCRATCH).take_back(map);
        }
    }
}
