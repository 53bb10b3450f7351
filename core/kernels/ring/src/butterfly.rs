//! One to three stages of a transform on values in registers, with the bounds that they keep.
//!
//! Twiddles come as a heap: number 1 serves the first stage, 2 and 3 the second, and 4 to 7 the
//! third. The forward stages for a narrow prime are in `fraction.rs`.
//!
//! The inverse stages take the forward twiddles of the mirrored block, since ψ^−k = −ψ^(n − k).

use ciphermill_runtime::simd::Vector;

use crate::arithmetic::{Arithmetic, Prepared};
use crate::modular::{Modulus, rounder};
use crate::wide::WideModulus;
use crate::{Prime, fraction};

/// A direction and a kind of prime, whatever the vector.
pub(crate) trait Method {
    const IS_WIDE: bool;
    type On<V: Vector>: Butterflies<V>;
}

/// What a forward transform's input is.
#[derive(Clone, Copy)]
pub(crate) enum Form {
    /// Values of the prime's own kind.
    Values,
    /// Words below 2^49.
    NarrowWords,
    /// Words below 2^60, for a prime above 2^12.
    WideWords,
}

/// How many stages values have passed since they were recentred, if that is needed at all.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Recentre {
    None,
    /// Or fewer, or none since the input.
    AfterTwo,
    AfterThree,
}

pub(crate) trait Butterflies<V>: Copy {
    fn new(prime: Prime) -> Self;

    /// A twiddle, from its entries in the two tables.
    #[inline(always)]
    fn twiddle(self, first: V, second: V) -> Prepared<V> {
        Prepared { value: first, over_p: second }
    }

    /// Brings a forward transform's input in `x[..R]` to the form that the stages take.
    #[inline(always)]
    fn enter<const R: usize>(self, _x: &mut [V; 8], _form: Form) {}

    /// Comes before forward stages, in a method whose values would otherwise outgrow their range.
    #[inline(always)]
    fn recentre<const R: usize>(self, _x: &mut [V; 8], _when: Recentre) {}

    /// log₂(R) stages on `x[..R]`. Twiddles are `SHARED` if other columns use them too, which
    /// repays preparing them.
    fn stages<const R: usize, const SHARED: bool>(
        self,
        x: &mut [V; 8],
        w: impl Fn(usize) -> Prepared<V>,
    );

    /// The last stage's result, as the transform gives it.
    #[inline(always)]
    fn leave(self, x: V) -> V {
        x
    }
}

/// Evaluates `$body` for each listed butterfly: its two values, and its twiddle.
macro_rules! each_butterfly {
    (|$i:ident, $j:ident, $k:ident| $body:expr; $($butterfly:expr),*) => {{$(
        let ($i, $j, $k): (usize, usize, usize) = $butterfly;
        $body;
    )*}};
}
pub(crate) use each_butterfly;

/// The forward butterflies of `$radix` values, in order.
macro_rules! cooley_tukey {
    ($radix:expr, |$i:ident, $j:ident, $k:ident| $body:expr) => {
        match $radix {
            1 => {}
            2 => each_butterfly!(|$i, $j, $k| $body; (0, 1, 1)),
            4 => each_butterfly!(|$i, $j, $k| $body; (1, 3, 1), (0, 2, 1), (0, 1, 2), (2, 3, 3)),
            _ => each_butterfly!(|$i, $j, $k| $body;
                (3, 7, 1), (2, 6, 1), (1, 5, 1), (0, 4, 1),
                (1, 3, 2), (5, 7, 3), (0, 2, 2), (4, 6, 3),
                (0, 1, 4), (4, 5, 6), (2, 3, 5), (6, 7, 7)),
        }
    };
}
pub(crate) use cooley_tukey;

/// The inverse ones.
macro_rules! gentleman_sande {
    ($radix:expr, |$i:ident, $j:ident, $k:ident| $body:expr) => {
        match $radix {
            2 => each_butterfly!(|$i, $j, $k| $body; (0, 1, 1)),
            4 => each_butterfly!(|$i, $j, $k| $body; (0, 1, 3), (2, 3, 2), (0, 2, 1), (1, 3, 1)),
            _ => each_butterfly!(|$i, $j, $k| $body;
                (0, 1, 7), (2, 3, 6), (4, 5, 5), (6, 7, 4),
                (0, 2, 3), (1, 3, 3), (4, 6, 2), (5, 7, 2),
                (0, 4, 1), (1, 5, 1), (2, 6, 1), (3, 7, 1)),
        }
    };
}
pub(crate) use gentleman_sande;

