//! Lanes in plain Rust. The compiler maps two of them to SSE2 or NEON.

use std::array::from_fn;

use super::Simd;

#[derive(Clone, Copy)]
pub struct Portable<const N: usize>;

#[inline(always)]
fn on_bits<const N: usize>(a: [f64; N], b: [f64; N], f: impl Fn(u64, u64) -> u64) -> [f64; N] {
    from_fn(|lane| f64::from_bits(f(a[lane].to_bits(), b[lane].to_bits())))
}

#[inline(always)]
fn mul_add(a: f64, b: f64, c: f64) -> f64 {
    // Without the instruction, `f64::mul_add` is a slow library call.
    if cfg!(target_arch = "aarch64") { a.mul_add(b, c) } else { a * b + c }
}

impl<const N: usize> Simd for Portable<N> {
    const LANES: usize = N;
    type V = [f64; N];
    type Square = [[f64; N]; N];

    #[inline(never)]
    fn vectorize<R>(self, work: impl FnOnce() -> R) -> R {
        work()
    }
    #[inline(always)]
    fn splat(self, value: f64) -> Self::V {
        [value; N]
    }
    #[inline(always)]
    fn add(self, a: Self::V, b: Self::V) -> Self::V {
        from_fn(|i| a[i] + b[i])
    }
    #[inline(always)]
    fn sub(self, a: Self::V, b: Self::V) -> Self::V {
        from_fn(|i| a[i] - b[i])
    }
    #[inline(always)]
    fn mul(self, a: Self::V, b: Self::V) -> Self::V {
        from_fn(|i| a[i] * b[i])
    }
    #[inline(always)]
    fn mul_add(self, a: Self::V, b: Self::V, c: Self::V) -> Self::V {
        from_fn(|i| mul_add(a[i], b[i], c[i]))
    }
    #[inline(always)]
    fn neg_mul_add(self, a: Self::V, b: Self::V, c: Self::V) -> Self::V {
        from_fn(|i| mul_add(-a[i], b[i], c[i]))
    }
    #[inline(always)]
    fn and(self, a: Self::V, b: Self::V) -> Self::V {
        on_bits(a, b, |a, b| a & b)
    }
    #[inline(always)]
    fn or(self, a: Self::V, b: Self::V) -> Self::V {
        on_bits(a, b, |a, b| a | b)
    }
    #[inline(always)]
    fn xor(self, a: Self::V, b: Self::V) -> Self::V {
        on_bits(a, b, |a, b| a ^ b)
    }
    #[inline(always)]
    fn wrapping_add(self, a: Self::V, b: Self::V) -> Self::V {
        on_bits(a, b, u64::wrapping_add)
    }
    #[inline(always)]
    fn mul_halves(self, a: Self::V, b: Self::V) -> Self::V {
        on_bits(a, b, |a, b| u64::from(a as u32) * u64::from(b as u32))
    }
    #[inline(always)]
    fn shl(self, a: Self::V, counts: Self::V) -> Self::V {
        on_bits(a, counts, |a, count| if count < 64 { a << count } else { 0 })
    }
    #[inline(always)]
    fn shr(self, a: Self::V, counts: Self::V) -> Self::V {
        on_bits(a, counts, |a, count| if count < 64 { a >> count } else { 0 })
    }
    #[inline(always)]
    fn transpose(self, rows: Self::Square) -> Self::Square {
        from_fn(|i| from_fn(|j| rows[j][i]))
    }
}
