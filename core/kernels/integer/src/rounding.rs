//! The worst-case rounding error of a convolution. All figures are in units of u = 2^−53.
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
//! it. The k-th multiply-add of a running sum rounds twice, at values whose 1-norm is at most
//! k·n·M, and unfused its products add √2·M. Scaling by 1/n adds 2. So for a sum of T products,
//!
//! ```text
//! error of each coefficient ≤ T·M·(3ε + (T + 1) + √2 + 2).
//! ```
//!
//! A single product costs √5 in place of 2 + √2, so the same figure covers it. Terms of second
//! order are below 2^−40 of this. Results are exact while the error is under 1/2.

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
        // Its roots (±1 + i)/√2 take a sum, a constant that is off by 0.62, and a product.
        8 => 3.0 + 2.62,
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
    terms * norms * (transforms + terms + 4.42) * (f64::EPSILON / 2.0)
}

/// Plans keep their bound below this. It also keeps every coefficient below 2^48.
pub const LIMIT: f64 = 0.499;
