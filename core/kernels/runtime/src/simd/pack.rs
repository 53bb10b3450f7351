//! Several vectors acting as one, which gives the processor independent work to overlap.

use std::array::from_fn;
use std::ops::{Add, Mul, Sub};

use bytemuck::{Pod, Zeroable};

use super::{CACHE_LINE, Portable, Register, Vector};

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Pack<V, const N: usize>(pub [V; N]);

// SAFETY: a transparent wrapper of an array of `Pod`.
unsafe impl<V: Vector, const N: usize> Zeroable for Pack<V, N> {}
// SAFETY: as above.
unsafe impl<V: Vector, const N: usize> Pod for Pack<V, N> {}

/// A method that applies itself to each member. It is written out and not a loop, because kernels
/// inline thousands of these, and unrolling so many loops is most of the time that they take to compile.
macro_rules! memberwise {
    ($method:ident($($vector:ident),*)) => {
        #[inline(always)]
        fn $method(mut self $(, $vector: Self)*) -> Self {
            const { assert!(N <= 8) };
            memberwise!(self, $method, ($($vector),*), 0 1 2 3 4 5 6 7);
            self
        }
    };
    ($pack:ident, $method:ident, $vectors:tt, $($i:literal)*) => {
        $(memberwise!($pack, $method, $vectors at $i);)*
    };
    ($pack:ident, $method:ident, ($($vector:ident),*) at $i:literal) => {
        if const { N > $i } {
            $pack.0[$i] = $pack.0[$i].$method($($vector.0[$i]),*);
        }
    };
}

impl<V: Vector, const N: usize> Add for Pack<V, N> {
    type Output = Self;
    memberwise!(add(other));
}

impl<V: Vector, const N: usize> Sub for Pack<V, N> {
    type Output = Self;
    memberwise!(sub(other));
}

impl<V: Vector, const N: usize> Mul for Pack<V, N> {
    type Output = Self;
    memberwise!(mul(other));
}

impl<V: Vector, const N: usize> Vector for Pack<V, N> {
    const FUSED: bool = V::FUSED;

    #[inline(always)]
    fn splat(value: f64) -> Self {
        Self([V::splat(value); N])
    }

    memberwise!(mul_add(b, c));
    memberwise!(neg_mul_add(b, c));
    memberwise!(mul_sub_exact(b, c));
    memberwise!(neg_mul_add_exact(b, c));
    memberwise!(and(other));
    memberwise!(or(other));
    memberwise!(xor(other));
    memberwise!(wrapping_add(other));
    memberwise!(wrapping_sub(other));
    memberwise!(mul_halves(other));
    memberwise!(shift_left_each(counts));
    memberwise!(shift_right_each(counts));
    memberwise!(add_where_negative(other));
    memberwise!(wrapping_mul(other));
    memberwise!(mul_high_estimate(other));
    memberwise!(reduce_once(bound));

    #[inline(always)]
    fn prefetch<T>(address: *const T) {
        for line in 0..size_of::<Self>().div_ceil(CACHE_LINE) {
            V::prefetch(address.wrapping_byte_add(CACHE_LINE * line));
        }
    }

    #[inline(always)]
    fn prefetch_far<T>(address: *const T) {
        V::prefetch_far(address);
    }
}

impl<const N: usize> Register for Portable<N> {
    const IS_PACKED: bool = true;
    type Square = [Self; N];

    #[inline(never)]
    fn vectorize<R>(work: impl FnOnce() -> R) -> R {
        work()
    }

    #[inline(always)]
    fn reverse(self) -> Self {
        Self(from_fn(|lane| self.0[N - 1 - lane]))
    }

    #[inline(always)]
    fn permute(self, sources: Self) -> Self {
        let sources: &[u64] = bytemuck::cast_slice(&sources.0);
        Self(from_fn(|lane| self.0[sources[lane] as usize % N]))
    }

    #[inline(always)]
    fn transpose(square: &mut [Self]) {
        let rows: [Self; N] = from_fn(|i| square[i]);
        for i in 0..N {
            square[i] = Self(from_fn(|j| rows[j].0[i]));
        }
    }
}
