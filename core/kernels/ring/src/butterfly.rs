//! Two or three stages of a transform on values in registers, with the bounds that they keep.
//!
//! Twiddles come as a heap: `w[1]` serves the first stage, `w[2..4]` the second, `w[4..8]` the
//! third. In units of p, `mul_lazy` takes β < 8 to at most m(β) = 1/2 + β/16.

use crate::modular::Modulus;
use crate::simd::Vector;

/// The (upper, lower, twiddle) indices of each butterfly, in forward order.
macro_rules! each_butterfly {
    (forward, $radix:ident, $step:ident) => {
        if $radix == 4 {
            $step!((0, 2, 1), (1, 3, 1), (0, 1, 2), (2, 3, 3));
        } else {
            $step!((0, 4, 1), (1, 5, 1), (2, 6, 1), (3, 7, 1));
            $step!((0, 2, 2), (1, 3, 2), (4, 6, 3), (5, 7, 3));
            $step!((0, 1, 4), (2, 3, 5), (4, 5, 6), (6, 7, 7));
        }
    };
    // ψ^−k = −ψ^(n − k), so an inverse twiddle is minus the forward one in the mirrored place.
    (inverse, $radix:ident, $step:ident) => {
        if $radix == 4 {
            $step!((0, 1, 3), (2, 3, 2), (0, 2, 1), (1, 3, 1));
        } else {
            $step!((0, 1, 7), (2, 3, 6), (4, 5, 5), (6, 7, 4));
            $step!((0, 2, 3), (1, 3, 3), (4, 6, 2), (5, 7, 2));
            $step!((0, 4, 1), (1, 5, 1), (2, 6, 1), (3, 7, 1));
        }
    };
}

/// Cooley–Tukey stages on `x[..R]`, from within 2^51 of zero to within 2.9p plus |x[0]|'s excess
/// over p/2.
///
/// Only `x[0]` is never multiplied. From β = 4 the multiplicands reach 4, 4.75 and 5.55, and
/// their products add 0.75 + 0.80 + 0.85 to it.
#[inline(always)]
pub(crate) fn forward_lazy<V: Vector, const R: usize>(x: &mut [V; 8], w: &[V; 8], p: Modulus<V>) {
    macro_rules! step {
        ($(($i:literal, $j:literal, $k:literal)),*) => {$(
            let product = p.mul_lazy(x[$j], w[$k]);
            (x[$i], x[$j]) = (x[$i] + product, x[$i] - product);
        )*};
    }
    each_butterfly!(forward, R, step);
}

/// Gentleman–Sande stages on `x[..R]`, given the mirrored twiddles, from within p to within p.
///
/// The multiplicands reach 2, 4 and 8, and m(8) = 1. The first half ends as sums, so is reduced.
#[inline(always)]
pub(crate) fn inverse_lazy<V: Vector, const R: usize>(x: &mut [V; 8], w: &[V; 8], p: Modulus<V>) {
    macro_rules! step {
        ($(($i:literal, $j:literal, $k:literal)),*) => {$(
            (x[$i], x[$j]) = (x[$i] + x[$j], p.mul_lazy(x[$j] - x[$i], w[$k]));
        )*};
    }
    each_butterfly!(inverse, R, step);
    for sum in &mut x[..R / 2] {
        *sum = p.reduce(*sum);
    }
}
