//! Complex numbers, one to a lane.

use bytemuck::{Pod, Zeroable};

use crate::simd::Simd;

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

/// One point of each of `S::LANES` transforms.
pub type Point<S> = Complex<<S as Simd>::V>;

/// `LANES` points, in registers.
pub struct Square<S: Simd>(Complex<S::Square>);

impl<S: Simd> Square<S> {
    #[inline(always)]
    pub fn zeros() -> Self {
        Self(Zeroable::zeroed())
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Point<S> {
        Complex { re: self.0.re.as_ref()[index], im: self.0.im.as_ref()[index] }
    }

    #[inline(always)]
    pub fn set(&mut self, index: usize, point: Point<S>) {
        (self.0.re.as_mut()[index], self.0.im.as_mut()[index]) = (point.re, point.im);
    }
}

pub trait ComplexOps: Simd {
    #[inline(always)]
    fn c_splat(self, z: Complex<f64>) -> Point<Self> {
        Complex { re: self.splat(z.re), im: self.splat(z.im) }
    }

    #[inline(always)]
    fn c_add(self, a: Point<Self>, b: Point<Self>) -> Point<Self> {
        Complex { re: self.add(a.re, b.re), im: self.add(a.im, b.im) }
    }

    #[inline(always)]
    fn c_sub(self, a: Point<Self>, b: Point<Self>) -> Point<Self> {
        Complex { re: self.sub(a.re, b.re), im: self.sub(a.im, b.im) }
    }

    /// a + i·b and a − i·b.
    #[inline(always)]
    fn c_add_sub_i(self, a: Point<Self>, b: Point<Self>) -> (Point<Self>, Point<Self>) {
        (
            Complex { re: self.sub(a.re, b.im), im: self.add(a.im, b.re) },
            Complex { re: self.add(a.re, b.im), im: self.sub(a.im, b.re) },
        )
    }

    #[inline(always)]
    fn c_mul(self, a: Point<Self>, b: Point<Self>) -> Point<Self> {
        Complex {
            re: self.neg_mul_add(a.im, b.im, self.mul(a.re, b.re)),
            im: self.mul_add(a.im, b.re, self.mul(a.re, b.im)),
        }
    }

    /// a times the conjugate of b.
    #[inline(always)]
    fn c_mul_conj(self, a: Point<Self>, b: Point<Self>) -> Point<Self> {
        Complex {
            re: self.mul_add(a.im, b.im, self.mul(a.re, b.re)),
            im: self.neg_mul_add(a.re, b.im, self.mul(a.im, b.re)),
        }
    }

    /// c + a·b, as (c + Re a·b) + i·Im a·b.
    #[inline(always)]
    fn c_mul_add(self, a: Point<Self>, b: Point<Self>, c: Point<Self>) -> Point<Self> {
        Complex {
            re: self.neg_mul_add(a.im, b.im, self.mul_add(a.re, b.re, c.re)),
            im: self.mul_add(a.im, b.re, self.mul_add(a.re, b.im, c.im)),
        }
    }

    /// The first `LANES` points, transposed: lane j of point i is lane i of `from[j]`.
    #[inline(always)]
    fn c_transposed(self, from: &[Point<Self>]) -> Square<Self> {
        let (mut re, mut im) = (Self::Square::zeroed(), Self::Square::zeroed());
        for (i, point) in from[..Self::LANES].iter().enumerate() {
            (re.as_mut()[i], im.as_mut()[i]) = (point.re, point.im);
        }
        Square(Complex { re: self.transpose(re), im: self.transpose(im) })
    }
}

impl<S: Simd> ComplexOps for S {}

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
