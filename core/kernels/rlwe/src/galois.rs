//! The automorphisms x → x^g of Z[x]/(x^n + 1).

use ciphermill_ring::Prime;

/// Sets `out` to `row`(x^element), both in [0, p), for an odd `element`.
pub(crate) fn apply(prime: Prime, element: usize, row: &[u64], out: &mut [u64]) {
    let n = row.len();
    // Odd numbers have order dividing n modulo 2n, so the inverse is the (n − 1)-th power.
    let step =
        (0..n.ilog2()).fold(1usize, |power, _| power.wrapping_mul(power).wrapping_mul(element));
    for (i, out) in out.iter_mut().enumerate() {
        let source = i.wrapping_mul(step);
        let x = row[source & (n - 1)];
        *out = std::hint::select_unpredictable(source & n == 0, x, prime.sub(0, x));
    }
}
