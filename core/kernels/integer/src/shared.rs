//! Writing one slice from several threads.

use std::marker::PhantomData;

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
