//! Scratch memory. Fresh pages cost as much as a pass over them, so they are kept between calls.
//! They are not marked free: reclaiming splits huge pages, and faulting them in again is slower
//! than the product that needs them.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::sync::{Mutex, MutexGuard, PoisonError};

use bytemuck::Pod;
use memmap2::MmapMut;

use crate::Error;

/// The most that stays unused while another mapping is made.
const KEPT_BYTES: usize = 128 << 20;
/// From this size up, a longer mapping will do.
const LARGE_BYTES: usize = 8 << 20;
const HUGE_PAGE: usize = 2 << 20;

/// Locks a mutex whose contents stay usable after a panic.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Unused mappings, the most recently used last.
#[derive(Default)]
pub struct Stash(Mutex<Vec<MmapMut>>);

impl Stash {
    /// `len` page-aligned items, to be written before they are read.
    pub fn take<T: Pod>(&self, len: usize) -> Result<Scratch<'_, T>, Error> {
        let bytes = len.saturating_mul(size_of::<T>());
        let map = self.reuse(mapped_size(bytes)).map_or_else(|| map(bytes), Ok)?;
        Ok(Scratch { stash: self, map: Some(map), bytes, item: PhantomData })
    }

    /// If none fits, makes room for a new mapping: the process grows by no more than it must.
    fn reuse(&self, size: usize) -> Option<MmapMut> {
        let mut maps = lock(&self.0);
        let fits = |len: usize| len == size || (len > size && size >= LARGE_BYTES);
        let fitting = (0..maps.len()).rev().filter(|&index| fits(maps[index].len()));
        if let Some(index) = fitting.min_by_key(|&index| maps[index].len()) {
            return Some(maps.remove(index));
        }
        while maps.iter().map(|map| map.len()).sum::<usize>() > KEPT_BYTES {
            maps.remove(0);
        }
        None
    }
}

fn mapped_size(bytes: usize) -> usize {
    if bytes < HUGE_PAGE / 4 {
        return bytes.next_power_of_two().max(4096);
    }
    bytes.checked_next_multiple_of(HUGE_PAGE).unwrap_or(bytes)
}

fn map(bytes: usize) -> Result<MmapMut, Error> {
    let map = MmapMut::map_anon(mapped_size(bytes)).map_err(|_| Error::OutOfMemory { bytes })?;
    // Only a hint: without huge pages the kernels are slower, and still right.
    #[cfg(target_os = "linux")]
    let _ = map.advise(memmap2::Advice::HugePage);
    Ok(map)
}

/// A slice that goes back to its [`Stash`] when dropped.
pub struct Scratch<'a, T> {
    stash: &'a Stash,
    map: Option<MmapMut>,
    bytes: usize,
    item: PhantomData<T>,
}

impl<T: Pod> Deref for Scratch<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        self.map.as_ref().map_or(&[], |map| bytemuck::cast_slice(&map[..self.bytes]))
    }
}

impl<T: Pod> DerefMut for Scratch<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        self.map.as_mut().map_or(&mut [], |map| bytemuck::cast_slice_mut(&mut map[..self.bytes]))
    }
}

impl<T> Drop for Scratch<'_, T> {
    fn drop(&mut self) {
        if let Some(map) = self.map.take() {
            lock(&self.stash.0).push(map);
        }
    }
}

/// A slice whose interleaved parts are written by several threads.
pub struct Shared<'a, T> {
    start: *mut T,
    len: usize,
    borrow: PhantomData<&'a mut [T]>,
}

// SAFETY: it hands out only `&mut` parts, which `part`'s callers keep disjoint.
unsafe impl<T: Send> Sync for Shared<'_, T> {}

impl<'a, T> Shared<'a, T> {
    pub fn new(items: &'a mut [T]) -> Self {
        Self { start: items.as_mut_ptr(), len: items.len(), borrow: PhantomData }
    }

    pub fn as_ptr(&self) -> *const T {
        self.start
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// # Safety
    ///
    /// No other part that overlaps this one may be in use while it is.
    #[inline(always)]
    pub unsafe fn part(&self, at: usize, len: usize) -> &'a mut [T] {
        assert!(at <= self.len && len <= self.len - at);
        // SAFETY: the range lies in the borrowed slice, and the caller keeps it exclusive.
        unsafe { std::slice::from_raw_parts_mut(self.start.add(at), len) }
    }
}
