//! The rounding error of a convolution: its [`deviation`] for random digits, and its [`bound`] for
//! any, which is derived here. All figures are in units of u = 2^−53.
//!
//! A complex sum is computed with a relative error of at most 1, and a complex product of at most
//! √5, fused or not. A pass of a transform scales its points by roots and then adds them, and is
//! a multiple of a unitary map. Two facts follow, with ε the sum of its passes' errors:
//!
//! - forward, the spectrum X of x is off by at most ε·‖X‖₂ in the 2-norm, and ‖X‖₂ = √n·‖x‖₂;
//! - backward, each output is a sum with one path from each input Z_f, so after the division by
//!   n it is off by at most ε·‖Z‖₁/n.
//!
//! By Cauchy and Schwarz, ‖X·Y‖₁/n ≤ ‖x‖₂·‖y‖₂ =: M, and the forward errors add at most 2ε·M to
//! it. A sum of T products is made of three real ones. Their k-th multiply-adds round at values
//! whose 1-norms come to at most k·n·M for the real parts and the imaginary together, and 2k·n·M for
//! their sums. The real result takes the first of those errors, and the imaginary result both: in
//! all 2(T + 1) times T·M. Unfused products add 4 times T·M, the parts' sums 4, the subtractions 5,
//! and scaling by 1/n adds 2. So
//!
//! ```text
//! error of each coefficient ≤ T·M·(3ε + 2T + 17).
//! ```
//!
//! Terms of second order are below 2^−40 of this. Results are exact while the error is under 1/2.

/// A root is off by 1/2 in each part from rounding, and by under 0.1 from its fixed-point source.
pub const ROOT: f64 = 0.8;
const PRODUCT: f64 = 2.237;

/// The error of one pass of this radix.
pub fn pass(radix: usize) -> f64 {
    let sums = match radix {
        2 => 1.0,
        4 => 2.0,
        // Its three steps, (a1 ± a2), (a0 + s, a0 − s/2, d·√3/2) and (r ± i·d), are each unitary
        // once their values are scaled, which gives 1 + 1.6 + 1 in the 2-norm. Along one input's
        // paths to an output it is 3·(1/2) + 3.6·(√3/2).
        3 => 4.62,
        _ => unreachable!("there is no butterfly of radix {radix}"),
    };
    ROOT + PRODUCT + sums
}

/// The most that rounding can move a coefficient of a sum of `terms` products.
///
/// The factors have `digits` digits, of magnitude at most 2^(width − 1), and the errors of the
/// three transforms add up to `transforms`.
pub fn bound(transforms: f64, width: usize, digits: (usize, usize), terms: usize) -> f64 {
    let norms = (digits.0 as f64 * digits.1 as f64).sqrt() * 4f64.powi(width as i32 - 1);
    let terms = terms as f64;
    terms * norms * (transforms + 2.0 * terms + 17.0) * (f64::EPSILON / 2.0)
}

/// Safe layouts keep their bound below this. It also keeps every coefficient below 2^48.
pub const LIMIT: f64 = 0.499;

/// The deviation of a coefficient's error in a sum of `terms` products. Measured ones are 10% to
/// 20% less, with fused multiply-adds.
///
/// The shorter factors have so many `digits`, and a digit of each factor has `bits` between them.
/// All are uniformly random, so a coefficient's own deviation is √(terms·digits)·2^bits/12. Each
/// rounding adds a like share of that: those of three transforms, those of the sums of `together`
/// products, and those of adding up such sums.
pub fn deviation(
    points: usize,
    bits: usize,
    digits: usize,
    (terms, together): (usize, usize),
) -> f64 {
    let sums = (terms.min(together) + terms / together) as f64 / 4.0;
    let roundings = 1.4 * (points as f64).log2() + sums;
    ((terms * digits) as f64 * roundings).sqrt() * 2f64.powi(bits as i32) / 12.0
        * (f64::EPSILON / 2.0)
}

/// Quick layouts keep their deviation below this. The check allows 1/4, which is over 7 such
/// deviations, and is blind only from 3/4, which is over 21.
pub const MAX_DEVIATION: f64 = 0.035;
