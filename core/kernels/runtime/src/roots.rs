//! Roots of unity in fixed point, so that their error does not depend on the host's libm.

use crate::complex::Complex;

const POINT: u32 = 62;
const ONE: i64 = 1 << POINT;
/// π/2, times 2^62.
const QUARTER_TURN: u128 = 0x6487_ED51_10B4_611A;

/// The powers of exp(2πi/order), each within 0.8·2^−53 of its true value.
pub struct Roots {
    order: usize,
    fine: Vec<Complex<i64>>,
    coarse: Vec<Complex<i64>>,
}

impl Roots {
    pub fn new(order: usize) -> Self {
        let step = order.isqrt().next_power_of_two();
        let fine = (0..step).map(|k| turn(k % order, order)).collect();
        let coarse = (0..order).step_by(step).map(|k| turn(k, order)).collect();
        Self { order, fine, coarse }
    }

    #[inline]
    pub fn power(&self, exponent: u64) -> Complex<f64> {
        let exponent = (exponent % self.order as u64) as usize;
        let a = self.coarse[exponent >> self.fine.len().trailing_zeros()];
        let b = self.fine[exponent & (self.fine.len() - 1)];
        let real = |value: i64| value as f64 / ONE as f64;
        Complex {
            re: real(mul(a.re, b.re) - mul(a.im, b.im)),
            im: real(mul(a.re, b.im) + mul(a.im, b.re)),
        }
    }
}

fn mul(a: i64, b: i64) -> i64 {
    ((i128::from(a) * i128::from(b)) >> POINT) as i64
}

/// exp(2πi·k/order) for k < order, each part within 2^−59.
fn turn(k: usize, order: usize) -> Complex<i64> {
    // The nearest quarter turn leaves an angle of at most π/4, whose error is under two units.
    let (k, order) = (k as i128, order as i128);
    let quarters = (8 * k + order) / (2 * order);
    let angle = ((4 * k - quarters * order) * QUARTER_TURN as i128 / order) as i64;
    // Horner's rule for the Taylor series shrinks each step's error by a factor of three or more.
    let square = mul(angle, angle);
    let series = |first: i64| {
        (0..10).rev().map(|j| first + 2 * j).fold(ONE, |s, d| ONE - mul(square, s) / (d * (d + 1)))
    };
    let (cos, sin) = (series(1), mul(angle, series(2)));
    match quarters % 4 {
        0 => Complex { re: cos, im: sin },
        1 => Complex { re: -sin, im: cos },
        2 => Complex { re: -cos, im: -sin },
        _ => Complex { re: sin, im: -cos },
    }
}

#[cfg(test)]
mod tests {
    use std::f64::consts::{FRAC_1_SQRT_2, TAU};

    use super::*;

    #[test]
    fn known_roots_are_correctly_rounded() {
        let order = 24 * 4099;
        let roots = Roots::new(order);
        let at = |degrees: u64| roots.power(degrees * order as u64 / 360);
        assert_eq!((at(30).re, at(30).im), (0.75f64.sqrt(), 0.5));
        assert_eq!((at(135).re, at(135).im), (-FRAC_1_SQRT_2, FRAC_1_SQRT_2));
        assert_eq!((at(240).re, at(240).im), (-0.5, -0.75f64.sqrt()));
    }

    #[test]
    fn fixed_point_roots_agree_with_libm_and_lie_on_the_circle() {
        for k in 0..3072 {
            let root = turn(k, 3072);
            let (sin, cos) = (TAU * k as f64 / 3072.0).sin_cos();
            assert!((root.re as f64 / ONE as f64 - cos).abs() < 2e-15);
            assert!((root.im as f64 / ONE as f64 - sin).abs() < 2e-15);
            assert!((mul(root.re, root.re) + mul(root.im, root.im) - ONE).abs() <= 8);
        }
    }
}
