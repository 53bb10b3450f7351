//! Two lanes in plain Rust, which the compiler maps to SSE2 or NEON.

use super::Simd;

#[derive(Clone, Copy)]
pub struct Portable;

type V = [f64; 2];

#[inline(always)]
fn on_bits(a: V, b: V, f: impl Fn(u64, u64) -> u64) -> V {
    [0, 1].map(|lane| f64::from_bits(f(a[lane].to_bits(), b[lane].to_bits())))
}

#[inline(always)]
fn mul_add(a: f64, b: f64, c: f64) -> f64 {
    // Without the instruction, `f64::mul_add` is a slow library call.
    if cfg!(target_arch = "aarch64") { a.mul_add(b, c) } else { a * b + c }
}

impl Simd for Portable {
    const LANES: usize = 2;
    type V = V;
    type Square = [V; 2];

    #[inline(never)]
    fn vectorize<R>(self, work: impl FnOnce() -> R) -> R {
        work()
    }
    #[inline(always)]
    fn splat(self, value: f64) -> V {
        [value; 2]
    }
    #[inline(always)]
    fn add(self, a: V, b: V) -> V {
        [a[0] + b[0], a[1] + b[1]]
    }
    #[inline(always)]
    fn sub(self, a: V, b: V) -> V {
        [a[0] - b[0], a[1] - b[1]]
    }
    #[inline(always)]
    fn mul(self, a: V, b: V) -> V {
        [a[0] * b[0], a[1] * b[1]]
    }
    #[inline(always)]
    fn mul_add(self, a: V, b: V, c: V) -> V {
        [mul_add(a[0], b[0], c[0]), mul_add(a[1], b[1], c[1])]
    }
    #[inline(always)]
    fn neg_mul_add(self, a: V, b: V, c: V) -> V {
        self.mul_add([-a[0], -a[1]], b, c)
    }
    #[inline(always)]
    fn and(self, a: V, b: V) -> V {
        on_bits(a, b, |a, b| a & b)
    }
    #[inline(always)]
    fn or(self, a: V, b: V) -> V {
        on_bits(a, b, |a, b| a | b)
    }
    #[inline(always)]
    fn xor(self, a: V, b: V) -> V {
        on_bits(a, b, |a, b| a ^ b)
    }
    #[inline(always)]
    fn wrapping_add(self, a: V, b: V) -> V {
        on_bits(a, b, u64::wrapping_add)
    }
    #[inline(always)]
    fn shl(self, a: V, counts: V) -> V {
        on_bits(a, counts, |a, count| if count < 64 { a << count } else { 0 })
    }
    #[inline(always)]
    fn shr(self, a: V, counts: V) -> V {
        on_bits(a, counts, |a, count| if count < 64 { a >> count } else { 0 })
    }
    #[inline(always)]
    fn transpose(self, [a, b]: [V; 2]) -> [V; 2] {
        [[a[0], b[0]], [a[1], b[1]]]
    }
}
