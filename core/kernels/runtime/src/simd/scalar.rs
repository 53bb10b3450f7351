//! One lane in plain Rust, from which the portable vector is packed.

use std::ops::{Add, Mul, Sub};

use bytemuck::{Pod, Zeroable};

use super::Vector;

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Scalar(f64);

// SAFETY: a transparent wrapper of f64, for which every bit pattern is valid.
unsafe impl Zeroable for Scalar {}
// SAFETY: as above.
unsafe impl Pod for Scalar {}

macro_rules! operator {
    ($trait:ident, $method:ident) => {
        impl $trait for Scalar {
            type Output = Self;
            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0.$method(other.0))
            }
        }
    };
}
operator!(Add, add);
operator!(Sub, sub);
operator!(Mul, mul);

macro_rules! on_bits {
    ($method:ident, $operation:expr) => {
        #[inline(always)]
        fn $method(self, other: Self) -> Self {
            Self::splat_bits($operation(self.0.to_bits(), other.0.to_bits()))
        }
    };
}

/// The rounded product and its exact error, by Dekker's splitting into 26-bit halves.
///
/// Without the instruction, `f64::mul_add` is a library call that costs many times this.
#[inline(always)]
fn two_product(a: f64, b: f64) -> (f64, f64) {
    let split = |x: f64| {
        let spread = x * ((1 << 27) + 1) as f64;
        let high = spread - (spread - x);
        (high, x - high)
    };
    let ((a1, a0), (b1, b0), product) = (split(a), split(b), a * b);
    (product, a1 * b1 - product + a1 * b0 + a0 * b1 + a0 * b0)
}

impl Vector for Scalar {
    const FUSED: bool = cfg!(any(target_arch = "aarch64", target_feature = "fma"));

    #[inline(always)]
    fn splat(value: f64) -> Self {
        Self(value)
    }

    #[inline(always)]
    fn mul_add(self, b: Self, c: Self) -> Self {
        if Self::FUSED { Self(self.0.mul_add(b.0, c.0)) } else { self * b + c }
    }

    #[inline(always)]
    fn neg_mul_add(self, b: Self, c: Self) -> Self {
        Self(-self.0).mul_add(b, c)
    }

    #[inline(always)]
    fn mul_sub_exact(self, b: Self, c: Self) -> Self {
        if Self::FUSED {
            return Self(self.0.mul_add(b.0, -c.0));
        }
        let (product, error) = two_product(self.0, b.0);
        Self(product - c.0 + error)
    }

    #[inline(always)]
    fn neg_mul_add_exact(self, b: Self, c: Self) -> Self {
        Self(-self.mul_sub_exact(b, c).0)
    }

    on_bits!(and, std::ops::BitAnd::bitand);
    on_bits!(or, std::ops::BitOr::bitor);
    on_bits!(xor, std::ops::BitXor::bitxor);
    on_bits!(wrapping_add, u64::wrapping_add);
    on_bits!(wrapping_sub, u64::wrapping_sub);
    on_bits!(wrapping_mul, u64::wrapping_mul);
    on_bits!(mul_high_estimate, |a, b| ((u128::from(a) * u128::from(b)) >> 64) as u64);
    on_bits!(reduce_once, |a: u64, bound| a.min(a.wrapping_sub(bound)));
    on_bits!(mul_halves, |a, b| u64::from(a as u32) * u64::from(b as u32));
    on_bits!(shift_left_each, |a: u64, count| if count < 64 { a << count } else { 0 });
    on_bits!(shift_right_each, |a: u64, count| if count < 64 { a >> count } else { 0 });

    #[inline(always)]
    fn add_where_negative(self, other: Self) -> Self {
        let mask = Self::splat_bits((self.0.to_bits() as i64 >> 63) as u64);
        self.wrapping_add(other.and(mask))
    }
}
