//! How many limbs a coefficient takes, and of what radix.
//!
//! With K limbs of radix β, a fraction is Σ aᵢ·β^−i for i from 1 to K. Each limb is within β/2 of
//! zero, and is an integer, except that the last keeps all that lies after its point. Likewise a
//! product has K *columns*, with the weights β^−2 to β^−(K+1), and the last takes in all lower ones.
//!
//! A column that sums T products of polynomials with random limbs has the deviation √(nT)·β²/12.
//! Its rounding error is that times 2^−53·√(1.4·log₂(n/2) + K/2 + 1/2), to within a twentieth:
//! the first term is from the three transforms, and the rest from the running sums. So:
//!
//! - Every column but the last must round to the right integer, which bounds β from above.
//! - The last column's error stays in the result as noise, which bounds β^(K−1) from below.

/// The most that the deviation of an exact column's error may be. The check allows 1/4, which is
/// over 5.5 such deviations, and is blind only from 3/4, which is over 16.
pub(super) const MAX_DEVIATION: f64 = 0.045;

/// The most that the deviation of the last column's error may be, in units of 1/Q. Under a ternary
/// secret that adds 0.94·n·t of noise, beside the 1.07·n·t in a product of the quietest fresh
/// ciphertexts.
pub(super) const MAX_NOISE: f64 = 1.0;

#[derive(Debug, Clone, Copy)]
pub(super) struct Limbs {
    pub count: usize,
    /// Below 2^21, so that a matrix takes a limb whole.
    pub radix: u64,
}

impl Limbs {
    /// The fewest limbs for a modulus of `bits` bits, with a radix halfway between its bounds.
    pub fn choose(n: usize, bits: f64) -> Self {
        let fitting = |count: usize| {
            // The worst column is the middle part of a square, where each product comes twice.
            let most = (MAX_DEVIATION / deviation(n, count, 4 * (count - 1))).log2() / 2.0;
            let least =
                (bits + (deviation(n, count, count) / MAX_NOISE).log2()) / (count - 1) as f64;
            let most = most.min(20.9);
            let radix = ((least.max(most - 2.0) + most) / 2.0).exp2() as u64;
            (least <= most).then_some(Self { count, radix })
        };
        (2..).find_map(fitting).expect("more limbs hold more bits")
    }
}

/// The deviation of a column's rounding error, over β², if it sums `terms` products.
pub(super) fn deviation(n: usize, count: usize, terms: usize) -> f64 {
    let roundings = 1.4 * f64::from(n.ilog2() - 1) + (count + 1) as f64 / 2.0;
    ((n * terms) as f64 * roundings).sqrt() / 12.0 * (f64::EPSILON / 2.0)
}
