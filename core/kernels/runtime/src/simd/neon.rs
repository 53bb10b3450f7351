//! The NEON vectors, which every aarch64 processor has. A register holds two lanes.

use std::arch::aarch64::*;
use std::arch::asm;
use std::ops::{Add, Mul, Sub};

use bytemuck::{Pod, Zeroable, cast};

use super::{Pack, Portable, Register, Vector};

/// `N` registers as one vector.
pub type Neon<const N: usize> = Pack<Pair, N>;

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Pair(float64x2_t);

// SAFETY: a transparent wrapper of doubles, for which every bit pattern is valid.
unsafe impl Zeroable for Pair {}
// SAFETY: as above.
unsafe impl Pod for Pair {}

/// Calls an intrinsic. `cast` is free, and lets doubles and words take part alike.
macro_rules! neon {
    ($intrinsic:ident($($arg:expr),*)) => {
        // SAFETY: NEON is part of aarch64, and the instruction touches no memory.
        Pair(cast(unsafe { $intrinsic($(cast($arg)),*) }))
    };
}

/// Methods that are one intrinsic each, on their arguments in order.
macro_rules! intrinsics {
    ($($method:ident => $intrinsic:ident;)+) => {$(
        #[inline(always)]
        fn $method(self, other: Self) -> Self {
            neon!($intrinsic(self, other))
        }
    )+};
}

impl Add for Pair {
    type Output = Self;
    intrinsics! { add => vaddq_f64; }
}

impl Sub for Pair {
    type Output = Self;
    intrinsics! { sub => vsubq_f64; }
}

impl Mul for Pair {
    type Output = Self;
    intrinsics! { mul => vmulq_f64; }
}

impl Pair {
    /// A shift reads only the low byte of its count, so counts are held to 64.
    #[inline(always)]
    fn limited(self) -> Self {
        let most = Self::splat_bits(64);
        let is_past = neon!(vcgtq_u64(self, most));
        neon!(vbslq_u64(is_past, most, self))
    }
}

impl Vector for Pair {
    #[inline(always)]
    fn splat(value: f64) -> Self {
        cast([value; 2])
    }

    intrinsics! {
        and => vandq_u64;
        or => vorrq_u64;
        xor => veorq_u64;
        wrapping_add => vaddq_u64;
        wrapping_sub => vsubq_u64;
    }

    #[inline(always)]
    fn mul_add(self, b: Self, c: Self) -> Self {
        neon!(vfmaq_f64(c, self, b))
    }

    #[inline(always)]
    fn neg_mul_add(self, b: Self, c: Self) -> Self {
        neon!(vfmsq_f64(c, self, b))
    }

    /// NEON has no such instruction. The negation stands last, where a sum that follows absorbs it.
    #[inline(always)]
    fn mul_sub_exact(self, b: Self, c: Self) -> Self {
        let negated = self.neg_mul_add(b, c);
        neon!(vnegq_f64(negated))
    }

    #[inline(always)]
    fn neg_mul_add_exact(self, b: Self, c: Self) -> Self {
        self.neg_mul_add(b, c)
    }

    #[inline(always)]
    fn mul_halves(self, other: Self) -> Self {
        // SAFETY: as in `neon!`.
        cast(unsafe { vmull_u32(vmovn_u64(cast(self)), vmovn_u64(cast(other))) })
    }

    #[inline(always)]
    fn shift_left_each(self, counts: Self) -> Self {
        let counts = counts.limited();
        neon!(vshlq_u64(self, counts))
    }

    #[inline(always)]
    fn shift_right_each(self, counts: Self) -> Self {
        let counts = Self::zeroed().wrapping_sub(counts.limited());
        neon!(vshlq_u64(self, counts))
    }

    #[inline(always)]
    fn add_where_negative(self, other: Self) -> Self {
        self.wrapping_add(other.and(neon!(vcltzq_s64(self))))
    }

    #[inline(always)]
    fn prefetch<T>(address: *const T) {
        // SAFETY: a hint, which cannot fault and changes nothing that a program can read.
        unsafe {
            asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags))
        }
    }

    #[inline(always)]
    fn prefetch_far<T>(address: *const T) {
        // SAFETY: as above.
        unsafe {
            asm!("prfm pldl2keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags))
        }
    }
}

macro_rules! register {
    ($($registers:literal: $lanes:literal),*) => {$(
        impl Register for Neon<$registers> {
            const IS_PACKED: bool = true;
            type Square = [Self; $lanes];

            #[inline(never)]
            fn vectorize<R>(work: impl FnOnce() -> R) -> R {
                work()
            }

            #[inline(always)]
            fn reverse(self) -> Self {
                let swapped = |pair: Pair| {
                    // SAFETY: as in `neon!`.
                    Pair(unsafe { vextq_f64::<1>(pair.0, pair.0) })
                };
                Self(std::array::from_fn(|i| swapped(self.0[$registers - 1 - i])))
            }

            #[inline(always)]
            fn permute(self, sources: Self) -> Self {
                cast(cast::<_, Portable<$lanes>>(self).permute(cast(sources)))
            }

            /// Each two rows of one register are a small square, which is transposed and mirrored.
            #[inline(always)]
            fn transpose(square: &mut [Self]) {
                let rows: [Self; $lanes] = std::array::from_fn(|i| square[i]);
                for i in 0..$registers {
                    for j in 0..$registers {
                        let (upper, lower) = (rows[2 * i].0[j], rows[2 * i + 1].0[j]);
                        square[2 * j].0[i] = neon!(vzip1q_f64(upper, lower));
                        square[2 * j + 1].0[i] = neon!(vzip2q_f64(upper, lower));
                    }
                }
            }
        }
    )*};
}

register!(1: 2, 2: 4, 4: 8);
