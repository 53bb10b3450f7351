//! Several vectors acting as one, which gives the processor independent work to overlap.

use std::ops::{Add, Mul, Sub};

use bytemuck::{Pod, Zeroable};

use super::{Portable, Shuffle, Vector};

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct Pack<V, const N: usize>(pub [V; N]);

// SAFETY: a transparent wrapper of an array of `Pod`.
unsafe impl<V: Vector, const N: usize> Zeroable for Pack<V, N> {}
// SAFETY: as above.
unsafe impl<V: Vector, const N: usize> Pod for Pack<V, N> {}

macro_rules! memberwise {
    ($method:ident($($vector:ident),* $(; $count:ident)?)) => {
        #[inline(always)]
        fn $method(mut self $(, $vector: Self)* $(, $count: u32)?) -> Self {
            for i in 0..N {
                self.0[i] = self.0[i].$method($($vector.0[i]),* $($count)?);
            }
            self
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
    memberwise!(mul_sub_exact(b, c));
    memberwise!(neg_mul_add_exact(b, c));
    memberwise!(and(other));
    memberwise!(or(other));
    memberwise!(wrapping_add(other));
    memberwise!(wrapping_sub(other));
    memberwise!(shift_left(; bits));
    memberwise!(shift_right(; bits));
    memberwise!(add_where_negative(other));

    #[inline(always)]
    fn prefetch(address: *const f64) {
        for line in 0..Self::LANES.div_ceil(8) {
            V::prefetch(address.wrapping_add(8 * line));
        }
    }
}

impl Shuffle for Portable {
    const IS_REGISTER: bool = false;

    #[inline(always)]
    fn reverse(self) -> Self {
        let [a, b, c, d] = self.0;
        Self([d, c, b, a])
    }

    #[inline(always)]
    fn transpose(square: &mut [Self]) {
        let [a, b, c, d] = [square[0].0, square[1].0, square[2].0, square[3].0];
        for i in 0..4 {
            square[i] = Self([a[i], b[i], c[i], d[i]]);
        }
    }
}
