//! The transform of C[x]/(x^n − i), for n = 2^a, 3·2^a or 9·2^a, on independent lanes.
//!
//! A pass splits each factor x^(r·m) − w^r into r factors of degree m, so a node has one root and
//! no weights are needed. Spectra are in the order of [`Fft::exponents`].

use crate::ahead::Ahead;
use crate::complex::{Complex, ComplexOps, Point};
use crate::roots::Roots;
use crate::rounding;
use crate::simd::{Simd, vectorized};

/// A node of this size takes all its remaining passes while it is in the first-level cache.
const CACHED_BYTES: usize = 16 << 10;

pub struct Fft {
    passes: Vec<Pass>,
    exponents: Vec<usize>,
}

struct Pass {
    radix: usize,
    /// The points in one node.
    span: usize,
    /// w, w² and w³ for each node.
    roots: Vec<[Complex<f64>; 3]>,
}

/// The radices of a transform, outermost first.
pub fn radices(n: usize) -> impl Iterator<Item = usize> {
    let twos = n.trailing_zeros() as usize;
    assert!(matches!(n >> twos, 1 | 3 | 9), "no transform has {n} points");
    let odd_ones = [(3, n.is_multiple_of(3)), (3, n.is_multiple_of(9)), (2, twos % 2 == 1)];
    let first = odd_ones.into_iter().filter_map(|(radix, used)| used.then_some(radix));
    first.chain(std::iter::repeat_n(4, twos / 2))
}

/// ε for a transform of n points, as [`rounding`] defines it.
pub fn error(n: usize) -> f64 {
    radices(n).map(rounding::pass).sum()
}

/// The sizes from 2^low up to 2^high.
pub fn sizes(low: u32, high: u32) -> impl Iterator<Item = usize> {
    (low..high).flat_map(|log| [1 << log, 9 << (log - 3), 3 << (log - 1)]).chain([1 << high])
}

impl Fft {
    pub fn new(n: usize) -> Self {
        assert!(n.is_multiple_of(4), "butterflies are taken four at a time");
        let circle = Roots::new(4 * n);
        let (mut passes, mut exponents, mut span) = (Vec::new(), vec![n], n);
        for radix in radices(n) {
            let powers = |e: &usize| [1, 2, 3].map(|k| circle.power((k * e / radix) as u64));
            passes.push(Pass { radix, span, roots: exponents.iter().map(powers).collect() });
            let children = |e| (0..radix).map(move |k| (e + 4 * n * k) / radix);
            exponents = exponents.into_iter().flat_map(children).collect();
            span /= radix;
        }
        Self { passes, exponents }
    }

    /// Point k of a spectrum is the value at exp(2πi·exponents[k]/4n).
    pub fn exponents(&self) -> &[usize] {
        &self.exponents
    }

    pub fn forward<S: Simd>(&self, simd: S, data: &mut [Point<S>], ahead: &mut Ahead) {
        debug_assert_eq!(data.len(), self.exponents.len());
        forward_node(simd, &self.passes, 0, data, ahead);
    }

    /// n times the inverse.
    pub fn backward<S: Simd>(&self, simd: S, data: &mut [Point<S>], ahead: &mut Ahead) {
        debug_assert_eq!(data.len(), self.exponents.len());
        backward_node(simd, &self.passes, 0, data, ahead);
    }
}

/// Transforms the node that starts `at` points into the whole.
fn forward_node<S: Simd>(
    simd: S,
    passes: &[Pass],
    at: usize,
    data: &mut [Point<S>],
    ahead: &mut Ahead,
) {
    if size_of_val(data) <= CACHED_BYTES {
        return passes.iter().for_each(|pass| pass.run::<S, true>(simd, at, data, ahead));
    }
    passes[0].run::<S, true>(simd, at, data, ahead);
    for (k, child) in data.chunks_exact_mut(passes[1].span).enumerate() {
        forward_node(simd, &passes[1..], at + k * child.len(), child, ahead);
    }
}

fn backward_node<S: Simd>(
    simd: S,
    passes: &[Pass],
    at: usize,
    data: &mut [Point<S>],
    ahead: &mut Ahead,
) {
    if size_of_val(data) <= CACHED_BYTES {
        return passes.iter().rev().for_each(|pass| pass.run::<S, false>(simd, at, data, ahead));
    }
    for (k, child) in data.chunks_exact_mut(passes[1].span).enumerate() {
        backward_node(simd, &passes[1..], at + k * child.len(), child, ahead);
    }
    passes[0].run::<S, false>(simd, at, data, ahead);
}

