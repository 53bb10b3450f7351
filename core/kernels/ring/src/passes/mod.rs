//! The order in which a transform's stages run over a row, for every [`Method`].
//!
//! Passes of two or three stages run depth first, so that most work on a block in the first-level
//! cache. A butterfly is a long chain of instructions, so vectors go in pairs wherever the
//! registers hold two.

pub(crate) mod forward;
pub(crate) mod inverse;

use ciphermill_runtime::simd::{Register, Vector};

use crate::Prime;
use crate::arithmetic::Prepared;
use crate::butterfly::{Butterflies, Method};

/// A block of this many values takes all its remaining passes before the next block starts.
pub const LEAF: usize = 2048;

#[derive(Clone, Copy)]
pub(crate) struct Plan<'a> {
    pub prime: Prime,
    /// Of one length, which is the transform's.
    pub tables: [&'a [f64]; 2],
    /// Whether the forward passes must keep their values from growing.
    pub reduces: bool,
}

/// Whether the registers hold two columns of a pass of this radix.
const fn fits_pairs<V: Register, M: Method>(radix: usize) -> bool {
    match (V::LANES == 8, V::IS_PACKED || M::IS_WIDE) {
        (true, false) => true,
        (false, true) => false,
        _ => radix < 8,
    }
}

/// The heap index of the node that is number `slot` in the heap under `node`.
#[inline(always)]
pub(crate) fn descendant(node: usize, slot: usize) -> usize {
    ((node - 1) << slot.ilog2()) + slot
}

impl Plan<'_> {
    /// The twiddles of log₂(R) stages from `node` down, as a heap, in every lane.
    #[inline(always)]
    fn twiddles<V: Vector, const R: usize>(
        &self,
        p: impl Butterflies<V>,
        node: usize,
    ) -> [Prepared<V>; 8] {
        let ([first, second], mut w) = (self.tables, [Prepared::zero(); 8]);
        for slot in (1..R).rev() {
            let at = descendant(node, slot);
            w[slot] = p.twiddle(V::splat(first[at]), V::splat(second[at]));
        }
        w
    }
}
