//! Complex numbers, one to a lane.

use std::ops::{Add, Mul, Sub};

use bytemuck::{Pod, Zeroable};

use crate::simd::Vector;

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Complex<T> {
    pub re: T,
    pub im: T,
}

// SAFETY: both fields may be all zeros.
unsafe impl<T: Zeroable> Zeroable for Complex<T> {}
// SAFETY: two `Pod` fields of one type, in C layout, have no padding and no invalid bits.
unsafe impl<T: Pod> Pod for Complex<T> {}

/// One point of each of `V::LANES` independent transforms.
pub type Point<V> = Complex<V>;

impl<V: Vector> Add for Point<V> {
    type Output = Self;

    #[inline(always)]
    fn add(self, b: Self) -> Self {
        Complex { re: self.re + b.re, im: self.im + b.im }
    }
}

impl<V: Vector> Sub for Point<V> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, b: Self) -> Self {
        Complex { re: self.re - b.re, im: self.im - b.im }
    }
}

impl<V: Vector> Mul for Point<V> {
    type Output = Self;

    #[inline(always)]
    fn mul(self, b: Self) -> Self {
        Complex {
            re: self.im.neg_mul_add(b.im, self.re * b.re),
            im: self.im.mul_add(b.re, self.re * b.im),
        }
    }
}

impl<V: Vector> Point<V> {
    #[inline(always)]
    pub fn splat(z: Complex<f64>) -> Self {
        Complex { re: V::splat(z.re), im: V::splat(z.im) }
    }

    /// self + i·b and self − i·b.
    #[inline(always)]
    pub fn add_sub_i(self, b: Self) -> (Self, Self) {
        (
            Complex { re: self.re - b.im, im: self.im + b.re },
            Complex { re: self.re + b.im, im: self.im - b.re },
        )
    }

    /// self + scale·b and self − scale·b.
    #[inline(always)]
    pub fn add_sub_scaled(self, b: Self, scale: V) -> (Self, Self) {
        (
            Complex { re: b.re.mul_add(scale, self.re), im: b.im.mul_add(scale, self.im) },
            Complex { re: b.re.neg_mul_add(scale, self.re), im: b.im.neg_mul_add(scale, self.im) },
        )
    }

    /// self times the conjugate of b.
    #[inline(always)]
    pub fn mul_conj(self, b: Self) -> Self {
        Complex {
            re: self.im.mul_add(b.im, self.re * b.re),
            im: self.re.neg_mul_add(b.im, self.im * b.re),
        }
    }

    /// c + self·b, as (c + Re self·b) + i·Im self·b.
    #[inline(always)]
    pub fn mul_add(self, b: Self, c: Self) -> Self {
        Complex {
            re: self.im.neg_mul_add(b.im, self.re.mul_add(b.re, c.re)),
            im: self.im.mul_add(b.re, self.re.mul_add(b.im, c.im)),
        }
    }
}

impl<V: Pod> Complex<V> {
    #[inline(always)]
    pub fn lane(&self, lane: usize) -> Complex<f64> {
        let part = |vector| bytemuck::cast_slice::<V, f64>(std::slice::from_ref(vector))[lane];
        Complex { re: part(&self.re), im: part(&self.im) }
    }
}

/// Sets one lane of a vector.
#[inline(always)]
pub fn set_lane<V: Pod>(vector: &mut V, lane: usize, value: f64) {
    bytemuck::cast_slice_mut(std::slice::from_mut(vector))[lane] = value;
}
