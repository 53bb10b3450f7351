//! The sums modulo one triple of primes. They read that triple's share of the table once, in order.

use bytemuck::{Zeroable, cast_slice};
use ciphermill_runtime::simd::{CACHE_LINE, Register};
use ciphermill_runtime::{Buffer, vectorized};

use super::basis::{TRIPLE, pack, unpack};
use super::matrix::{Band, Strip, WIDE, add_product};
use super::{CHUNK, Table};
use crate::Error;

/// How far ahead few rows fetch the table, which they use as fast as memory gives it.
const AHEAD_BYTES: usize = 4096;

/// One for each prime of a triple.
type Slots<T> = [T; TRIPLE];

impl Table {
    /// Writes the sums by row and tile, as `recombine` takes them. `factors` are the multipliers'
    /// residues, by row, triple and term.
    pub(super) fn multiply<V: Register>(
        &self,
        triple: usize,
        factors: &[Strip<V>],
        out: &mut [Strip<V>],
    ) -> Result<(), Error> {
        let layout = self.layout;
        let (rows, vectors) = (out.len() / layout.tiles, CHUNK / V::LANES);
        let (table, factors): (&[Strip<V>], &[V]) =
            (cast_slice(&self.residues), cast_slice(factors));
        // Few rows unpack each residue as they use it. More share that, in whole bands.
        let are_few = rows <= V::LANES / 2;
        let padded = if are_few { rows } else { rows.next_multiple_of(V::LANES) };
        // Indexed by tile and row.
        let mut sums = Buffer::<Slots<Strip<V>>>::scratch(layout.tiles * padded)?;
        sums.fill(Zeroable::zeroed());
        // A chunk's factors: of each row by term, or of each band by term and row.
        let mut left = Buffer::<Slots<[V; CHUNK]>>::scratch(rows)?;
        let mut right = Buffer::<Strip<V>>::scratch(CHUNK)?;
        let (left, right) = (&mut *left, &mut *right);
        for chunk in 0..layout.chunks() {
            let of_row = |row: usize| {
                let first = (row.min(rows - 1) * layout.triples + triple) * layout.chunks();
                &factors[(first + chunk) * vectors..][..vectors]
            };
            let tiles = sums.chunks_exact_mut(padded).enumerate().map(|(tile, sums)| {
                (&table[layout.start(triple, chunk, tile)..][..layout.terms_in(chunk)], sums)
            });
            if are_few {
                vectorized!(V, (0..rows).for_each(|row| unpack_row(of_row(row), &mut left[row])));
                for (terms, sums) in tiles {
                    for (left, sums) in left.iter().zip(sums) {
                        vectorized!(V, add_to_row(left, terms, sums));
                    }
                }
            } else {
                let left = &mut left[..padded / V::LANES];
                for (band, left) in left.iter_mut().enumerate() {
                    vectorized!(V, unpack_band(|row| of_row(band * V::LANES + row), left));
                }
                for (terms, sums) in tiles {
                    vectorized!(V, add_to_bands(left, terms, right, sums));
                }
            }
        }
        let primes = &self.basis.primes[TRIPLE * triple..][..TRIPLE];
        vectorized!(V, {
            for (index, out) in out.iter_mut().enumerate() {
                let sums = &sums[index % layout.tiles * padded + index / layout.tiles];
                for k in 0..WIDE {
                    let mut word = V::splat(0.0);
                    for (slot, prime) in primes.iter().enumerate() {
                        let scaled = prime.reduce(sums[slot][k]) * V::splat(prime.inverse_cofactor);
                        word = word.or(pack(prime.reduce(scaled), slot));
                    }
                    out[k] = word;
                }
            }
        });
        Ok(())
    }
}

#[inline(always)]
fn unpack_row<V: Register>(packed: &[V], out: &mut Slots<[V; CHUNK]>) {
    for (index, &word) in packed.iter().enumerate() {
        for slot in 0..TRIPLE {
            out[slot][index] = unpack(word, slot);
        }
    }
}

#[inline(always)]
fn unpack_band<'a, V: Register>(row: impl Fn(usize) -> &'a [V], out: &mut Slots<[V; CHUNK]>) {
    for index in 0..CHUNK / V::LANES {
        let mut square = V::Square::zeroed();
        for (lane, word) in square.as_mut().iter_mut().enumerate() {
            *word = row(lane)[index];
            V::prefetch_far(row(lane).as_ptr_range().end.wrapping_add(index));
        }
        V::transpose(square.as_mut());
        for (lane, &word) in square.as_ref().iter().enumerate() {
            for slot in 0..TRIPLE {
                out[slot][index * V::LANES + lane] = unpack(word, slot);
            }
        }
    }
}

#[inline(always)]
fn add_to_row<V: Register>(
    factors: &Slots<[V; CHUNK]>,
    terms: &[Strip<V>],
    sums: &mut Slots<Strip<V>>,
) {
    let mut held = *sums;
    for (term, strip) in terms.iter().enumerate().take(CHUNK) {
        for k in 0..WIDE {
            V::prefetch_far((&raw const strip[k]).wrapping_byte_add(AHEAD_BYTES));
            for slot in 0..TRIPLE {
                let factor = V::splat(cast_slice::<V, f64>(&factors[slot])[term]);
                held[slot][k] = unpack(strip[k], slot).mul_add(factor, held[slot][k]);
            }
        }
    }
    *sums = held;
}

#[inline(always)]
fn add_to_bands<V: Register>(
    bands: &[Slots<[V; CHUNK]>],
    terms: &[Strip<V>],
    unpacked: &mut [Strip<V>],
    sums: &mut [Slots<Strip<V>>],
) {
    // Each product fetches its share of the next tile's terms.
    let mut ahead = terms.as_ptr().wrapping_add(CHUNK).cast::<[u8; CACHE_LINE]>();
    let lines = (size_of_val(terms) / CACHE_LINE).div_ceil(TRIPLE * bands.len());
    let unpacked = &mut unpacked[..terms.len()];
    for slot in 0..TRIPLE {
        for (out, strip) in unpacked.iter_mut().zip(terms) {
            for k in 0..WIDE {
                out[k] = unpack(strip[k], slot);
            }
        }
        for (band, sums) in bands.iter().zip(sums.chunks_exact_mut(V::LANES)) {
            for _ in 0..lines {
                V::prefetch_far(ahead);
                ahead = ahead.wrapping_add(1);
            }
            let mut held: Band<V> = Zeroable::zeroed();
            for row in 0..V::LANES {
                held[row] = sums[row][slot];
            }
            held = add_product(cast_slice(&band[slot]), unpacked, held);
            for row in 0..V::LANES {
                sums[row][slot] = held[row];
            }
        }
    }
}
