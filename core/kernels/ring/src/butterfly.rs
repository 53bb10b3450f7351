//! One to three stages of a transform on values in registers, with the bounds that they keep.
//!
//! Twiddles come as a heap: `w[1]` serves the first stage, `w[2..4]` the second, `w[4..8]` the
//! third. In units of 2^49, which exceeds p, a product takes β < 8 to at most m(β) = 1/2 + β/16.

use ciphermill_runtime::simd::Vector;

use crate::modular::{Modulus, Multiplier};

/// Cooley–Tukey stages on `x[..R]`. Each takes a bound of β < 8 to β + m(β).
///
/// Only `x[0]` is never multiplied, so reducing it alone leaves two stages' results below 5/2.
#[inline(always)]
pub(crate) fn forward_lazy<V: Vector, const R: usize>(
    x: &mut [V; 8],
    w: &[impl Multiplier<V>; 8],
    p: Modulus<V>,
) {
    macro_rules! step {
        ($(($i:literal, $j:literal, $k:literal)),*) => {{$(
            let product = w[$k].times_lazy(x[$j], p);
            (x[$i], x[$j]) = (x[$i] + product, x[$i] - product);
        )*}};
    }
    match R {
        2 => step!((0, 1, 1)),
        4 => step!((1, 3, 1), (0, 2, 1), (0, 1, 2), (2, 3, 3)),
        _ => {
            step!((0, 4, 1), (1, 5, 1), (2, 6, 1), (3, 7, 1));
            step!((0, 2, 2), (1, 3, 2), (4, 6, 3), (5, 7, 3));
            step!((0, 1, 4), (2, 3, 5), (4, 5, 6), (6, 7, 7));
        }
    }
}

/// Gentleman–Sande stages on `x[..R]`, from below 8/R to at most 3/2.
///
/// ψ^−k = −ψ^(n − k), so these take the forward twiddles of the mirrored block. Multiplicands stay
/// below 8. Of the sums, the first is reduced; with R = 4 the other is at most 2·m(4).
#[inline(always)]
pub(crate) fn inverse_lazy<V: Vector, const R: usize>(
    x: &mut [V; 8],
    w: &[impl Multiplier<V>; 8],
    p: Modulus<V>,
) {
    macro_rules! step {
        ($(($i:literal, $j:literal, $k:literal)),*) => {{$(
            (x[$i], x[$j]) = (x[$i] + x[$j], w[$k].times_lazy(x[$j] - x[$i], p));
        )*}};
    }
    match R {
        2 => step!((0, 1, 1)),
        4 => step!((0, 1, 3), (2, 3, 2), (0, 2, 1), (1, 3, 1)),
        _ => {
            step!((0, 1, 7), (2, 3, 6), (4, 5, 5), (6, 7, 4));
            step!((0, 2, 3), (1, 3, 3), (4, 6, 2), (5, 7, 2));
            step!((0, 4, 1), (1, 5, 1), (2, 6, 1), (3, 7, 1));
            // This is a sum of four products. The next two are sums of two, each within m(4).
            x[1] = p.reduce(x[1]);
        }
    }
    x[0] = p.reduce(x[0]);
}
