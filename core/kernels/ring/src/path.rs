//! The instruction set for rows of one length, and how a kernel is compiled for each.

use ciphermill_runtime::Isa;

/// The lanes of the portable vector. The transform's last stages need at least four.
pub(crate) const PORTABLE_LANES: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Path(Isa);

impl Path {
    /// Rows must be a power of two at least this long.
    pub const MIN_LEN: usize = 16;

    /// The path for rows of `len` values. Vector paths need 64, so shorter rows go portably.
    pub fn new(isa: Isa, len: usize) -> Self {
        Self(if len < 64 { Isa::Portable } else { isa })
    }

    pub fn isa(self) -> Isa {
        self.0
    }

    pub fn lanes(self) -> usize {
        ciphermill_runtime::with_vector!(self.0, PORTABLE_LANES, V => size_of::<V>() / 8)
    }
}

/// Turns `fn name<V>(arguments)` into `fn name(path, arguments)`, compiled once for each path.
///
/// - `fn name<V: Words>` multiplies words, and so is compiled for IFMA too.
/// - `fn name<V, W>` is compiled for each [`Width`](crate::arithmetic::Width), and takes that of
///   its first argument, a prime.
macro_rules! kernel {
    ($(#[$doc:meta])* $vis:vis fn $name:ident<$V:ident>($($arg:ident: $type:ty),* $(,)?)
     $body:block) => {
        kernel!(call_vectorized: $(#[$doc])* $vis fn $name<$V>($($arg: $type),*) $body);
    };
    ($(#[$doc:meta])* $vis:vis fn $name:ident<$V:ident: Words>($($arg:ident: $type:ty),* $(,)?)
     $body:block) => {
        kernel!(call_with_ifma: $(#[$doc])* $vis fn $name<$V>($($arg: $type),*) $body);
    };
    ($(#[$doc:meta])* $vis:vis fn $name:ident<$V:ident, $W:ident>
     ($prime:ident: Prime, $($arg:ident: $type:ty),* $(,)?) $body:block) => {
        $(#[$doc])*
        $vis fn $name(path: $crate::Path, $prime: Prime, $($arg: $type),*) {
            use $crate::arithmetic::{Narrow, Wide, Width};

            #[inline(always)]
            fn either<$V: ciphermill_runtime::simd::Register, $W: Width>(
                $prime: Prime, $($arg: $type),*
            ) $body

            kernel!(fn narrow<V>($prime: Prime, $($arg: $type),*) {
                either::<V, Narrow>($prime, $($arg),*)
            });
            kernel!(fn wide<V: Words>($prime: Prime, $($arg: $type),*) {
                either::<V, Wide>($prime, $($arg),*)
            });
            (if $prime.is_narrow() { narrow } else { wide })(path, $prime, $($arg),*)
        }
    };
    ($call:ident: $(#[$doc:meta])* $vis:vis fn $name:ident<$V:ident>($($arg:ident: $type:ty),*)
     $body:block) => {
        $(#[$doc])*
        $vis fn $name(path: $crate::Path, $($arg: $type),*) {
            #[inline(always)]
            #[allow(clippy::extra_unused_type_parameters, reason = "some leave it to the compiler")]
            fn generic<$V: ciphermill_runtime::simd::Register>($($arg: $type),*) $body

            ciphermill_runtime::$call!(
                path.isa(), { $crate::path::PORTABLE_LANES }, generic($($arg: $type),*)
            )
        }
    };
}
pub(crate) use kernel;
