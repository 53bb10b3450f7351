//! Reduction by Φ_m, for odd squarefree m, with additions alone.
//!
//! Φ_m = Π (1 − x^d)^μ(m/d) over the divisors d of m. On a power series, multiplying by 1 − x^d is
//! a pass of subtractions and dividing by it is a pass of running sums. Φ_m is its own reversal, so
//! the reversed quotient is the reversed top half divided by Φ_m.

use crate::path::kernel;
use crate::{Path, Prime, Result, Rows};

/// Running sums at a shorter stride than this would wait on their own stores.
const MIN_STRIDE: usize = 96;
/// Values handled together, which the compiler keeps in vectors.
const LANES: usize = 16;

#[derive(Clone, Copy)]
enum Pass {
    TimesOneMinus(usize),
    TimesOnePlus(usize),
    OverOneMinus(usize),
}

pub struct Cyclotomic {
    path: Path,
    degree: usize,
    divide: Vec<Pass>,
    multiply: Vec<Pass>,
}

impl Cyclotomic {
    /// The series are held in 32 bits, which must fit a sum of two residues.
    pub const MAX_BITS: u32 = 31;

    /// `None` unless `m` is odd and squarefree, and φ(m) is `degree`, a power of two.
    pub fn new(path: Path, m: usize, degree: usize) -> Option<Self> {
        // φ(m) is a power of two just when m is a product of Fermat primes.
        let primes: Vec<usize> =
            [3, 5, 17, 257, 65537].into_iter().filter(|&p| m.is_multiple_of(p)).collect();
        let totient: usize = primes.iter().map(|p| p - 1).product();
        if m < 3 || primes.iter().product::<usize>() != m || totient != degree {
            return None;
        }
        let (mut divide, mut multiply) = (Vec::new(), Vec::new());
        for subset in 0..1u32 << primes.len() {
            let chosen = primes.iter().enumerate().filter(|(i, _)| subset >> i & 1 == 1);
            let d = chosen.fold(m, |d, (_, p)| d / p);
            let (times, over) = match subset.count_ones() % 2 {
                0 => (&mut multiply, &mut divide),
                _ => (&mut divide, &mut multiply),
            };
            times.push(Pass::TimesOneMinus(d));
            // 1/(1 − y) = (1 + y)/(1 − y²).
            let mut stride = d;
            while stride < MIN_STRIDE {
                over.push(Pass::TimesOnePlus(stride));
                stride *= 2;
            }
            over.push(Pass::OverOneMinus(stride));
        }
        Some(Self { path, degree, divide, multiply })
    }

    /// Sets `remainder` from a polynomial of twice the degree, all in [0, p).
    pub fn reduce(&self, prime: Prime, polynomial: &[u64], remainder: &mut [u64]) -> Result<()> {
        assert_eq!((polynomial.len(), remainder.len()), (2 * self.degree, self.degree));
        assert!(prime.width() <= Self::MAX_BITS);
        let series = &mut Rows::scratch(1, self.degree)?[0];
        reduce(self.path, self, prime.value() as u32, polynomial, series, remainder);
        Ok(())
    }
}

kernel! {
    fn reduce<V>(plan: &Cyclotomic, p: u32, polynomial: &[u64], series: &mut [u32], out: &mut [u64]) {
        let (bottom, top) = polynomial.split_at(plan.degree);
        for (x, &y) in series.iter_mut().zip(top.iter().rev()) {
            *x = y as u32;
        }
        run(&plan.divide, p, series);
        series.reverse();
        run(&plan.multiply, p, series);
        for ((out, &x), &y) in out.iter_mut().zip(bottom).zip(&*series) {
            *out = combine::<false>(p, x as u32, y).into();
        }
    }
}

#[inline(always)]
fn run(passes: &[Pass], p: u32, series: &mut [u32]) {
    for &pass in passes {
        match pass {
            Pass::TimesOneMinus(d) => sweep::<false, false>(p, d, series),
            Pass::TimesOnePlus(d) => sweep::<true, false>(p, d, series),
            Pass::OverOneMinus(d) => sweep::<true, true>(p, d, series),
        }
    }
}

/// x ± y, all in [0, p). Of the two candidates, the wrong one is larger or has wrapped around.
#[inline(always)]
fn combine<const ADD: bool>(p: u32, x: u32, y: u32) -> u32 {
    let raw = if ADD { x.wrapping_add(y) } else { x.wrapping_sub(y) };
    raw.min(if ADD { raw.wrapping_sub(p) } else { raw.wrapping_add(p) })
}

/// series[i] ±= series[i − d]. Going up it sees the new values, and going down the old.
#[inline(always)]
fn sweep<const ADD: bool, const UP: bool>(p: u32, d: usize, series: &mut [u32]) {
    let len = series.len();
    let aligned = d.next_multiple_of(LANES).min(len);
    let ragged = |series: &mut [u32], i| series[i] = combine::<ADD>(p, series[i], series[i - d]);
    if UP {
        (d..aligned).for_each(|i| ragged(series, i));
    }
    let count = (len - aligned) / LANES;
    for step in 0..count {
        let i = aligned + LANES * if UP { step } else { count - 1 - step };
        let mut values = [0; LANES];
        values.copy_from_slice(&series[i - d..][..LANES]);
        for (x, y) in series[i..][..LANES].iter_mut().zip(values) {
            *x = combine::<ADD>(p, *x, y);
        }
    }
    if !UP {
        (d..aligned).rev().for_each(|i| ragged(series, i));
    }
}
