//! The complex transform of a real polynomial modulo x^n + 1.
//!
//! Its [points](super::layout) turn that ring into C[x]/(x^(n/2) − i). The first stages run *across*
//! the blocks, a panel at a time, while that is being made. The others then run within each block.
//! As in the transforms modulo a prime, the last transpose each square of vectors and leave it so.
//!
//! A twiddle is kept as its cosine and tangent, so that a forward butterfly is six multiply-adds.

use bytemuck::Zeroable;
use ciphermill_runtime::complex::{Complex, Point};
use ciphermill_runtime::roots::Roots;
use ciphermill_runtime::simd::{Register, Vector, vectors};

use super::layout::{BLOCKS, Layout, STRIP, WIDTH, load, store};
use crate::butterfly::{cooley_tukey, each_butterfly, gentleman_sande};
use crate::passes::descendant;
use crate::path::kernel;
use crate::{Path, Result, Rows};

/// A cosine and a tangent.
type Twiddle<T> = [T; 2];

pub(super) struct Fourier {
    path: Path,
    layout: Layout,
    /// The twiddles of a heap of nodes, down to those that are two vectors long.
    heap: Vec<Twiddle<f64>>,
    /// The rest, grouped by the square that uses them, with its vectors across the lanes.
    within: Rows<f64>,
}

impl Fourier {
    pub fn new(path: Path, layout: Layout) -> Result<Self> {
        let (points, lanes, roots) = (layout.n / 2, path.lanes(), Roots::new(2 * layout.n));
        // The root splits x^(n/2) − i. A node's children take the square roots of ± its twiddle.
        let mut exponents = vec![points / 2; points];
        for node in 2..points {
            exponents[node] = exponents[node / 2] / 2 + node % 2 * points;
        }
        let twiddle = |node: usize| {
            let root = roots.power(exponents[node] as u64);
            [root.re, root.im / root.re]
        };
        let (count, group) = (points / lanes, 2 * (lanes - 1) * lanes);
        let mut within = Rows::new(1, count / lanes * group)?;
        for (square, group) in within[0].chunks_exact_mut(group).enumerate() {
            for (slot, pair) in (1..).zip(group.chunks_exact_mut(2 * lanes)) {
                for lane in 0..lanes {
                    let node = descendant(count + square * lanes + lane, slot);
                    [pair[lane], pair[lanes + lane]] = twiddle(node);
                }
            }
        }
        Ok(Self { path, layout, heap: (0..count).map(twiddle).collect(), within })
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.heap[..]) + self.within.bytes()
    }

    /// The first stages, or the inverse's last, on `count` strips from `start` of each block.
    #[inline(always)]
    pub fn across<V: Vector, const FORWARD: bool>(
        &self,
        blocks: &mut [&mut [f64]],
        start: usize,
        count: usize,
    ) {
        let mut strips = [std::ptr::null_mut::<f64>(); BLOCKS];
        for block in 0..BLOCKS {
            strips[block] = blocks[block][start..][..count * STRIP].as_mut_ptr();
        }
        let w = self.twiddles::<V, BLOCKS>(1);
        for strip in 0..count {
            for at in (0..WIDTH).step_by(V::LANES).map(|point| strip * STRIP + point) {
                let mut x = [Point::<V>::zeroed(); 8];
                for block in 0..BLOCKS {
                    // SAFETY: each pointer is to `count` strips.
                    x[block] = unsafe { load(strips[block].add(at)) };
                }
                stages::<V, BLOCKS, FORWARD>(&mut x, &w);
                for block in 0..BLOCKS {
                    // SAFETY: as above.
                    unsafe { store(strips[block].add(at), x[block]) };
                }
            }
        }
    }

    /// The other stages, on `count` limbs in each of a block's rows.
    pub fn forward(&self, block: usize, count: usize, rows: &mut [&mut [f64]]) {
        forward(self.path, self, block, count, rows);
    }

    /// The inverse of `forward`, except that each stage doubles the values.
    pub fn inverse(&self, block: usize, count: usize, rows: &mut [&mut [f64]]) {
        inverse(self.path, self, block, count, rows);
    }

    #[inline(always)]
    fn on_each_limb<V: Register, const FORWARD: bool>(
        &self,
        block: usize,
        count: usize,
        rows: &mut [&mut [f64]],
    ) {
        assert!(count * STRIP <= self.layout.panel);
        for index in 0..rows.len() {
            let next_row = rows[(index + 1) % rows.len()].as_ptr();
            let row = &mut rows[index][..self.layout.row_len()];
            for limb in 0..count {
                let start = row[limb * STRIP..].as_mut_ptr();
                let next = if limb + 1 < count { start.wrapping_add(STRIP) } else { next_row };
                let limb = Limb { fourier: self, block, start, next };
                if FORWARD {
                    limb.above_squares::<V, FORWARD>();
                }
                match V::LANES {
                    8 => limb.within_squares::<V, 8, FORWARD>(),
                    _ => limb.within_squares::<V, 4, FORWARD>(),
                }
                if !FORWARD {
                    limb.above_squares::<V, FORWARD>();
                }
            }
        }
    }

    /// The twiddles of log₂(R) stages from `node` down, as a heap.
    #[inline(always)]
    fn twiddles<V: Vector, const R: usize>(&self, node: usize) -> [Twiddle<V>; 8] {
        let mut w = [[V::zeroed(); 2]; 8];
        assert!(descendant(node, R - 1) < self.heap.len() && node < self.heap.len() && node > 0);
        for slot in 1..R {
            // SAFETY: the last slot's descendant is the furthest.
            let [cosine, tangent] = unsafe { *self.heap.get_unchecked(descendant(node, slot)) };
            w[slot] = [V::splat(cosine), V::splat(tangent)];
        }
        w
    }
}