pub(crate) struct NarrowInverse;

impl Method for NarrowInverse {
    const IS_WIDE: bool = false;
    type On<V: Vector> = NarrowSums<V>;
}

/// A twiddle is within p/2 of zero, or in [0, p) if the prime is roomy. So in units of 2^49, or of
/// 2^48 for a roomy prime, a product takes β < 8 to at most m(β) = 1/2 + β/16.
#[derive(Clone, Copy)]
pub(crate) struct NarrowSums<V> {
    p: Modulus<V>,
    /// The rounder for integers, plus what a fraction has beyond its twiddle.
    excess: V,
}

impl<V: Vector> Butterflies<V> for NarrowSums<V> {
    #[inline(always)]
    fn new(prime: Prime) -> Self {
        Self { p: Modulus::new(prime), excess: V::splat(rounder(0) + fraction::excess(prime)) }
    }

    /// A fraction's high part times p is within 1/8 of the integer that it was made from.
    #[inline(always)]
    fn twiddle(self, high: V, _: V) -> Prepared<V> {
        self.p.prepare(high.mul_add(self.p.p, V::splat(rounder(0))) - self.excess)
    }

    /// From below 8/R to at most 3/2. Multiplicands stay below 8. Of the sums, the first is reduced;
    /// with R = 4 the other is at most 2·m(4).
    #[inline(always)]
    fn stages<const R: usize, const SHARED: bool>(
        self,
        x: &mut [V; 8],
        w: impl Fn(usize) -> Prepared<V>,
    ) {
        gentleman_sande!(R, |i, j, k| {
            let difference = x[j] - x[i];
            x[i] = x[i] + x[j];
            x[j] = match SHARED {
                true => self.p.times_lazy(difference, w(k)),
                false => self.p.mul_lazy(difference, w(k).value),
            };
        });
        x[0] = self.p.reduce(x[0]);
        if R == 8 {
            // This is a sum of four products. The next two are sums of two, each within m(4).
            x[1] = self.p.reduce(x[1]);
        }
    }
}

pub(crate) struct ByWords<const FORWARD: bool>;

impl<const FORWARD: bool> Method for ByWords<FORWARD> {
    const IS_WIDE: bool = true;
    type On<V: Vector> = Words<V, FORWARD>;
}

/// For a wide prime. A product takes any word to below 4p.
#[derive(Clone, Copy)]
pub(crate) struct Words<V, const FORWARD: bool>(WideModulus<V>);

impl<V: Vector, const FORWARD: bool> Butterflies<V> for Words<V, FORWARD> {
    #[inline(always)]
    fn new(prime: Prime) -> Self {
        Self(WideModulus::new(prime))
    }

    #[inline(always)]
    fn stages<const R: usize, const SHARED: bool>(
        self,
        x: &mut [V; 8],
        w: impl Fn(usize) -> Prepared<V>,
    ) {
        let (p, four_p) = (self.0, self.0.p.four_times);
        if FORWARD {
            // Values stay below twice the half range H. Every other stage brings x below H, and two
            // stages add at most 8p ≤ H.
            cooley_tukey!(R, |i, j, k| {
                let product = p.times_lazy(x[j], w(k));
                let low = if k / 2 == 1 { x[i] } else { x[i].reduce_once(p.half_range) };
                x[i] = low.wrapping_add(product);
                x[j] = low.wrapping_add(four_p).wrapping_sub(product);
            });
        } else {
            // From below 4p, to a sum below 4p and a difference below 8p.
            gentleman_sande!(R, |i, j, k| {
                let difference = x[j].wrapping_add(four_p).wrapping_sub(x[i]);
                x[i] = x[i].wrapping_add(x[j]).reduce_once(four_p);
                x[j] = p.times_lazy(difference, w(k));
            });
        }
    }

    #[inline(always)]
    fn leave(self, x: V) -> V {
        if FORWARD { self.0.reduce(x) } else { x }
    }
}
