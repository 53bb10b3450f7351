//! The transform of C[x]/(x^n − i), for n = 2^a, 3·2^a or 9·2^a, on independent lanes.
//!
//! A pass splits each factor x^(r·m) − w^r into r factors of degree m, so a node has one root and
//! no weights are needed. A pass of radix 4 leaves its factors in the order of two of radix 2.

use ciphermill_runtime::simd::Register;
use ciphermill_runtime::vectorized;

use crate::ahead::Ahead;
use crate::complex::{Complex, Point};
use crate::roots::Roots;
use crate::rounding;

/// A node of this size takes all its remaining passes while it is in the first-level cache.
const CACHED_BYTES: usize = 16 << 10;

pub struct Fft {
    passes: Vec<Pass>,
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

/// Where a butterfly's output k is kept, and also which output is kept at place k.
#[inline(always)]
fn place(radix: usize, k: usize) -> usize {
    if radix == 4 { [0, 2, 1, 3][k] } else { k }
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
            let children = |e| (0..radix).map(move |k| (e + 4 * n * place(radix, k)) / radix);
            exponents = exponents.into_iter().flat_map(children).collect();
            span /= radix;
        }
        Self { passes }
    }

    pub fn forward<V: Register>(&self, data: &mut [Point<V>], ahead: &mut Ahead) {
        debug_assert_eq!(data.len(), self.passes[0].span);
        forward_node(&self.passes, 0, data, ahead);
    }

    /// n times the inverse.
    pub fn backward<V: Register>(&self, data: &mut [Point<V>], ahead: &mut Ahead) {
        debug_assert_eq!(data.len(), self.passes[0].span);
        backward_node(&self.passes, 0, data, ahead);
    }
}

/// Transforms the node that starts `at` points into the whole.
fn forward_node<V: Register>(passes: &[Pass], at: usize, data: &mut [Point<V>], ahead: &mut Ahead) {
    if size_of_val(data) <= CACHED_BYTES {
        return passes.iter().for_each(|pass| pass.run::<V, true>(at, data, ahead));
    }
    passes[0].run::<V, true>(at, data, ahead);
    for (k, child) in data.chunks_exact_mut(passes[1].span).enumerate() {
        forward_node(&passes[1..], at + k * child.len(), child, ahead);
    }
}

fn backward_node<V: Register>(
    passes: &[Pass],
    at: usize,
    data: &mut [Point<V>],
    ahead: &mut Ahead,
) {
    if size_of_val(data) <= CACHED_BYTES {
        return passes.iter().rev().for_each(|pass| pass.run::<V, false>(at, data, ahead));
    }
    for (k, child) in data.chunks_exact_mut(passes[1].span).enumerate() {
        backward_node(&passes[1..], at + k * child.len(), child, ahead);
    }
    passes[0].run::<V, false>(at, data, ahead);
}

impl Pass {
    fn run<V: Register, const FORWARD: bool>(
        &self,
        at: usize,
        data: &mut [Point<V>],
        ahead: &mut Ahead,
    ) {
        let roots = &self.roots[at / self.span..];
        // Short nodes get loops of their own, with the span known to the compiler.
        match (self.radix, self.span) {
            (2, span) => vectorized!(V, nodes::<V, 2, FORWARD>(span, roots, data, ahead)),
            (3, span) => vectorized!(V, nodes::<V, 3, FORWARD>(span, roots, data, ahead)),
            (_, 4) => vectorized!(V, nodes::<V, 4, FORWARD>(4, roots, data, ahead)),
            (_, 16) => vectorized!(V, nodes::<V, 4, FORWARD>(16, roots, data, ahead)),
            (_, span) => vectorized!(V, nodes::<V, 4, FORWARD>(span, roots, data, ahead)),
        }
    }
}

#[inline(always)]
fn nodes<V: Register, const RADIX: usize, const FORWARD: bool>(
    span: usize,
    roots: &[[Complex<f64>; 3]],
    data: &mut [Point<V>],
    ahead: &mut Ahead,
) {
    let (stride, mut cursor) = (span / RADIX, *ahead);
    for (node, w) in data.chunks_exact_mut(span).zip(roots) {
        let w = [Point::<V>::splat(w[0]), Point::<V>::splat(w[1]), Point::<V>::splat(w[2])];
        let mut parts = node.chunks_exact_mut(stride);
        let mut parts: [_; RADIX] = std::array::from_fn(|_| &mut parts.next().unwrap()[..stride]);
        if stride == 1 {
            butterfly::<V, RADIX, FORWARD>(&w, &mut parts, 0);
            continue;
        }
        for four in 0..stride / 4 {
            cursor.tick::<V>();
            for j in 4 * four..4 * four + 4 {
                butterfly::<V, RADIX, FORWARD>(&w, &mut parts, j);
            }
        }
    }
    *ahead = cursor;
}

#[inline(always)]
fn butterfly<V: Register, const RADIX: usize, const FORWARD: bool>(
    w: &[Point<V>; 3],
    parts: &mut [&mut [Point<V>]; RADIX],
    j: usize,
) {
    let mut a = [parts[0][j]; RADIX];
    for k in 1..RADIX {
        a[k] = if FORWARD { parts[k][j] * w[k - 1] } else { parts[place(RADIX, k)][j] };
    }
    dft::<V, FORWARD>(&mut a);
    parts[0][j] = a[0];
    for k in 1..RADIX {
        parts[k][j] = if FORWARD { a[place(RADIX, k)] } else { a[k].mul_conj(w[k - 1]) };
    }
}

/// a_k ← Σ a_j·exp(±2πi·jk/r), for r = 2, 3 or 4.
#[inline(always)]
fn dft<V: Register, const FORWARD: bool>(a: &mut [Point<V>]) {
    match a {
        [a0, a1] => (*a0, *a1) = (*a0 + *a1, *a0 - *a1),
        [a0, a1, a2] => {
            let (sum, diff) = (*a1 + *a2, *a1 - *a2);
            let half = V::splat(0.5);
            let sine = V::splat(if FORWARD { 0.75f64.sqrt() } else { -0.75f64.sqrt() });
            let re = half.neg_mul_add(sum.re, a0.re);
            let im = half.neg_mul_add(sum.im, a0.im);
            *a0 = *a0 + sum;
            (a1.re, a1.im) = (sine.neg_mul_add(diff.im, re), sine.mul_add(diff.re, im));
            (a2.re, a2.im) = (sine.mul_add(diff.im, re), sine.neg_mul_add(diff.re, im));
        }
        [a0, a1, a2, a3] => {
            let (even, odd) = (*a0 + *a2, *a1 + *a3);
            let (plus, minus) = (*a0 - *a2).add_sub_i(*a1 - *a3);
            (*a0, *a2) = (even + odd, even - odd);
            (*a1, *a3) = if FORWARD { (plus, minus) } else { (minus, plus) };
        }
        _ => unreachable!(),
    }
}