/// One limb of a block.
#[derive(Clone, Copy)]
struct Limb<'a> {
    fourier: &'a Fourier,
    block: usize,
    /// Its first strip, in a whole row that nothing else is using.
    start: *mut f64,
    /// That of the limb to fetch meanwhile. The passes above squares fetch its real parts, and the
    /// pass within them its imaginary parts.
    next: *const f64,
}

impl Limb<'_> {
    #[inline(always)]
    fn points(self) -> usize {
        self.fourier.layout.n / 2 / BLOCKS
    }

    /// All stages that are not within a square.
    #[inline(always)]
    fn above_squares<V: Vector, const FORWARD: bool>(self) {
        let square = V::LANES * V::LANES;
        let (total, mut done) = ((self.points() / square).ilog2(), 0);
        while done < total {
            // Three stages a pass where the registers hold them, unless that would leave one alone.
            let taken = match total - done {
                1 => 1,
                left if V::LANES < 8 || left == 2 || left == 4 => 2,
                _ => 3,
            };
            let span = if FORWARD { self.points() >> done } else { square << (done + taken) };
            match taken {
                1 => self.pass::<V, 2, FORWARD>(span),
                3 if const { V::LANES == 8 } => self.pass::<V, 8, FORWARD>(span),
                _ => self.pass::<V, 4, FORWARD>(span),
            }
            done += taken;
        }
    }

    /// log₂(R) stages on each node of `span` points.
    #[inline(always)]
    fn pass<V: Vector, const R: usize, const FORWARD: bool>(self, span: usize) {
        let (layout, nodes) = (self.fourier.layout, self.points() >> span.ilog2());
        let mut offsets = [0; R];
        for i in 0..R {
            offsets[i] = layout.offset(i * (span / R));
        }
        for node in 0..nodes {
            let w = self.fourier.twiddles::<V, R>((BLOCKS + self.block) * nodes + node);
            for column in (0..span / R).step_by(V::LANES) {
                let (at, mut x) = (layout.offset(node * span + column), [Point::<V>::zeroed(); 8]);
                let (here, next) = (self.start.wrapping_add(at), self.next.wrapping_add(at));
                for i in 0..R {
                    // SAFETY: the two indices share no bit, so their offsets add up to that of a
                    // point of the block.
                    x[i] = unsafe { load(here.add(offsets[i])) };
                    V::prefetch(next.wrapping_add(offsets[i]));
                }
                stages::<V, R, FORWARD>(&mut x, &w);
                for i in 0..R {
                    // SAFETY: as above.
                    unsafe { store(here.add(offsets[i]), x[i]) };
                }
            }
        }
    }

    /// The stages within each square of R vectors: between those, and between their lanes.
    #[inline(always)]
    fn within_squares<V: Register, const R: usize, const FORWARD: bool>(self) {
        let (fourier, count) = (self.fourier, self.points() / (R * R));
        let groups = vectors::<V>(&fourier.within[0]).as_chunks::<2>().0;
        let groups = groups[self.block * count * (R - 1)..][..count * (R - 1)].chunks_exact(R - 1);
        for (index, group) in groups.enumerate() {
            let between_vectors = fourier.twiddles::<V, R>((BLOCKS + self.block) * count + index);
            let mut between_lanes = [[V::zeroed(); 2]; 8];
            between_lanes[1..R].copy_from_slice(group);
            let (at, mut x) = (fourier.layout.offset(index * R * R), [Point::<V>::zeroed(); 8]);
            for i in 0..R {
                // SAFETY: a square's points are in one strip of the block.
                x[i] = unsafe { load(self.start.add(at + i * R)) };
            }
            stages::<V, R, FORWARD>(
                &mut x,
                if FORWARD { &between_vectors } else { &between_lanes },
            );
            let mut parts = [[V::zeroed(); 8]; 2];
            for i in 0..R {
                (parts[0][i], parts[1][i]) = (x[i].re, x[i].im);
                V::prefetch(self.next.wrapping_add(at + WIDTH + i * R));
            }
            V::transpose(&mut parts[0]);
            V::transpose(&mut parts[1]);
            for i in 0..R {
                x[i] = Complex { re: parts[0][i], im: parts[1][i] };
            }
            stages::<V, R, FORWARD>(
                &mut x,
                if FORWARD { &between_lanes } else { &between_vectors },
            );
            for i in 0..R {
                // SAFETY: as above.
                unsafe { store(self.start.add(at + i * R), x[i]) };
            }
        }
    }
}

