//! Aligned rows of words or doubles.

use std::ops::{Index, IndexMut};

use bytemuck::Pod;
use ciphermill_runtime::{Buffer, Result};

/// Values between rows: nine cache lines, so that one column's values fall in different sets.
const PADDING: usize = 72;

/// Rows of values. Rows of words or doubles are aligned to a cache line if their length is a
/// multiple of eight.
pub struct Rows<T> {
    values: Buffer<T>,
    count: usize,
    len: usize,
}

impl<T: Pod> Rows<T> {
    /// Rows of zeros, to keep.
    pub fn new(count: usize, len: usize) -> Result<Self> {
        Ok(Self { values: Buffer::zeroed(Self::padded_len(count, len))?, count, len })
    }

    /// Rows of arbitrary contents, for the length of one operation.
    pub fn scratch(count: usize, len: usize) -> Result<Self> {
        Ok(Self { values: Buffer::scratch(Self::padded_len(count, len))?, count, len })
    }

    fn padded_len(count: usize, len: usize) -> usize {
        count.max(1).saturating_mul(len + PADDING)
    }

    pub fn bytes(&self) -> usize {
        self.values.mapped_bytes()
    }

    pub fn rows(&self) -> Vec<&[T]> {
        (0..self.count).map(|row| &self[row]).collect()
    }

    pub fn rows_mut(&mut self) -> Vec<&mut [T]> {
        self.iter_mut().collect()
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut [T]> {
        let (count, len) = (self.count, self.len);
        let padded = self.values.chunks_exact_mut(len + PADDING);
        padded.take(count).map(move |row| &mut row[..len])
    }
}

impl<T: Pod> Index<usize> for Rows<T> {
    type Output = [T];

    fn index(&self, row: usize) -> &[T] {
        assert!(row < self.count);
        &self.values[row * (self.len + PADDING)..][..self.len]
    }
}

impl<T: Pod> IndexMut<usize> for Rows<T> {
    fn index_mut(&mut self, row: usize) -> &mut [T] {
        assert!(row < self.count);
        let len = self.len;
        &mut self.values[row * (len + PADDING)..][..len]
    }
}
