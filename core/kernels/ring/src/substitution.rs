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
        assert!(words.len() == self.n && out.len() == self.n);
        apply(self.path, self, prime, words, &mut Rows::scratch(1, self.n)?[0], out);
        Ok(())
    }
}

kernel! {
    fn apply<V>(plan: &Substitution, prime: Prime, words: &[u64], folded: &mut [f64], out: &mut [u64]) {
        let (lanes, count) = (V::LANES, plan.n / V::LANES);
        for (index, square) in vectors_mut::<V>(folded).chunks_exact_mut(lanes).enumerate() {
            let mut x = [V::zeroed(); 8];
            for i in 0..lanes {
                x[i] = V::load_bits(&words[i * count + index * lanes..]);
            }
            V::transpose(&mut x);
            square.copy_from_slice(&x[..lanes]);
        }
        let (folded, p) = (vectors::<V>(folded), V::splat_bits(prime.value()));
        for first in (0..count).step_by(lanes) {
            let mut x = [V::zeroed(); 8];
            for i in 0..lanes {
                let source = (first + i).wrapping_mul(plan.step);
                let [order, signs] = &plan.orders[(source >> count.ilog2()) % (2 * lanes)];
                let moved = folded[source & (count - 1)].permute(V::load_bits(order));
                let signs = V::load_bits(signs);
                x[i] = moved.xor(signs).wrapping_sub(signs).add_where_negative(p);
            }
            V::transpose(&mut x);
            for i in 0..lanes {
                x[i].store_bits(&mut out[i * count + first..]);
            }
        }
    }
}