impl Pass {
    fn run<S: Simd, const FORWARD: bool>(
        &self,
        simd: S,
        at: usize,
        data: &mut [Point<S>],
        ahead: &mut Ahead,
    ) {
        let roots = &self.roots[at / self.span..];
        // Short nodes get loops of their own, with the span known to the compiler.
        match (self.radix, self.span) {
            (2, span) => vectorized!(simd, nodes::<S, 2, FORWARD>(simd, span, roots, data, ahead)),
            (3, span) => vectorized!(simd, nodes::<S, 3, FORWARD>(simd, span, roots, data, ahead)),
            (_, 4) => vectorized!(simd, nodes::<S, 4, FORWARD>(simd, 4, roots, data, ahead)),
            (_, 16) => vectorized!(simd, nodes::<S, 4, FORWARD>(simd, 16, roots, data, ahead)),
            (_, span) => vectorized!(simd, nodes::<S, 4, FORWARD>(simd, span, roots, data, ahead)),
        }
    }
}

#[inline(always)]
fn nodes<S: Simd, const RADIX: usize, const FORWARD: bool>(
    simd: S,
    span: usize,
    roots: &[[Complex<f64>; 3]],
    data: &mut [Point<S>],
    ahead: &mut Ahead,
) {
    let (stride, mut cursor) = (span / RADIX, *ahead);
    for (node, w) in data.chunks_exact_mut(span).zip(roots) {
        let w = [simd.c_splat(w[0]), simd.c_splat(w[1]), simd.c_splat(w[2])];
        let mut parts = node.chunks_exact_mut(stride);
        let mut parts: [_; RADIX] = std::array::from_fn(|_| &mut parts.next().unwrap()[..stride]);
        if stride == 1 {
            butterfly::<S, RADIX, FORWARD>(simd, &w, &mut parts, 0);
            continue;
        }
        for four in 0..stride / 4 {
            cursor.tick(simd);
            for j in 4 * four..4 * four + 4 {
                butterfly::<S, RADIX, FORWARD>(simd, &w, &mut parts, j);
            }
        }
    }
    *ahead = cursor;
}

#[inline(always)]
fn butterfly<S: Simd, const RADIX: usize, const FORWARD: bool>(
    simd: S,
    w: &[Point<S>; 3],
    parts: &mut [&mut [Point<S>]; RADIX],
    j: usize,
) {
    let mut a = [parts[0][j]; RADIX];
    for k in 1..RADIX {
        a[k] = if FORWARD { simd.c_mul(parts[k][j], w[k - 1]) } else { parts[k][j] };
    }
    dft::<S, FORWARD>(simd, &mut a);
    parts[0][j] = a[0];
    for k in 1..RADIX {
        parts[k][j] = if FORWARD { a[k] } else { simd.c_mul_conj(a[k], w[k - 1]) };
    }
}

/// a_k ← Σ a_j·exp(±2πi·jk/r), for r = 2, 3 or 4.
#[inline(always)]
fn dft<S: Simd, const FORWARD: bool>(simd: S, a: &mut [Point<S>]) {
    match a {
        [a0, a1] => (*a0, *a1) = (simd.c_add(*a0, *a1), simd.c_sub(*a0, *a1)),
        [a0, a1, a2] => {
            let (sum, diff) = (simd.c_add(*a1, *a2), simd.c_sub(*a1, *a2));
            let half = simd.splat(0.5);
            let sine = simd.splat(if FORWARD { 0.75f64.sqrt() } else { -0.75f64.sqrt() });
            let re = simd.neg_mul_add(half, sum.re, a0.re);
            let im = simd.neg_mul_add(half, sum.im, a0.im);
            *a0 = simd.c_add(*a0, sum);
            (a1.re, a1.im) = (simd.neg_mul_add(sine, diff.im, re), simd.mul_add(sine, diff.re, im));
            (a2.re, a2.im) = (simd.mul_add(sine, diff.im, re), simd.neg_mul_add(sine, diff.re, im));
        }
        [a0, a1, a2, a3] => {
            let (even, odd) = (simd.c_add(*a0, *a2), simd.c_add(*a1, *a3));
            let (plus, minus) = simd.c_add_sub_i(simd.c_sub(*a0, *a2), simd.c_sub(*a1, *a3));
            (*a0, *a2) = (simd.c_add(even, odd), simd.c_sub(even, odd));
            (*a1, *a3) = if FORWARD { (plus, minus) } else { (minus, plus) };
        }
        _ => unreachable!(),
    }
}