/// log₂(R) stages on `x[..R]`.
#[inline(always)]
fn stages<V: Vector, const R: usize, const FORWARD: bool>(
    x: &mut [Point<V>; 8],
    w: &[Twiddle<V>; 8],
) {
    if FORWARD {
        cooley_tukey!(R, |i, j, k| {
            let ([cosine, tangent], Complex { re, im }) = (w[k], x[j]);
            let (re, im) = (tangent.neg_mul_add(im, re), tangent.mul_add(re, im));
            x[j] = Complex {
                re: re.neg_mul_add(cosine, x[i].re),
                im: im.neg_mul_add(cosine, x[i].im),
            };
            x[i] = Complex { re: re.mul_add(cosine, x[i].re), im: im.mul_add(cosine, x[i].im) };
        });
    } else {
        gentleman_sande!(R, |i, j, mirrored| {
            let [cosine, tangent] = w[mirrored ^ ((1 << mirrored.ilog2()) - 1)];
            let Complex { re, im } = x[i] - x[j];
            x[i] = x[i] + x[j];
            x[j].re = tangent.mul_add(im, re) * cosine;
            x[j].im = tangent.neg_mul_add(re, im) * cosine;
        });
    }
}

kernel! {
    fn forward<V>(plan: &Fourier, block: usize, count: usize, rows: &mut [&mut [f64]]) {
        plan.on_each_limb::<V, true>(block, count, rows);
    }
}

kernel! {
    fn inverse<V>(plan: &Fourier, block: usize, count: usize, rows: &mut [&mut [f64]]) {
        plan.on_each_limb::<V, false>(block, count, rows);
    }
}
