//! The upper half of a long multiplication, at each point of the limbs' spectra.

use bytemuck::Zeroable;
use ciphermill_runtime::complex::Point;
use ciphermill_runtime::simd::{MAX_LANES, Vector, vectors_mut};

use super::Limbs;
use super::layout::{Layout, STRIP, WIDTH, load, store};
use crate::ahead::Ahead;
use crate::path::kernel;
use crate::{Path, Result, Rows};

/// Columns of the multiplication that are summed together, in registers.
const COLUMNS: usize = 4;

/// Replaces the spectra in a block's rows by the columns of a₀b₀, a₀b₁ + a₁b₀ and a₁b₁. Four rows
/// are a₀, a₁, b₀ and b₁. With three, the last is spare and b is a.
pub(super) fn tensor(
    path: Path,
    layout: Layout,
    limbs: Limbs,
    rows: &mut [&mut [f64]],
) -> Result<()> {
    let mut scratch = Rows::scratch(1, 12 * limbs.count * MAX_LANES)?;
    at_each_point(path, layout, limbs, rows, &mut scratch[0]);
    Ok(())
}

kernel! {
    fn at_each_point<V>(layout: Layout, limbs: Limbs, rows: &mut [&mut [f64]], scratch: &mut [f64]) {
        let (count, inverse_radix) = (limbs.count, V::splat(1.0 / limbs.radix as f64));
        let scratch: &mut [Point<V>] = bytemuck::cast_slice_mut(vectors_mut::<V>(scratch));
        let (a, b) = scratch[..6 * count].split_at_mut(3 * count);
        let second = if rows.len() == 4 { 2 } else { 0 };
        // Two rows' next panels are fetched in the first half of a panel, and two in the second.
        let ticks = 3 * count.saturating_sub(3).pow(2) / (4 * COLUMNS) * (WIDTH / V::LANES) / 2;
        let step = Ahead::step(8 * count * STRIP, ticks);
        for start in (0..layout.row_len()).step_by(layout.panel) {
            let mut panels = [std::ptr::null_mut::<f64>(); 4];
            for (panel, row) in panels.iter_mut().zip(&mut *rows) {
                *panel = row[start..][..count * STRIP].as_mut_ptr();
            }
            let factors = [panels[0], panels[1], panels[second], panels[second + 1]];
            for half in 0..2 {
                let mut ahead = [0, 1].map(|i| Ahead::new(factors[2 * half + i].wrapping_add(layout.panel), step));
                for at in (half * WIDTH / 2..(half + 1) * WIDTH / 2).step_by(V::LANES) {
                    // SAFETY: a panel has `count` strips, and `at` is a point of each.
                    let last = unsafe { gather(factors.map(|panel| panel.add(at).cast_const()), inverse_radix, a, b) };
                    for first in [0, count, 2 * count] {
                        let exact = first..first + count - 1;
                        multiply(&mut a[exact.clone()], &b[exact], &mut ahead);
                    }
                    for i in 0..count {
                        let columns = match i + 1 == count {
                            true => last,
                            false => [a[i], a[count + i] - a[i] - a[2 * count + i], a[2 * count + i]],
                        };
                        for part in 0..3 {
                            // SAFETY: as above.
                            unsafe { store(panels[part].add(i * STRIP + at), columns[part]) };
                        }
                    }
                }
            }
        }
    }
}

/// Sets `a` to the limbs of a₀, a₀ + a₁ and a₁, for Karatsuba's three products, and `b` likewise.
/// Returns each part's last column: Σ aᵢ·(b from limb K + 1 − i down, as one number).
///
/// # Safety
/// Each factor must be at points of the first of a third as many strips as `a` is long.
#[inline(always)]
unsafe fn gather<V: Vector>(
    factors: [*const f64; 4],
    inverse_radix: V,
    a: &mut [Point<V>],
    b: &mut [Point<V>],
) -> [Point<V>; 3] {
    let count = a.len() / 3;
    let (mut tails, mut last) = ([Point::<V>::zeroed(); 2], [Point::<V>::zeroed(); 4]);
    for (i, j) in (0..count).zip((0..count).rev()) {
        let (mut x, mut y) = (tails, tails);
        for part in 0..2 {
            // SAFETY: i and j are below the number of strips.
            unsafe {
                x[part] = load(factors[part].add(i * STRIP));
                y[part] = load(factors[2 + part].add(j * STRIP));
            }
        }
        for part in 0..2 {
            tails[part].re = tails[part].re.mul_add(inverse_radix, y[part].re);
            tails[part].im = tails[part].im.mul_add(inverse_radix, y[part].im);
            last[part] = x[0].mul_add(tails[part], last[part]);
            last[2 + part] = x[1].mul_add(tails[part], last[2 + part]);
        }
        (a[i], a[count + i], a[2 * count + i]) = (x[0], x[0] + x[1], x[1]);
        (b[j], b[count + j], b[2 * count + j]) = (y[0], y[0] + y[1], y[1]);
    }
    [last[0], last[1] + last[2], last[3]]
}

/// Sets a[k] to Σ a[i]·b[k − i], from the last k back.
#[inline(always)]
fn multiply<V: Vector>(a: &mut [Point<V>], b: &[Point<V>], ahead: &mut [Ahead; 2]) {
    let mut end = a.len();
    while end >= COLUMNS {
        columns::<V, COLUMNS>(&mut a[..end], &b[..end], ahead);
        end -= COLUMNS;
    }
    match end {
        3 => columns::<V, 3>(&mut a[..3], &b[..3], ahead),
        2 => columns::<V, 2>(&mut a[..2], &b[..2], ahead),
        1 => a[0] = a[0] * b[0],
        _ => {}
    }
}

/// The last N of those sums.
#[inline(always)]
fn columns<V: Vector, const N: usize>(a: &mut [Point<V>], b: &[Point<V>], ahead: &mut [Ahead; 2]) {
    let (earlier, own) = a.split_last_chunk_mut::<N>().expect("there are N columns");
    let (mut sums, first) = ([Point::<V>::zeroed(); N], &b[..N]);
    for i in 0..N {
        for k in i..N {
            sums[k] = own[i].mul_add(first[k - i], sums[k]);
        }
    }
    // Two terms a turn share all but two of their factors from b.
    let (odd, pairs) = earlier.as_rchunks::<2>();
    for (pair, window) in pairs.iter().rev().zip(b[1..].windows(N + 1).step_by(2)) {
        ahead[0].tick::<V>();
        ahead[1].tick::<V>();
        for k in 0..N {
            sums[k] = pair[1].mul_add(window[k], sums[k]);
        }
        for k in 0..N {
            sums[k] = pair[0].mul_add(window[k + 1], sums[k]);
        }
    }
    if let [x] = odd {
        let window = &b[b.len() - N..];
        for k in 0..N {
            sums[k] = x.mul_add(window[k], sums[k]);
        }
    }
    *own = sums;
}
