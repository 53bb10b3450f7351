//! One to three stages of a transform on values in registers, with the bounds that they keep.
//!
//! Twiddles come as a heap: `w[1]` serves the first stage, `w[2..4]` the second, `w[4..8]` the
//! third. For a narrow prime, in units of 2^49, a product takes β < 8 to at most m(β) = 1/2 + β/16.
//! For a wide one, it takes any word to below 4p.

use ciphermill_runtime::simd::Vector;

use crate::arithmetic::{Arithmetic, Prepared};
use crate::modular::Modulus;
use crate::wide::WideModulus;

/// The parts of a butterfly that depend on the prime's width.
pub(crate) trait Butterflies<V>: Arithmetic<V> {
    /// A twiddle in every lane, from the table of values and that of quotients.
    fn twiddle(self, tables: [&[f64]; 2], index: usize) -> Prepared<V>;
    /// a·w. A narrow twiddle has a quotient only if several butterflies share it.
    fn twiddled<const SHARED: bool>(self, a: V, w: Prepared<V>) -> V;
    /// x ± product, in a stage of this number within its pass.
    fn spread(self, x: V, product: V, stage: usize) -> (V, V);
    /// y ± x.
    fn gather(self, x: V, y: V) -> (V, V);
}

impl<V: Vector> Butterflies<V> for Modulus<V> {
    #[inline(always)]
    fn twiddle(self, [values, _]: [&[f64]; 2], index: usize) -> Prepared<V> {
        self.prepare(V::splat(values[index]))
    }

    #[inline(always)]
    fn twiddled<const SHARED: bool>(self, a: V, w: Prepared<V>) -> V {
        if SHARED { self.times_lazy(a, w) } else { self.mul_lazy(a, w.value) }
    }

    #[inline(always)]
    fn spread(self, x: V, product: V, _: usize) -> (V, V) {
        (x + product, x - product)
    }

    #[inline(always)]
    fn gather(self, x: V, y: V) -> (V, V) {
        (x + y, y - x)
    }
}

impl<V: Vector> Butterflies<V> for WideModulus<V> {
    #[inline(always)]
    fn twiddle(self, [values, quotients]: [&[f64]; 2], index: usize) -> Prepared<V> {
        Prepared { value: V::splat(values[index]), over_p: V::splat(quotients[index]) }
    }

    #[inline(always)]
    fn twiddled<const SHARED: bool>(self, a: V, w: Prepared<V>) -> V {
        self.times_lazy(a, w)
    }

    /// Values stay below twice the half range H. Every other stage brings x below H, and two stages
    /// add at most 8p ≤ H.
    #[inline(always)]
    fn spread(self, x: V, product: V, stage: usize) -> (V, V) {
        let x = if stage == 1 { x } else { x.reduce_once(self.half_range) };
        (x.wrapping_add(product), x.wrapping_add(self.p.four_times).wrapping_sub(product))
    }

    /// From below 4p, to a sum below 4p and a difference below 8p.
    #[inline(always)]
    fn gather(self, x: V, y: V) -> (V, V) {
        let bound = self.p.four_times;
        (x.wrapping_add(y).reduce_once(bound), y.wrapping_add(bound).wrapping_sub(x))
    }
}

/// Cooley–Tukey stages on `x[..R]`. For a narrow prime each takes a bound of β < 8 to β + m(β).
///
/// Only `x[0]` is never multiplied, so reducing it alone leaves two stages' results below 5/2.
#[inline(always)]
pub(crate) fn forward_lazy<V: Vector, const R: usize, const SHARED: bool>(
    x: &mut [V; 8],
    w: &[Prepared<V>; 8],
    p: impl Butterflies<V>,
) {
    macro_rules! step {
        ($(($i:literal, $j:literal, $k:literal)),*) => {{$(
            let product = p.twiddled::<SHARED>(x[$j], w[$k]);
            (x[$i], x[$j]) = p.spread(x[$i], product, const { usize::ilog2($k) as usize });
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

/// Gentleman–Sande stages on `x[..R]`. For a narrow prime they go from below 8/R to at most 3/2.
///
/// ψ^−k = −ψ^(n − k), so these take the forward twiddles of the mirrored block. Multiplicands stay
/// below 8. Of the sums, the first is reduced; with R = 4 the other is at most 2·m(4).
#[inline(always)]
pub(crate) fn inverse_lazy<V: Vector, const R: usize, const SHARED: bool, M: Butterflies<V>>(
    x: &mut [V; 8],
    w: &[Prepared<V>; 8],
    p: M,
) {
    macro_rules! step {
        ($(($i:literal, $j:literal, $k:literal)),*) => {{$(
            let (sum, difference) = p.gather(x[$i], x[$j]);
            (x[$i], x[$j]) = (sum, p.twiddled::<SHARED>(difference, w[$k]));
        )*}};
    }
    match R {
        2 => step!((0, 1, 1)),
        4 => step!((0, 1, 3), (2, 3, 2), (0, 2, 1), (1, 3, 1)),
        _ => {
            step!((0, 1, 7), (2, 3, 6), (4, 5, 5), (6, 7, 4));
            step!((0, 2, 3), (1, 3, 3), (4, 6, 2), (5, 7, 2));
            step!((0, 4, 1), (1, 5, 1), (2, 6, 1), (3, 7, 1));
        }
    }
    if !M::IS_WIDE {
        x[0] = p.reduce(x[0]);
        if R == 8 {
            // This is a sum of four products. The next two are sums of two, each within m(4).
            x[1] = p.reduce(x[1]);
        }
    }
}
