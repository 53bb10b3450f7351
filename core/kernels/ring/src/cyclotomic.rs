//! Reduction by Φ_m, for odd squarefree m, with additions alone.
//!
//! Φ_m = Π (1 − x^d)^μ(m/d) over the divisors d of m. On a power series, multiplying by 1 − x^d is
//! a pass of subtractions and dividing by it is a pass of running sums. Φ_m is its own reversal, so
//! the reversed quotient is the reversed top half divided by Φ_m.

use crate::simd::{Vector, kernel};
use crate::{Path, Prime};

/// Running sums at a shorter stride than this would wait on their own stores.
const MIN_STRIDE: usize = 48;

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
    pub fn reduce(&self, prime: Prime, polynomial: &[u64], remainder: &mut [u64]) {
        assert_eq!((polynomial.len(), remainder.len()), (2 * self.degree, self.degree));
        reduce(self.path, self, prime, polynomial, remainder);
    }
}

kernel! {
    fn reduce<V>(plan: &Cyclotomic, prime: Prime, polynomial: &[u64], series: &mut [u64]) {
        let (bottom, top) = polynomial.split_at(plan.degree);
        for (x, &y) in series.iter_mut().zip(top.iter().rev()) {
            *x = y;
        }
        run::<V>(&plan.divide, prime, series);
        series.reverse();
        run::<V>(&plan.multiply, prime, series);
        for (x, &y) in series.iter_mut().zip(bottom) {
            *x = prime.sub(y, *x);
        }
    }
}

#[inline(always)]
fn run<V: Vector>(passes: &[Pass], prime: Prime, series: &mut [u64]) {
    for &pass in passes {
        match pass {
            Pass::TimesOneMinus(d) => sweep::<V, false, false>(prime, d, series),
            Pass::TimesOnePlus(d) => sweep::<V, true, false>(prime, d, series),
            Pass::OverOneMinus(d) => sweep::<V, true, true>(prime, d, series),
        }
    }
}

/// series[i] ±= series[i − d]. Going up it sees the new values, and going down the old.
#[inline(always)]
fn sweep<V: Vector, const ADD: bool, const UP: bool>(prime: Prime, d: usize, series: &mut [u64]) {
    let p = V::splat_bits(prime.value());
    let len = series.len();
    let aligned = d.next_multiple_of(V::LANES).min(len);
    let ragged = |series: &mut [u64], i: usize| {
        let (x, y) = (series[i], series[i - d]);
        series[i] = if ADD { prime.add(x, y) } else { prime.sub(x, y) };
    };
    if UP {
        (d..aligned).for_each(|i| ragged(series, i));
    }
    let count = (len - aligned) / V::LANES;
    for step in 0..count {
        let i = aligned + V::LANES * if UP { step } else { count - 1 - step };
        let (x, y) = (V::load_bits(&series[i..]), V::load_bits(&series[i - d..]));
        let signed = if ADD { x.wrapping_sub(p).wrapping_add(y) } else { x.wrapping_sub(y) };
        signed.add_where_negative(p).store_bits(&mut series[i..]);
    }
    if !UP {
        (d..aligned).rev().for_each(|i| ragged(series, i));
    }
}
