//! The automorphisms x → x^g of Z[x]/(x^n + 1) in coefficient form.
//!
//! Coefficient i comes from number i/g modulo 2n, where those from n up are the negatives of the
//! first n. A product cannot carry the top bits of i downwards. So the row is first *folded*, with
//! those bits as the lane. Each vector of the folded result then comes whole from one other, in one
//! of a few orders and with some lanes negated.

use ciphermill_runtime::simd::{MAX_LANES, vectors, vectors_mut};

use crate::path::kernel;
use crate::{Path, Prime, Result, Rows};

pub struct Substitution {
    path: Path,
    n: usize,
    /// 1/g modulo 2n.
    step: usize,
    /// For each value of the source's top bits in lane 0, the lane that each lane comes from, and
    /// a word of ones if it is negated.
    orders: [[[u64; MAX_LANES]; 2]; 2 * MAX_LANES],
}

impl Substitution {
    /// For an odd `element` below 2n.
    pub fn new(path: Path, n: usize, element: usize) -> Self {
        // Odd numbers have order dividing n modulo 2n, so the inverse is the (n − 1)-th power.
        let step = (0..n.ilog2())
            .fold(1usize, |power, _| power.wrapping_mul(power).wrapping_mul(element))
            % (2 * n);
        let lanes = path.lanes();
        let orders = std::array::from_fn(|top| {
            let sources: [_; MAX_LANES] = std::array::from_fn(|lane| top + lane * step);
            let sign = |source| if source & lanes == 0 { 0 } else { u64::MAX };
            [sources.map(|source| (source % lanes) as u64), sources.map(sign)]
        });
        Self { path, n, step, orders }
    }

    /// Sets `out` to `words`(x^g), both in [0, p).
    pub fn apply(&self, prime: Prime, words: &[u64], out: &mut [u64]) -> Result<()> {
        apply(self.path, self, prime, words, &mut Rows::scratch(1, self.n)?[0], out);
        Ok(())
    }
}

kernel! {
    fn apply<V>(plan: &Substitution, prime: Prime, words: &[u64], folded: &mut [f64], out: &mut [u64]) {
        let (lanes, count) = (V::LANES, plan.n / V::LANES);
        assert!(words.len() == lanes * count && out.len() == words.len() && count.is_multiple_of(lanes));
        for (index, square) in vectors_mut::<V>(folded).chunks_exact_mut(lanes).enumerate() {
            let mut x = [V::zeroed(); 8];
            for i in 0..lanes {
                let at = i * count + index * lanes;
                V::prefetch_far(out.as_ptr().wrapping_add(at));
                // SAFETY: there are `lanes` stretches of `count` words, a whole number of vectors.
                x[i] = unsafe { words.as_ptr().add(at).cast::<V>().read_unaligned() };
            }
            V::transpose(&mut x);
            square.copy_from_slice(&x[..lanes]);
        }
        let (folded, p) = (&vectors::<V>(folded)[..count], V::splat_bits(prime.value()));
        let (top, mask) = (count.ilog2(), folded.len() - 1);
        for first in (0..count).step_by(lanes) {
            let mut x = [V::zeroed(); 8];
            for i in 0..lanes {
                let source = (first + i).wrapping_mul(plan.step);
                let [order, signs] = &plan.orders[(source >> top) % (2 * lanes)];
                let moved = folded[source & mask].permute(V::load_bits(order));
                let signs = V::load_bits(signs);
                x[i] = moved.xor(signs).wrapping_sub(signs).add_where_negative(p);
            }
            V::transpose(&mut x);
            for i in 0..lanes {
                let at = i * count + first;
                // The next polynomial's row most often follows this one.
                V::prefetch_far(words.as_ptr().wrapping_add(plan.n + at));
                // SAFETY: as above.
                unsafe { out.as_mut_ptr().add(at).cast::<V>().write_unaligned(x[i]) };
            }
        }
    }
}
